"""Reading the JSON of a run back into its record: a `result.json`, or what a registry holds.

`report/documents.py` writes that JSON. What is read is what a report shows, so a worker's details,
such as the libraries that it loaded, are not. The table's notes are all the notes of the run.

The writer may be another release. So a key may be missing, and a word such as a finding's `kind`
is kept even if this release does not know it.
"""

from __future__ import annotations

from itertools import groupby
from typing import Any

from envmatrix.formats.json_object import JsonObject
from envmatrix.model.device import DeviceChange
from envmatrix.model.diagnosis import Diagnosis, Harmless, NotRun, Passed, Problem
from envmatrix.model.measurement import AS_IS, Case, Failure, Gpu, Host, Measurement
from envmatrix.model.pin import Change
from envmatrix.model.record import HeldRelease, PinChanges, RunRecord
from envmatrix.model.results import (
    Bisection,
    Breakdown,
    Cause,
    Estimate,
    Finding,
    Launches,
    Remedy,
    Share,
    Table,
    Timing,
    Upgrade,
    Verdict,
)
from envmatrix.model.stack import CondaBuild, StackSummary


def read(document: object) -> RunRecord:
    """Raises ValueError, naming the key, for a value that is missing or cannot be right.

    Times and ratios must be positive, since they are drawn and averaged as logarithms.
    """
    run = JsonObject(document)
    run.require("run", "command", "answer", "stacks", "results")
    stacks = _StackNumbers([_stack(stack) for stack in run.objects("stacks")])
    result: Table | Bisection | Diagnosis
    if run.has("verdict"):
        verdict = _verdict(run, stacks)
        table = _table(run, stacks)
        result = Bisection(
            verdict=verdict,
            table=table,
            find=_word(run, "find", "regression"),
            threshold=run.number("threshold", default=0),
            path=tuple(table.stacks),
            unmeasured=run.texts("unmeasured"),
        )
    elif run.has("findings") or run.has("not_run"):
        result = _diagnosis(run, _table(run, stacks))
    else:
        result = _table(run, stacks)
    return RunRecord(
        result=result,
        answer=run.text("answer"),
        command=run.text("command"),
        date=run.optional_text("date"),
        host=_host(run.optional_object("host")),
        pin_changes=_pin_changes(run) if run.has("moved") else None,
    )


class _StackNumbers:
    """A record refers to its stacks by number, where the JSON names or repeats them.

    A stack that the run does not list is given the next number.
    """

    def __init__(self, listed: list[StackSummary]) -> None:
        self.stacks = dict(enumerate(listed))
        self._by_content = {stack: number for number, stack in self.stacks.items()}
        self._by_name = {stack.name: number for number, stack in self.stacks.items()}

    def of(self, stack: StackSummary) -> int:
        if stack not in self._by_content:
            number = len(self.stacks)
            self.stacks[number] = stack
            self._by_content[stack] = number
        return self._by_content[stack]

    def named(self, name: str) -> int:
        if name in self._by_name:
            return self._by_name[name]
        return self.of(StackSummary(name=name, framework=None, version=None))

    def at(self, parent: JsonObject, key: str) -> int | None:
        stack = parent.optional_object(key)
        return self.of(_stack(stack)) if stack else None


def _word(parent: JsonObject, key: str, default: str) -> Any:
    """The value for a field that is typed as one of a few words, to which a release may add."""
    return parent.optional_text(key) or default


def _stack(stack: JsonObject) -> StackSummary:
    return StackSummary(
        name=stack.text("name"),
        framework=stack.optional_text("framework"),
        version=stack.optional_text("version"),
        python=stack.optional_text("python"),
        cuda=stack.optional_text("cuda"),
        cudnn=stack.optional_text("cudnn"),
        driver=stack.optional_text("driver"),
        packages=stack.pairs("packages"),
        variables=stack.pairs("env"),
        conda_packages=tuple(
            CondaBuild(name, own.optional_text("version") or "", own.optional_text("build") or "")
            for name, own in stack.named_objects("conda_packages")
        ),
        checksum=stack.optional_text("checksum"),
    )


def _host(host: JsonObject | None) -> Host | None:
    if not host:
        return None
    host.require("cores")
    return Host(
        cpu=host.text("cpu"),
        cores=host.count("cores"),
        kernel=host.text("kernel"),
        libc=host.text("libc"),
        gpu=host.optional_text("gpu"),
        driver=host.optional_text("driver"),
    )


