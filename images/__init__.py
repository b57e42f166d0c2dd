"""The templates that images are built from."""
