"""The values that pass between layers. No input or output happens here."""
