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


@dataclass(frozen=True)
class _Sample:
    clock: int | None
    reasons: int | None
    utilisation: int | None
    strangers: int | None


class GpuSampler:
    """Make it before any worker starts: whoever is on the GPU then is a stranger."""

    def __init__(self, gpu: Gpu | None) -> None:
        self._samples: list[_Sample] = []
        self._handle: Any = None
        if gpu and gpu.driver:  # only NVML tells the driver
            import pynvml

            self._nvml = pynvml
            with suppress(pynvml.NVMLError):
                pynvml.nvmlInit()
                self._handle = pynvml.nvmlDeviceGetHandleByUUID(gpu.selector)
        self._earlier = (self._processes() if self._handle else None) or set()

    @contextmanager
    def sampling(self, workers: int) -> Iterator[None]:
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

        def known(name: str) -> list[int]:
            return [value for s in self._samples if (value := getattr(s, name)) is not None]

        reasons, busy = known("reasons"), known("utilisation")
        slowed = [bits for bits in reasons if bits & sum(_SLOWDOWNS)]
        return Conditions(
            throttled=len(slowed) / len(reasons) if reasons else None,
            reasons=tuple(sorted({w for bit, w in _SLOWDOWNS.items() for b in slowed if b & bit})),
            lowest_clock=min(known("clock"), default=None),
            top_clock=top,
            utilisation=statistics.fmean(busy) / 100 if busy else None,
            strangers=max(known("strangers"), default=None),
        )

    def _sample(self, workers: int) -> None:
        nvml, handle = self._nvml, self._handle
        reasons = self._ask(lambda: nvml.nvmlDeviceGetCurrentClocksEventReasons(handle))
        if reasons is None:  # its name before driver 535
            reasons = self._ask(lambda: nvml.nvmlDeviceGetCurrentClocksThrottleReasons(handle))
        self._samples.append(
            _Sample(
                self._ask(lambda: nvml.nvmlDeviceGetClockInfo(handle, nvml.NVML_CLOCK_SM)),
                reasons,
                self._ask(lambda: nvml.nvmlDeviceGetUtilizationRates(handle).gpu),
                self._strangers(workers),
            )
        )

    def _strangers(self, workers: int) -> int | None:
        """Across a container's edge, NVML's ids are not our workers'. Then they are counted off."""
        import psutil

        if (present := self._processes()) is None:
            return None
        others = present - {child.pid for child in psutil.Process().children(recursive=True)}
        unrecognised = max(workers - len(present - others), 0)
        return max(len(others & self._earlier), len(others) - unrecognised)

    def _processes(self) -> set[int] | None:
        listed = self._ask(lambda: self._nvml.nvmlDeviceGetComputeRunningProcesses(self._handle))
        return None if listed is None else {process.pid for process in listed}

    def _ask(self, question: Callable[[], T]) -> T | None:
        """MIG, WSL2 and old drivers each lack some of these."""
        try:
            return question()
        except self._nvml.NVMLError:
            return None
