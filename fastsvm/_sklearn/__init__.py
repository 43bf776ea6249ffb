"""Models as scikit-learn holds them."""
