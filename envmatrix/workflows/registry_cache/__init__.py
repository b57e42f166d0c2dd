"""The registry in everyday work: its stacks by name, its files and its flags.

None of this may stop local work, so what was last fetched stands in for a registry that is down.
"""
