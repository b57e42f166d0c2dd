"""JSON Schemas, which `scripts/write_schemas.py` writes."""
