"""The results of runs and of the cache's commands as JSON, which `formats/run_records.py` reads.

The keys are a public interface: add to them, and never change one. Where `envmatrix.results` has
the type of a document, mypy holds its function to that.
"""

from __future__ import annotations

from collections.abc import Sequence

from typing_extensions import TypedDict

from envmatrix import results
from envmatrix.model.choices import Metric
from envmatrix.model.device import DeviceChange
from envmatrix.model.diagnosis import Diagnosis, Problem
from envmatrix.model.measurement import AS_IS, Failure, Gpu, Host, Runtime
from envmatrix.model.results import (
    Bisection,
    Breakdown,
    Build,
    Cause,
    Collection,
    Estimate,
    Exclusion,
    Finding,
    Inventory,
    Launches,
    MatrixStacks,
    Remedy,
    Share,
    Stored,
    Table,
    Timing,
    Upgrade,
)
from envmatrix.model.secrets import shown_value
from envmatrix.model.stack import StackSummary
from envmatrix.report import device_changes, suggestions
from envmatrix.report import diagnosis as diagnosis_text
from envmatrix.report import table as table_text
from envmatrix.report import verdict as verdict_text

Document = dict[str, object]
"""The JSON of a command that the Python API does not have."""

HEAD: Document = {"format": 1}

PRECISIONS: dict[str, results.Precision] = {
    "fp16": "fp16",
    "bf16": "bf16",
    "fp32": "fp32",
    AS_IS: None,
}


class _Amount(TypedDict, total=False):
    seconds: float | None
    is_wall_time: bool
    peak_bytes: float | None
    startup_seconds: float | None
    leak_bytes: float | None
    score: float | None


class _DiagnosedRun(results.Run, results.Diagnosis):
    pass


def table(result: Table) -> results.Run:
    return {
        "format": 1,
        "answer": table_text.answer(result),
        "run": result.run,
        "device": result.device,
        "gpu": _gpu(result.gpu),
        "precision": PRECISIONS[result.precision],
        "metric": result.metric,
        "workloads": list(result.workloads),
        "rounds": result.rounds,
        "seconds": round(result.seconds, 1),
        "stacks": [stack(summary) for summary in result.stacks.values()],
        "results": [_timing(timing, result) for timing in result.timings],
        "notes": list(result.notes),
    }


def bisection(result: Bisection) -> results.Bisection:
    verdict = result.verdict
    measured = result.table
    return {
        "format": 1,
        "verdict": verdict.answer,
        "find": result.find,
        "threshold": result.threshold,
        "findings": [finding(found, measured) for found in verdict.findings],
        "last_good": _numbered(verdict.last_good, measured),
        "ruled_out": verdict.ruled_out,
        "steps": [_upgrade(upgrade, measured) for upgrade in verdict.upgrades],
        "undecided": [_upgrade(upgrade, measured) for upgrade in verdict.undecided],
        "excluded": [_exclusion(exclusion) for exclusion in result.excluded],
        "unmeasured": list(result.unmeasured),
        **table(measured),
        "answer": verdict_text.answer(result),
        "notes": verdict_text.notes(result),
    }


def diagnosis(result: Diagnosis) -> results.Diagnosis:
    document: results.Diagnosis = {
        "format": 1,
        "answer": diagnosis_text.answer(result),
        "stack": stack(result.stack) if result.stack else None,
        "findings": [_problem(problem) for problem in result.problems],
        "not_run": [
            {"id": name, "workload": skipped.workload, "reason": skipped.reason}
            for skipped in result.not_run
            for name in skipped.ids
        ],
        "passed": [
            {"id": name, "workload": passed.workload, "evidence": passed.evidence}
            for passed in result.passed
            for name in passed.ids
        ],
        "harmless": [
            {"line": harmless.line, "meaning": harmless.meaning, "count": harmless.count}
            for harmless in result.harmless
        ],
        "ops": [_breakdown(found) for found in result.breakdowns],
    }
    if not result.table:
        return document
    with_run: _DiagnosedRun = {**table(result.table), **document}
    return with_run


def listing(result: MatrixStacks) -> Document:
    return HEAD | {
        "name": result.name,
        "stacks": [stack(summary) for summary in result.stacks],
        "excluded": [_exclusion(exclusion) for exclusion in result.excluded],
    }


