"""The words and the unit of each metric."""

from __future__ import annotations

from dataclasses import dataclass, replace

from envmatrix.model.choices import Metric
from envmatrix.model.results import Table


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
}


def words_of(table: Table) -> MetricWords:
    """The words for a table's amounts. A bare command's time is that of its whole run."""
    words = words_for(table.metric)
    if table.metric == "time" and any(t.latest.reading == "wall-time" for t in table.timings):
        return replace(words, amount="wall time", axis="ms of wall time")
    return words


def words_for(metric: Metric) -> MetricWords:
    # A registry may hold a run of a later release, with a metric that this one does not know.
    return _WORDS.get(metric, _WORDS["memory"])
