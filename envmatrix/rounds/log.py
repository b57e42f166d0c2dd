"""A worker's log. The worker writes to a pipe, so that no secret ever reaches the disk."""

from __future__ import annotations

import codecs
import os
import select
import threading
from contextlib import suppress
from pathlib import Path

from envmatrix.model.masking import Mask

_PIPE_BYTES = 1 << 20
_LONGEST_LINE = 1 << 16
_LONGEST_LOG = 20_000_000
_KEPT = 1_000_000  # of a log that is too long, at each end


class WorkerLog:
    """A log copies what is written to `inlet` into a file, masked, until all writers close it."""

    def __init__(self, path: Path, mask: Mask) -> None:
        import fcntl

        self._path = path
        self._file = path.open("ab+", buffering=0)
        self._mask = mask
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._unfinished = ""  # the last line, which may end in the first half of a secret
        self._copying = threading.Lock()
        self._outlet, self.inlet = os.pipe()
        os.set_blocking(self._outlet, False)
        with suppress(OSError):  # a step that prints must not wait for us
            fcntl.fcntl(self._outlet, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        threading.Thread(target=self._follow, daemon=True).start()

    def flush(self) -> None:
        """Bring the file up to date, at a moment when the worker has said all it had to."""
        with self._copying:
            if not self._file.closed:
                self._copy()
                self._write(self._mask.text(self._unfinished))
                self._unfinished = ""

    def position(self) -> int:
        """Where the file ends now, for `since`."""
        with suppress(OSError):
            return self._path.stat().st_size
        return 0

    def since(self, position: int) -> str:
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(position)
            return file.read().decode(errors="replace")
        return ""

    def _follow(self) -> None:
        output = select.poll()
        output.register(self._outlet, select.POLLIN)
        is_open = True
        while is_open:
            output.poll()
            with self._copying:
                is_open = self._copy()
        self.flush()
        with self._copying:
            self._file.close()
            os.close(self._outlet)

    def _copy(self) -> bool:
        """Copy the whole lines that have come. Tells whether more can."""
        try:
            data = os.read(self._outlet, _PIPE_BYTES)
        except BlockingIOError:
            return True
        text = self._unfinished + self._decoder.decode(data)
        end = max(text.rfind("\n"), text.rfind("\r")) + 1
        ready = self._mask.text(text[:end])
        self._unfinished = text[end:]
        if len(self._unfinished) > _LONGEST_LINE + self._mask.longest:
            line = self._mask.text(self._unfinished)
            cut = max(len(line) - self._mask.longest, 0)
            ready += line[:cut]
            self._unfinished = line[cut:]
        self._write(ready)
        return bool(data)

    def _write(self, text: str) -> None:
        if not text:
            return
        with suppress(OSError):  # a full disk costs the log, and not the measurement
            self._file.write(text.encode(errors="surrogateescape"))
            if self._file.tell() > _LONGEST_LOG:  # a workload may print without end
                self._file.seek(-_KEPT, os.SEEK_END)
                last = self._file.read(_KEPT)
                self._file.truncate(_KEPT)
                self._file.write(b"\n[envmatrix: output is left out here]\n" + last)
