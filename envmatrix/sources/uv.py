"""Running uv, with the user's indexes and none of their other settings."""

from __future__ import annotations

import re
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from subprocess import CompletedProcess
from typing import TYPE_CHECKING, Any

import tomli_w
from uv import find_uv_bin

from envmatrix.host import processes
from envmatrix.model.progress import Progress
from envmatrix.sources import faults, retry
from envmatrix.sources.settings import IndexEntry, IndexSettings
from envmatrix.sources.urls import local_path, without_credentials
from envmatrix.store.build_cache import BuildCache

if TYPE_CHECKING:
    from envmatrix.sources.index import Index

GLIBC = 28
"""Fixed, so that a lock does not depend on the host that made it."""

# uv's other variables could change what is resolved, or where it goes.
_PASSED_ON = re.compile(
    r"UV_(INDEX_.+_(USERNAME|PASSWORD)|HTTP_.+|CONCURRENT_.+|OFFLINE|CREDENTIALS_DIR)"
    r"|(?!UV_|PYTHON|VIRTUAL_ENV|CONDA_).*"
)
_OWN_PROJECT = re.compile(r"^-e\b| @ ", re.M)


class Uv:
    """This runs uv on the cache, and turns its failures into our errors.

    `index` gives our own view of the indexes. It is called only when that is needed, since it is
    slow to import and a run with no network does without it.
    """

    def __init__(
        self,
        build_cache: BuildCache,
        indexes: IndexSettings,
        index: Callable[[], Index],
        progress: Progress,
    ) -> None:
        self._build_cache = build_cache
        self._indexes = indexes
        self._index = index
        self._progress = progress
        self._program = find_uv_bin()  # now, since its first call is not safe among threads

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A temporary folder inside the cache, where the next sweep finds it after a crash."""
        with self._build_cache.writing():
            self._build_cache.home.scratch.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._build_cache.home.scratch) as folder:
                yield Path(folder)

    def target(self, python: str, interpreter: str | Path = sys.executable) -> list[str]:
        """The options that choose wheels for a Python, whatever this host has."""
        return [
            *("--python", str(interpreter)),
            *("--python-version", python),
            *("--python-platform", f"x86_64-manylinux_2_{GLIBC}"),
        ]

    def run(
        self,
        doing: str,
        *arguments: str | Path,
        variables: Mapping[str, str] | None = None,
        stdin: str = "",
        target: Path | None = None,
    ) -> str:
        """Give uv's output. `target` is the folder it installs into, in case that disk fills up."""
        is_offline = "--offline" in arguments
        uses_indexes = arguments[0] in ("pip", "build")
        if self._indexes.no_index and uses_indexes:
            arguments = (*arguments, "--no-index")
        indexes = self._indexes
        if uses_indexes and not is_offline:
            indexes = self._usable_indexes(arguments, stdin)
        done = retry.while_busy(
            lambda: self._run_once(indexes, arguments, variables or {}, stdin),
            doing=doing,
            progress=self._progress,
            wait_until_served=lambda url: self._index().client.wait_until_served(url),
        )
        if done.returncode:
            raise faults.classify(
                done.stderr or f"error: uv {processes.ending(done.returncode)}",
                home=self._build_cache.home,
                doing=doing,
                settings="the index in your pip or uv settings",
                keep_log=not is_offline,
                target=target,
            )
        return done.stdout

    def _usable_indexes(self, arguments: Sequence[str | Path], stdin: str) -> IndexSettings:
        """The indexes for a command that uses the network."""
        is_dated = "--exclude-newer" in arguments
        if not (is_dated or self._indexes.may_pass_over):
            return self._indexes
        if "-e" in arguments or _OWN_PROJECT.search(stdin):
            self._index().check_unnamed("what your projects need in order to be built")
        return self._index().for_uv(is_dated=is_dated)

    def _run_once(
        self,
        indexes: IndexSettings,
        arguments: Sequence[str | Path],
        variables: Mapping[str, str],
        stdin: str,
    ) -> CompletedProcess[str]:
        with self.scratch() as folder:  # only we can read it
            environ = self._environ(indexes, folder) | dict(variables)
            return processes.run(
                [self._program, *arguments], environ=environ, folder=folder, stdin=stdin
            )

    def _environ(self, indexes: IndexSettings, folder: Path) -> dict[str, str]:
        ours = {
            "UV_NO_CONFIG": "1",
            "UV_CACHE_DIR": str(self._build_cache.home.uv),
            "UV_PYTHON_DOWNLOADS": "never",
            "UV_LINK_MODE": "hardlink",
            "UV_NO_PROGRESS": "1",
            "UV_NO_WRAP": "1",
            "NO_COLOR": "1",
            "TMPDIR": str(folder),
            "UV_FIND_LINKS": ",".join(map(_find_link, indexes.find_links)),
            "UV_INDEX_STRATEGY": indexes.strategy,
            "UV_KEYRING_PROVIDER": indexes.keyring,
            "UV_INSECURE_HOST": " ".join(indexes.connection.insecure_hosts),
            **_configure(indexes, folder / "indexes.toml"),
        }
        environ = indexes.connection.environ(folder)
        kept = {key: value for key, value in environ.items() if _PASSED_ON.fullmatch(key)}
        return kept | {key: value for key, value in ours.items() if value}


def _find_link(entry: IndexEntry) -> str:
    """uv would split a path at a comma, which an address has as %2C."""
    path = local_path(entry.url)
    return path.as_uri() if path else entry.url


def _configure(indexes: IndexSettings, path: Path) -> dict[str, str]:
    """Describe the indexes in a file, as variables cannot.

    Gives the variables that go with it. Users and passwords are among those, and not in the file.
    """
    variables = {"UV_CONFIG_FILE": str(path)}
    tables = []
    entries = (*indexes.extra, indexes.default) if indexes.default else indexes.extra
    for number, entry in enumerate(entries):
        named = replace(entry, name=entry.name or f"envmatrix-{number}")
        tables.append(_table(named, is_default=entry is indexes.default))
        user, password = entry.login
        variables[f"{named.variable_prefix}_USERNAME"] = user
        variables[f"{named.variable_prefix}_PASSWORD"] = password
    settings = {"index": tables, "preview-features": ["index-exclude-newer"]}
    path.write_text(tomli_w.dumps(settings), encoding="utf-8")
    return variables


def _table(entry: IndexEntry, *, is_default: bool) -> dict[str, Any]:
    table: dict[str, Any] = {
        "name": entry.name,
        "url": without_credentials(entry.url),
        "default": is_default,
        "format": "flat" if entry.is_flat else "simple",
        "authenticate": entry.authenticate,
    }
    if entry.ignored_statuses:
        table["ignore-error-codes"] = entry.ignored_statuses
    if entry.is_undated:
        table["exclude-newer"] = False
    return table
