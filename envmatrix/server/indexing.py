"""Completing the rows that an earlier release wrote, from the pins and runs that they hold."""

from __future__ import annotations

from dataclasses import replace

from sqlalchemy import Connection, select

from envmatrix.model.progress import Progress
from envmatrix.model.registry import Flag, Move, Result, Run, Version
from envmatrix.registry import backfill, naming, tags
from envmatrix.server import rows
from envmatrix.server.rows import from_json, to_json
from envmatrix.server.tables import flags, moves, pins, results, runs, versions


def catch_up(connection: Connection, progress: Progress) -> None:
    """Nothing is left to do unless the tables were just migrated or restored."""
    incomplete = select(versions.c.id).where(versions.c.checksum.is_(None))
    old_versions = sorted(connection.scalars(incomplete))
    old_runs = sorted(connection.scalars(select(runs.c.id).where(runs.c.is_upgrade.is_(None))))
    if not (old_versions or old_runs):
        return
    progress.notice(
        f"Migrating the database, once. Versions: {len(old_versions):,}. Runs: {len(old_runs):,}."
    )
    old_results = _take_old_results(connection)
    derived: set[tuple[str, str]] = set()
    for row_id in old_versions:
        derived |= _complete_version(connection, row_id)
    for row_id in old_runs:
        _complete_run(connection, row_id, old_results)
    for (group, _), rest in old_results.items():
        lost = (result for result in rest if (group, result.key) not in derived)
        rows.insert_results(connection, group, lost)
    _complete_flags(connection)


def _take_old_results(connection: Connection) -> dict[tuple[str, str | None], list[Result]]:
    """Remove the results that have no `stack_key`, and return them by their group and run."""
    is_old = results.c.stack_key == ""
    found: dict[tuple[str, str | None], list[Result]] = {}
    query = select(results.c.group_name, results.c.record).where(is_old).order_by(results.c.id)
    for group, record in connection.execute(query):
        result = from_json(Result, record)
        found.setdefault((group, result.run), []).append(result)
    connection.execute(results.delete().where(is_old))
    return found


def _complete_version(connection: Connection, row_id: int) -> set[tuple[str, str]]:
    """Returns the group and the key of each result in its pin."""
    row = connection.execute(select(pins).where(pins.c.version == row_id)).one()
    version, found = backfill.of_version(from_json(Version, row.record), row.pin)
    connection.execute(pins.update().where(pins.c.version == row_id), {"record": to_json(version)})
    connection.execute(
        versions.update().where(versions.c.id == row_id), rows.derived_columns(version)
    )
    of_name = select(moves.c.record).where(moves.c.name == version.name).order_by(moves.c.id)
    current = tags.current(from_json(Move, record) for record in connection.scalars(of_name))
    rows.insert_keywords(connection, row_id, tags.attach(version, current))
    group = version.name.partition("/")[0]
    rows.insert_results(connection, group, found or ())
    return {(group, result.key) for result in found or ()}


def _complete_run(
    connection: Connection, row_id: int, old_results: dict[tuple[str, str | None], list[Result]]
) -> None:
    """The run's own results are taken out of `old_results`."""
    row = connection.execute(select(runs).where(runs.c.id == row_id)).one()
    stored = old_results.pop((row.group_name, row.key), [])
    run, contents = backfill.of_run(from_json(Run, row.record), row.document, stored)
    values = {"record": to_json(run), "is_upgrade": run.is_upgrade}
    connection.execute(runs.update().where(runs.c.id == row_id), values)
    rows.insert_run_contents(connection, run.group, contents)


def _complete_flags(connection: Connection) -> None:
    for row in connection.execute(select(flags)).all():
        flag = from_json(Flag, row.record)
        if flag.fingerprint and not flag.checksum:
            name, number = naming.reference(flag.target)
            is_target = (versions.c.name == name) & (versions.c.number == int(number))
            checksum = connection.scalar(select(versions.c.checksum).where(is_target))
            record = to_json(replace(flag, checksum=checksum or None))
            connection.execute(flags.update().where(flags.c.id == row.id), {"record": record})
