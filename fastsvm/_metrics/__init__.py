"""How good predictions are. These take arrays, and know nothing of models."""
