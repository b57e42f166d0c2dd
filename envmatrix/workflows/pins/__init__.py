"""Writing, rebuilding, checking, comparing and exporting pins."""
