"""JAX 0.4.23 to today's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from .. import sizes
from ..framework import GraphlessAdapter, Usage
from ..gpu_peak import AllocatorState, Ballast
from ..training import Training
from . import benchmark, extended, memory_cap, products, profile


class Adapter(GraphlessAdapter):
    """This adapter runs JAX, whose "layers" are the matrix products in what it compiles."""

    def __init__(self, device: str, threads: int | None, memory: int | None) -> None:
        super().__init__(device)
        os.environ["KERAS_BACKEND"] = "jax"
        if threads:  # XLA sizes its pool by these when it starts, in `jax.devices()`
            os.environ.update(NPROC=str(threads), PJRT_NPROC=str(threads))
        if device == "cpu":
            jax.config.update("jax_platforms", "cpu")
        memory_cap.install()
        self._gpus = [found for found in jax.devices() if found.platform == "gpu"]
        self._ballast = Ballast(self._allocator, _bytes_on_device)

    def version(self) -> str:
        return str(jax.__version__)

    def gpus(self) -> list[str]:
        return [gpu.device_kind for gpu in self._gpus]

    def seed(self) -> None:
        np.random.seed(0)

    def built_in(self, name: str, precision: str, batch_size: int | None) -> Training:
        if name in sizes.EXTENDED:
            extended_size = sizes.extended_size(name, self.device, batch_size)
            return Training(extended.step(name, extended_size, precision), extended_size.shape[0])
        size = sizes.size(name, self.device, batch_size)
        return Training(benchmark.step(name, size, precision), size.shape[0])

    def wait(self, loss: Any) -> None:
        # A step may leave its update in flight, and return only the loss.
        jax.block_until_ready([loss, *jax.live_arrays()])

    def number(self, loss: Any) -> float | None:
        if isinstance(loss, (jax.Array, np.ndarray)):
            return float(np.asarray(loss, "float64").mean())
        return super().number(loss)

    def peak_memory(self) -> int:
        if not self._gpus:
            return super().peak_memory()
        return self._allocator().peak - self._ballast.size

    def reset_peak_memory(self) -> None:
        if self._gpus:
            self._ballast.take_on()

    def _allocator(self) -> AllocatorState:
        figures = self._gpus[0].memory_stats()
        return AllocatorState(
            current=int(figures["bytes_in_use"]),
            peak=int(figures["peak_bytes_in_use"]),
            limit=int(figures["bytes_limit"]),
        )

    def gpu_memory(self) -> int:
        return int(self._gpus[0].memory_stats()["bytes_in_use"]) if self._gpus else 0

    def usage(self, objects: list[Any], loss: Any) -> Usage:
        places = loss.devices() if isinstance(loss, jax.Array) else ()
        return Usage(
            dtype=self.commonest_dtype,
            device=max((place.platform for place in places), default=None),
            xla=True,
            tf32=jax.config.jax_default_matmul_precision not in ("float32", "highest"),
        )

    @contextmanager
    def layers(self) -> Iterator[dict[int, dict[str, Any]]]:
        found: dict[int, dict[str, Any]] = {}
        with products.compiled() as compiled:
            yield found
        for number, (kind, dtype) in enumerate(compiled, start=1):
            found[number] = {"name": f"product {number}", "kind": kind, "dtype": dtype}

    @contextmanager
    def overflow(self) -> Iterator[dict[str, Any]]:
        found: dict[str, Any] = {}
        try:
            with jax.disable_jit(), jax.debug_infs(True), jax.debug_nans(True):
                yield found
        except FloatingPointError as error:
            named = re.search(r"encountered in (?:jit\()?(\w+)", str(error))
            found["layer"] = named.group(1) if named else "an operation"

    def profiling(self, *, with_kernels: bool = True) -> Any:
        return profile.profiling(on_gpu=bool(self._gpus))


def _bytes_on_device(size: int) -> Any:
    return jax.device_put(np.zeros(size, "uint8")).block_until_ready()
