"""Searches over parameters: which candidates to try, and which is best. `_selection` fits them."""
