"""The words and the unit of each metric."""

from __future__ import annotations

from dataclasses import dataclass, replace

from envmatrix.model.choices import Metric
from envmatrix.model.results import Estimate, Table


@dataclass(frozen=True, kw_only=True)
class MetricWords:
    """Every form of a result speaks of a metric in these words."""

    amount: str
    gain: str  # of a lower precision over fp32
    worse: str
    better: str
    scale: float  # from the measured amount to `unit`
    unit: str
    axis: str  # a chart's label
    verb: str | None = None  # for an amount that may be zero or less, and is told as it is


_WORDS: dict[Metric, MetricWords] = {
    "time": MetricWords(
        amount="step time",
        gain="speed-up",
        worse="slower",
        better="faster",
        scale=1000,
        unit="ms",
        axis="ms a step",
    ),
    "memory": MetricWords(
        amount="peak memory",
        gain="saving",
        worse="larger in memory",
        better="smaller in memory",
        scale=1e-6,
        unit="MB",
        axis="MB at the peak",
    ),
    "startup": MetricWords(
        amount="start-up time",
        gain="speed-up",
        worse="slower to start",
        better="faster to start",
        scale=1,
        unit="s",
        axis="seconds to the end of the first step",
    ),
    "leak": MetricWords(
        amount="memory gained",
        gain="saving",
        worse="worse",
        better="better",
        scale=1e-3,
        unit="kB a step",
        axis="kB gained a step",
        verb="leaks",
    ),
    "score": MetricWords(
        amount="score",
        gain="gain",
        worse="worse",
        better="better",
        scale=1,
        unit="",
        axis="score",
        verb="scores",
    ),
}


def words_of(table: Table) -> MetricWords:
    """The words for a table's amounts. A bare command's time is that of its whole run."""
    words = words_for(table.metric)
    if table.metric == "time" and any(t.latest.source == "wall-time" for t in table.timings):
        return replace(words, amount="wall time", axis="ms of wall time")
    return words


def words_for(metric: Metric) -> MetricWords:
    # A registry may hold a run of a later release, with a metric that this one does not know.
    return _WORDS.get(metric, _WORDS["memory"])


def as_it_is(amount: Estimate, words: MetricWords) -> str:
    """An amount that may be zero or less, with its unit."""
    value = amount.value * words.scale
    return f"{value:.1f} {words.unit}" if words.unit else significant(value)


def significant(value: float, digits: int = 4) -> str:
    return f"{value:.{digits}g}"
