"""What the worker needs of a framework. As it stands, it serves stacks that have none."""

from __future__ import annotations

import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from .training import Training, Unsupported


class Call(NamedTuple):
    """A layer has returned."""

    layer: Any
    name: str
    output: Any  # its first tensor
    weights: Sequence[Any]  # empty if it is made of other layers


class Event(NamedTuple):
    """Some work in a profile."""

    op: str
    seconds: float
    phase: str | None = None  # forward, loss, gradient, update or input
    kernel: str | None = None  # on a GPU


class Framework:
    def __init__(self, device: str, threads: int | None, memory: int | None) -> None:
        self.device = device

    def version(self) -> str | None:
        return None

    def gpus(self) -> list[str] | None:
        """The names of the GPUs that it registered, or None if there is no telling."""
        return None

    def seed(self) -> None:
        pass

    def use(self, precision: str) -> None:
        pass

    def built_in(self, name: str, precision: str, batch_size: int | None) -> Training:
        raise Unsupported("the standard benchmark needs a framework; pass --workload FILE")

    def trainer(self, module: ModuleType, precision: str, batch_size: int | None) -> Training:
        """For a workload that defines `model()`. The size is that of synthetic batches."""
        raise Unsupported("only Keras models and torch Modules can be trained; use make_step()")

    def wait(self, loss: Any) -> None:
        """Return once the device has finished all that it was given."""

    def number(self, loss: Any) -> float | None:
        return float(loss) if isinstance(loss, numbers.Real) else None

    def peak_memory(self) -> int:
        """Of the whole process. Not getrusage, whose peak is inherited from our parent."""
        status = Path("/proc/self/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    @contextmanager
    def first_step(self) -> Iterator[None]:
        """Around a case's first step."""
        yield

    def evidence(self, objects: list[Any], loss: Any) -> dict[str, Any]:
        """What a case really used, told from the objects that it made."""
        return {}

    # The rest is for `doctor`.

    @contextmanager
    def hooked(self, hook: Callable[[Call], None]) -> Iterator[None]:
        """Within the block, tell of every layer that is called or traced."""
        yield

    @contextmanager
    def eagerly(self) -> Iterator[None]:
        """Within the block, a hook sees values and not symbols."""
        yield

    def largest(self, tensor: Any) -> float:
        """The largest magnitude, which is not finite if any value is not."""
        raise NotImplementedError

    def widths(self, weight: Any) -> list[int]:
        """How many features a layer with this matrix or filter takes and gives."""
        raise NotImplementedError

    def resized(self, batch: Any, size: int) -> Any:
        """A batch with its examples repeated, or cut."""
        raise NotImplementedError

    def loss_scale(self, objects: list[Any]) -> Callable[[], float] | bool | None:
        """A way to read it. False if there is an optimizer without one, and None if unknown."""
        return None

    def profiling(self) -> Any:
        """A context with a list, which has an Event for all the block's work once it ends."""
        raise Unsupported("a stack with no framework has no profiler")

    @contextmanager
    def layers(self) -> Iterator[dict[int, dict[str, Any]]]:
        """The layers with a matrix or a filter, in the order of their last calls."""
        found: dict[int, dict[str, Any]] = {}

        def note(call: Call) -> None:
            kind = type(call.layer).__name__
            matrices = [weight for weight in call.weights if len(weight.shape) > 1]
            if matrices and "Embedding" not in kind and "Norm" not in kind:
                dtype = call.output.dtype
                found.pop(id(call.layer), None)
                found[id(call.layer)] = {
                    "name": call.name,
                    "kind": kind,
                    "dtype": str(getattr(dtype, "name", dtype)).rpartition(".")[2],
                    "widths": self.widths(matrices[0]),
                }

        with self.hooked(note):
            yield found

    @contextmanager
    def overflow(self) -> Iterator[dict[str, Any]]:
        """The first layer in the block whose output is not finite, if there is one."""
        found: dict[str, Any] = {}
        before: list[float] = []

        def check(call: Call) -> None:
            if found:
                return
            largest = self.largest(call.output)
            if math.isfinite(largest):
                before.append(largest)
                return
            found["layer"] = f"{call.name} ({type(call.layer).__name__})"
            found["before"] = before[-1] if before else None
            found["has_bad_weights"] = not all(math.isfinite(self.largest(w)) for w in call.weights)

        with self.eagerly(), self.hooked(check):
            yield found


class Traceless(Framework):
    """One that keeps no record of the dtypes it computed in, so its first step is watched."""

    commonest_dtype: str | None = None

    @contextmanager
    def first_step(self) -> Iterator[None]:
        with self.layers() as found:
            yield
        dtypes = Counter(layer["dtype"] for layer in found.values())
        self.commonest_dtype = dtypes.most_common(1)[0][0] if dtypes else None


def instances(objects: list[Any], kind: Any) -> list[Any]:
    """Not by isinstance, which would wake every lazily loaded module among them."""
    return [found for found in objects if issubclass(type(found), kind)]
