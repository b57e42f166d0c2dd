"""Records as rows: their JSON, and the columns and keywords that help to find them."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import Connection, Table
from sqlalchemy.dialects import postgresql, sqlite

from envmatrix.model.recorded_stack import fingerprint
from envmatrix.model.registry import Event, Result, Version
from envmatrix.registry import conditions
from envmatrix.registry.storage import RunContents
from envmatrix.server import tables

T = TypeVar("T")

_adapter: Any = cache(TypeAdapter)


def to_json(value: Any) -> str:
    return json.dumps(asdict(value))


def from_json(kind: type[T], record: str) -> T:
    found: T = _adapter(kind).validate_json(record)
    return found


def insert_new(connection: Connection, table: Table) -> Any:
    """An INSERT that passes over the rows that are there already."""
    dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
    return dialect.insert(table).on_conflict_do_nothing()


def insert_event(connection: Connection, event: Event) -> None:
    connection.execute(tables.events.insert().values(record=to_json(event)))


def derived_columns(version: Version) -> dict[str, str | None]:
    return {
        "fingerprint": fingerprint(version.stack),
        "checksum": version.stack.checksum or "",
        "minimum_driver": version.minimum_driver,
        "haystack": conditions.haystack(version),
    }


def insert_keywords(connection: Connection, row_id: int, version: Version) -> None:
    rows = [{"word": word, "version": row_id} for word in conditions.keywords(version)]
    connection.execute(tables.keywords.insert(), rows)


def insert_results(connection: Connection, group: str, results: Iterable[Result]) -> None:
    rows = [
        {
            "key": result.key,
            "group_name": group,
            "fingerprint": result.fingerprint,
            "stack_key": result.stack_key,
            "run": result.run or "",
            "title": result.title,
            "hardware": result.hardware,
            "driver": result.driver,
            "rounds": result.rounds,
            "log_speedup": math.log(result.speedup) if result.speedup else None,
            "log_low": math.log(result.low) if result.low else None,
            "record": to_json(result),
        }
        # Two writers that inserted in different orders could deadlock.
        for result in sorted(results, key=lambda result: (result.key, result.stack_key))
    ]
    if rows:
        connection.execute(insert_new(connection, tables.results), rows)


def insert_run_contents(connection: Connection, group: str, contents: RunContents) -> None:
    insert_results(connection, group, contents.results)
    stacks = {stack.checksum or fingerprint(stack): stack for stack in contents.stacks}
    rows = [{"stack_key": key, "record": to_json(stacks[key])} for key in sorted(stacks)]
    if rows:
        connection.execute(insert_new(connection, tables.run_stacks), rows)
