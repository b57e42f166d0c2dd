"""A registry's storage in a database. `tables.py` has its layout."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Executable, Row, func, or_, select

from envmatrix.model.recorded_stack import RecordedStack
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
)
from envmatrix.registry import conditions, evidence, storage
from envmatrix.registry.conditions import Condition, Keyword
from envmatrix.registry.storage import Groups, RunContents, RunQuery, T, VersionEntry, VersionQuery
from envmatrix.server import filters, rows
from envmatrix.server.database import Database
from envmatrix.server.filters import within
from envmatrix.server.rows import from_json, insert_event, insert_new, to_json
from envmatrix.server.tables import (
    events,
    flags,
    keywords,
    members,
    moves,
    pins,
    results,
    run_stacks,
    runs,
    stacks,
    versions,
)

_MAX_ANSWERS = 5000


class DatabaseStorage:
    """This `Storage` makes each change in one transaction, together with its audit event."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._answers: tuple[int, dict[Hashable, Any]] = (0, {})  # with the revision they are of

    def add_version(
        self, draft: Version, pin: str, results: Sequence[Result], files: Sequence[Member]
    ) -> Pushed:
        with self._database.writing() as connection:
            connection.execute(insert_new(connection, stacks).values(name=draft.name, latest=0))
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
                row_id = _insert_version(connection, version, pin, results)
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
        chosen = chosen.where(
            within(versions, query.groups), filters.meets(query.condition, query.groups)
        )
        if query.name:
            chosen = chosen.where(column.name == query.name)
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

    def entries(self, groups: Groups, condition: Condition) -> list[VersionEntry]:
        query = select(*versions.c["name", "number", "fingerprint", "checksum", "minimum_driver"])
        query = query.where(within(versions, groups), filters.meets(condition, groups))
        found = self._rows(query.order_by(versions.c.id))
        return [
            VersionEntry(name, number, fingerprint, checksum or None, minimum_driver)
            for name, number, fingerprint, checksum, minimum_driver in found
        ]

    def has_keyword(self, keyword: Keyword) -> bool:
        query = select(keywords.c.word).where(filters.starts_with(*keyword.prefixes))
        # Without an order, PostgreSQL would scan the table in the hope of an early hit.
        return bool(self._rows(query.order_by(keywords.c.word).limit(1)))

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
            _move_keyword(connection, name, move)
            insert_event(connection, storage.event_of_move(name, move))
        return move

    def add_run(self, run: Run, document: str, contents: RunContents) -> Run:
        with self._database.writing() as connection:
            insert = insert_new(connection, runs).values(
                key=run.id,
                group_name=run.group,
                hardware=run.hardware.lower(),
                driver=run.driver or "",
                is_upgrade=run.is_upgrade,
                record=to_json(run),
                document=document,
            )
            is_new = connection.scalar(insert.returning(runs.c.id)) is not None
            if is_new:
                rows.insert_run_contents(connection, run.group, contents)
                insert_event(connection, storage.event_of(run))
        return self._records(Run, select(runs.c.record).where(runs.c.key == run.id))[0]

    def run(self, id: str) -> tuple[Run, str] | None:
        found = self._rows(select(runs.c.record, runs.c.document).where(runs.c.key == id))
        return (from_json(Run, found[0].record), found[0].document) if found else None

    def run_facts(self, id: str) -> Run | None:
        return next(iter(self._records(Run, select(runs.c.record).where(runs.c.key == id))), None)

    def runs(self, query: RunQuery) -> list[Run]:
        chosen = select(runs.c.record).where(
            within(runs, query.groups),
            runs.c.hardware.contains(query.hardware.lower(), autoescape=True),
            runs.c.driver.startswith(query.driver, autoescape=True),
        )
        if query.upgrades:
            chosen = chosen.where(runs.c.is_upgrade)
        page = chosen.order_by(runs.c.id.desc()).offset(query.skip).limit(query.limit)
        return self._records(Run, page)

    def run_stacks(self) -> dict[str, RecordedStack]:
        found = self._rows(select(run_stacks))
        return {row.stack_key: from_json(RecordedStack, row.record) for row in found}

    def results(self, groups: Groups, stack_keys: Collection[str]) -> list[Result]:
        """Those of other stacks with the same fingerprint may tell which stack a run was of."""
        is_related = or_(results.c.stack_key.in_(stack_keys), results.c.fingerprint.in_(stack_keys))
        query = select(results.c.record).where(within(results, groups), is_related)
        found = evidence.distinct(self._records(Result, query.order_by(results.c.id)))
        return [result for result in found if result.stack_key in stack_keys]

    def tallies(
        self,
        groups: Groups,
        *,
        hardware: str | None = None,
        stack_keys: Collection[str] | None = None,
    ) -> list[Tally]:
        identity = results.c["key", "stack_key", "fingerprint", "title", "hardware", "driver"]
        chosen = select(
            *identity,
            func.min(results.c.rounds).label("rounds"),
            func.min(results.c.log_speedup).label("log_speedup"),
            func.min(results.c.log_low).label("log_low"),
        ).where(filters.is_counted(groups))
        if hardware is not None:
            chosen = chosen.where(results.c.hardware == hardware)
        if stack_keys is not None:
            chosen = chosen.where(results.c.stack_key.in_(stack_keys))
        distinct = chosen.group_by(*identity).subquery()  # runs and pins may hold the same result
        alike = distinct.c["stack_key", "fingerprint", "title", "hardware", "driver"]
        query = select(
            *alike,
            func.count().label("results"),
            func.count(distinct.c.log_speedup).label("successes"),
            func.sum(distinct.c.rounds).label("rounds"),
            func.avg(distinct.c.log_speedup).label("log_speedup"),
            func.avg(distinct.c.log_low).label("log_low"),
        ).group_by(*alike)
        return [_tally(row) for row in self._rows(query)]

    def hardware(self, groups: Groups) -> list[str]:
        query = select(results.c.hardware).where(within(results, groups)).distinct()
        return sorted(row.hardware for row in self._rows(query))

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

    def revision(self) -> int:
        """The events are counted, since PostgreSQL may commit their ids out of order."""
        return int(self._rows(select(func.count()).select_from(events))[0][0])

    def remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        revision = self.revision()
        known_revision, answers = self._answers
        if revision != known_revision or len(answers) > _MAX_ANSWERS:
            answers = {}
            self._answers = (revision, answers)
        if question not in answers:
            answers[question] = answer()
        found: T = answers[question]
        return found

    def _lock(self, connection: Connection, name: str) -> int:
        """Lock a name's row, so that its writers take turns. Returns its latest number."""
        query = select(stacks.c.latest).where(stacks.c.name == name).with_for_update(key_share=True)
        return int(connection.execute(query).scalar_one())

    def _rows(self, query: Executable) -> Sequence[Any]:
        with self._database.reading() as connection:
            return connection.execute(query).all()

    def _records(self, kind: type[T], query: Executable) -> list[T]:
        return [from_json(kind, row.record) for row in self._rows(query)]


