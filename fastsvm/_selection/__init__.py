"""Cross-validation whose folds share their kernel values."""
