"""What each trial's document must hold. Each function yields what is wrong with one."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from envmatrix.model.lock import Device
from envmatrix.model.measurement import DTYPES

Printed = Mapping[str, Any]
"""A command's JSON document."""

# The other faults that `doctor` finds are about the host or the workload, and are true findings.
_STOPPING_FAULTS = (
    *("fails", "gpu-not-used", "driver-too-old", "unsupported-gpu", "missing-library"),
    *("cudnn-mismatch", "cudnn-failed", "out-of-memory", "no-control", "silent-fp32"),
)


def host_is_described(printed: Printed, *, device: Device) -> Iterator[str]:
    (host,) = printed["hosts"]
    for key in ("gpu", "capability", "driver") if device == "gpu" else ("cpu",):
        if not host[key]:
            yield f"The host's {key} is not known."


def all_measured(printed: Printed, *, amount: str = "seconds") -> Iterator[str]:
    if not printed["results"]:
        yield "There is no result."
    for result in printed["results"]:
        if failure := result["failure"]:
            yield f"{_case(result)} failed ({failure['kind']}): {failure['reason']}"
        elif not result.get(amount):
            yield f"{_case(result)} has no {amount}."


def trained(printed: Printed, *, device: Device, amount: str = "seconds") -> Iterator[str]:
    """Every case ran where it should, and computed in the precision that was asked for."""
    yield from all_measured(printed, amount=amount)
    for result in printed["results"]:
        if result["failure"]:
            continue
        if result["device"] != device:
            yield f"{_case(result)} ran on {result['device']}, and not on the {device}."
        dtype = DTYPES.get(result["precision"])
        if dtype and result["dtype"] != dtype:
            yield f"{_case(result)} computed in {result['dtype']}."


def examined(printed: Printed, *, checks: Collection[str]) -> Iterator[str]:
    for finding in printed["findings"]:
        if finding["severity"] == "fault" and finding["id"] in _STOPPING_FAULTS:
            yield f"It found {finding['id']}: {finding['evidence']}"
    done = {check["id"] for check in (*printed["passed"], *printed["findings"])}
    reasons = {check["id"]: check["reason"] for check in printed["not_run"]}
    for check in checks:
        if check not in done:
            yield f"The check {check} did not run: {reasons.get(check, 'no reason was given')}"


def nothing_found(printed: Printed) -> Iterator[str]:
    yield from all_measured(printed)
    if printed["findings"]:
        yield f"The two stacks are the same, and yet: {printed['answer']}"


def blames(printed: Printed, *, component: str) -> Iterator[str]:
    yield from all_measured(printed)
    findings = printed["findings"]
    causes = [cause["component"] for finding in findings for cause in finding["causes"]]
    if causes != [component] and printed["verdict"] != "inconclusive":
        yield f"The only cause should be {component}, but: {printed['answer']}"


def loads_own_cuda(printed: Printed) -> Iterator[str]:
    for build in printed["builds"]:
        if build["failure"]:
            yield f"The build failed: {build['failure']['reason']}"
        elif not build["loaded"]["gpu"]:
            yield "The framework sees no GPU."
        elif foreign := build["loaded"]["foreign"]:
            yield f"These came from outside the stack: {', '.join(foreign)}"


def has_evidence(printed: Printed, *, device: Device) -> Iterator[str]:
    if (printed["evidence"] or {}).get("device") != device:
        yield f"The pin has no evidence from the {device}: {printed['notes']}"


def has_value(printed: Printed, *, key: str, value: str) -> Iterator[str]:
    if printed[key] != value:
        yield f"Its {key} is {printed[key]}, and not {value}."


def _case(result: Printed) -> str:
    precision = f" in {result['precision']}" if result["precision"] else ""
    return f"{result['workload']}{precision}"
