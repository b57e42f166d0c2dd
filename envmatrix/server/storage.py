"""A registry's storage in a database. `tables.py` has its layout."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Executable, Row, Table, func, or_, select, true

from envmatrix.model.registry import (
    Event,
    Flag,
    Member,
    Move,
    Pulled,
    Pushed,
    Result,
    Run,
    Tally,
    Version,
    fingerprint,
)
from envmatrix.registry import naming, storage
from envmatrix.registry.storage import Groups, RunQuery, VersionQuery
from envmatrix.server.database import Database
from envmatrix.server.tables import (
    events,
    flags,
    members,
    moves,
    pins,
    results,
    runs,
    stacks,
    versions,
)

T = TypeVar("T")

_adapter: Any = cache(TypeAdapter)


def to_json(value: Any) -> str:
    return json.dumps(asdict(value))


def from_json(kind: type[T], record: str) -> T:
    found: T = _adapter(kind).validate_json(record)
    return found


def insert_event(connection: Connection, event: Event) -> None:
    connection.execute(events.insert().values(record=to_json(event)))


class DatabaseStorage:
    """This `Storage` makes each change in one transaction, together with its audit event."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def add_version(
        self, draft: Version, pin: str, results: Sequence[Result], files: Sequence[Member]
    ) -> Pushed:
        with self._database.writing() as connection:
            connection.execute(self._database.insert_new(stacks).values(name=draft.name, latest=0))
            latest = self._lock(connection, draft.name)
            same_content = connection.execute(
                select(pins.c.version, pins.c.record)
                .join(versions)
                .where(versions.c.name == draft.name, versions.c.content == draft.content)
            ).first()
            if same_content:
                version = from_json(Version, same_content.record)
                row_id = same_content.version
            else:
                version = replace(draft, number=latest + 1)
                row_id = self._insert_version(connection, version, pin, results)
            if added := _insert_members(connection, row_id, files):
                insert_event(connection, storage.event_of_files(draft, version, added))
        return Pushed(version, is_new=not same_content)

    def pin(self, name: str, number: int | None) -> Pulled | None:
        query = select(pins.c.record, pins.c.pin).join(versions).where(versions.c.name == name)
        if number is not None:
            query = query.where(versions.c.number == number)
        found = self._rows(query.order_by(versions.c.number.desc()).limit(1))
        return Pulled(from_json(Version, found[0].record), found[0].pin) if found else None

    def versions(self, query: VersionQuery) -> list[Version]:
        column = versions.c
        chosen = select(column.id, column.name, column.number)
        chosen = chosen.where(_within(versions, query.groups))
        for term in query.terms:
            chosen = chosen.where(column.haystack.contains(term, autoescape=True))
        if query.name:
            chosen = chosen.where(column.name == query.name)
        if query.fingerprint:
            chosen = chosen.where(column.fingerprint == query.fingerprint)
        if query.after:
            name, number = query.after
            chosen = chosen.where(
                column.name >= name, or_(column.name > name, column.number < number)
            )
        if query.latest:
            chosen = chosen.join(stacks).where(column.number == stacks.c.latest)
        page = chosen.order_by(column.name, column.number.desc()).limit(query.limit).subquery()
        found = select(pins.c.record).join(page, page.c.id == pins.c.version)
        return self._records(Version, found.order_by(page.c.name, page.c.number.desc()))

    def members(self, name: str, number: int) -> list[Member]:
        query = select(members.c.name, members.c.sha256, members.c.size).join(versions)
        found = self._rows(query.where(versions.c.name == name, versions.c.number == number))
        return [Member(row.name, row.sha256, row.size) for row in sorted(found, key=tuple)]

    def referenced_hashes(self) -> set[str]:
        return {row.sha256 for row in self._rows(select(members.c.sha256).distinct())}

    def moves(self, names: Collection[str]) -> dict[str, list[Move]]:
        found: dict[str, list[Move]] = {name: [] for name in names}
        for row in self._rows(select(moves).where(moves.c.name.in_(names)).order_by(moves.c.id)):
            found[row.name].append(from_json(Move, row.record))
        return found

    def add_move(self, name: str, decide: Callable[[list[Move]], Move]) -> Move:
        with self._database.writing() as connection:
            self._lock(connection, name)
            earlier = select(moves.c.record).where(moves.c.name == name).order_by(moves.c.id)
            move = decide([from_json(Move, record) for record in connection.scalars(earlier)])
            connection.execute(moves.insert().values(name=name, record=to_json(move)))
            insert_event(connection, storage.event_of_move(name, move))
        return move

    def add_run(self, run: Run, document: str, results: Sequence[Result]) -> Run:
        insert = self._database.insert_new(runs).values(
            key=run.id,
            group_name=run.group,
            hardware=run.hardware.lower(),
            driver=run.driver or "",
            record=to_json(run),
            document=document,
        )
        with self._database.writing() as connection:
            is_new = connection.scalar(insert.returning(runs.c.id)) is not None
            if is_new:
                self._insert_results(connection, run.group, results)
                insert_event(connection, storage.event_of(run))
        return self._records(Run, select(runs.c.record).where(runs.c.key == run.id))[0]

    def run(self, id: str) -> tuple[Run, str] | None:
        found = self._rows(select(runs.c.record, runs.c.document).where(runs.c.key == id))
        return (from_json(Run, found[0].record), found[0].document) if found else None

    def runs(self, query: RunQuery) -> list[Run]:
        chosen = select(runs.c.record).where(
            _within(runs, query.groups),
            runs.c.hardware.contains(query.hardware.lower(), autoescape=True),
            runs.c.driver.startswith(query.driver, autoescape=True),
        )
        page = chosen.order_by(runs.c.id.desc()).offset(query.skip).limit(query.limit)
        return self._records(Run, page)

    def results(self, groups: Groups, fingerprint: str, limit: int) -> list[Result]:
        query = select(results.c.record).where(
            _within(results, groups), results.c.fingerprint == fingerprint
        )
        found = self._records(Result, query.order_by(results.c.id.desc()).limit(limit))
        by_key = {result.key: result for result in found}  # two groups may hold the same result
        return list(by_key.values())

    def tallies(self, groups: Groups, hardware: str | None) -> list[Tally]:
        identity = results.c["key", "fingerprint", "title", "hardware", "driver", "rounds"]
        chosen = select(
            *identity,
            func.min(results.c.log_speedup).label("log_speedup"),
            func.min(results.c.log_low).label("log_low"),
        ).where(_within(results, groups))
        if hardware:
            chosen = chosen.where(results.c.hardware == hardware)
        distinct = chosen.group_by(*identity).subquery()  # two groups may hold the same result
        alike = distinct.c["fingerprint", "title", "hardware", "driver"]
        query = select(
            *alike,
            func.count().label("results"),
            func.count(distinct.c.log_speedup).label("successes"),
            func.sum(distinct.c.rounds).label("rounds"),
            func.avg(distinct.c.log_speedup).label("log_speedup"),
            func.avg(distinct.c.log_low).label("log_low"),
        ).group_by(*alike)
        return [_tally(row) for row in self._rows(query)]

    def pinned_fingerprints(self, groups: Groups) -> set[str]:
        query = select(versions.c.fingerprint).where(_within(versions, groups)).distinct()
        return {row.fingerprint for row in self._rows(query)}

    def add_flag(self, draft: Flag) -> Flag:
        with self._database.writing() as connection:
            added = flags.insert().values(is_withdrawn=False, record=to_json(draft))
            flag = replace(draft, id=connection.execute(added.returning(flags.c.id)).scalar_one())
            insert_event(connection, storage.event_of(flag))
        return flag

    def withdraw(self, flag: Flag, event: Event) -> None:
        with self._database.writing() as connection:
            connection.execute(
                flags.update().where(flags.c.id == flag.id).values(is_withdrawn=True)
            )
            insert_event(connection, event)

    def flags(self) -> list[Flag]:
        found = self._rows(select(flags).where(~flags.c.is_withdrawn).order_by(flags.c.id))
        return [replace(from_json(Flag, row.record), id=row.id) for row in found]

    def add_event(self, event: Event) -> None:
        with self._database.writing() as connection:
            insert_event(connection, event)

    def events(self, skip: int, limit: int) -> list[Event]:
        query = select(events.c.record).order_by(events.c.id.desc()).offset(skip).limit(limit)
        return self._records(Event, query)

    def _lock(self, connection: Connection, name: str) -> int:
        """Lock a name's row, so that its writers take turns. Returns its latest number."""
        query = select(stacks.c.latest).where(stacks.c.name == name).with_for_update(key_share=True)
        return int(connection.execute(query).scalar_one())

    def _insert_version(
        self, connection: Connection, version: Version, pin: str, results: Sequence[Result]
    ) -> int:
        """Returns the id of its row."""
        group = version.name.partition("/")[0]
        connection.execute(
            stacks.update().where(stacks.c.name == version.name).values(latest=version.number)
        )
        insert = versions.insert().values(
            name=version.name,
            number=version.number,
            group_name=group,
            content=version.content,
            fingerprint=fingerprint(version.stack),
            haystack=naming.search_text(version),
        )
        row_id: int = connection.execute(insert.returning(versions.c.id)).scalar_one()
        connection.execute(pins.insert().values(version=row_id, record=to_json(version), pin=pin))
        self._insert_results(connection, group, results)
        insert_event(connection, storage.event_of(version))
        return row_id

    def _insert_results(self, connection: Connection, group: str, found: Sequence[Result]) -> None:
        rows = [
            {
                "key": result.key,
                "group_name": group,
                "fingerprint": result.fingerprint,
                "title": result.title,
                "hardware": result.hardware,
                "driver": result.driver,
                "rounds": result.rounds,
                "log_speedup": math.log(result.speedup) if result.speedup else None,
                "log_low": math.log(result.low) if result.low else None,
                "record": to_json(result),
            }
            # Two writers that inserted in different orders could deadlock.
            for result in sorted(found, key=lambda result: result.key)
        ]
        if rows:
            connection.execute(self._database.insert_new(results), rows)

    def _rows(self, query: Executable) -> Sequence[Any]:
        with self._database.reading() as connection:
            return connection.execute(query).all()

    def _records(self, kind: type[T], query: Executable) -> list[T]:
        return [from_json(kind, row.record) for row in self._rows(query)]


def _insert_members(connection: Connection, row_id: int, files: Sequence[Member]) -> int:
    """Add the files that a version does not have yet. Returns how many those are."""
    present = set(connection.scalars(select(members.c.name).where(members.c.version == row_id)))
    rows = [
        {"version": row_id, "name": file.name, "sha256": file.sha256, "size": file.size}
        for file in files
        if file.name not in present
    ]
    if rows:
        connection.execute(members.insert(), rows)
    return len(rows)


def _tally(row: Row[Any]) -> Tally:
    """The mean of logarithms gives a geometric mean."""
    return Tally(
        fingerprint=row.fingerprint,
        title=row.title,
        hardware=row.hardware,
        driver=row.driver,
        results=row.results,
        rounds=row.rounds,
        failures=row.results - row.successes,
        speedup=None if row.log_speedup is None else math.exp(row.log_speedup),
        low=None if row.log_low is None else math.exp(row.log_low),
    )


def _within(table: Table, groups: Groups) -> ColumnElement[bool]:
    return true() if groups is None else table.c.group_name.in_(groups)
