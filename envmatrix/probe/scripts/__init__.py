"""A user's script, unmodified, with our code inside its process.

`startup.py` gets that code run when the script's Python starts. `hooks.py` wraps a framework's
public names once the script imports it. Each framework's wrappers are in its own package, listed in
`frameworks.py`, and tell a `Loop` of `steps.py` when a step has ended.
"""
