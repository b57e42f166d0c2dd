"""The matrix products and convolutions in the programs that JAX compiles."""

from __future__ import annotations

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import jax

_HEAVY = re.compile(r"stablehlo\.(dot_general|convolution).* : \(tensor<(?:\d+x)*(b?f\d+)>")
_DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}


class Product(NamedTuple):
    kind: str
    dtype: str


def in_text(program: str) -> list[Product]:
    return [Product(kind, _DTYPES.get(dtype, dtype)) for kind, dtype in _HEAVY.findall(program)]


@contextmanager
def compiled() -> Iterator[list[Product]]:
    """A list that, once the block has ended, has those of all that was compiled within it."""
    found: list[Product] = []
    with tempfile.TemporaryDirectory() as folder, _dumping(folder):
        yield found
        for path in sorted(Path(folder).glob("*.mlir")):
            found += in_text(path.read_text())


@contextmanager
def _dumping(folder: str) -> Iterator[None]:
    """JAX writes each program there before it compiles it. An outer block gets a copy."""
    outer = jax.config.values.get("jax_dump_ir_to") or ""
    jax.config.update("jax_dump_ir_to", folder)
    try:
        yield
    finally:
        jax.config.update("jax_dump_ir_to", outer)
        if outer:
            for path in Path(folder).iterdir():
                Path(outer, path.name).write_bytes(path.read_bytes())
