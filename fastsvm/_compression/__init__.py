"""A smaller model that answers as a fitted one does. docs/architecture.md has the method."""
