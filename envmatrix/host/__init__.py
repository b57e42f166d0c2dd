"""This machine: its GPU, its memory and its processes."""
