"""Timing steps by the progress bars of Keras and of tqdm. The bars here are tqdm's own."""

import contextlib

import pytest
import tqdm.std
from hypothesis import given, settings
from hypothesis import strategies as st

from envmatrix.probe.commands import tqdm_line
from envmatrix.probe.commands.keras_bar import KerasProgress
from envmatrix.probe.commands.output import Line, LineSplitter
from envmatrix.probe.commands.tqdm_bar import TqdmProgress


class Screen:
    """A screen takes what tqdm draws to a reader, on a made-up clock."""

    def __init__(self):
        self.now = 1.0
        self.reader = TqdmProgress()
        self._splitter = LineSplitter()

    def bar(self, total, **options):
        return tqdm.tqdm(total=total, file=self, **options)

    def work(self, bar, *seconds):
        for spent in seconds:
            self.now += spent
            bar.update()

    def loop(self, steps, seconds, **options):
        with self.bar(steps, **options) as bar:
            self.work(bar, *[seconds] * steps)

    def write(self, text):
        for line in self._splitter.add(text.encode(), self.now):
            self.reader.read(line)

    def flush(self):
        pass

    def mean_step(self):
        self.write("\n")
        self.reader.finish()
        stretches = self.reader.stretches
        return sum(part.seconds for part in stretches) / sum(part.steps for part in stretches)


@contextlib.contextmanager
def open_screen():
    screen = Screen()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tqdm.std, "time", lambda: screen.now)
        patch.setattr(tqdm.tqdm, "monitor_interval", 0)
        yield screen


@pytest.fixture
def screen():
    with open_screen() as opened:
        yield opened


@settings(max_examples=40)
@given(
    times=st.lists(st.floats(0.11, 30), min_size=1, max_size=20),
    description=st.sampled_from([None, "Epoch 3", "train | val_loss 0.31", "Steps"]),
    unit=st.sampled_from(["it", "batch", "step", " steps"]),
    knows_total=st.booleans(),
    columns=st.sampled_from([None, 0, 120]),
)
def test_a_bar_gives_the_mean_of_its_steps(times, description, unit, knows_total, columns):
    with open_screen() as screen:
        total = len(times) if knows_total else None
        with screen.bar(total, desc=description, unit=unit, ncols=columns, miniters=1) as bar:
            bar.set_postfix(loss=0.5)
            screen.work(bar, *times)
        assert screen.mean_step() == pytest.approx(sum(times) / len(times))
        assert screen.reader.steps == len(times)
        assert screen.reader.first_step_at == pytest.approx(1 + times[0])


def test_a_stall_among_quick_steps_counts_by_its_steps(screen):
    with screen.bar(1000, miniters=1) as bar:
        screen.work(bar, *([0.01] * 99 + [1.01]) * 10)
    assert screen.mean_step() == pytest.approx(0.02)


@pytest.mark.parametrize("leave", [True, False])
def test_of_nested_bars_the_inner_one_has_the_steps(screen, leave):
    with screen.bar(5, desc="Epochs") as epochs:
        for _ in range(5):
            with screen.bar(3, leave=leave) as batches:
                for _ in range(3):
                    screen.work(batches, 0.5)
                    epochs.set_postfix(loss=0.1)
            screen.work(epochs, 2)
    assert screen.mean_step() == pytest.approx(0.5)
    assert screen.reader.first_step_at == 1.5


def test_epochs_are_not_taken_for_steps_when_the_inner_bar_shows_none(screen):
    with screen.bar(5, desc="Epochs") as epochs:
        for _ in range(5):
            screen.loop(3, 0.01, leave=False)
            screen.work(epochs, 0.2)
    screen.reader.finish()
    assert screen.reader.stretches == []


def test_the_trainers_untitled_evaluation_and_its_loading_are_left_out(screen):
    screen.loop(50, 3, desc="model.safetensors", unit="B", unit_scale=True)
    screen.loop(50, 3, desc="Running it on the train set", unit=" examples")
    screen.loop(50, 3, desc="Loading checkpoint shards")
    with screen.bar(12) as training:
        for _ in range(3):
            screen.work(training, *[1.6] * 4)
            training.write("{'loss': 0.5}", file=screen)
            screen.loop(40, 0.2, leave=False)
    assert screen.mean_step() == pytest.approx(1.6)
    assert screen.reader.steps == 12


def test_lightnings_checks_and_validation_are_left_out(screen):
    screen.loop(20, 3, desc="Sanity Checking DataLoader 0", leave=False)
    with screen.bar(None, desc="Training") as training:
        for epoch in range(3):
            training.reset(4)
            training.set_description(f"Epoch {epoch}")
            screen.work(training, *[0.25] * 4)
            screen.loop(20, 3, desc="Validation DataLoader 0", leave=False)
            training.set_postfix(v_num=0, val_loss=0.2)
    assert screen.mean_step() == pytest.approx(0.25)
    assert screen.reader.steps == 12


def test_a_resumed_bar_counts_only_its_own_steps(screen):
    with screen.bar(1000, initial=500) as bar:
        screen.work(bar, 2, 2, 2)
    assert screen.mean_step() == pytest.approx(2)
    assert (screen.reader.steps, screen.reader.first_step_at) == (3, 3)


@pytest.mark.parametrize("gap", [0, 0.03])
@pytest.mark.parametrize(("rate", "seconds"), [("1.60s/it", 1.6), ("1.25it/s", 0.8)])
def test_a_bar_that_does_not_come_as_its_steps_are_taken_is_read_by_its_rate(
    screen, rate, seconds, gap
):
    for step in range(16):
        screen.now += gap
        screen.write(f" 50%|##   | {step}/16 [00:01<00:01,  {rate}]\n")
    assert screen.mean_step() == pytest.approx(seconds)


@given(st.data())
def test_no_damaged_bar_breaks_the_reading(data):
    text = "Epoch 1:  50%|##   | 1.20k/2.40k [00:01<1:00:01, 12.5it/s, loss=0.5]"
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    drawing = tqdm_line.parse(text[:start] + data.draw(st.text("0?./k|[", max_size=3)) + text[end:])
    assert drawing is None or drawing.done >= 0


@pytest.mark.parametrize(
    "bar",
    ["{}/100 [==>.......] - ETA: 3s - loss: 0.5", " {}/100 ━━━━━━━━ 3s 31ms/step - loss: 0.5"],
)
def test_keras_steps_are_timed_by_when_they_are_shown(bar):
    reader = KerasProgress()
    for step, now in [(1, 9.0), (3, 9.5), (6, 10.5), (100, 30.0), (1, 31.0), (2, 31.25)]:
        reader.read(Line(bar.format(step), now))
    assert reader.stretches == [(2, 0.5), (3, 1.0), (1, 0.25)]
    assert (reader.first_step_at, reader.steps) == (9.0, 102)


def test_a_quiet_keras_epoch_stands_for_all_its_steps_and_a_download_for_none():
    reader = KerasProgress()
    reader.read(Line("Downloading data from a mirror", 1))
    for size in (10, 500, 900):
        reader.read(Line(f"{size}/900 [==>....] - ETA: 3s", size))
    reader.read(Line("100/100 - 2s - loss: 0.5 - 2s/epoch - 23ms/step", 1000))
    assert reader.stretches == [(100, pytest.approx(2.3))]
    assert reader.first_step_at == 1000
