"""`--extract keras`: the steps of Keras's progress bar."""

from __future__ import annotations

import re

from .output import Line
from .readers import SHORTEST_GAP, BarReader, Stretch

_BAR = re.compile(r"\s*(\d{1,15})/(\d{1,15}|Unknown) (\[[=>.]+\]|━|- )")
_STEP_TIME = re.compile(r"(?<!\d)(\d{1,15})(us|ms|s)/step")
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}


class KerasProgress(BarReader):
    """This times the steps by when they are shown. The bar's own figure is a rounded mean."""

    def __init__(self) -> None:
        super().__init__()
        self._stretches: list[Stretch] = []
        self._steps = 0
        self._shown = 0  # the step of this epoch that was shown last
        self._mark: tuple[int, float] | None = None  # a step, and when its line came
        self._is_downloading = False

    @property
    def stretches(self) -> list[Stretch]:
        return self._stretches

    @property
    def steps(self) -> int:
        return self._steps

    def read(self, line: Line) -> None:
        bar = _BAR.match(line.text)
        if not bar:
            # Keras draws the same bar for the bytes of a download.
            self._is_downloading = line.text.startswith("Downloading data from")
            return
        step = int(bar.group(1))
        is_last = bar.group(1) == bar.group(2)
        if self._is_downloading:
            self._is_downloading = not is_last
            return
        self._note_step(line)
        self._steps += step - self._shown if step >= self._shown else step
        self._shown = 0 if is_last else step
        if not is_last:
            self._time(step, line.at)
            return
        self._mark = None  # the last line of an epoch takes in its validation
        stated = _STEP_TIME.search(line.text)
        if bar.group(3) == "- " and stated:  # all that verbose=2 prints
            seconds = step * int(stated.group(1)) * _SECONDS[stated.group(2)]
            if seconds:
                self._stretches.append(Stretch(step, seconds))

    def _time(self, step: int, now: float) -> None:
        if self._mark and step >= self._mark[0]:
            marked_step, marked_at = self._mark
            if step == marked_step or now - marked_at < SHORTEST_GAP:
                return
            self._stretches.append(Stretch(step - marked_step, now - marked_at))
        self._mark = (step, now)
