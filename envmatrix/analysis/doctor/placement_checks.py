"""`doctor`'s check for ops that run on the CPU, in a step that is meant for the GPU."""

from __future__ import annotations

from envmatrix.analysis.kernels import plain_type
from envmatrix.model.diagnosis import CheckResult, NotRun, Passed, Problem
from envmatrix.model.inspection import Observation

ID = "op-on-cpu"

_MATTERS = 0.2  # of a step


def op_on_cpu(seen: Observation, control: Observation | None) -> CheckResult:
    """A fault if much of a step goes there or, with no time known, if fp32 stays on the GPU."""
    if not seen.placement:
        return NotRun((ID,), seen.gaps.get("place_ops", "the devices of its ops were not seen"))
    ops = seen.placement.host_ops
    if not ops:
        return Passed((ID,), "No costly op runs on the CPU.")
    evidence = f"On the CPU, and not the GPU: {', '.join(ops)}."
    remedy = (
        "Each step copies tensors to the host and back for that. Look for tf.device or .cpu() in "
        "your code, use an op that has a GPU kernel, or move the work into the input pipeline."
    )
    fallen = _only_in_lower_precision(ops, control)
    if fallen:
        which = "this is" if fallen == ops else f"{', '.join(fallen)} would be"
        evidence += f" In fp32 {which} on the GPU."
        remedy = (
            f"This release has no {seen.case.precision} kernel for {fallen[0]}. Give the layers "
            "that use it dtype='float32', or find one that has: "
            "`envmatrix bisect --from STACK --to NEWER --find fix`."
        )
    share = _share_of_step(ops, seen)
    if share:
        evidence += f" That takes {share:.0%} of a step." if share >= 0.01 else " That is quick."
    is_fault = share > _MATTERS if share else bool(fallen)
    return Problem(ID, "fault" if is_fault else "hint", evidence, remedy)


def _only_in_lower_precision(ops: tuple[str, ...], control: Observation | None) -> tuple[str, ...]:
    if not (control and control.placement):
        return ()
    on_gpu = set(map(plain_type, control.placement.gpu_ops))
    on_gpu -= set(map(plain_type, control.placement.host_ops))
    return tuple(op for op in ops if plain_type(op) in on_gpu)


def _share_of_step(ops: tuple[str, ...], seen: Observation) -> float | None:
    """None if the profile has no time for these ops."""
    if not (seen.profile and seen.feeding):
        return None
    seconds = sum(seen.profile.host_ops.get(op, 0) for op in set(map(plain_type, ops)))
    step = seen.feeding.held_seconds or seen.feeding.seconds
    return min(seconds / step, 1) if seconds and step else None