def builds(built: Sequence[Build]) -> Document:
    return HEAD | {
        "stacks": [stack(build.stack) for build in built],
        "builds": [
            {
                "stack": build.stack.name,
                "device": build.device,
                "python": build.python,
                "image": build.image.name if build.image else None,
                "pushed": build.pushed,
                "pin": build.pin,
                "loaded": _runtime(build.runtime),
                "ptxas": build.ptxas,
                "libdevice": build.libdevice,
                "quirks": list(build.quirks),
                "failure": failure(build.failure),
            }
            for build in built
        ],
    }


def inventory(result: Inventory) -> Document:
    return HEAD | {
        "environments": [_stored(stored) for stored in result.stored if stored.kind == "env"],
        "images": [_stored(stored) for stored in result.stored if stored.kind in ("image", "sif")],
        "shared": [_stored(s) for s in result.stored if s.kind not in ("env", "image", "sif")],
        "runs": [
            {"run": run.run, "command": run.command, "answer": run.answer, "path": run.path}
            for run in result.runs
        ],
        "size": result.size,
        "folder": result.folder,
    }


def collection(result: Collection) -> Document:
    return HEAD | {
        "removed": [_stored(stored) for stored in result.removed],
        "in_use": [_stored(stored) for stored in result.in_use],
        "freed": result.freed,
        "size": result.size,
        "dry_run": result.dry_run,
    }


def stack(summary: StackSummary) -> results.Stack:
    return {
        "name": summary.name,
        "framework": summary.framework,
        "version": summary.version,
        "python": summary.python,
        "cuda": summary.cuda,
        "cudnn": summary.cudnn,
        "driver": summary.driver,
        "packages": {name: version or None for name, version in summary.packages},
        "conda_packages": {
            package.name: {"version": package.version or None, "build": package.build or None}
            for package in summary.conda_packages
        },
        "env": {name: shown_value(name, value) for name, value in summary.variables},
        "checksum": summary.checksum,
    }


def host(found: Host) -> results.Host:
    return {
        "cpu": found.cpu,
        "cores": found.cores,
        "kernel": found.kernel,
        "libc": found.libc,
        "gpu": found.gpu,
        "driver": found.driver,
    }


def value(estimate: Estimate | None) -> float | None:
    return estimate.value if estimate else None


def interval(estimate: Estimate | None) -> list[float] | None:
    return list(estimate.interval) if estimate and estimate.interval else None


def failure(found: Failure | None) -> results.Failure | None:
    return {"kind": found.kind, "reason": found.reason, "log": found.log} if found else None


def cause(found: Cause) -> results.Cause:
    return {
        "component": found.component,
        "before": found.before,
        "after": found.after,
        "share": found.share,
        "with": list(found.inseparable),
        "only_with": list(found.only_with),
    }


def finding(found: Finding, measured: Table) -> results.Finding:
    upgrade = found.upgrade
    changes = found.device_changes
    return {
        "kind": found.kind,
        "workload": upgrade.case.workload,
        "precision": PRECISIONS[upgrade.case.precision],
        "before": stack(measured.stacks[upgrade.before]),
        "after": stack(measured.stacks[upgrade.after]),
        "ratio": value(upgrade.ratio),
        "interval": interval(upgrade.ratio),
        "rounds": upgrade.ratio.rounds if upgrade.ratio else 0,
        "precision_specific": found.precision_specific,
        "control_ratio": value(found.control),
        "control_interval": interval(found.control),
        "gradual": found.gradual,
        "until": _numbered(found.recovered, measured),
        "failure": failure(upgrade.failure),
        "launches": _launches_around(upgrade),
        "causes": [cause(one) for one in found.causes],
        "hybrids": found.hybrids,
        "ops": _breakdown(found.breakdown) if found.breakdown else None,
        "device_changes": None if changes is None else [_device_change(one) for one in changes],
        "remedies": [_remedy(remedy, found, measured) for remedy in found.remedies],
    }


def _numbered(number: int | None, measured: Table) -> results.Stack | None:
    return None if number is None else stack(measured.stacks[number])


def _exclusion(exclusion: Exclusion) -> results.Excluded:
    return {**stack(exclusion.stack), "reason": exclusion.reason}


def _gpu(gpu: Gpu | None) -> results.Gpu | None:
    return {"name": gpu.name, "capability": gpu.capability, "driver": gpu.driver} if gpu else None


