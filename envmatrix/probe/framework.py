"""What the worker needs of a framework. Each has a package here, with an `adapter.Adapter`."""

from __future__ import annotations

import math
import numbers
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any, NamedTuple

from . import resident
from .training import Training, Unsupported


class LayerCall(NamedTuple):
    """A hook is given this when a layer has returned."""

    layer: Any
    name: str
    output: Any  # its first tensor
    weights: Sequence[Any]  # empty if it is made of other layers


class ProfileEvent(NamedTuple):
    """An event is one run of an op or a kernel, as a profiler saw it."""

    op: str
    seconds: float
    phase: str | None = None  # forward, loss, gradient, update or input
    kernel: str | None = None  # on a GPU


class Usage(NamedTuple):
    """This is what a case really used. None is what could not be told."""

    dtype: str | None = None  # of most of its heavy operations
    device: str | None = None
    xla: bool | None = None
    tf32: bool | None = None


class FrameworkAdapter:
    """An adapter builds, runs and looks into one framework's models.

    This base class also serves the stacks that have no framework. A subclass is made with the
    device, the number of threads, and the most bytes that it may take of the GPU.
    """

    def __init__(self, device: str) -> None:
        self.device = device
        self.layer_names: set[str] = set()  # by which a profile tells the forward pass

    def version(self) -> str | None:
        return None

    def gpus(self) -> list[str] | None:
        """The names of the GPUs that it registered, or None if there is no telling."""
        return None

    def seed(self) -> None:
        pass

    def set_precision(self, precision: str) -> None:
        pass

    def built_in(self, name: str, precision: str, batch_size: int | None) -> Training:
        raise Unsupported("the standard benchmark needs a framework; pass --workload FILE")

    def trainer(self, module: ModuleType, precision: str, batch_size: int | None) -> Training:
        """For a workload that defines `model()`. The size is that of synthetic batches."""
        raise Unsupported("only Keras models and torch Modules can be trained; use make_step()")

    def wait(self, loss: Any) -> None:
        """Return once the device has finished all that it was given."""

    def number(self, loss: Any) -> float | None:
        """What a step returned, as a number. None if it is not one."""
        return float(loss) if isinstance(loss, numbers.Real) else None

    def peak_memory(self) -> int:
        """The whole process's peak in bytes, without the files that it has mapped."""
        return resident.own_peak()

    def reset_peak_memory(self) -> None:
        """Forget the GPU's peak so far, which autotuning's scratch space may have set."""

    def gpu_memory(self) -> int:
        """The bytes that tensors take of the GPU now. 0 on a CPU, or if there is no telling."""
        return 0

    @contextmanager
    def first_step(self) -> Iterator[None]:
        """A case's first step is taken within this block."""
        yield

    def usage(self, objects: list[Any], loss: Any) -> Usage:
        """What a case really used, told from the objects that it made."""
        return Usage()

    def placing(self) -> Any:
        """A context with the `PlacedOps` of the step that is taken in it, on this thread."""
        raise Unsupported("this framework does not tell on which device an op runs")

    def recording(self) -> Any:
        """A context with the `Recorder` of the step that is taken in it, on this thread."""
        raise Unsupported("JAX is not supported yet, only TensorFlow and PyTorch")

    def commit(self) -> str | None:
        """The commit that the framework was built from, as its wheel names it."""
        return None

    # The rest is for `doctor`.

    @contextmanager
    def hooked(self, hook: Callable[[LayerCall], None]) -> Iterator[None]:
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
        """A function that reads the scale. False for an optimizer without one, None if unknown."""
        return None

    def profiling(self, *, with_kernels: bool = True) -> Any:
        """A context with a list, which has an event for all the block's work once it ends.

        A launch is never an event: without a kernel, an op has really run on the CPU. Seeing the
        kernels takes CUPTI, which a caller that does not need them can leave alone.
        """
        raise Unsupported("a stack with no framework has no profiler")

    @contextmanager
    def layers(self) -> Iterator[dict[int, dict[str, Any]]]:
        """The layers with a matrix or a filter, in the order of their last calls."""
        found: dict[int, dict[str, Any]] = {}

        def note(call: LayerCall) -> None:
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

        def check(call: LayerCall) -> None:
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


class GraphlessAdapter(FrameworkAdapter):
    """This adapter watches the first step, as its framework keeps no graph to read dtypes from."""

    commonest_dtype: str | None = None

    @contextmanager
    def first_step(self) -> Iterator[None]:
        with self.layers() as found:
            yield
        dtypes = Counter(layer["dtype"] for layer in found.values())
        self.commonest_dtype = dtypes.most_common(1)[0][0] if dtypes else None


def instances(objects: list[Any], kind: Any) -> list[Any]:
    """The objects of a class. `isinstance` would wake every lazily loaded module among them."""
    return [found for found in objects if issubclass(type(found), kind)]
