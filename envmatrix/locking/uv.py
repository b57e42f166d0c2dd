"""Running uv, with the user's indexes and none of their other settings."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from uv import find_uv_bin

from envmatrix.host import processes
from envmatrix.locking import faults
from envmatrix.locking.settings import Indexes, local_path
from envmatrix.store.shelf import Shelf

GLIBC = 28
"""Fixed, so that a lock does not depend on the host that made it."""

# uv's other variables could change what is resolved, or where it goes.
_KEPT = re.compile(
    r"UV_(INDEX_.+_(USERNAME|PASSWORD)|HTTP_.+|CONCURRENT_.+|KEYRING_PROVIDER|NATIVE_TLS"
    r"|SYSTEM_CERTS|INSECURE_HOST|OFFLINE|CREDENTIALS_DIR)|(?!UV_|PYTHON|VIRTUAL_ENV|CONDA_).*"
)


class Uv:
    def __init__(self, shelf: Shelf, indexes: Indexes) -> None:
        self._shelf = shelf
        self._indexes = indexes
        self._program = find_uv_bin()  # now, since its first call is not safe among threads

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder inside the cache, where the next sweep finds it after a crash."""
        with self._shelf.writing():
            self._shelf.home.scratch.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._shelf.home.scratch) as folder:
                yield Path(folder)

    def target(self, python: str, interpreter: str | Path = sys.executable) -> list[str]:
        """The options that choose wheels for a Python, whatever this host has."""
        platform = f"x86_64-manylinux_2_{GLIBC}"
        return [
            "--python",
            str(interpreter),
            "--python-version",
            python,
            "--python-platform",
            platform,
        ]

    def run(
        self,
        doing: str,
        *arguments: str | Path,
        variables: Mapping[str, str] | None = None,
        stdin: str = "",
    ) -> str:
        if self._indexes.no_index and arguments[0] in ("pip", "build"):
            arguments = (*arguments, "--no-index")
        with self.scratch() as folder:
            done = processes.run(
                [self._program, *arguments],
                environ=self._environ() | {"TMPDIR": str(folder)} | dict(variables or {}),
                folder=folder,
                stdin=stdin,
            )
        if done.returncode:
            output = done.stderr or f"error: uv {processes.ending(done.returncode)}"
            raise faults.classify(
                self._shelf.home,
                doing,
                output,
                "index in your pip or uv",
                logged="--offline" not in arguments,
            )
        return done.stdout

    def _environ(self) -> dict[str, str]:
        indexes = self._indexes
        # pip passes over a folder that does not exist, and uv stops at it, or at a comma.
        links = [
            path.as_uri() if path else link
            for link in indexes.find_links
            if (path := local_path(link)) is None or path.exists()
        ]
        ours = {
            "UV_NO_CONFIG": "1",
            "UV_CACHE_DIR": str(self._shelf.home.uv),
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_LINK_MODE": "hardlink",
            "UV_NO_PROGRESS": "1",
            "UV_NO_WRAP": "1",
            "NO_COLOR": "1",
            "UV_DEFAULT_INDEX": indexes.default,
            "UV_INDEX": " ".join(indexes.extra),
            "UV_FIND_LINKS": ",".join(links),
            "UV_INDEX_STRATEGY": indexes.strategy,
            "UV_INSECURE_HOST": " ".join(indexes.insecure_hosts),
            "SSL_CERT_FILE": indexes.certificate,
        }
        kept = {key: value for key, value in os.environ.items() if _KEPT.fullmatch(key)}
        return kept | {key: value for key, value in ours.items() if value}
