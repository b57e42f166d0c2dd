"""Opening SQLite or PostgreSQL, with transactions that mean the same in both."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import sqlalchemy
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from filelock import FileLock
from sqlalchemy import Connection, exc

from envmatrix.errors import BadInput, Unavailable
from envmatrix.model.progress import Progress, Silent
from envmatrix.registry.files import FileStore
from envmatrix.server import indexing

_EXAMPLE = "write it like postgresql://user@host/envmatrix, or leave it out for SQLite"
_SQLITE_OPTIONS: dict[str, Any] = {"timeout": 60, "isolation_level": None}
_POSTGRESQL_OPTIONS: dict[str, Any] = {"connect_timeout": 10}


class Database:
    """The database holds a server's tables. Its folder holds the files, and by default SQLite's."""

    def __init__(self, url: str | None, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder = folder
        self.files = FileStore(folder / "files")
        parsed = _parse_url(url, folder)
        self.is_sqlite = parsed.drivername == "sqlite"
        # SQLite keeps its default journal, since the folder may be on NFS.
        options = _SQLITE_OPTIONS if self.is_sqlite else _POSTGRESQL_OPTIONS
        self._engine = sqlalchemy.create_engine(
            parsed,
            connect_args=options,
            pool_size=10,
            max_overflow=10,
            pool_timeout=120,
            pool_pre_ping=not self.is_sqlite,
        )
        # SQLite's own waiting is by polling, in which a writer can starve.
        self._writer = threading.Lock() if self.is_sqlite else nullcontext()

    def migrate(self, revision: str = "head", progress: Progress | None = None) -> None:
        """It is one transaction, so the tables stay as they were if it is cut off."""
        config = Config()
        config.set_main_option("script_location", "envmatrix.server:migrations")
        with FileLock(self.folder / "migrating.lock"), self.writing() as connection:
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, revision)
            except CommandError:
                raise Unavailable("these tables are from a later envmatrix", "upgrade it") from None
            if revision == "head":
                indexing.catch_up(connection, progress or Silent())

    @contextmanager
    def reading(self, *, is_snapshot: bool = False) -> Iterator[Connection]:
        """In a snapshot, every query sees the same moment."""
        with self._reporting_failures(), self._engine.connect() as connection:
            if not self.is_sqlite:
                connection.execution_options(
                    isolation_level="REPEATABLE READ" if is_snapshot else "AUTOCOMMIT"
                )
            elif is_snapshot:
                connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._writer, self._reporting_failures(), self._engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except (exc.DatabaseError, exc.TimeoutError) as error:
            reason = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            raise Unavailable(f"the registry's database failed: {reason}") from error


def _parse_url(url: str | None, folder: Path) -> sqlalchemy.URL:
    if not url:
        return sqlalchemy.URL.create("sqlite", database=str(folder / "registry.db"))
    try:
        parsed = sqlalchemy.make_url(url)
    except (exc.ArgumentError, ValueError):
        raise BadInput("--database is not a database's URL", _EXAMPLE) from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.drivername != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise BadInput("--database must be PostgreSQL, or a file of SQLite", _EXAMPLE)
    return parsed
