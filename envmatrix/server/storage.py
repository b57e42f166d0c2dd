"""A registry in a database."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import asdict, replace
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Executable, Table, func, or_, select, true

from envmatrix.model.registry import (
    Event,
    Flag,
    Member,
    Move,
    Pushed,
    Result,
    Run,
    Tally,
    Version,
    fingerprint,
)
from envmatrix.registry import naming, storage
from envmatrix.registry.storage import Groups, VersionQuery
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


def dumped(value: Any) -> str:
    return json.dumps(asdict(value))


def restored(kind: type[T], record: str) -> T:
    found: T = _adapter(kind).validate_json(record)
    return found


def note(connection: Connection, event: Event) -> None:
    connection.execute(events.insert().values(record=dumped(event)))


class DatabaseStorage:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_version(
        self, draft: Version, pin: str, results: Sequence[Result], files: Sequence[Member]
    ) -> Pushed:
        group = draft.name.partition("/")[0]
        with self._database.writing() as connection:
            connection.execute(self._database.insert_new(stacks).values(name=draft.name, latest=0))
            latest = self._lock(connection, draft.name)
            same = select(pins.c.version, pins.c.record).join(versions)
            same = same.where(versions.c.name == draft.name, versions.c.content == draft.content)
            if found := connection.execute(same).first():
                row, version = found.version, restored(Version, found.record)
            else:
                version = replace(draft, number=latest + 1)
                connection.execute(
                    stacks.update().where(stacks.c.name == draft.name).values(latest=version.number)
                )
                row = connection.scalar(
                    versions.insert()
                    .values(
                        name=version.name,
                        number=version.number,
                        group_name=group,
                        content=version.content,
                        fingerprint=fingerprint(version.stack),
                        haystack=naming.haystack(version),
                    )
                    .returning(versions.c.id)
                )
                connection.execute(
                    pins.insert().values(version=row, record=dumped(version), pin=pin)
                )
                self._add_results(connection, group, results)
                note(connection, storage.event_of(version))
            have = set(connection.scalars(select(members.c.name).where(members.c.version == row)))
            if new := [asdict(file) | {"version": row} for file in files if file.name not in have]:
                connection.execute(members.insert(), new)
                note(connection, storage.event_of_files(draft, version, len(new)))
        return Pushed(version, not found)

    def pin(self, name: str, number: int | None) -> tuple[Version, str] | None:
        query = select(pins.c.record, pins.c.pin).join(versions).where(versions.c.name == name)
        query = query if number is None else query.where(versions.c.number == number)
        found = self._rows(query.order_by(versions.c.number.desc()).limit(1))
        return (restored(Version, found[0].record), found[0].pin) if found else None

    def versions(self, query: VersionQuery) -> list[Version]:
        own = versions.c
        wanted = [own.haystack.contains(word, autoescape=True) for word in query.needles]
        wanted += [own.name == query.name] * bool(query.name)
        wanted += [own.fingerprint == query.fingerprint] * bool(query.fingerprint)
        if query.after:
            name, number = query.after
            wanted += [own.name >= name, or_(own.name > name, own.number < number)]
        chosen = select(own.id, own.name, own.number).where(
            _within(versions, query.groups), *wanted
        )
        if query.latest:
            chosen = chosen.join(stacks).where(own.number == stacks.c.latest)
        page = chosen.order_by(own.name, own.number.desc()).limit(query.limit).subquery()
        found = select(pins.c.record).join(page, page.c.id == pins.c.version)
        return self._records(Version, found.order_by(page.c.name, page.c.number.desc()))

    def members(self, name: str, number: int) -> list[Member]:
        query = select(members.c.name, members.c.sha256, members.c.size).join(versions)
        found = self._rows(query.where(versions.c.name == name, versions.c.number == number))
        return [Member(*row) for row in sorted(map(tuple, found))]

    def referenced(self) -> set[str]:
        return {row.sha256 for row in self._rows(select(members.c.sha256).distinct())}

    def moves(self, names: Collection[str]) -> dict[str, list[Move]]:
        found: dict[str, list[Move]] = {name: [] for name in names}
        for row in self._rows(select(moves).where(moves.c.name.in_(names)).order_by(moves.c.id)):
            found[row.name].append(restored(Move, row.record))
        return found

    def add_move(self, name: str, decide: Callable[[list[Move]], Move]) -> Move:
        with self._database.writing() as connection:
            self._lock(connection, name)
            earlier = select(moves.c.record).where(moves.c.name == name).order_by(moves.c.id)
            move = decide([restored(Move, record) for record in connection.scalars(earlier)])
            connection.execute(moves.insert().values(name=name, record=dumped(move)))
            note(connection, storage.event_of_move(name, move))
        return move

    def add_run(self, run: Run, document: str, results: Sequence[Result]) -> Run:
        row = {"key": run.id, "group_name": run.group, "record": dumped(run), "document": document}
        row |= {"hardware": run.hardware.lower(), "driver": run.driver or ""}
        with self._database.writing() as connection:
            if connection.scalar(self._database.insert_new(runs).values(row).returning(runs.c.id)):
                self._add_results(connection, run.group, results)
                note(connection, storage.event_of(run))
        return self._records(Run, select(runs.c.record).where(runs.c.key == run.id))[0]

    def run(self, id: str) -> tuple[Run, str] | None:
        found = self._rows(select(runs.c.record, runs.c.document).where(runs.c.key == id))
        return (restored(Run, found[0].record), found[0].document) if found else None

    def runs(
        self, groups: Groups, hardware: str | None, driver: str | None, skip: int, limit: int
    ) -> list[Run]:
        query = select(runs.c.record).where(
            _within(runs, groups),
            runs.c.hardware.contains((hardware or "").lower(), autoescape=True),
            runs.c.driver.startswith(driver or "", autoescape=True),
        )
        return self._records(Run, query.order_by(runs.c.id.desc()).offset(skip).limit(limit))

    def results(self, groups: Groups, fingerprint: str, limit: int) -> list[Result]:
        query = select(results.c.record).where(
            _within(results, groups), results.c.fingerprint == fingerprint
        )
        found = self._records(Result, query.order_by(results.c.id.desc()).limit(limit))
        return list({result.key: result for result in found}.values())

    def tallies(self, groups: Groups, hardware: str | None) -> list[Tally]:
        own = results.c
        kept = (own.key, own.fingerprint, own.title, own.hardware, own.driver, own.rounds)
        each = select(
            *kept, func.min(own.log_speedup).label("gain"), func.min(own.log_low).label("low")
        )
        each = each.where(_within(results, groups), *[own.hardware == hardware] * bool(hardware))
        once = each.group_by(*kept).subquery().c  # two groups may hold the same result
        alike = (once.fingerprint, once.title, once.hardware, once.driver)
        sums = (func.count(), func.sum(once.rounds), func.count() - func.count(once.gain))
        query = select(*alike, *sums, func.avg(once.gain), func.avg(once.low)).group_by(*alike)
        return [
            Tally(*row[:7], *(None if mean is None else math.exp(mean) for mean in row[7:]))
            for row in self._rows(query)
        ]

    def pinned(self, groups: Groups) -> set[str]:
        query = select(versions.c.fingerprint).where(_within(versions, groups)).distinct()
        return {row.fingerprint for row in self._rows(query)}

    def add_flag(self, draft: Flag) -> Flag:
        with self._database.writing() as connection:
            added = flags.insert().values(is_withdrawn=False, record=dumped(draft))
            flag = replace(draft, id=connection.execute(added.returning(flags.c.id)).scalar_one())
            note(connection, storage.event_of(flag))
        return flag

    def withdraw(self, flag: Flag, event: Event) -> None:
        with self._database.writing() as connection:
            connection.execute(
                flags.update().where(flags.c.id == flag.id).values(is_withdrawn=True)
            )
            note(connection, event)

    def flags(self) -> list[Flag]:
        found = self._rows(select(flags).where(~flags.c.is_withdrawn).order_by(flags.c.id))
        return [replace(restored(Flag, row.record), id=row.id) for row in found]

    def note(self, event: Event) -> None:
        with self._database.writing() as connection:
            note(connection, event)

    def events(self, skip: int, limit: int) -> list[Event]:
        query = select(events.c.record).order_by(events.c.id.desc()).offset(skip).limit(limit)
        return self._records(Event, query)

    def _lock(self, connection: Connection, name: str) -> int:
        """Writers to one name take turns at its row. Gives its latest number."""
        query = select(stacks.c.latest).where(stacks.c.name == name).with_for_update(key_share=True)
        return int(connection.execute(query).scalar_one())

    def _add_results(self, connection: Connection, group: str, found: Sequence[Result]) -> None:
        shared = ("key", "fingerprint", "title", "hardware", "driver", "rounds")
        rows = [
            {column: getattr(result, column) for column in shared}
            | {"group_name": group, "record": dumped(result)}
            | {"log_speedup": result.speedup and math.log(result.speedup)}
            | {"log_low": result.low and math.log(result.low)}
            for result in sorted(found, key=lambda result: result.key)  # one order, or a deadlock
        ]
        if rows:
            connection.execute(self._database.insert_new(results), rows)

    def _rows(self, query: Executable) -> Sequence[Any]:
        with self._database.reading() as connection:
            return connection.execute(query).all()

    def _records(self, kind: type[T], query: Executable) -> list[T]:
        return [restored(kind, row.record) for row in self._rows(query)]


def _within(table: Table, groups: Groups) -> ColumnElement[bool]:
    return true() if groups is None else table.c.group_name.in_(groups)
