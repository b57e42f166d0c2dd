"""Running a reproducer as a stranger would: as a plain script, in a fresh process each time."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from envmatrix.analysis.contrast import sample
from envmatrix.model.measurement import Failure
from envmatrix.model.progress import Progress
from envmatrix.model.reduction import ScriptVerification
from envmatrix.model.results import Estimate
from envmatrix.rounds.reducing import PlainRun, ScriptSite, run_plainly

SCRIPT = "repro.py"

_FAILING_LAUNCHES = 2
_FEWEST_LAUNCHES = 3
_MOST_LAUNCHES = 12
_TAIL = 0.005  # the chance, at each look, of taking noise for a change
_TELLING_LETTERS = 60  # of an error's message. Further on come names and shapes.


@dataclass(frozen=True, kw_only=True)
class Verifier:
    good: ScriptSite
    bad: ScriptSite
    threshold: float
    progress: Progress

    def verify(self, files: Mapping[str, bytes], error: Failure | None) -> ScriptVerification:
        """Whether `repro.py` among the files fails with that error, or with none is slower."""
        for name, content in files.items():
            path = self.good.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        return self._fails(error) if error else self._is_slower()

    def _fails(self, error: Failure) -> ScriptVerification:
        for launches in range(1, _FAILING_LAUNCHES + 1):
            good, bad = self._launch_both(launches)
            if good.failure or not _has_raised(bad, error):
                return ScriptVerification(is_shown=False, launches=launches)
        traceback = self._without_paths(bad.traceback)
        return ScriptVerification(
            is_shown=True, launches=launches, failure=error, traceback=traceback
        )

    def _is_slower(self) -> ScriptVerification:
        """A pair of launches is one sample."""
        goods: list[float] = []
        bads: list[float] = []
        for launches in range(1, _MOST_LAUNCHES + 1):
            good, bad = self._launch_both(launches)
            if not (good.seconds and bad.seconds):
                return ScriptVerification(is_shown=False, launches=launches)
            goods.append(math.log(good.seconds))
            bads.append(math.log(bad.seconds))
            ratios = [slow - fast for fast, slow in zip(goods, bads, strict=True)]
            is_shown = _is_over(ratios, self.threshold)
            if is_shown is not None:
                break
        return ScriptVerification(
            is_shown=bool(is_shown),
            launches=launches,
            ratio=_estimate(ratios),
            good_seconds=_estimate(goods),
            bad_seconds=_estimate(bads),
        )

    def _launch_both(self, number: int) -> tuple[PlainRun, PlainRun]:
        """The order alternates, so that a steady drift falls on both alike."""
        self.progress.status(f"Running {SCRIPT} in both stacks (launch {number})")
        if number % 2:
            return run_plainly(self.good, [SCRIPT]), run_plainly(self.bad, [SCRIPT])
        bad = run_plainly(self.bad, [SCRIPT])
        return run_plainly(self.good, [SCRIPT]), bad

    def _without_paths(self, traceback: str) -> str:
        """A file is named from the folder of the packages on, or else by its name alone."""
        traceback = traceback.replace(f"{self.bad.folder}/", "")
        traceback = re.sub(r'(?<=["(])/[^"\n]*/(?:site|dist)-packages/', "", traceback)
        traceback = re.sub(r"/\S*/(?:site|dist)-packages/", "", traceback)
        return re.sub(r'(?<=File ")/[^"\n]*/', "", traceback)


def _is_over(log_ratios: list[float], threshold: float) -> bool | None:
    """Whether a ratio is over the threshold and surely not 1. None if it takes more launches."""
    change = sample(log_ratios)
    if not change or change.rounds < _FEWEST_LAUNCHES:
        return None
    limit = math.log1p(threshold)
    if change.mean + change.margin() < limit:
        return False
    is_real = change.mean > change.margin(_TAIL) and change.mean - change.margin() > limit / 2
    return True if is_real and change.mean >= limit else None


def _has_raised(run: PlainRun, error: Failure) -> bool:
    if not run.failure:
        return False
    if "Fatal Python error" in run.traceback or not run.traceback:
        return error.kind in ("crash", "import") and run.failure.kind != "timeout"
    message = error.reason.partition(": ")[2] or error.reason
    return _letters(message)[:_TELLING_LETTERS] in _letters(run.traceback)


def _letters(text: str) -> str:
    return re.sub(r"/\S+|0x[0-9a-f]+|[^A-Za-z]", "", text)


def _estimate(logarithms: list[float]) -> Estimate:
    mean = sample(logarithms)
    assert mean
    return mean.estimate
