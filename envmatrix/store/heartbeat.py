"""A script that keeps a process's leases fresh, and removes them when its stdin closes.

It is a process of its own, so that it goes on after `exec`, and outlives a holder that is killed.
"""

from __future__ import annotations

import os
import select
import signal
import sys
from contextlib import suppress
from pathlib import Path

_INTERVAL = 20


def keep_fresh(folder: Path, holder: str) -> None:
    while not select.select([sys.stdin], [], [], _INTERVAL)[0]:
        with suppress(OSError):  # the file server may be away for a moment
            os.utime(folder / f"{holder}.alive")
    for path in folder.glob(f"{holder}.*"):
        path.unlink(missing_ok=True)


if __name__ == "__main__":
    # When a job or a login ends, all its processes are signalled. The holder's end is what counts.
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    if not os.fork():  # a user's command that waits for all its children must not wait for this
        keep_fresh(Path(sys.argv[1]), sys.argv[2])
