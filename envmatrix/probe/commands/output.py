"""What a command prints, as lines with the times at which they came."""

from __future__ import annotations

import codecs
import os
import re
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import NamedTuple

_LONGEST_LINE = 1 << 16
_ESCAPE = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_CURSOR_UP = "\x1b[A"


class Line(NamedTuple):
    """A line of output, or one drawing of a progress bar."""

    text: str
    at: float  # seconds since the launch
    is_nested: bool = False  # it was drawn below another bar


class LineSplitter:
    """The splitter takes output in pieces of any size, and gives the lines that are complete.

    A bar is only ended by its next drawing, a whole step later. So a line's time is that of its
    last character, and not that of its end.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._unfinished_at = 0.0

    def add(self, data: bytes, now: float) -> list[Line]:
        lines = []
        for position, piece in enumerate(re.split(r"[\r\n\b]+", self._decoder.decode(data))):
            if position:
                lines += self.finish()
            if piece:
                self._unfinished = (self._unfinished + piece)[-_LONGEST_LINE:]
                self._unfinished_at = now
        return lines

    def finish(self) -> list[Line]:
        """The line that has not ended yet, if there is one."""
        raw = self._unfinished
        self._unfinished = ""
        text = _ESCAPE.sub("", raw)
        return [Line(text, self._unfinished_at, _CURSOR_UP in raw)] if text.strip() else []


def lines(process: subprocess.Popen[bytes], launched: float) -> Iterator[Line | None]:
    """Each line as it comes, and None now and then, even without one. All goes to the log too."""
    assert process.stdout
    splitter = LineSplitter()
    pipes = [process.stdout]
    while True:
        if not select.select(pipes, [], [], 0.05 if pipes else 0.0005)[0]:
            # A child that it left running may hold the pipe open, and it may close its own early.
            if os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                break
            yield None
            continue
        data = os.read(process.stdout.fileno(), 1 << 16)
        now = time.perf_counter() - launched
        if not data:
            pipes.clear()
        sys.stderr.buffer.write(data)
        yield from splitter.add(data, now)
        yield None
    yield from splitter.finish()
