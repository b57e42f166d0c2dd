"""Results as JSON. The keys are a public interface: add to them, and never change one."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from envmatrix.model.measurement import AS_IS, Failure, Runtime
from envmatrix.model.results import (
    Bisection,
    Build,
    Cause,
    Collection,
    Estimate,
    Exclusion,
    Finding,
    Inventory,
    MatrixStacks,
    Remedy,
    Stored,
    Table,
    Timing,
    Upgrade,
)
from envmatrix.model.secrets import shown_value
from envmatrix.model.stack import StackSummary
from envmatrix.report import findings
from envmatrix.report import table as table_text
from envmatrix.report import verdict as verdict_text

Document = dict[str, Any]

HEAD = {"format": 1}


def listing(result: MatrixStacks) -> Document:
    return HEAD | {
        "name": result.name,
        "stacks": [stack(summary) for summary in result.stacks],
        "excluded": [_exclusion(exclusion) for exclusion in result.excluded],
    }


def builds(results: Sequence[Build]) -> Document:
    return HEAD | {
        "stacks": [stack(build.stack) for build in results],
        "builds": [
            {
                "stack": build.stack.name,
                "device": build.device,
                "python": build.python,
                "image": build.image and build.image.name,
                "pushed": build.pushed,
                "pin": build.pin,
                "loaded": _runtime(build.runtime),
                "ptxas": build.ptxas,
                "libdevice": build.libdevice,
                "quirks": list(build.quirks),
                "failure": failure(build.failure),
            }
            for build in results
        ],
    }


def table(result: Table) -> Document:
    gpu = result.gpu
    return HEAD | {
        "answer": table_text.answer(result),
        "run": result.run,
        "device": result.device,
        "gpu": gpu and {"name": gpu.name, "capability": gpu.capability, "driver": gpu.driver},
        "precision": _precision(result.precision),
        "metric": result.metric,
        "workloads": list(result.workloads),
        "rounds": result.rounds,
        "seconds": round(result.seconds, 1),
        "stacks": [stack(summary) for summary in result.stacks.values()],
        "results": [_timing(timing, result) for timing in result.timings],
        "notes": list(result.notes),
    }


def bisection(result: Bisection) -> Document:
    verdict, measured = result.verdict, result.table
    last_good = verdict.last_good
    return {
        **HEAD,
        "verdict": verdict.answer,
        "find": result.find,
        "threshold": result.threshold,
        "findings": [_finding(finding, measured) for finding in verdict.findings],
        "last_good": None if last_good is None else stack(measured.stacks[last_good]),
        "ruled_out": verdict.ruled_out,
        "steps": [_upgrade(upgrade, measured) for upgrade in verdict.upgrades],
        "undecided": [_upgrade(upgrade, measured) for upgrade in verdict.undecided],
        "excluded": [_exclusion(exclusion) for exclusion in result.excluded],
        **table(measured),
        "answer": verdict_text.answer(result),
        "notes": verdict_text.notes(result),
    }


def inventory(result: Inventory) -> Document:
    return HEAD | {
        "environments": [_stored(stored) for stored in result.stored if stored.kind == "env"],
        "images": [_stored(stored) for stored in result.stored if stored.kind in ("image", "sif")],
        "shared": [_stored(s) for s in result.stored if s.kind not in ("env", "image", "sif")],
        "runs": [dataclasses.asdict(run) for run in result.runs],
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


def stack(summary: StackSummary) -> Document:
    return {
        "name": summary.name,
        "framework": summary.framework,
        "version": summary.version,
        "python": summary.python,
        "cuda": summary.cuda,
        "cudnn": summary.cudnn,
        "driver": summary.driver,
        "packages": {name: version or None for name, version in summary.packages},
        "env": {name: shown_value(name, value) for name, value in summary.variables},
    }


def _exclusion(exclusion: Exclusion) -> Document:
    return stack(exclusion.stack) | {"reason": exclusion.reason}


def estimate(key: str, found: Estimate | None, interval: str = "interval") -> Document:
    return {key: found and found.value, interval: found and found.interval}


def _timing(timing: Timing, measured: Table) -> Document:
    seen = timing.latest
    return {
        "stack": measured.stacks[timing.stack].name,
        "workload": timing.case.workload,
        "precision": _precision(timing.case.precision),
        **estimate("seconds" if measured.metric == "time" else "peak_bytes", timing.amount),
        **estimate("speedup", timing.speedup, "speedup_interval"),
        "rounds": timing.amount.rounds if timing.amount else 0,
        "warmup_seconds": seen.warmup_seconds,
        "device": seen.device or (seen.runtime and seen.runtime.device),
        "dtype": seen.dtype,
        "loss_finite": seen.loss_finite,
        "xla": seen.xla,
        "tf32": seen.tf32,
        "driver": ", ".join(timing.drivers) or None,
        "nodes": list(timing.nodes),
        "loaded": _runtime(seen.runtime),
        "failure": failure(timing.failure),
    }


def _upgrade(upgrade: Upgrade, measured: Table) -> Document:
    return {
        "workload": upgrade.case.workload,
        "precision": _precision(upgrade.case.precision),
        "before": measured.stacks[upgrade.before].name,
        "after": measured.stacks[upgrade.after].name,
        **estimate("ratio", upgrade.ratio),
        "rounds": upgrade.ratio.rounds if upgrade.ratio else 0,
    }


def _finding(finding: Finding, measured: Table) -> Document:
    upgrade, recovered = finding.upgrade, finding.recovered
    return {
        "kind": finding.kind,
        **_upgrade(upgrade, measured),
        "before": stack(measured.stacks[upgrade.before]),
        "after": stack(measured.stacks[upgrade.after]),
        "precision_specific": finding.precision_specific,
        **estimate("control_ratio", finding.control, "control_interval"),
        "gradual": finding.gradual,
        "until": None if recovered is None else stack(measured.stacks[recovered]),
        "failure": failure(upgrade.failure),
        "causes": [cause(found) for found in finding.causes],
        "hybrids": finding.hybrids,
        "ops": finding.breakdown and dataclasses.asdict(finding.breakdown),
        "remedies": [_remedy(remedy) for remedy in finding.remedies],
    }


def cause(found: Cause) -> Document:
    return {
        "component": found.component,
        "before": found.before,
        "after": found.after,
        "share": found.share,
        "with": list(found.inseparable),
        "only_with": list(found.only_with),
    }


def _remedy(remedy: Remedy) -> Document:
    return {
        "what": remedy.what,
        "works": remedy.works,
        "stack": stack(remedy.stack),
        "precision": _precision(remedy.precision),
        **estimate("ratio", remedy.ratio),
        "failure": failure(remedy.failure),
        "edit": remedy.edit,
        "command": findings.use(remedy.stack) if remedy.works else None,
    }


def _precision(precision: str) -> str | None:
    return None if precision == AS_IS else precision


def _runtime(runtime: Runtime | None) -> Document | None:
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


def failure(found: Failure | None) -> Document | None:
    return dataclasses.asdict(found) if found else None


def _stored(stored: Stored) -> Document:
    return {
        "name": stored.label,
        "kind": stored.kind,
        "path": stored.path,
        "last_used": round(stored.last_used),
        "size": stored.size,
        "own_size": stored.own_size,
    }
