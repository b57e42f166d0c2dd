"""A backup: one tar file, which either database can restore.

backup.json         the format, and the revision of the tables
tables/NAME.jsonl   one row a line, all from one moment
files/HASH          each file that a version names
"""

from __future__ import annotations

import io
import json
import tarfile
import tempfile
from pathlib import Path
from typing import IO

import sqlalchemy
from sqlalchemy import Connection, MetaData, Table, func, select

from envmatrix.errors import BadInput, Unavailable
from envmatrix.registry.files import FileStore
from envmatrix.server.database import Database
from envmatrix.store import records

FORMAT = 1

_ALEMBIC = "alembic_version"
_BATCH = 500


def write(database: Database, path: Path) -> None:
    """The server may go on: files never change, and those that a version names never go."""
    if path.exists():
        raise BadInput(f"{path} exists, so it is left alone", "name a new file")
    files = FileStore(database.folder / "files")
    with records.replacing(path) as draft:
        draft.touch(0o600)
        with tarfile.open(draft, "w") as tar:
            with database.reading(is_snapshot=True) as connection:
                tables = _tables(connection)
                revision = connection.scalar(sqlalchemy.text(f"SELECT * FROM {_ALEMBIC}"))
                head = {"format": FORMAT, "revision": revision}
                hashes = set(connection.scalars(select(tables["members"].c.sha256)))
                _add(
                    tar,
                    "backup.json",
                    io.BytesIO(json.dumps(head | {"files": len(hashes)}).encode()),
                )
                for name, table in tables.items():
                    query = select(table).order_by(*table.primary_key)
                    with tempfile.TemporaryFile(dir=path.parent) as rows:
                        for row in connection.execute(query.execution_options(yield_per=_BATCH)):
                            rows.write(json.dumps(row._asdict()).encode() + b"\n")
                        _add(tar, f"tables/{name}.jsonl", rows)
            for sha256 in sorted(hashes):
                if files.size(sha256) is None:
                    raise Unavailable(
                        f"{files.path(sha256)} is missing", "give the server's own --data"
                    )
                with files.path(sha256).open("rb") as source:
                    _add(tar, f"files/{sha256}", source)


def restore(database: Database, path: Path) -> None:
    """Into tables as they were then, which are then migrated like any others."""
    try:
        with tarfile.open(path, "r:") as tar:
            head = json.load(_member(tar, "backup.json"))
            if head["format"] != FORMAT:
                raise BadInput(
                    f"{path} is a backup of format {head['format']}", "upgrade envmatrix"
                )
            _empty(database)
            kept = [name for name in tar.getnames() if name.startswith("files/")]
            if len(kept) != head["files"]:
                raise ValueError("files are missing")
            for name in kept:
                FileStore(database.folder / "files").add(
                    name.removeprefix("files/"), _member(tar, name)
                )
            database.migrate(head["revision"])
            with database.writing() as connection:
                for name, table in _tables(connection).items():
                    _fill(connection, table, _member(tar, f"tables/{name}.jsonl"))
    except (tarfile.TarError, KeyError, ValueError, TypeError, FileNotFoundError) as error:
        raise BadInput(f"{path} is not a backup, or is cut short: {error}") from None
    database.migrate()


def _empty(database: Database) -> None:
    """Tables that were made and never used may be of another revision than the backup's."""
    with database.writing() as connection:
        tables = _tables(connection).values()
        if any(connection.scalar(select(func.count()).select_from(table)) for table in tables):
            raise BadInput(
                "the database is in use, so it is left alone",
                "restore into a new --data or --database",
            )
        if sqlalchemy.inspect(connection).has_table(_ALEMBIC) and "pins" in {
            t.name for t in tables
        }:
            for table in reversed(tables):
                table.drop(connection)
            connection.exec_driver_sql(f"DROP TABLE {_ALEMBIC}")


def _tables(connection: Connection) -> dict[str, Table]:
    """As the database has them, each after those that it refers to."""
    found = MetaData()
    found.reflect(connection)
    return {table.name: table for table in found.sorted_tables if table.name != _ALEMBIC}


def _fill(connection: Connection, table: Table, lines: IO[bytes]) -> None:
    while batch := [json.loads(line) for line in lines.readlines(1 << 22)]:
        connection.execute(table.insert(), batch)
    if connection.dialect.name == "postgresql" and "id" in table.c:
        sequence = func.pg_get_serial_sequence(table.name, "id")
        connection.execute(select(func.setval(sequence, func.max(table.c.id))))


def _add(tar: tarfile.TarFile, name: str, source: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size = source.seek(0, io.SEEK_END)
    source.seek(0)
    tar.addfile(member, source)


def _member(tar: tarfile.TarFile, name: str) -> IO[bytes]:
    if not (source := tar.extractfile(name)):
        raise KeyError(name)
    return source
