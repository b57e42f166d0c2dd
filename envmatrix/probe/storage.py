"""The file systems that a workload reads its data from."""

from __future__ import annotations

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_NOT_DATA = re.compile(r"/(dev|proc|sys|usr)/|.*\.(pyc?|so[.\d]*|log)$|.*/site-packages/")
_PAUSE = 0.005


@contextmanager
def reading() -> Iterator[dict[str, str]]:
    """Each mount point that has a file open or mapped during the block, and its type.

    A framework reads in C++, and in child processes, so the open files are sampled. That misses a
    quick read, and the slow ones are those that matter.
    """
    files: set[str] = set()
    done = threading.Event()

    def sample() -> None:
        while not done.wait(_PAUSE):
            files.update(_open_files())

    sampler = threading.Thread(target=sample, daemon=True)
    sampler.start()
    found: dict[str, str] = {}
    try:
        yield found
    finally:
        done.set()
        sampler.join()
    mapped = re.findall(r" (/.*)", Path("/proc/self/maps").read_text(errors="surrogateescape"))
    data = {file for file in (*files, *mapped) if _is_data(file)}
    table = Path("/proc/self/mountinfo").read_text(errors="surrogateescape")
    found.update(mounts_of(data, table))


def mounts_of(files: set[str], mountinfo: str) -> dict[str, str]:
    """The mount points that hold these files, with their types."""
    mounts = {}
    for line in mountinfo.splitlines():
        point = re.sub(r"\\(\d{3})", lambda code: chr(int(code.group(1), 8)), line.split()[4])
        mounts[point] = line.partition(" - ")[2].split()[0]
    found = {}
    for file in files:
        for folder in map(str, Path(file).parents):
            if folder in mounts:
                found[folder] = mounts[folder]
                break
    return found


def _is_data(file: str) -> bool:
    is_pythons = file.startswith((f"{sys.prefix}/", f"{sys.base_prefix}/"))
    return not (is_pythons or _NOT_DATA.match(file))


def _open_files() -> Iterator[str]:
    processes = ["self"]
    with suppress(OSError):
        processes += Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    for process in processes:
        with suppress(OSError):
            for link in Path(f"/proc/{process}/fd").iterdir():
                # A link that its owner may not write to is of a file that is only being read.
                with suppress(OSError):
                    target = os.readlink(link)
                    if target.startswith("/") and not link.lstat().st_mode & 0o200:
                        yield target
