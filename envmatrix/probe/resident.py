"""The memory that processes hold, without the pages of the files that they have mapped.

How much of a library is resident depends on how it lies in the page cache, and so on how long ago
it was installed. That says nothing of the release.
"""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SIZE = re.compile(rb"^(\w+):\s+(\d+) kB", re.M)
_SHORTEST_PAUSE = 0.003


def own_peak() -> int:
    """This process's peak in bytes. The kernel keeps only that of all its pages together."""
    sizes = _sizes("self", "status")
    return max(sizes["VmHWM"] - sizes["RssFile"], _held(sizes))


class FamilyPeak:
    """This is the most that a process and its descendants were seen to hold together."""

    def __init__(self, root: int) -> None:
        self.bytes = 0
        self._family = {str(root)}
        self._known: set[str] = set()
        self._most_mapped: dict[str, int] = {}

    def sample(self) -> None:
        self._find_children()
        living = {}
        for pid in self._family:
            sizes = _sizes(pid, "status")
            if "VmHWM" in sizes:  # else it has ended
                living[pid] = sizes
        for pid, sizes in living.items():
            mapped = max(self._most_mapped.get(pid, 0), sizes["RssFile"])
            self._most_mapped[pid] = mapped
            # The kernel's own peak has the spikes between two samples.
            self.bytes = max(self.bytes, sizes["VmHWM"] - mapped, _held(sizes))
        if len(living) > 1:
            self.bytes = max(self.bytes, sum(_share(pid, sizes) for pid, sizes in living.items()))

    def _find_children(self) -> None:
        running = {entry.name for entry in Path("/proc").iterdir() if entry.name.isdigit()}
        for pid in sorted(running - self._known, key=int):  # a parent comes before its child
            with suppress(OSError, IndexError):
                stat = Path("/proc", pid, "stat").read_bytes()
                if stat.rpartition(b")")[2].split()[1].decode() in self._family:
                    self._family.add(pid)
        self._known = running
        self._family &= running


@contextmanager
def sampling(root: int) -> Iterator[FamilyPeak]:
    """Within the block, a thread follows the memory of a process and its descendants."""
    peak = FamilyPeak(root)
    done = threading.Event()

    def follow() -> None:
        while True:
            started = time.monotonic()
            peak.sample()
            # Sampling a large family is slow, and must leave it most of the time.
            if done.wait(max(_SHORTEST_PAUSE, 3 * (time.monotonic() - started))):
                return

    peak.sample()
    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield peak
    finally:
        done.set()
        thread.join()


def _held(sizes: dict[str, int]) -> int:
    return sizes["RssAnon"] + sizes["RssShmem"]


def _share(pid: str, sizes: dict[str, int]) -> int:
    """Forked loaders share most of their pages, and each has only its part of those.

    Linux tells that from 5.3 on. On an older one, each has all of them.
    """
    shares = _sizes(pid, "smaps_rollup")
    if "Pss_Anon" in shares:
        return shares["Pss_Anon"] + shares["Pss_Shmem"]
    return _held(sizes) if "VmHWM" in _sizes(pid, "status") else 0


def _sizes(pid: str, file: str) -> dict[str, int]:
    """The sizes in one of a process's files, in bytes. There are none once it has ended."""
    try:
        text = Path("/proc", pid, file).read_bytes()
    except OSError:
        return {}
    return {name.decode(): int(size) * 1024 for name, size in _SIZE.findall(text)}
