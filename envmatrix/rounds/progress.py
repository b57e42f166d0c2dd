"""How a round or an inspection tells how far it has come."""

from collections.abc import Callable

ProgressCallback = Callable[[str, float], None]
"""Called with what is going on, and with the share of the work that is done."""
