"""Running uv or rattler again after a server was too busy for it."""

from __future__ import annotations

import re
from collections.abc import Callable
from subprocess import CompletedProcess

from envmatrix.model.progress import Progress
from envmatrix.sources.waiting import reminding

_MOST_ATTEMPTS = 6
_REMINDER_SECONDS = 10
_BUSY_ADDRESS = re.compile(
    r"HTTP status \w+ error \((?:408|429|50[0234])\b[^)]*\) for url \((\S+)\)"
)


def while_busy(
    run: Callable[[], CompletedProcess[str]],
    *,
    doing: str,
    progress: Progress,
    wait_until_served: Callable[[str], None],
) -> CompletedProcess[str]:
    """Call `run`, and again once an address at which it gave up is served."""

    def remind(seconds: float) -> None:
        progress.status(f"Still working to {doing} ({seconds:.0f} s so far)")

    attempts = 0
    while True:
        with reminding(remind, _REMINDER_SECONDS):
            done = run()
        attempts += 1
        busy = _BUSY_ADDRESS.search(done.stderr) if done.returncode else None
        if not busy or attempts == _MOST_ATTEMPTS:
            return done
        wait_until_served(busy[1])
