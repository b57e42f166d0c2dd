"""A backup: one tar file, which either database can restore.

backup.json         {"format": 1, "revision": Alembic's, "files": how many follow}
tables/NAME.jsonl   one row a line, by the names of its columns, all from one moment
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
from envmatrix.server.database import Database
from envmatrix.store import atomic

FORMAT = 1

_ALEMBIC = "alembic_version"
_BATCH = 500


def write(database: Database, path: Path) -> None:
    """The server may keep running: a file never changes, and stays while a version names it."""
    if path.exists():
        raise BadInput(f"{path} exists, so it is left alone", "name a new file")
    with atomic.replacing(path) as draft:
        draft.touch(0o600)
        with tarfile.open(draft, "w") as tar:
            with database.reading(is_snapshot=True) as connection:
                hashes = _write_tables(connection, tar, scratch=path.parent)
            for sha256 in sorted(hashes):
                file = database.files.path(sha256)
                if not file.is_file():
                    raise Unavailable(f"{file} is missing", "give the server's own --data")
                with file.open("rb") as source:
                    _add(tar, f"files/{sha256}", source)


def _write_tables(connection: Connection, tar: tarfile.TarFile, *, scratch: Path) -> set[str]:
    """Write the manifest and the tables. Returns the hashes of the files that they name."""
    tables = _tables(connection)
    hashes = set(connection.scalars(select(tables["members"].c.sha256)))
    manifest = {
        "format": FORMAT,
        "revision": connection.scalar(sqlalchemy.text(f"SELECT * FROM {_ALEMBIC}")),
        "files": len(hashes),
    }
    _add(tar, "backup.json", io.BytesIO(json.dumps(manifest).encode()))
    for name, table in tables.items():
        query = select(table).order_by(*table.primary_key)
        with tempfile.TemporaryFile(dir=scratch) as rows:
            for row in connection.execute(query.execution_options(yield_per=_BATCH)):
                rows.write(json.dumps(row._asdict()).encode() + b"\n")
            _add(tar, f"tables/{name}.jsonl", rows)
    return hashes


def restore(database: Database, path: Path) -> None:
    """The rows go into tables of the backup's revision, which are then migrated as usual."""
    try:
        with tarfile.open(path, "r:") as tar:
            manifest = json.load(_member(tar, "backup.json"))
            if manifest["format"] != FORMAT:
                raise BadInput(
                    f"{path} is a backup of format {manifest['format']}", "upgrade envmatrix"
                )
            _drop_unused_tables(database)
            files = [name for name in tar.getnames() if name.startswith("files/")]
            if len(files) != manifest["files"]:
                raise ValueError("files are missing")
            for name in files:
                database.files.add(name.removeprefix("files/"), _member(tar, name))
            database.migrate(manifest["revision"])
            with database.writing() as connection:
                for name, table in _tables(connection).items():
                    _fill(connection, table, _member(tar, f"tables/{name}.jsonl"))
    except (tarfile.TarError, KeyError, ValueError, TypeError, FileNotFoundError) as error:
        raise BadInput(f"{path} is not a backup, or is cut short: {error}") from None
    database.migrate()


def _drop_unused_tables(database: Database) -> None:
    """Tables that were made and never used may be of another revision than the backup's."""
    with database.writing() as connection:
        tables = _tables(connection)
        for table in tables.values():
            if connection.scalar(select(func.count()).select_from(table)):
                raise BadInput(
                    "the database is in use, so it is left alone",
                    "restore into a new --data or --database",
                )
        are_ours = "pins" in tables and sqlalchemy.inspect(connection).has_table(_ALEMBIC)
        if are_ours:
            for table in reversed(tables.values()):
                table.drop(connection)
            connection.exec_driver_sql(f"DROP TABLE {_ALEMBIC}")


def _tables(connection: Connection) -> dict[str, Table]:
    """The tables as the database has them, each after those that it refers to."""
    found = MetaData()
    found.reflect(connection)
    return {table.name: table for table in found.sorted_tables if table.name != _ALEMBIC}


def _fill(connection: Connection, table: Table, lines: IO[bytes]) -> None:
    while batch := [json.loads(line) for line in lines.readlines(1 << 22)]:
        connection.execute(table.insert(), batch)
    if connection.dialect.name == "postgresql" and "id" in table.c:
        # The rows came with their ids, so the sequence has to skip those.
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
