"""Reading times, rates and scores from what a command prints."""

import math
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envmatrix.analysis import extracted
from envmatrix.probe.commands.output import Line, LineSplitter
from envmatrix.probe.commands.patterns import ScorePattern, TimePattern


def number_in(pattern, text):
    reader = TimePattern(pattern)
    reader.read(Line(text, at=0))
    return next(iter(reader.found()["numbers"]), None)


def meaning_in(pattern, text):
    number = number_in(pattern, text)
    return extracted.meaning(number["before"], number["after"])


def score_in(pattern, *texts):
    reader = ScorePattern(pattern)
    for text in texts:
        reader.read(Line(text, at=0))
    return reader.found()["score"]


@pytest.mark.parametrize(
    ("pattern", "line", "seconds"),
    [
        (r"([\d.]+) images/s", "step 3: 250.0 images/s", 0.004),
        (r"images/sec: (\S+)", "10 images/sec: 1,250.0 +/- 0.1", 0.0008),
        (r"([\d.]+)it/s", "5/9 [00:01<00:01, 4.00it/s]", 0.25),
        (r"([\d.]+)s/it", "5/9 [00:01<00:01, 4.00s/it]", 4),
        (r"throughput=(\d+)", "loss=0.1 throughput=50", 0.02),
        (r"([\d.]+) samples per second", "20 samples per second", 0.05),
        (r"(\d+)ms/step", "3s 25ms/step - 100 images/s", 0.025),
        (r"took ([\d.e-]+)", "90 images/s, took 1.5e-2", 0.015),
        (r"time: \S+", "time: 850us", 0.00085),
        (r"per_second': ([\d.]+)", "{'loss': 1, 'train_samples_per_second': 2.5}", 0.4),
        (r"per_sec=(\d+)", "tokens_per_sec=50", 0.02),
        (r"PerSec=([\d.]+)", "CurrSamplesPerSec=8.0, MemAllocated=1GB", 0.125),
        (r"sec: ([\d.]+)", "global_step/sec: 4", 0.25),
        (r"wps=(\d+)", "ppl=9.1 wps=500 ups=1", 0.002),
        (r"(\d+) steps/min", "120 steps/min", 0.5),
        (r"([\d.]+)k tokens", "2.5k tokens/s", 0.0004),
        (r"per_step=(\S+)", "seconds_per_step=0.5", 0.5),
        (r"time_ms=(\d+)", "time_ms=25", 0.025),
        (r"ms per token: (\d+)", "ms per token: 25", 0.025),
        (r"took ([\d.]+)", "at 90 images/s took 0.5 fps: 30", 0.5),
        (r"loss_time=(\S+)", "loss_time=0.5", 0.5),
        (r"time to accuracy: (\S+)", "time to accuracy: 90", 90),
        (r"loss.* ([\d.]+)ms", "loss 0.3 20ms", 0.02),
        (r"step: (\S+)", "step: 0,25", 0.25),
        (r"^([\d.]+)$", "0.25", 0.25),
        (r"(\d+)ms", "12.5ms", 0.0125),
        (r",([\d.]+)$", "3,0.25", 0.25),
    ],
)
def test_a_number_is_a_time_or_a_rate_by_what_stands_next_to_it(pattern, line, seconds):
    assert extracted.score_named_by(pattern) is None
    meaning = meaning_in(pattern, line)
    assert meaning.quantity != "score"
    assert meaning.seconds(number_in(pattern, line)["value"]) == pytest.approx(seconds)


@pytest.mark.parametrize("line", ["time: nan", "time: 0", "time: -3", "time: 1e999"])
def test_only_a_positive_number_is_a_sample_of_time(line):
    assert number_in(r"time: (\S+)", line) is None


@pytest.mark.parametrize(
    ("pattern", "line", "label"),
    [
        (r"val_accuracy: ([\d.]+)", "epoch 3 val_accuracy: 0.92", "accuracy"),
        (r"loss\s*[:=]\s*(\S+)", "250 images/s loss = 0.3", "loss"),
        (r"'eval_f1': ([\d.]+)", "{'eval_runtime': 3.1, 'eval_f1': 0.8}", "f1"),
        (r"(?i)top-1 (?P<value>\S+)", "Top-1 76.1", "top 1"),
        (r"Acc@1 (\S+)", "Time 0.3 Acc@1 76.1", "acc"),
        (r"mAP=(\S+)", "mAP=0.4 ms: 3", "map"),
        (r"([\d.]+) BLEU", "got 27.3 BLEU", "bleu"),
        (r"right: ([\d.]+)%", "right: 92.5%", "percentage"),
    ],
)
def test_a_score_is_told_by_its_pattern_and_by_its_line(pattern, line, label):
    assert extracted.score_named_by(pattern) == label
    assert meaning_in(pattern, line) == extracted.Meaning("score", label=label)


def test_a_score_that_the_pattern_does_not_name_is_told_by_its_line():
    assert extracted.score_named_by(r": ([\d.]+)$") is None
    assert meaning_in(r": ([\d.]+)$", "took 3 s, val_loss: 0.3").quantity == "score"


@pytest.mark.parametrize("pattern", [r"loss: ([\d.]+)", r"loss: (\S+)", r"loss: (-?\d+\.\d+)"])
@pytest.mark.parametrize(
    ("text", "score"),
    [
        ("0.0", 0),
        ("-0.5", -0.5),
        ("1.2e-05", 1.2e-5),
        ("92.5%", 92.5),
        ("nan", math.nan),
        ("NaN,", math.nan),
        ("-inf", -math.inf),
    ],
)
def test_the_score_is_the_last_number_whatever_it_looks_like(pattern, text, score):
    found = score_in(pattern, "loss: 7.0", f"loss: 8.0 - loss: {text} - lr: 0.1", "done")
    assert found == pytest.approx(score, nan_ok=True)


@given(st.floats(), st.sampled_from(["{!r}", "{:.4f}", "{:.3e}", "{:g}"]))
def test_any_float_that_python_prints_is_read_back(value, form):
    text = form.format(value)
    found = score_in(r"score=([\d.]+)", "score=1.5", f"step 3 score={text} took 2 s")
    assert found == pytest.approx(float(text), nan_ok=True)


@given(st.text("0123456789.,-+eE nainf%/skms:_", max_size=30), st.sampled_from(["(.+)", r"\d"]))
def test_no_line_breaks_the_reading_of_a_number(text, pattern):
    score = score_in(pattern, text)
    assert score is None or isinstance(score, float)
    if number := number_in(pattern, text):
        assert meaning_in(pattern, text).seconds(number["value"]) >= 0


@given(st.lists(st.integers(0, 60), max_size=8))
def test_output_gives_the_same_lines_however_it_is_cut(cuts):
    data = "a ━\r\n\rbar 1\rbar 2\x1b[A\n\x1b[1mbold\x1b[0m\b\b\bend".encode()
    splitter = LineSplitter()
    edges = [0, *sorted(cuts), len(data)]
    lines = [
        line for start, end in pairwise(edges) for line in splitter.add(data[start:end], now=0)
    ]
    lines += splitter.finish()
    assert [line.text for line in lines] == ["a ━", "bar 1", "bar 2", "bold", "end"]
    assert [line.text for line in lines if line.is_nested] == ["bar 2"]


def test_a_bar_has_the_time_at_which_it_was_drawn_and_not_that_of_the_next():
    splitter = LineSplitter()
    assert splitter.add(b"\r1/9", now=1) == []
    assert splitter.add(b"\r2/9", now=5) == [Line("1/9", at=1)]
