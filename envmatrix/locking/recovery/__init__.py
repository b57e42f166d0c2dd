"""Recovering a lock from a listing of what an environment once held."""
