"""One drawing of a tqdm bar, such as `Epoch 2:  50%|#####| 5/10 [00:01<00:01, 4.00it/s]`."""

from __future__ import annotations

import re
from typing import NamedTuple

_AMOUNT = r"\d{1,15}(?:\.\d{1,15})?[kMG]?"
_SCALES = {"k": 1e3, "M": 1e6, "G": 1e9}
_FIGURES = re.compile(
    rf" \[(?:\d+:)?\d\d:\d\d(?:<[\d:?]+)?, *(?P<rate>\?|{_AMOUNT})"
    r"(?:s/(?P<inverse_unit>[^,\]]{1,40})|(?P<unit>[^,\]]{0,40})/s)(?P<postfix>[,\]].*)"
)
_COUNT = re.compile(rf"(?<![\w.])({_AMOUNT})(?:/({_AMOUNT}|\?)|[^\d|/]{{0,40}})$")
_LONGEST_HEAD = 1000
_SHOWN_NUMBER = re.compile(r"[-+]?\d[\d.e+-]*|\b(nan|inf)\b")
# As in "val_loss=0.31" and "test acc: 0.9", which a training bar may show.
_SHOWN_METRIC = re.compile(r"\b(\w+[ /])?\w+ ?[:= ] ?-?\d*\.\d+")
_LOADING = re.compile(
    r"\b((down|up)?load|fetch|tokeniz|extract|sav(e|ing)\b|writ|resolv|cast|pre ?process|scan|cach"
    r"|(map|filter)(ping|ing)?\b|generating \w+ split|grouping|packing|truncating|converting)"
)
_LOADED_UNITS = ("B", "iB", "bytes", "examples", "ba")  # the last two are those of `datasets`
_EVALUATION = re.compile(r"\b(eval|valid|predict|infer|sanity|(val|dev|test|testing)\b)")
_TRAINING = re.compile(r"train|epoch|step|loss")


class Drawing(NamedTuple):
    """A drawing is a bar as one line shows it."""

    title: str  # its description in lower case, without the numbers that change
    done: float
    total: float | None
    unit: str
    seconds: float | None  # for each step, by the bar's own rate
    postfix: str

    @property
    def is_loading(self) -> bool:
        """Whether it is the bar of a download, or of work on data or on a checkpoint."""
        return self.unit in _LOADED_UNITS or bool(_LOADING.search(self.title))

    @property
    def is_evaluation(self) -> bool:
        return bool(_EVALUATION.search(self.title))

    @property
    def names_training(self) -> bool:
        return bool(_TRAINING.search(self.title + self.postfix.lower()))


def parse(text: str) -> Drawing | None:
    figures = _FIGURES.search(text)
    if not figures:
        return None
    head = text[: figures.start()][-_LONGEST_HEAD:]
    count = _COUNT.search(head)
    if not count:
        return None
    rate = _amount(figures.group("rate"))
    inverse_unit = figures.group("inverse_unit")
    seconds = None
    if rate:
        seconds = rate if inverse_unit else 1 / rate
    return Drawing(
        title=_title(head[: count.start()]),
        done=_amount(count.group(1)) or 0,
        total=_amount(count.group(2)),
        unit=(inverse_unit or figures.group("unit")).strip(),
        seconds=seconds,
        postfix=figures.group("postfix"),
    )


def _amount(text: str | None) -> float | None:
    if not text or text == "?":
        return None
    return float(text.rstrip("kMG")) * _SCALES.get(text[-1], 1)


def _title(head: str) -> str:
    description = re.sub(r"\|[^|]*\| $", "", head).lower()
    # Of a metric only the word "loss" is kept, which tells of training.
    description = _SHOWN_METRIC.sub(_without_metric, description)
    description = _SHOWN_NUMBER.sub(" ", description)
    return " ".join(re.findall(r"[^\W_]+", description))


def _without_metric(metric: re.Match[str]) -> str:
    return " loss " if "loss" in metric.group() else " "
