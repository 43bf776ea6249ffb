"""Kernel expansions over a few vectors that may leave the data. docs/architecture.md has the method."""
