"""Model values in other languages."""
