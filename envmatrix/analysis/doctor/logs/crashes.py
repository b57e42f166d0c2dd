"""Where a job crashed: Python's tracebacks, and the last words of a process that was killed."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

_LONGEST_LINE = 2000  # more of a line is not looked at, but for a traceback's heading
_ALL_DIGITS_ALIKE = bytes.maketrans(b"0123456789", b"1" * 10)
_HEADING = re.compile(r"Traceback \(most recent call last\)")
_FRAME = re.compile(r'File "[^"]{1,500}", line \d{1,9},? in ')
_FRAME_LINES = 4  # with its source, and the marks under that
_LINK = re.compile(r"During handling of the above exception|The above exception was the direct")
_IGNORED = re.compile(r"Exception ignored |--- Logging error ---")
# What a launcher, a CI system, pytest or a quoted post puts before each line.
_MARGIN = (
    r"(?:\[[^\]]{1,60}\]:? {1,4}|\([^)]{1,60}\) |[\d:.TZ-]{1,40} "
    r"|[\w.-]{1,40} {1,9}\| |[>E|] {1,4}){0,3}"
)
_MODULE = r"(?:[a-z_]\w{0,60}\.){0,9}"
_COLON = r"(?::(?! \d{1,9}\.\d)|\s*$)"  # with a fraction after it, the name is a metric's
_USUAL_NAME = r"(?:[A-Z]\w{0,60}(?:Error|Exception)|Exception|KeyboardInterrupt)"
_EXCEPTION = re.compile(rf"{_MARGIN} {{0,12}}{_MODULE}{_USUAL_NAME}{_COLON}")
_ANY_EXCEPTION = re.compile(rf"{_MARGIN}{_MODULE}[A-Z][a-z]{{1,30}}[A-Z]\w{{1,60}}(?::|\s*$)")
_DEATH = re.compile(
    r"Segmentation fault|\(core dumped\)|Fatal Python error|terminate called |^LLVM ERROR: "
    r"|(?:^|\d )(?:Killed|Aborted|Bus error)(?:\s*$| {2})|\] Check failed: "
    r"|(?:^|\d: )F [\w./\\-]{1,200}:\d|^F\d{4} [\d:.]{8}|^(?:srun|slurmstepd[\w-]{0,40}): error: "
    r"|Windows fatal exception|exited on signal \d|(?:finished|exited) with exit code -?[1-9]"
)
# These only pass on that another process has failed.
_ECHO = re.compile(
    r"ChildFailedError|CalledProcessError|ProcessExitedException|srun: error|Aborted|with exit code"
)


@dataclass(frozen=True, kw_only=True)
class Crash:
    """A crash is a chain of tracebacks, or one line that only a dying process prints."""

    first: int  # the number of its first line
    last: int  # and that of the line that is quoted
    line: str
    is_echo: bool = False
    is_ignored: bool = False  # Python says that it went on


class CrashWatch:
    """A watch keeps the last crash of a log, unless that only follows from an earlier one."""

    def __init__(self) -> None:
        self._kept: Crash | None = None
        self._latest: Crash | None = None
        self._frame: Crash | None = None
        self._is_in_traceback = False
        self._is_linked = False
        self._ignored_at: int | None = None

    def crash(self, lines: int) -> Crash | None:
        """The crash of a log of so many lines. A pasted traceback may lack both its ends."""
        frame = self._frame
        return self._worst() or (frame if frame and lines - frame.last < _FRAME_LINES else None)

    def _worst(self) -> Crash | None:
        kept, latest = self._kept, self._latest
        if kept and latest and _weight(latest) < _weight(kept):
            return kept
        return latest

    def read(self, block: str, first_number: int) -> None:
        """Most blocks repeat a few lines with other numbers, and only those few are looked at."""
        shapes = block.encode(errors="replace").translate(_ALL_DIGITS_ALIKE).decode().split("\n")
        if self._is_in_traceback or any(map(_is_notable, set(shapes))):
            for number, line in enumerate(block.split("\n"), first_number):
                self._read_line(line, number)

    def _read_line(self, line: str, number: int) -> None:
        start = line[:_LONGEST_LINE]
        if heading := _HEADING.search(line):
            self._begin_traceback(heading[0], number)
        elif _LINK.search(start):
            self._is_linked = True
        elif _FRAME.search(start):
            self._frame = Crash(first=number, last=number, line=start)
        elif _IGNORED.search(start):
            self._ignored_at = number
        elif self._is_in_traceback and (_EXCEPTION.match(start) or _ANY_EXCEPTION.match(start)):
            assert self._latest
            is_echo = bool(_ECHO.search(start))
            self._latest = replace(self._latest, last=number, line=start, is_echo=is_echo)
            self._is_in_traceback = False
        elif _EXCEPTION.match(start) or _DEATH.search(start):
            self._add(
                Crash(first=number, last=number, line=start, is_echo=bool(_ECHO.search(start)))
            )

    def _begin_traceback(self, heading: str, number: int) -> None:
        if self._is_linked and self._latest:
            self._latest = replace(self._latest, last=number, line=heading)
        else:
            is_ignored = self._ignored_at == number - 1
            self._add(Crash(first=number, last=number, line=heading, is_ignored=is_ignored))
        self._is_linked = False
        self._is_in_traceback = True

    def _add(self, crash: Crash) -> None:
        self._kept = self._worst()
        self._latest = crash
        self._is_in_traceback = False


def _weight(crash: Crash) -> int:
    if crash.is_ignored:
        return 0
    return 1 if crash.is_echo else 2


def _is_notable(line: str) -> bool:
    start = line[:_LONGEST_LINE]
    if _HEADING.search(line) or _EXCEPTION.match(start):
        return True
    return any(pattern.search(start) for pattern in (_LINK, _FRAME, _IGNORED, _DEATH))
