"""Cross-validation, for the searches, `model_selection` and the command. Start reading at engine.py."""