def _gpu(gpu: JsonObject | None) -> Gpu | None:
    if not gpu:
        return None
    return Gpu(
        name=gpu.text("name"),
        selector="",
        capability=gpu.optional_text("capability") or "",
        free_memory=0,
        driver=gpu.optional_text("driver"),
    )


def _precision(parent: JsonObject) -> str:
    return parent.optional_text("precision") or AS_IS


def _estimate(parent: JsonObject, key: str, interval_key: str = "interval") -> Estimate | None:
    value = parent.positive(key)
    interval = parent.interval(interval_key)
    return Estimate(value, interval, parent.count("rounds")) if value else None


def _failure(parent: JsonObject) -> Failure | None:
    failure = parent.optional_object("failure")
    if not failure:
        return None
    failure.require("kind")
    kind = _word(failure, "kind", "error")
    return Failure(kind, failure.text("reason"), failure.optional_text("log"))


def _launches(parent: JsonObject | None, key: str) -> Launches | None:
    counted = parent.optional_object(key) if parent else None
    return Launches(counted.count("failed"), counted.count("total")) if counted else None


def _launches_around(upgrade: JsonObject) -> tuple[Launches, Launches] | None:
    around = upgrade.optional_object("launches")
    before = _launches(around, "before")
    after = _launches(around, "after")
    return (before, after) if before and after else None


def _table(run: JsonObject, stacks: _StackNumbers) -> Table:
    timings = tuple(_timing(result, stacks) for result in run.objects("results"))
    return Table(
        run=run.text("run"),
        folder="",
        device=_word(run, "device", "cpu"),
        gpu=_gpu(run.optional_object("gpu")),
        precision=_precision(run),
        metric=_word(run, "metric", "time"),
        workloads=tuple(dict.fromkeys(timing.case.workload for timing in timings)),
        stacks=stacks.stacks,
        timings=timings,
        rounds=run.count("rounds"),
        seconds=run.number("seconds", default=0),
        notes=run.texts("notes"),
    )


def _timing(result: JsonObject, stacks: _StackNumbers) -> Timing:
    stack = stacks.named(result.text("stack"))
    case = Case(result.text("workload"), _precision(result))
    is_wall_time = result.optional("is_wall_time", bool)
    drivers = result.optional_text("driver")
    return Timing(
        stack=stack,
        case=case,
        latest=Measurement(stack=stack, case=case, source="wall-time" if is_wall_time else None),
        amount=_amount(result),
        speedup=_estimate(result, "speedup", "speedup_interval"),
        rounds=result.count("rounds"),
        steps=result.count("steps") or None,
        failure=_failure(result),
        launches=_launches(result, "launches"),
        nodes=result.texts("nodes"),
        drivers=tuple(drivers.split(", ")) if drivers else (),
        host_ops=result.texts("host_ops") if result.has("host_ops") else None,
    )


def _amount(result: JsonObject) -> Estimate | None:
    for key in ("leak_bytes", "score"):  # these may be zero or less, and so may their intervals
        if result.has(key):
            return Estimate(result.signed(key), None, result.count("rounds"))
    found = [_estimate(result, key) for key in ("seconds", "peak_bytes", "startup_seconds")]
    return next(filter(None, found), None)


def _verdict(run: JsonObject, stacks: _StackNumbers) -> Verdict:
    findings = (_finding(finding, stacks) for finding in run.objects("findings"))
    return Verdict(
        answer=_word(run, "verdict", "inconclusive"),
        findings=tuple(finding for finding in findings if finding),
        upgrades=tuple(_upgrade(upgrade, stacks) for upgrade in run.objects("steps")),
        undecided=tuple(_upgrade(upgrade, stacks) for upgrade in run.objects("undecided")),
        ruled_out=run.positive("ruled_out"),
        last_good=stacks.at(run, "last_good"),
    )


def _upgrade(upgrade: JsonObject, stacks: _StackNumbers) -> Upgrade:
    return Upgrade(
        Case(upgrade.text("workload"), _precision(upgrade)),
        stacks.named(upgrade.text("before")),
        stacks.named(upgrade.text("after")),
        ratio=_estimate(upgrade, "ratio"),
        launches=_launches_around(upgrade),
    )


