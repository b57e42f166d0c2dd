"""Explaining why mixed precision is slow in a stack."""
