"""A user's command as a workload: its wall time, or the numbers in its output as they come."""

from __future__ import annotations

import codecs
import os
import re
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any

_NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?:[eE][-+]?\d+)?|\.\d+")
_RATE = re.compile(r"/\s*s(ec(ond)?)?\b|\bper.s(ec(ond)?)?\b|\b(fps|ips|qps|throughput)\b", re.I)
_UNIT = re.compile(r"\s*(ns|us|µs|ms|s|min)(?:ec(?:ond)?s?)?\b")
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0}
_KERAS_BAR = re.compile(r"\s*(\d+)/(\d+|Unknown) (\[[=>.]+\]|━|- )")
_KERAS_STEP = re.compile(r"(\d+)(us|ms|s)/step")
_LONGEST_LINE = 1 << 16


class CommandFailed(Exception):
    """The command gave no time. envmatrix knows this class by its name."""


class Pattern:
    """A pattern finds a time or a rate in a line. What stands around the number says which."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern)
        self.is_rate = False

    def seconds(self, line: str, now: float) -> float | None:
        found = self._pattern.search(line)
        if not found:
            return None
        start, end = found.span(1 if self._pattern.groups else 0)
        number = _NUMBER.search(line, start, end) if start >= 0 else None
        if not number:
            return None
        value = float(re.sub(r",(?=\d{3}\b)", "", number.group()).rstrip(",").replace(",", "."))
        unit = _UNIT.match(line, number.end())
        # Only the words next to it count: a line may have both a time and a rate.
        following = re.match(r"\s*[^\s\d,;|]*(\s+per\s+\w+)?", line[number.end() :])
        label = re.split(r"[\d,;|]\S*\s", line[: number.start()])[-1]
        around = f"{label} {following.group() if following else ''}"
        self.is_rate = not unit and bool(_RATE.search(around))
        if value <= 0:
            return None
        if self.is_rate:
            return 1 / value
        return value * _SECONDS[unit.group(1) if unit else "s"]


class KerasProgress:
    """This times the steps of Keras's progress bar, whose own figure is a rounded running mean."""

    is_rate = False

    def __init__(self) -> None:
        self._last: tuple[int, float] | None = None  # a step, and when its line came

    def seconds(self, line: str, now: float) -> float | None:
        bar = _KERAS_BAR.match(line)
        if not bar:
            return None
        if bar.group(1) == bar.group(2):  # the end of an epoch, which takes in validation
            self._last = None
            reported = _KERAS_STEP.search(line)
            if bar.group(3) == "- " and reported:  # all that verbose=2 prints
                return int(reported.group(1)) * _SECONDS[reported.group(2)] or None
            return None
        step = int(bar.group(1))
        if not self._last:
            self._last = (step, now)
            return None
        last_step, last_time = self._last
        if now - last_time < 0.02:  # lines that arrived together
            return None
        self._last = (step, now)
        return (now - last_time) / (step - last_step) if step > last_step else None


def run(
    *, arguments: list[str], extract: str | None, warmup: int, samples: int, timeout: float
) -> dict[str, Any]:
    reader = _reader(extract) if extract else None
    found: list[float] = []
    last_line = ""
    started = time.perf_counter()
    last_sample_at = started
    try:
        process = subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise CommandFailed(f"cannot run {arguments[0]}: {error.strerror}") from None
    for line in _lines(process):
        now = time.perf_counter()
        last_line = line.strip() or last_line
        seconds = reader.seconds(line, now) if reader and line else None
        if seconds:
            found.append(seconds)
            last_sample_at = now
        if len(found) >= warmup + samples:
            os.kill(process.pid, signal.SIGKILL)
            break
        if now - last_sample_at > timeout:
            raise TimeoutError("no sample" if reader else "no end")
    _, status, usage = os.wait4(process.pid, 0)
    wall = time.perf_counter() - started
    if status and len(found) < warmup + samples:
        raise CommandFailed(_why_it_failed(status, last_line))
    if reader and not found:
        raise CommandFailed("--extract found no number in its output")
    # A command that reports only once has no warm-up to skip.
    counted = found[warmup:] or found[-1:]
    return {
        "seconds": counted if reader else [wall],
        "is_rate": reader.is_rate if reader else None,
        "peak_bytes": usage.ru_maxrss * 1024,
    }


def _reader(extract: str) -> KerasProgress | Pattern:
    return KerasProgress() if extract == "keras" else Pattern(extract)


def _why_it_failed(status: int, last_line: str) -> str:
    killed_by = os.WTERMSIG(status)
    if killed_by == signal.SIGKILL:  # it had no time to say why
        return "it was killed by signal 9, most likely for lack of memory"
    if last_line:
        return last_line
    if killed_by:
        return f"it was killed by signal {killed_by}"
    return f"it exited with status {os.WEXITSTATUS(status)}"


def _lines(process: subprocess.Popen[bytes]) -> Iterator[str]:
    """Each line or redrawn bar as it comes, and an empty one now and then while there is none."""
    assert process.stdout
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    unfinished = ""
    pipes = [process.stdout]
    while True:
        if not select.select(pipes, [], [], 0.05 if pipes else 0.0005)[0]:
            # A child that it left running may hold the pipe open, and it may close its own early.
            if os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                break
            yield ""
            continue
        data = os.read(process.stdout.fileno(), 1 << 16)
        if not data:
            pipes.clear()
        sys.stderr.buffer.write(data)
        *lines, unfinished = re.split(r"[\r\n\b]+", unfinished + decoder.decode(data))
        unfinished = unfinished[-_LONGEST_LINE:]
        for line in lines or [""]:
            yield re.sub(r"\x1b\[[0-9;]*[A-Za-z]", "", line)
    yield unfinished