def _finding(finding: JsonObject, stacks: _StackNumbers) -> Finding | None:
    before = stacks.at(finding, "before")
    after = stacks.at(finding, "after")
    if before is None or after is None:
        return None
    case = Case(finding.optional_text("workload") or "", _precision(finding))
    ratio = _estimate(finding, "ratio")
    kind = _word(finding, "kind", "slower" if ratio else "fails")
    ops = finding.optional_object("ops")
    return Finding(
        upgrade=Upgrade(
            case,
            before,
            after,
            kind=kind,
            ratio=ratio,
            failure=_failure(finding),
            launches=_launches_around(finding),
        ),
        kind=kind,
        control=_estimate(finding, "control_ratio", "control_interval"),
        precision_specific=finding.optional("precision_specific", bool),
        gradual=bool(finding.optional("gradual", bool)),
        recovered=stacks.at(finding, "until"),
        causes=tuple(map(_cause, finding.objects("causes"))),
        remedies=tuple(map(_remedy, finding.objects("remedies"))),
        hybrids=finding.count("hybrids"),
        breakdown=_breakdown(ops) if ops else None,
        device_changes=_device_changes(finding) if finding.has("device_changes") else None,
    )


def _device_changes(finding: JsonObject) -> tuple[DeviceChange, ...]:
    return tuple(
        DeviceChange(
            kind=_word(change, "kind", "changed"),
            ops=change.texts("ops"),
            work=change.optional_text("work"),
            before=change.count("before") if change.has("before") else None,
            after=change.count("after") if change.has("after") else None,
        )
        for change in finding.objects("device_changes")
    )


def _cause(cause: JsonObject) -> Cause:
    return Cause(
        component=cause.text("component"),
        before=cause.optional_text("before"),
        after=cause.optional_text("after"),
        share=cause.number("share", default=1),
        inseparable=cause.texts("with"),
        only_with=cause.texts("only_with"),
    )


def _remedy(remedy: JsonObject) -> Remedy:
    remedy.require("works", "stack")
    stack = remedy.optional_object("stack")
    assert stack
    return Remedy(
        what=remedy.text("what"),
        stack=_stack(stack),
        precision=_precision(remedy),
        works=bool(remedy.optional("works", bool)),
        ratio=_estimate(remedy, "ratio"),
        step_time=_estimate(remedy, "time_ratio", "time_interval"),
        failure=_failure(remedy),
        edit=remedy.optional_text("edit"),
    )


def _breakdown(ops: JsonObject) -> Breakdown:
    def shares(key: str) -> tuple[Share, ...]:
        return tuple(
            Share(share.text("name"), share.number("before"), share.number("after"))
            for share in ops.objects(key)
        )

    return Breakdown(
        workload=ops.text("workload"),
        before=ops.text("before"),
        after=ops.text("after"),
        ops=shares("ops"),
        phases=shares("phases"),
    )


def _pin_changes(run: JsonObject) -> PinChanges:
    moved = (
        Change(one.text("component"), one.optional_text("before"), one.optional_text("after"))
        for one in run.objects("moved")
    )
    held = (
        HeldRelease(
            component=one.text("component"),
            last_good=one.optional_text("before"),
            first_bad=one.text("after"),
            reason=one.text("reason"),
        )
        for one in run.objects("held")
    )
    stack = run.optional_object("stack")
    return PinChanges(tuple(moved), tuple(held), _stack(stack) if stack else None)


def _diagnosis(run: JsonObject, table: Table) -> Diagnosis:
    stack = table.stacks.get(0)
    return Diagnosis(
        subject=stack.name if stack else "",
        problems=tuple(_problem(found) for found in run.objects("findings") if found.has("id")),
        not_run=tuple(
            NotRun(ids, reason or "", workload)
            for ids, reason, workload in _alike(run.objects("not_run"), "reason")
        ),
        passed=tuple(
            Passed(ids, evidence, workload)
            for ids, evidence, workload in _alike(run.objects("passed"), "evidence")
        ),
        harmless=tuple(
            Harmless(line.text("line"), line.text("meaning"), line.count("count"))
            for line in run.objects("harmless")
        ),
        stack=stack,
        table=table,
        breakdowns=tuple(map(_breakdown, run.objects("ops"))),
    )


def _problem(problem: JsonObject) -> Problem:
    return Problem(
        id=problem.text("id"),
        severity=_word(problem, "severity", "hint"),
        evidence=problem.optional_text("evidence") or "",
        remedy=problem.optional_text("remedy") or "",
        workload=problem.optional_text("workload"),
    )


def _alike(
    checks: list[JsonObject], key: str
) -> list[tuple[tuple[str, ...], str | None, str | None]]:
    """The ids, text and workload of each series of checks that share their text and workload."""
    series = groupby(
        checks, lambda check: (check.optional_text(key), check.optional_text("workload"))
    )
    return [
        (tuple(check.text("id") for check in alike), text, workload)
        for (text, workload), alike in series
    ]
