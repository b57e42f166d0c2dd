"""Reproducible environments and regression hunting for GPU machine-learning stacks."""
