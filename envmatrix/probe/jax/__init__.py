"""The probe for JAX. Only `adapter` is imported from outside."""
