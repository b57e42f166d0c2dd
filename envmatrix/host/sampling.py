"""Watching a GPU while it is measured: its clocks, why they drop, and who else is on it."""

from __future__ import annotations

import statistics
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from envmatrix.model.measurement import Conditions, Gpu

T = TypeVar("T")

_PAUSE = 0.1
# Not the power cap, which any GPU under full load reaches, nor idling or an operator's own clocks.
_SLOWDOWNS = {0x8: "hardware slowdown", 0x20: "heat", 0x40: "heat", 0x80: "the power brake"}


@dataclass(frozen=True, kw_only=True)
class _Sample:
    """A sample is one look at the GPU. None is what NVML would not tell."""

    clock: int | None
    reasons: int | None  # why the clock is not at its top, as bits
    utilisation: int | None
    strangers: int | None


class GpuSampler:
    """A sampler asks NVML about a GPU within its `sampling` blocks, and sums that up at the end.

    Make it before any worker starts: whoever is on the GPU then is a stranger.
    """

    def __init__(self, gpu: Gpu | None) -> None:
        self._samples: list[_Sample] = []
        self._handle: Any = None
        if gpu and gpu.driver:  # only NVML tells the driver
            import pynvml

            self._nvml = pynvml
            with suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                self._handle = pynvml.nvmlDeviceGetHandleByUUID(gpu.selector)
        self._earlier: set[int] = set()
        if self._handle:
            self._earlier = self._processes() or set()

    @contextmanager
    def sampling(self, *, workers: int) -> Iterator[None]:
        """Within the block, so many processes of our own are expected on the GPU."""
        if not self._handle:
            yield
            return
        done = threading.Event()

        def keep_sampling() -> None:
            self._sample(workers)
            while not done.wait(_PAUSE):
                self._sample(workers)

        thread = threading.Thread(target=keep_sampling, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def finish(self) -> Conditions | None:
        if not self._handle:
            return None
        top = self._ask(lambda: self._nvml.nvmlDeviceGetMaxClockInfo(self._handle, 1))
        self._ask(self._nvml.nvmlShutdown)
        return _conditions(self._samples, top_clock=top)

    def _sample(self, workers: int) -> None:
        nvml = self._nvml
        handle = self._handle
        reasons = self._ask(lambda: nvml.nvmlDeviceGetCurrentClocksEventReasons(handle))
        if reasons is None:  # its name before driver 535
            reasons = self._ask(lambda: nvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle))
        self._samples.append(
            _Sample(
                clock=self._ask(lambda: nvml.nvmlDeviceGetClockInfo(handle, nvml.NVML_CLOCK_SM)),
                reasons=reasons,
                utilisation=self._ask(lambda: nvml.nvmlDeviceGetUtilizationRates(handle).gpu),
                strangers=self._strangers(workers),
            )
        )

    def _strangers(self, workers: int) -> int | None:
        """How many processes on the GPU are not ours.

        In a container, NVML knows our workers by other ids, so those that are not recognised are
        taken off the count.
        """
        import psutil

        present = self._processes()
        if present is None:
            return None
        others = present - {child.pid for child in psutil.Process().children(recursive=True)}
        unrecognised = max(workers - len(present - others), 0)
        return max(len(others & self._earlier), len(others) - unrecognised)

    def _processes(self) -> set[int] | None:
        listed = self._ask(lambda: self._nvml.nvmlDeviceGetComputeRunningProcesses(self._handle))
        return None if listed is None else {process.pid for process in listed}

    def _ask(self, question: Callable[[], T]) -> T | None:
        """NVML's answer, or None: MIG, WSL2 and old drivers each lack some of its functions."""
        try:
            return question()
        except self._nvml.NVMLError:
            return None


def _conditions(samples: list[_Sample], *, top_clock: int | None) -> Conditions:
    reasons = [sample.reasons for sample in samples if sample.reasons is not None]
    clocks = [sample.clock for sample in samples if sample.clock is not None]
    busy = [sample.utilisation for sample in samples if sample.utilisation is not None]
    strangers = [sample.strangers for sample in samples if sample.strangers is not None]
    slowed = [bits for bits in reasons if bits & sum(_SLOWDOWNS)]
    causes = {cause for bit, cause in _SLOWDOWNS.items() for bits in slowed if bits & bit}
    return Conditions(
        throttled=len(slowed) / len(reasons) if reasons else None,
        reasons=tuple(sorted(causes)),
        lowest_clock=min(clocks, default=None),
        top_clock=top_clock,
        utilisation=statistics.fmean(busy) / 100 if busy else None,
        strangers=max(strangers, default=None),
    )
