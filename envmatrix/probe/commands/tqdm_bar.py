"""`--extract tqdm`: the steps of the tqdm bar that follows the training, among all the others."""

from __future__ import annotations

from . import tqdm_line
from .output import Line
from .readers import SHORTEST_GAP, BarReader, Stretch
from .tqdm_line import Drawing


class _Bar:
    """A bar collects the drawings that look alike, as those of one loop do in every epoch."""

    def __init__(self) -> None:
        self.steps = 0.0
        self.first_step_at: float | None = None
        self.is_nested = False
        self.names_training = False
        self.timed: list[Stretch] = []  # by when its lines came
        self.stated: list[Stretch] = []  # by its own rate
        self._shortest_step = float("inf")  # of those that it has stated
        self._count: float | None = None
        self._mark = (0.0, 0.0)  # a count, and when its line came
        self._drawn_at = 0.0
        self._is_interrupted = False

    def is_opened_by(self, drawing: Drawing, line: Line) -> bool:
        if self._count is None or drawing.done < self._count:
            return True
        # An inner loop may be over before its bar is drawn a second time.
        return drawing.done == 0 and line.is_nested

    def interrupt(self) -> None:
        """Another loop has begun: an evaluation, or the batches of the epoch that this counts."""
        self._is_interrupted = True

    def add(self, drawing: Drawing, line: Line) -> None:
        self.is_nested = line.is_nested
        self.names_training = self.names_training or drawing.names_training
        self._drawn_at = line.at
        if self.is_opened_by(drawing, line):
            self._mark = (drawing.done, line.at)
            self._is_interrupted = False
            if drawing.done and drawing.seconds:  # else it is at 0, or where it was resumed
                self._advance(drawing, drawing.done, line)
        elif self._count is not None and drawing.done > self._count:
            self._advance(drawing, drawing.done - self._count, line)
            self._time(drawing.done, line.at)
        self._count = drawing.done

    @property
    def is_live(self) -> bool:
        """Whether the command has run for long enough to take the steps that its bar states."""
        stated_steps = self.steps - self.stated[0].steps if self.stated else 0
        return not stated_steps or self._shortest_step * stated_steps <= 2 * self._drawn_at

    def _advance(self, drawing: Drawing, steps: float, line: Line) -> None:
        self.steps += steps
        if self.first_step_at is None:
            self.first_step_at = line.at
        if drawing.seconds and not self._is_interrupted:
            self.stated.append(Stretch(steps, steps * drawing.seconds))
            self._shortest_step = min(self._shortest_step, drawing.seconds)

    def _time(self, count: float, now: float) -> None:
        marked_count, marked_at = self._mark
        if not self._is_interrupted:
            if now - marked_at < SHORTEST_GAP:
                return
            self.timed.append(Stretch(count - marked_count, now - marked_at))
        self._mark = (count, now)
        self._is_interrupted = False


class TqdmProgress(BarReader):
    """This times steps by when they are shown, since the bar's own rate is smoothed and rounded.

    That rate counts only if the lines do not come as the steps are taken.
    """

    def __init__(self) -> None:
        super().__init__()
        self._bars: dict[tuple[str, float | None, str], _Bar] = {}
        self._training = _Bar()
        self._is_finished = False

    def read(self, line: Line) -> None:
        drawing = tqdm_line.parse(line.text)
        if not drawing:
            return
        self.progress += 1
        if drawing.is_loading:
            return
        bar = self._bars.setdefault((drawing.title, drawing.total, drawing.unit), _Bar())
        if bar.is_opened_by(drawing, line):
            for other in self._bars.values():
                other.interrupt()
        bar.add(drawing, line)
        if not drawing.is_evaluation and _rank(bar) > _rank(self._training):
            self._training = bar
        self.first_step_at = self._training.first_step_at

    def finish(self) -> None:
        self._is_finished = True

    @property
    def stretches(self) -> list[Stretch]:
        bar = self._training
        if not bar.is_live or (self._is_finished and not bar.timed):
            return bar.stated
        return bar.timed

    @property
    def steps(self) -> int:
        return round(self._training.steps)


def _rank(bar: _Bar) -> tuple[bool, bool, bool, float]:
    """The training's bar is the highest.

    A bar of epochs has no stretch of its own. The Trainer's bar of evaluation has no title, but is
    nested in one that has stretches.
    """
    return (bool(bar.timed or bar.stated), bar.names_training, not bar.is_nested, bar.steps)
