"""The probe for PyTorch. Only `adapter` is imported from outside."""
