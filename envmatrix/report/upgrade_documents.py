"""The result of `upgrade`, as JSON. The keys are a public interface."""

from __future__ import annotations

from envmatrix import results
from envmatrix.model.pin import Hold
from envmatrix.model.results import Cause
from envmatrix.model.upgrading import Held, Upgraded
from envmatrix.report import documents, pin_documents, upgrade


class _MeasuredUpgrade(results.Bisection, results.Upgraded):
    pass


def upgraded(result: Upgraded) -> results.Upgraded:
    shared = result.shared
    document: results.Upgraded = {
        "format": 1,
        "outcome": result.outcome,
        "answer": upgrade.answer(result),
        "file": result.file,
        "written": result.is_written,
        "stack": documents.stack(result.stack),
        "moved": pin_documents.changes(result.moved),
        "held": [_held(held, result) for held in result.held],
        "fixed": [
            {
                "component": hold.component,
                "before": hold.version,
                "after": result.stack.version_of(hold.component),
                "reason": hold.reason,
            }
            for hold in result.fixed
        ],
        "passed_over": [
            {"component": one.component, "version": one.version, "reason": one.reason}
            for one in result.passed_over
        ],
        "hybrids": result.hybrids,
        "pushed": shared.pin.pushed.version.reference if shared and shared.pin else None,
        "flagged": [flag.target for flag in result.flags],
        "notes": upgrade.notes(result),
    }
    if not result.measured:
        return document
    with_run: _MeasuredUpgrade = {**documents.bisection(result.measured), **document}
    return with_run


def _held(held: Held, result: Upgraded) -> results.Held:
    hold = held.hold
    finding: results.Finding | results.EarlierFinding = _earlier_finding(hold)
    if held.finding and result.measured:
        finding = documents.finding(held.finding, result.measured.table)
    return {
        "component": hold.component,
        "before": hold.version,
        "after": hold.first_bad,
        "newest_bad": hold.newest_bad,
        "date": hold.date.isoformat(),
        "reason": hold.reason,
        "finding": finding,
    }


def _earlier_finding(hold: Hold) -> results.EarlierFinding:
    return {
        "kind": hold.kind,
        "workload": hold.workload,
        "precision": documents.PRECISIONS.get(hold.precision),
        "ratio": hold.ratio,
        "interval": [hold.low, hold.high] if hold.low and hold.high else None,
        "rounds": hold.rounds,
        "causes": [documents.cause(Cause(hold.component, hold.version, hold.first_bad, 1.0))],
    }
