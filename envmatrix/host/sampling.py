"""Watching a GPU while it is measured: its clocks, why they drop, and who else is on it."""

from __future__ import annotations

import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from envmatrix.host import nvml
from envmatrix.model.measurement import BUSY_SHARE, Conditions, Gpu

_PAUSE = 0.1
# NVML's utilisation is that of its last whole period, which lasts from 1/6 s to 1 s. So our own
# work may still show for two of the longest.
_SETTLING_LOOKS = 21
_COUNTED_LOOKS = 5
_SM_CLOCK = 1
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

    Make it before any worker starts: whoever is on the GPU then is a stranger. It also looks how
    busy the GPU is without us, then and after each block, when our workers must be stopped.
    """

    def __init__(self, gpu: Gpu | None) -> None:
        self._samples: list[_Sample] = []
        self._background: float | None = None
        self._handle: nvml.Handle = None
        session = nvml.connect() if gpu and gpu.driver else None  # only NVML tells the driver
        if not (gpu and session):
            return
        self._nvml = session
        self._handle = session.ask("DeviceGetHandleByUUID", gpu.selector)
        if not self._handle:
            session.close()
            return
        self._card = session.card_of(self._handle)
        self._top_clock: int | None = session.ask("DeviceGetMaxClockInfo", self._card, _SM_CLOCK)
        self._earlier = self._processes() or set()
        self._look_at_background()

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
        self._look_at_background()

    def finish(self) -> Conditions | None:
        if not self._handle:
            return None
        self._nvml.close()
        conditions = _conditions(self._samples, top_clock=self._top_clock)
        return replace(conditions, background=self._background)

    def _sample(self, workers: int) -> None:
        reasons = self._nvml.ask("DeviceGetCurrentClocksEventReasons", self._card)
        if reasons is None:  # its name before driver 535
            reasons = self._nvml.ask("DeviceGetCurrentClocksThrottleReasons", self._card)
        self._samples.append(
            _Sample(
                clock=self._clock(),
                reasons=reasons,
                utilisation=self._utilisation(),
                strangers=self._strangers(workers),
            )
        )

    def _look_at_background(self) -> None:
        """Wait for the GPU to fall quiet. If it does not, somebody else keeps it busy."""
        if (self._background or 0) > BUSY_SHARE:
            return
        loads = []
        for _ in range(_SETTLING_LOOKS + _COUNTED_LOOKS):
            load = self._load()
            if load is None:
                return
            if load <= BUSY_SHARE:
                self._background = max(self._background or 0, load)
                return
            loads.append(load)
            time.sleep(_PAUSE)
        self._background = statistics.fmean(loads[_SETTLING_LOOKS:])

    def _load(self) -> float | None:
        """The share of the GPU that is in use. An idle desktop looks busy only at idle clocks."""
        percent = self._utilisation()
        if percent is None:
            return None
        clock = self._clock()
        speed = min(clock / self._top_clock, 1) if clock and self._top_clock else 1
        return percent / 100 * speed

    def _utilisation(self) -> int | None:
        rates = self._nvml.ask("DeviceGetUtilizationRates", self._handle)
        return int(rates.gpu) if rates else None

    def _clock(self) -> int | None:
        clock: int | None = self._nvml.ask("DeviceGetClockInfo", self._card, _SM_CLOCK)
        return clock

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
        listed = self._nvml.ask("DeviceGetComputeRunningProcesses", self._handle)
        return None if listed is None else {process.pid for process in listed}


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
