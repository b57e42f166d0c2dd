"""Keras 2 and Keras 3 inside a user's script, on any backend."""
