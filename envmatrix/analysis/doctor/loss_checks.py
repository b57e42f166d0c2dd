"""`doctor`'s check of a loss: that it stays finite, is scaled, and follows the one in fp32."""

from __future__ import annotations

import math
import statistics
from itertools import pairwise

from envmatrix.model.diagnosis import CheckResult, NotRun, Passed, Problem
from envmatrix.model.inspection import Observation

_FEWEST_STEPS = 20
_SCALING = (
    "Wrap the optimizer in a LossScaleOptimizer and scale the loss with it, or use a GradScaler. "
    "bf16 needs no scaling."
)


def numerics(seen: Observation, control: Observation | None) -> CheckResult:
    losses = seen.losses
    precision = seen.case.precision
    if not losses:
        return NotRun(("numerics",), seen.gaps.get("follow", "the step returns no loss"))
    if not math.isfinite(losses[-1]):
        return _not_finite(seen, control)
    is_unscaled = precision == "fp16" and seen.is_scaled is False
    if len(seen.scales) > 1 and seen.scales[-1] <= 1 < seen.scales[0]:
        return Problem(
            "numerics",
            "fault",
            f"The loss scale fell from {seen.scales[0]:g} to {seen.scales[-1]:g} in {len(losses)} "
            "steps: the gradients overflow at any scale, so updates are being skipped.",
            "Clip the gradients, keep divisions, norms and exponentials in float32, or use bf16.",
        )
    gap = _late_gap(seen, control) if control else None
    if gap:
        own, exact = gap
        evidence = (
            f"After {len(losses)} steps the loss is {own:.4g} in {precision} and {exact:.4g} "
            "in fp32."
        )
        if is_unscaled:
            return Problem("numerics", "fault", f"{evidence} The loss is not scaled.", _SCALING)
        remedy = "Keep the output and the loss in float32, or use bf16."
        return Problem("numerics", "fault", evidence, remedy)
    if is_unscaled:
        evidence = (
            f"The optimizer has no loss scale, so small gradients become 0 in fp16. No harm showed "
            f"in {len(losses)} steps."
        )
        return Problem("numerics", "hint", evidence, _SCALING)
    if "follow" in seen.gaps:
        return NotRun(("numerics",), f"step {len(losses) + 1} failed: {seen.gaps['follow']}")
    evidence = "The loss stayed finite"
    if control and min(len(losses), len(control.losses)) >= _FEWEST_STEPS:
        evidence += ", and near that of fp32,"
    steps = "1 step" if len(losses) == 1 else f"{len(losses)} steps"
    return Passed(("numerics",), f"{evidence} for {steps}; --steps follows it for longer.")


def _not_finite(seen: Observation, control: Observation | None) -> Problem:
    evidence = f"The loss is {seen.losses[-1]} at step {len(seen.losses)} in {seen.case.precision}."
    overflow = seen.overflow
    remedy = "Compute the loss in float32, with a float32 last layer."
    if overflow and overflow.has_bad_weights:
        evidence += f" An update has already ruined the weights of {overflow.layer}."
        if seen.is_scaled is False:
            remedy = _SCALING
        else:
            remedy = "Lower the learning rate, or clip gradients."
    elif overflow:
        evidence += f" The first layer to overflow is {overflow.layer}"
        if overflow.before:
            evidence += f"; the one before it reaches {overflow.before:.3g}"
        evidence += "."
        remedy = (
            "fp16 ends at 65504. Keep that layer in float32, normalize what goes into it, or use "
            "bf16, which has the range of fp32."
        )
    elif "overflow" not in seen.gaps and seen.layers:
        evidence += " No layer overflowed when a step was taken again, so look in the loss."
    if control and control.losses and not math.isfinite(control.losses[-1]):
        evidence += f" It is in fp32 too, at step {len(control.losses)}."
        remedy = "The precision is not to blame: check the data and the learning rate."
    return Problem("numerics", "fault", evidence, remedy)


def _late_gap(seen: Observation, control: Observation) -> tuple[float, float] | None:
    """The two late losses, if this one is well above fp32's after as many real updates."""
    # The scale falls each time that an update is skipped.
    skipped = len([now for was, now in pairwise(seen.scales) if now < was])
    steps = min(len(seen.losses) - skipped, len(control.losses))
    if steps < _FEWEST_STEPS or not math.isfinite(control.losses[-1]):
        return None
    late = slice(steps - steps // 4, steps)
    own = seen.losses[skipped:][late]
    exact = control.losses[late]
    mean = statistics.fmean(own)
    reference = statistics.fmean(exact)
    noise = math.sqrt((statistics.variance(own) + statistics.variance(exact)) / len(own))
    # Near zero a ratio says nothing, so the gap must also count against where the loss began.
    floor = max(0.25 * abs(reference), 0.05 * abs(control.losses[0]), 4 * noise)
    return (mean, reference) if mean - reference > floor else None
