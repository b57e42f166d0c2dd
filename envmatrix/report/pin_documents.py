"""The results of the commands on pins, as JSON. The keys are a public interface."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from envmatrix.model.listing import History, Imported
from envmatrix.model.measurement import Host
from envmatrix.model.pin import (
    Baseline,
    Change,
    Checked,
    Comparison,
    Drift,
    Exported,
    Pinned,
    Synced,
    Verification,
)
from envmatrix.report import documents, pins
from envmatrix.report.documents import HEAD, Document


def pinned(result: Pinned) -> Document:
    lock = result.pin.lock
    return HEAD | {
        "file": result.file,
        "stack": documents.stack(lock.summary),
        "minimum_driver": lock.gpu and lock.gpu.minimum_driver,
        "evidence": result.pin.baseline and _evidence(result.pin.baseline),
        "changes": None if result.changes is None else _changes(result.changes),
        "replaced": result.kept,
        "notes": list(result.notes),
    }


def synced(result: Synced) -> Document:
    return HEAD | {
        "stack": documents.stack(result.stack),
        "device": result.device,
        "python": result.python,
        "folder": result.folder,
        "image": result.image and result.image.name,
        "repaired": _drift(result.repaired),
        "notes": list(result.notes),
    }


def verification(result: Verification) -> Document:
    return HEAD | {
        "ok": not result.drift,
        "stack": documents.stack(result.stack),
        "environment": result.environment,
        "drift": _drift(result.drift),
        "files": result.files,
        "notes": list(result.notes),
    }


def checked(result: Checked) -> Document:
    table = result.table
    return HEAD | {
        "verdict": result.verdict,
        "answer": pins.check_answer(result),
        "stack": documents.stack(result.stack),
        "evidence": _evidence(result.baseline),
        "host": _host(result.host),
        "host_changes": _changes(result.host_changes),
        "causes": [documents.cause(found) for found in result.causes],
        "checks": [
            {
                "workload": recheck.gain.workload,
                "verdict": recheck.state,
                "pinned": recheck.gain.speedup,
                **documents.estimate("speedup", recheck.speedup),
                "failure": documents.failure(recheck.failure),
            }
            for recheck in result.rechecks
        ],
        "run": table and table.run,
        "notes": [*result.notes, *(table.notes if table else ())],
    }


def comparison(result: Comparison) -> Document:
    return HEAD | {
        "before": documents.stack(result.before),
        "after": documents.stack(result.after),
        "changes": _changes(result.changes),
    }


def exported(result: Exported) -> Document:
    return HEAD | {
        "stack": documents.stack(result.stack),
        "form": result.form,
        "file": result.file,
        "size": result.size,
    }


def imported(result: Imported) -> Document:
    likely = result.likely
    return HEAD | {
        "stack": documents.stack(result.stack),
        "shape": result.shape,
        "entries": result.entries,
        "likely": {
            "version": likely.version,
            "python": likely.python,
            "cuda": likely.cuda,
            "cudnn": likely.cudnn,
            "date": result.date and str(result.date),
        },
        "notes": list(result.notes),
        **(pinned(result.pinned) if result.pinned else {}),
    }


def revisions(result: History) -> Document:
    return HEAD | {
        "revisions": [
            {
                "revision": revision.number,
                "date": revision.date and str(revision.date),
                "command": revision.command,
                "added": {entry.name: entry.version for entry in revision.added},
                "removed": {entry.name: entry.version for entry in revision.removed},
                "stack": documents.stack(stack),
            }
            for revision, stack in zip(result.revisions, result.stacks, strict=True)
        ],
        "notes": list(result.notes),
    }


def _evidence(baseline: Baseline) -> Document:
    return {
        "date": str(baseline.date),
        "device": baseline.device,
        "precision": baseline.precision,
        "host": _host(baseline.host),
        "before_update": baseline.before_update,
        "results": [
            {
                "workload": g.workload,
                "speedup": g.speedup,
                "interval": [g.low, g.high],
                "rounds": g.rounds,
            }
            for g in baseline.results
        ],
    }


def _host(host: Host) -> Document:
    return dataclasses.asdict(host)


def _changes(changes: Iterable[Change]) -> list[Document]:
    return [
        {
            "component": c.component,
            "before": c.before or None,
            "after": c.after or None,
            "matters": c.matters,
        }
        for c in changes
    ]


def _drift(drift: Iterable[Drift]) -> list[Document]:
    return [dataclasses.asdict(item) for item in drift]
