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
    losses, precision = seen.losses, seen.case.precision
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
    if control and (gap := _gap(seen, control)):
        usual = "Keep the output and the loss in float32, or use bf16."
        return Problem(
            "numerics",
            "fault",
            f"After {len(losses)} steps the loss is {gap[0]:.4g} in {precision} and {gap[1]:.4g} "
            "in fp32." + " The loss is not scaled." * is_unscaled,
            _SCALING if is_unscaled else usual,
        )
    if is_unscaled:
        evidence = (
            f"The optimizer has no loss scale, so small gradients become 0 in fp16. No harm showed "
            f"in {len(losses)} steps."
        )
        return Problem("numerics", "hint", evidence, _SCALING)
    if "follow" in seen.gaps:
        return NotRun(("numerics",), f"step {len(losses) + 1} failed: {seen.gaps['follow']}")
    is_compared = control and min(len(losses), len(control.losses)) >= _FEWEST_STEPS
    return Passed(
        ("numerics",),
        f"The loss stayed finite{', and near that of fp32,' * bool(is_compared)} for "
        f"{len(losses)} step{'s' * (len(losses) > 1)}; --steps follows it for longer.",
    )


def _not_finite(seen: Observation, control: Observation | None) -> Problem:
    evidence = f"The loss is {seen.losses[-1]} at step {len(seen.losses)} in {seen.case.precision}."
    overflow, remedy = seen.overflow, "Compute the loss in float32, with a float32 last layer."
    if overflow and overflow.has_bad_weights:
        evidence += f" An update has already ruined the weights of {overflow.layer}."
        remedy = (
            _SCALING if seen.is_scaled is False else "Lower the learning rate, or clip gradients."
        )
    elif overflow:
        evidence += f" The first layer to overflow is {overflow.layer}"
        evidence += (
            f"; the one before it reaches {overflow.before:.3g}." if overflow.before else "."
        )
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


def _gap(seen: Observation, control: Observation) -> tuple[float, float] | None:
    """The two late losses, if this one is well above fp32's after as many real updates."""
    skipped = sum(now < was for was, now in pairwise(seen.scales))
    steps = min(len(seen.losses) - skipped, len(control.losses))
    if steps < _FEWEST_STEPS or not math.isfinite(control.losses[-1]):
        return None
    late = slice(steps - steps // 4, steps)
    own, exact = seen.losses[skipped:][late], control.losses[late]
    mean, reference = statistics.fmean(own), statistics.fmean(exact)
    noise = math.sqrt((statistics.variance(own) + statistics.variance(exact)) / len(own))
    # Near zero a ratio says nothing, so the gap must also count against where the loss began.
    floor = max(0.25 * abs(reference), 0.05 * abs(control.losses[0]), 4 * noise)
    return (mean, reference) if mean - reference > floor else None