def _insert_version(
    connection: Connection, version: Version, pin: str, results: Sequence[Result]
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
        **rows.derived_columns(version),
    )
    row_id: int = connection.execute(insert.returning(versions.c.id)).scalar_one()
    connection.execute(pins.insert().values(version=row_id, record=to_json(version), pin=pin))
    rows.insert_keywords(connection, row_id, version)
    rows.insert_results(connection, group, results)
    insert_event(connection, storage.event_of(version))
    return row_id


def _move_keyword(connection: Connection, name: str, move: Move) -> None:
    """A tag is a keyword of the version that it points at."""
    word = conditions.fact("tag", move.tag)
    of_name = select(versions.c.id).where(versions.c.name == name)
    connection.execute(
        keywords.delete().where(keywords.c.word == word, keywords.c.version.in_(of_name))
    )
    if move.number:
        row_id = connection.scalar(of_name.where(versions.c.number == move.number))
        connection.execute(keywords.insert().values(word=word, version=row_id))


def _insert_members(connection: Connection, row_id: int, files: Sequence[Member]) -> int:
    """Add the files that a version does not have yet. Returns how many those are."""
    present = set(connection.scalars(select(members.c.name).where(members.c.version == row_id)))
    added = [
        {"version": row_id, "name": file.name, "sha256": file.sha256, "size": file.size}
        for file in files
        if file.name not in present
    ]
    if added:
        connection.execute(members.insert(), added)
    return len(added)


def _tally(row: Row[Any]) -> Tally:
    """The mean of logarithms gives a geometric mean."""
    return Tally(
        fingerprint=row.fingerprint,
        checksum=None if row.stack_key == row.fingerprint else row.stack_key,
        title=row.title,
        hardware=row.hardware,
        driver=row.driver,
        results=row.results,
        rounds=row.rounds,
        failures=row.results - row.successes,
        speedup=None if row.log_speedup is None else math.exp(row.log_speedup),
        low=None if row.log_low is None else math.exp(row.log_low),
    )
