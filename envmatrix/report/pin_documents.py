"""The results of the commands on pins, as JSON. The keys are a public interface."""

from __future__ import annotations

from collections.abc import Iterable

from envmatrix import results
from envmatrix.model.listing import History, Imported
from envmatrix.model.pin import (
    Baseline,
    Change,
    Checked,
    Comparison,
    Drift,
    Exported,
    Pinned,
    Recheck,
    Synced,
    Verification,
)
from envmatrix.report import checks, documents
from envmatrix.report.documents import HEAD, Document


def pinned(result: Pinned) -> results.Pinned:
    lock = result.pin.lock
    return {
        "format": 1,
        "file": result.file,
        "stack": documents.stack(lock.summary),
        "minimum_driver": lock.gpu.minimum_driver if lock.gpu else None,
        "evidence": _evidence(result.pin.baseline) if result.pin.baseline else None,
        "changes": None if result.changes is None else changes(result.changes),
        "replaced": result.kept,
        "notes": list(result.notes),
    }


def synced(result: Synced) -> results.Synced:
    return {
        "format": 1,
        "stack": documents.stack(result.stack),
        "device": result.device,
        "python": result.python,
        "folder": result.folder,
        "image": result.image.name if result.image else None,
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


def checked(result: Checked) -> results.Checked:
    return {
        "format": 1,
        "verdict": result.verdict,
        "answer": checks.answer(result),
        "stack": documents.stack(result.stack),
        "earlier": documents.stack(result.earlier) if result.earlier else None,
        "evidence": _evidence(result.baseline),
        "host": documents.host(result.host),
        "host_changes": changes(result.host_changes),
        "causes": [documents.cause(found) for found in result.causes],
        "checks": [_recheck(recheck) for recheck in result.rechecks],
        "run": result.table.run if result.table else None,
        "notes": checks.notes(result),
    }


def comparison(result: Comparison) -> Document:
    return HEAD | {
        "before": documents.stack(result.before),
        "after": documents.stack(result.after),
        "changes": changes(result.changes),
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
    document = HEAD | {
        "stack": documents.stack(result.stack),
        "shape": result.shape,
        "entries": result.entries,
        "likely": {
            "version": likely.version,
            "python": likely.python,
            "cuda": likely.cuda,
            "cudnn": likely.cudnn,
            "date": str(result.date) if result.date else None,
        },
        "notes": list(result.notes),
    }
    if result.pinned:
        document.update(pinned(result.pinned))
    return document


def revisions(result: History) -> Document:
    return HEAD | {
        "revisions": [
            {
                "revision": revision.number,
                "date": str(revision.date) if revision.date else None,
                "command": revision.command,
                "added": {entry.name: entry.version for entry in revision.added},
                "removed": {entry.name: entry.version for entry in revision.removed},
                "stack": documents.stack(stack),
            }
            for revision, stack in zip(result.revisions, result.stacks, strict=True)
        ],
        "notes": list(result.notes),
    }


def _recheck(recheck: Recheck) -> results.Recheck:
    ratio = recheck.upgrade.ratio if recheck.upgrade else None
    return {
        "workload": recheck.gain.workload,
        "verdict": recheck.state,
        "pinned": recheck.gain.speedup,
        "speedup": documents.value(recheck.speedup),
        "interval": documents.interval(recheck.speedup),
        "ratio": documents.value(ratio),
        "ratio_interval": documents.interval(ratio),
        "failure": documents.failure(recheck.failure),
    }


def _evidence(baseline: Baseline) -> results.Evidence:
    return {
        "date": str(baseline.date),
        "device": baseline.device,
        "precision": documents.PRECISIONS[baseline.precision],
        "metric": baseline.metric,
        "host": documents.host(baseline.host),
        "before_update": baseline.before_update,
        "results": [
            {
                "workload": gain.workload,
                "speedup": gain.speedup,
                "interval": documents.interval(gain.estimate),
                "rounds": gain.rounds,
            }
            for gain in baseline.results
        ],
    }


def changes(found: Iterable[Change]) -> list[results.Change]:
    return [
        {
            "component": change.component,
            "before": change.before or None,
            "after": change.after or None,
            "matters": change.matters,
        }
        for change in found
    ]


def _drift(drift: Iterable[Drift]) -> list[results.Drift]:
    return [
        {
            "kind": item.kind,
            "name": item.name,
            "pinned": item.pinned,
            "found": item.found,
            "files": list(item.files),
        }
        for item in drift
    ]
