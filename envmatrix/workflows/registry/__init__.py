"""Sharing stacks through the lab's registry."""
