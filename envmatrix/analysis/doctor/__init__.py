"""The checks of `doctor`, each of which turns observations into problems."""
