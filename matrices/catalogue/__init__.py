"""Releases, and the CUDA components that they need, as data."""
