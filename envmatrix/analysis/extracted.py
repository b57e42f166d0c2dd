"""What a number in a command's output is, by the words next to it: a time, a rate or a score."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

from envmatrix.errors import BadInput

Quantity = Literal["time", "rate", "score", "unlabelled"]

_UNITS = {
    "ns|nsecs?|nanoseconds?": 1e-9,
    "[uµμ]s|[uµμ]secs?|microseconds?": 1e-6,
    "ms|msecs?|millis|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "mins?|minutes?": 60.0,
    "hrs?|hours?": 3600.0,
}
_UNIT = "|".join(_UNITS)
_MULTIPLES = {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9}
_COUNTED = "(samples|examples|images|imgs|tokens|words|steps|iters|batches|frames)"
# These are matched against words in lower case, with "per" for a slash.
_RATE = re.compile(
    rf"\b(per (?P<unit>{_UNIT}|h)|{_COUNTED} (s|sec)|[fiqrstuw]ps|[gt]?flops|hz|throughput|speed)\b"
)
_TIME = re.compile(
    r"\b(\w*times?( to \w+)?|took|takes|elapsed|duration|latency|dt|eta"
    r"|(?P<unit>ns|us|ms|msecs?|millis|milliseconds?|secs?|seconds?|minutes|hours))\b"
)
_SCORE = re.compile(
    r"\b(\w*accuracy|\w*loss(es)?|acc|accu|err|errors?|scores?|f1|f[0-9]? measure|precision|recall"
    r"|\w*auc|auroc|auprc|m?ap|m?iou|dice|jaccard|r?mse|mae|mape|r2|nll|elbo|kld?|entropy|xent"
    r"|perplexity|ppl|bpc|bpb|\w*bleu|rouge\w*|meteor|wer|cer|psnr|ssim|fid|lpips|ndcg|mrr|mcc"
    r"|top ?[0-9]+|exact match|em|pearson\w*|spearman\w*|correlation|kappa|sensitivity|specificity"
    r"|rewards?|returns?|fitness|objective|likelihood|quality|correct|success( rate)?"
    r"|lr|learning rate|grad norm)[0-9]*\b"
)
_PREVIOUS_FIELD = re.compile(r".*(?:[,;|]|(?<![\w@.])(?<![A-Za-z]-)\d\S*\s)", re.S)
# A word that has a value of its own, as in "0.5 fps: 30", is the next field's label.
_NEXT_WORDS = re.compile(
    r"(?P<multiple>[kKMG](?=\s|it))?\s*"
    r"(?P<words>[^\W\d]+\b(?:\s*/\s*\w+\b|\s+per\s+\w+\b)*|/\s*\w+\b)(?![\w/]*['\"]?\s*[:=]\s*[-.\d])"
)
# In a pattern: what may match words or numbers that the pattern does not spell out.
_WILDCARD = re.compile(r"\\[dDSwW]|(?<!\\)\.|\[\^|\[[^\]]*\w[^\]]*\]|\|")
_GROUP = re.compile(r"(?<!\\)\((?!\?[^P])")


@dataclass(frozen=True)
class Meaning:
    """A meaning says what a number is, and how it turns into seconds."""

    quantity: Quantity
    factor: float = 1.0  # the seconds of a time of 1, or of one thing at a rate of 1
    label: str = ""  # the word that tells of a score

    def seconds(self, value: float) -> float:
        return self.factor / value if self.quantity == "rate" else self.factor * value


def meaning(before: str, after: str) -> Meaning:
    """Only the words next to the number count: a line may have a time, a rate and a loss."""
    following = _NEXT_WORDS.match(after)
    next_words = _words(following["words"]) if following else ""
    if unit := re.match(rf"({_UNIT})\b", next_words):
        return Meaning("time", _seconds_of(unit[1]))
    if following and (rate := _RATE.search(next_words)):
        multiple = _MULTIPLES.get(following["multiple"], 1)
        return Meaning("rate", _seconds_of(rate["unit"]) / multiple)
    labelled = _of_label(_PREVIOUS_FIELD.sub("", before, count=1))
    if after.lstrip().startswith("%"):
        return Meaning("score", label=labelled.label or "percentage")
    if labelled.quantity == "unlabelled" and (score := _SCORE.match(next_words)):
        return Meaning("score", label=score[0])
    return labelled


def score_named_by(pattern: str) -> str | None:
    """The score that a regular expression is for, if its own words leave no doubt."""
    group = _GROUP.search(pattern)
    if not group:
        return None
    before = _spelt_out(_WILDCARD.split(pattern[: group.start()])[-1])
    after = _spelt_out(_WILDCARD.split(pattern[group.start() :].partition(")")[2])[0])
    found = meaning(before, after)
    return found.label if found.quantity == "score" else None


def not_a_time(label: str) -> BadInput:
    return BadInput(
        f"--extract finds a number that is no time and no rate: {label}",
        "to compare it, add --metric score, with --better higher or --better lower; "
        "if it is a time, put its unit in the pattern",
    )


def _spelt_out(part: str) -> str:
    """The text that a part of a pattern without wildcards matches, near enough."""
    return re.sub(r"\\[A-Za-z]|\{[\d,]*\}|\(\?[a-z]*:?|[\[\]()*+?^$]", " ", part).replace("\\", "")


def _of_label(label: str) -> Meaning:
    """The telling word that is nearest to the number decides, as in `loss_time`."""
    words = _words(label)
    found: list[tuple[int, Meaning]] = []
    # Of those that end together the first wins, as in "per second" and "time to accuracy".
    for rate in _RATE.finditer(words):
        found.append((rate.end(), Meaning("rate", _seconds_of(rate["unit"]))))
    times = list(_TIME.finditer(words))
    unit = next((time["unit"] for time in times if time["unit"]), None)
    found += [(time.end(), Meaning("time", _seconds_of(unit))) for time in times]
    found += [(score.end(), Meaning("score", label=score[0])) for score in _SCORE.finditer(words)]
    return max(found, key=lambda pair: pair[0])[1] if found else Meaning("unlabelled")


def _words(text: str) -> str:
    """`trainSamples/sec` as "train samples per sec"."""
    text = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", text).lower()
    text = re.sub(rf"/\s*(?=({_UNIT}|h)\b(?!_))", " per ", text)
    return " ".join(re.findall(r"[^\W_]+", text))


def _seconds_of(unit: str | None) -> float:
    if unit == "h":
        unit = "hour"
    return next((s for names, s in _UNITS.items() if re.fullmatch(names, unit or "")), 1.0)
