"""What the hooks note of a script's layers up to its first step, for `doctor`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any


class LayerNotes:
    """The notes have each layer with a matrix or a filter, in the order of their last calls."""

    def __init__(self) -> None:
        self.names: set[str] = set()  # of all layers, which a profile knows its ops by
        self.policy_dtype: str | None = None  # what Keras was told to compute in
        self._layers: dict[int, dict[str, Any]] = {}

    @property
    def layers(self) -> list[dict[str, Any]]:
        return list(self._layers.values())

    def set_products(self, products: Sequence[tuple[str, str]]) -> None:
        """JAX has no layers, only the kind and the dtype of each matrix product in a program."""
        self._layers.clear()
        for number, (kind, dtype) in enumerate(products, start=1):
            self.add(number, name=f"product {number}", kind=kind, dtype=dtype)

    def add(
        self, key: int, *, name: str, kind: str, dtype: Any, widths: Sequence[int] = ()
    ) -> None:
        """`key` is the same for each call of one layer."""
        self._layers.pop(key, None)
        self._layers[key] = {
            "name": name,
            "kind": kind,
            "dtype": str(getattr(dtype, "name", dtype)).rpartition(".")[2],
            "widths": [int(width) for width in widths],
        }
