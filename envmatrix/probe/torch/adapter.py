"""PyTorch 1.10 to today's."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch

from .. import sizes
from ..framework import Call, Event, Traceless, instances
from ..training import Training
from . import benchmark, training


class Adapter(Traceless):
    def __init__(self, device: str, threads: int | None, memory: int | None) -> None:
        super().__init__(device, threads, memory)
        os.environ["KERAS_BACKEND"] = "torch"
        if threads:
            torch.set_num_threads(threads)
        self._has_gpu = device == "gpu" and torch.cuda.is_available()
        self._place = "cuda" if self._has_gpu else "cpu"
        if self._has_gpu and memory:
            total = torch.cuda.get_device_properties(0).total_memory
            torch.cuda.set_per_process_memory_fraction(memory / total)

    def version(self) -> str:
        return str(torch.__version__).partition("+")[0]

    def gpus(self) -> list[str]:
        return [torch.cuda.get_device_name(0)] if self._has_gpu else []

    def seed(self) -> None:
        torch.manual_seed(0)

    def built_in(self, name: str, precision: str, batch_size: int | None) -> Training:
        size = sizes.size(name, self.device, batch_size)
        # As TensorFlow has them.
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = True
        torch.backends.cudnn.benchmark = True
        model, batch = benchmark.build(name, size, self._place)
        train = training.step(model, self._place, precision, sizes.LEARNING_RATE)
        return Training(lambda: train(*batch), size.shape[0])

    def trainer(self, module: ModuleType, precision: str, batch_size: int | None) -> Training:
        return training.of_workload(module, self._place, precision, batch_size)

    def wait(self, loss: Any) -> None:
        if self._has_gpu:
            torch.cuda.synchronize()

    def number(self, loss: Any) -> float | None:
        return (
            float(loss.detach().float().mean()) if torch.is_tensor(loss) else super().number(loss)
        )

    def peak_memory(self) -> int:
        return int(torch.cuda.max_memory_allocated()) if self._has_gpu else super().peak_memory()

    def evidence(self, objects: list[Any], loss: Any) -> dict[str, Any]:
        tensors = instances([loss], torch.Tensor) + instances(objects, torch.nn.Parameter)
        return {
            "dtype": self.commonest_dtype,
            "device": max(("gpu" if t.is_cuda else "cpu" for t in tensors), default=None),
            "xla": False,
            "tf32": bool(torch.backends.cuda.matmul.allow_tf32),
        }

    @contextmanager
    def hooked(self, hook: Callable[[Call], None]) -> Iterator[None]:
        names: dict[int, str] = {}

        def entered(module: Any, inputs: Any) -> None:
            if id(module) not in names:  # the outermost comes first, and names all the others
                names.update({id(part): name or "model" for name, part in module.named_modules()})

        def left(module: Any, inputs: Any, output: Any) -> None:
            first = output[0] if isinstance(output, (tuple, list)) and output else output
            if torch.is_tensor(first) and first.is_floating_point():
                hook(Call(module, names[id(module)], first, [*module.parameters(recurse=False)]))

        hooks = torch.nn.modules.module
        with hooks.register_module_forward_pre_hook(entered):  # noqa: SIM117
            with hooks.register_module_forward_hook(left):
                yield

    def largest(self, tensor: Any) -> float:
        return float(tensor.detach().float().abs().max()) if tensor.numel() else 0.0

    def widths(self, weight: Any) -> list[int]:
        return [weight.shape[1], weight.shape[0]]

    def resized(self, batch: Any, size: int) -> Any:
        return [tensor[torch.arange(size) % len(tensor)] for tensor in batch]

    def loss_scale(self, objects: list[Any]) -> Callable[[], float] | bool | None:
        kind = getattr(getattr(torch, "amp", None), "GradScaler", torch.cuda.amp.GradScaler)
        scalers = [scaler for scaler in instances(objects, kind) if scaler.is_enabled()]
        if scalers:
            return lambda: float(scalers[0].get_scale())
        return False if instances(objects, torch.optim.Optimizer) else None

    @contextmanager
    def profiling(self) -> Iterator[list[Event]]:
        kinds = torch.profiler.ProfilerActivity
        found: list[Event] = []
        with torch.profiler.profile(activities=[kinds.CPU, *[kinds.CUDA] * self._has_gpu]) as trace:
            yield found
        for event in trace.events():
            op, phase = _placed(event)
            if op and self._has_gpu:
                found += (Event(op, k.duration / 1e6, phase, k.name) for k in event.kernels)
            elif op:
                found.append(Event(op, event.self_cpu_time_total / 1e6, phase))


def _placed(event: Any) -> tuple[str | None, str]:
    """Its outermost op, since the inner ones differ by dtype; but a cast is always itself."""
    chain = []
    while event:
        chain.append(event.name)
        event = event.cpu_parent
    ops = [name[len("aten::") :] for name in chain if name.startswith("aten::")]
    op = "to" if "to" in ops[:-1] else ops[-1] if ops else None
    if any("Backward" in name or name.startswith("autograd::") for name in chain):
        return op, "gradient"
    if any(name.startswith(("Optimizer.", "aten::_amp_")) for name in chain):
        return op, "update"
    return op, "loss" if any("loss" in name or "entropy" in name for name in ops) else "forward"