def _timing(timing: Timing, measured: Table) -> results.Result:
    latest = timing.latest
    runtime_device = latest.runtime.device if latest.runtime else None
    return {
        "stack": measured.stacks[timing.stack].name,
        "workload": timing.case.workload,
        "precision": PRECISIONS[timing.case.precision],
        **_amount(timing, measured.metric),
        "interval": interval(timing.amount),
        "speedup": value(timing.speedup),
        "speedup_interval": interval(timing.speedup),
        "rounds": timing.rounds,
        "steps": timing.steps,
        "warmup_seconds": latest.warmup_seconds,
        "device": latest.device or runtime_device,
        "dtype": latest.dtype,
        "loss_finite": latest.loss_finite,
        "xla": latest.xla,
        "tf32": latest.tf32,
        "driver": ", ".join(timing.drivers) or None,
        "nodes": list(timing.nodes),
        "loaded": _runtime(latest.runtime),
        "failure": failure(timing.failure),
        "launches": _launches(timing.launches) if timing.launches else None,
        "host_ops": None if timing.host_ops is None else list(timing.host_ops),
    }


def _amount(timing: Timing, metric: Metric) -> _Amount:
    amount = value(timing.amount)
    if metric == "time" and timing.latest.source == "wall-time":
        return {"seconds": amount, "is_wall_time": True}
    of_metric: dict[Metric, _Amount] = {
        "time": {"seconds": amount},
        "memory": {"peak_bytes": amount},
        "startup": {"startup_seconds": amount},
        "leak": {"leak_bytes": amount},
        "score": {"score": amount},
    }
    return of_metric[metric]


def _launches(counted: Launches) -> results.Launches:
    return {"failed": counted.failed, "total": counted.total}


def _launches_around(upgrade: Upgrade) -> results.LaunchesAround | None:
    if not upgrade.launches:
        return None
    before, after = upgrade.launches
    return {"before": _launches(before), "after": _launches(after)}


def _upgrade(upgrade: Upgrade, measured: Table) -> results.Step:
    return {
        "workload": upgrade.case.workload,
        "precision": PRECISIONS[upgrade.case.precision],
        "before": measured.stacks[upgrade.before].name,
        "after": measured.stacks[upgrade.after].name,
        "ratio": value(upgrade.ratio),
        "interval": interval(upgrade.ratio),
        "rounds": upgrade.ratio.rounds if upgrade.ratio else 0,
        "launches": _launches_around(upgrade),
    }


def _device_change(change: DeviceChange) -> results.DeviceChange:
    return {
        "kind": change.kind,
        "ops": list(change.ops),
        "work": change.work,
        "before": change.before,
        "after": change.after,
        "text": device_changes.clause(change),
    }


def _remedy(remedy: Remedy, finding: Finding, measured: Table) -> results.Remedy:
    command = suggestions.to_use_remedy(remedy, finding, measured)
    return {
        "what": remedy.what,
        "works": remedy.works,
        "stack": stack(remedy.stack),
        "precision": PRECISIONS[remedy.precision],
        "ratio": value(remedy.ratio),
        "interval": interval(remedy.ratio),
        "time_ratio": value(remedy.step_time),
        "time_interval": interval(remedy.step_time),
        "failure": failure(remedy.failure),
        "edit": remedy.edit,
        "command": command if remedy.works else None,
    }


def _problem(problem: Problem) -> results.Problem:
    return {
        "id": problem.id,
        "severity": problem.severity,
        "evidence": problem.evidence,
        "remedy": problem.remedy,
        "workload": problem.workload,
    }


def _breakdown(found: Breakdown) -> results.Ops:
    return {
        "workload": found.workload,
        "before": found.before,
        "after": found.after,
        "ops": [_share(share) for share in found.ops],
        "phases": [_share(share) for share in found.phases],
    }


def _share(share: Share) -> results.Share:
    return {"name": share.name, "before": share.before, "after": share.after}


def _runtime(runtime: Runtime | None) -> results.Loaded | None:
    if not runtime:
        return None
    return {
        "device": runtime.device,
        "gpu": runtime.gpu,
        "framework": runtime.framework,
        "cuda": runtime.cuda,
        "cudnn": runtime.cudnn,
        "driver": runtime.driver,
        "libraries": list(runtime.libraries),
        "foreign": list(runtime.foreign),
    }


def _stored(stored: Stored) -> Document:
    return {
        "name": stored.label,
        "kind": stored.kind,
        "path": stored.path,
        "last_used": round(stored.last_used),
        "size": stored.size,
        "own_size": stored.own_size,
    }
