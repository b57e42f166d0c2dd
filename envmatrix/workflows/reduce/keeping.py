"""Keeping a run's findings, so that `reduce` can take them up later."""

from __future__ import annotations

from collections.abc import Iterable

from envmatrix.measure.session import Session
from envmatrix.model.reduction import ObservedChange, ReductionSubject, Setting
from envmatrix.model.results import Finding, Upgrade
from envmatrix.store import subjects


def keep_findings(session: Session, findings: Iterable[Finding], threshold: float) -> None:
    """Call this before `session.finish`. The findings are in the order that the result has them."""
    testbed = session.testbed
    benchmark = session.benchmark
    setting = Setting(
        host=testbed.site.host,
        device=testbed.device,
        backend=testbed.backend,
        containers=testbed.containers,
        folder=str(testbed.folder),
        metric=benchmark.metric,
        threshold=threshold,
        timeout=benchmark.timeout,
        threads=benchmark.threads,
        batch_size=benchmark.batch_size,
    )
    kept = [
        ReductionSubject(
            change=_change(session, finding),
            setting=setting,
            before=session.pool.locks[finding.upgrade.before],
            after=session.pool.locks[finding.upgrade.after],
        )
        for finding in findings
    ]
    subjects.save(session.log.folder.path, kept)


def _change(session: Session, finding: Finding) -> ObservedChange:
    upgrade = finding.upgrade
    return ObservedChange(
        kind=finding.kind,
        workload=session.benchmark.workload(upgrade.case.workload),
        precision=upgrade.case.precision,
        ratio=upgrade.ratio,
        seconds=_seconds(session, upgrade) if finding.kind in ("slower", "faster") else None,
        failure=upgrade.failure,
        causes=finding.causes,
    )


def _seconds(session: Session, upgrade: Upgrade) -> float | None:
    before = session.evidence.time(upgrade.before, upgrade.case)
    if not (before and upgrade.ratio):
        return None
    return before.estimate.value * abs(upgrade.ratio.value - 1)
