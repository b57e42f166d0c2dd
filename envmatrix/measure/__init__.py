"""Measuring stacks: which share a round, building them, and keeping the evidence."""
