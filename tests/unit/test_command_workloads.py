"""Reading step times from what a command prints."""

import pytest

from envmatrix.probe.command import KerasProgress, Pattern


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
        (r"time: (\S+)", "time: nan", None),
    ],
)
def test_a_number_is_a_time_or_a_rate_by_what_stands_next_to_it(pattern, line, seconds):
    assert Pattern(pattern).seconds(line, now=0) == pytest.approx(seconds)


@pytest.mark.parametrize(
    "bar",
    ["{}/100 [==>.......] - ETA: 3s - loss: 0.5", " {}/100 ━━━━━━━━ 3s 31ms/step - loss: 0.5"],
)
def test_keras_steps_are_timed_by_when_they_are_shown(bar):
    reader = KerasProgress()
    shown = [(1, 9.0), (3, 9.1), (6, 9.4), (100, 30.0), (1, 31.0), (2, 31.2)]
    found = [reader.seconds(bar.format(step), now) for step, now in shown]
    assert found == pytest.approx([None, 0.05, 0.1, None, None, 0.2])
    assert reader.seconds("100/100 - 2s - loss: 0.5 - 2s/epoch - 23ms/step", 40) == 0.023
