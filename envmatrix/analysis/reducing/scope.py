"""Which findings can be reduced."""

from __future__ import annotations

from envmatrix.model.measurement import Failure
from envmatrix.model.results import Kind
from envmatrix.model.stack import StackSummary

_OTHER_KINDS = {
    "numerics": "a wrong loss",
    "cpu-fallback": "a fall back to the CPU",
    "memory": "a change in memory",
    "startup": "a slower start",
    "leak": "a leak",
    "score": "a worse score",
    "timeout": "a step that never ends",
}


def obstacle(
    kind: Kind, failure: Failure | None, before: StackSummary, after: StackSummary
) -> str | None:
    """Why a finding between these stacks cannot be reduced, if it cannot."""
    frameworks = {before.framework, after.framework}
    if "jax" in frameworks:
        return "reduce does not support JAX yet, only TensorFlow and PyTorch"
    if frameworks not in ({"tensorflow"}, {"torch"}):
        return "reduce needs TensorFlow in both stacks, or PyTorch in both"
    if before.driver and after.driver and before.driver != after.driver:
        return "this finding is between two drivers, and reduce runs both stacks on one host"
    other = _OTHER_KINDS.get(kind) or (_OTHER_KINDS.get(failure.kind) if failure else None)
    if other:
        return f"reduce takes slowdowns, failures and their fixes, and this is {other}"
    return None
