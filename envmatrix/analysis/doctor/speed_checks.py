"""`doctor`'s checks of where a workload's time goes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from envmatrix.analysis.doctor.tensor_cores import KernelUse, has_tensor_cores, use_of
from envmatrix.model.diagnosis import CheckResult, NotRun, Passed, Problem
from envmatrix.model.inspection import (
    NO_KERNELS,
    Feeding,
    Inspection,
    ModelLayer,
    Observation,
    Profile,
)
from envmatrix.model.measurement import DTYPES, Gpu
from envmatrix.model.results import Breakdown, Estimate, Share

MIXED_IDS = ("slow-op", "small-workload", "silent-fp32", "tensor-cores-idle", "unaligned-shapes")
INPUT_IDS = ("input-bound", "network-storage")

# A CPU without units for a dtype converts to fp32 and back, which can triple an op's time.
_SLOW = {"gpu": 1.5, "cpu": 4.0}
_MATTERS = 0.2  # of a step
_GOOD_GAIN = 1.3
_SHORT_WAIT = 0.001  # it takes about this long to hand over any batch
_NETWORK = re.compile(r"nfs4?|cifs|smb3?|lustre|gpfs|beegfs|ceph|afs|9p|fuse\.(?!.*overlay).+")
_PHASES = ("forward", "loss", "gradient", "update")
_MOST_NAMES = 6
_REMEDIES = {
    "Depthwise": "Give the depthwise layers dtype='float32'.",
    "Resize": "Resize with 'nearest', or give that layer dtype='float32'.",
    "BatchNorm": "Give the normalization layers dtype='float32'.",
}


def breakdown(workload: str, titles: tuple[str, str], first: Profile, second: Profile) -> Breakdown:
    """Two profiles side by side: the ops that changed most first, and the phases in order."""

    def shares(before: dict[str, float], after: dict[str, float]) -> list[Share]:
        return [Share(name, before.get(name, 0), after.get(name, 0)) for name in before | after]

    ops = sorted(shares(first.ops, second.ops), key=lambda op: -abs(op.after - op.before))
    phases = {phase.name: phase for phase in shares(first.phases, second.phases)}
    ordered = tuple(phases[name] for name in _PHASES if name in phases)
    return Breakdown(workload, *titles, tuple(ops), ordered)


def slow_ops(found: Breakdown, speedup: Estimate | None, *, on_gpu: bool) -> CheckResult:
    """Check for ops that take much longer in the lower precision than in fp32."""
    slow_from = _SLOW["gpu" if on_gpu else "cpu"]
    total = sum(op.after for op in found.ops)
    slow = [
        op
        for op in found.ops
        if op.before and op.after > slow_from * op.before
        if op.after - op.before > _MATTERS * total
    ]
    if not slow or not speedup or speedup.value > _GOOD_GAIN:
        return Passed(("slow-op",))
    evidence = "; ".join(
        f"{op.name} takes {_ms(op.after)} of a step in {found.after} and {_ms(op.before)} in "
        f"{found.before} ({op.after / op.before:.1f}x)"
        for op in slow
    )
    phases = [f"{p.name} {p.after / p.before:.1f}x" for p in found.phases if p.before]
    if phases:
        evidence += f". By phase: {', '.join(phases)}"
    # One profile has no interval, so the rounds must agree that the whole step is slower.
    is_slower = speedup.interval and speedup.interval[1] < 1
    is_fault = is_slower and (on_gpu or speedup.value < 2 / slow_from)
    usual = f"Keep the layers that use {slow[0].name} in float32."
    remedy = next((text for word, text in _REMEDIES.items() if word in slow[0].name), usual)
    remedy += (
        " Another release may have a kernel for it: "
        "see `envmatrix bisect --from STACK --to NEWER --find fix`."
    )
    return Problem("slow-op", "fault" if is_fault else "hint", f"{evidence}.", remedy)


def small_workload(inspection: Inspection, *, on_gpu: bool) -> CheckResult:
    """Check whether the lower precision would pay at a larger batch."""
    if len(inspection.scaling) < 2:
        if inspection.observations[-1].batch_size:
            reason = "its step is long already, or a larger batch did not run"
        else:
            reason = "make_step() makes its own batch"
        return NotRun(("small-workload",), reason)
    own = inspection.scaling[0]
    best = max(inspection.scaling, key=lambda point: point.speedup)
    if own.speedup > _GOOD_GAIN or best.speedup < _GOOD_GAIN * max(own.speedup, 0.9):
        return Passed(("small-workload",))
    points = ", ".join(f"{p.speedup:.2f}x at {p.batch_size}" for p in inspection.scaling)
    evidence = f"The speed-up grows with the batch: {points}."
    busy = inspection.conditions.utilisation if inspection.conditions else None
    if busy is not None:
        evidence += f" At {own.batch_size} the GPU is busy {busy:.0%} of the time."
    remedy = (
        f"Use a batch of {best.batch_size} if the model allows it. Otherwise launching kernels and "
        "casting cost more than is saved: try XLA or steps_per_execution, or stay in fp32."
    )
    return Problem(
        "small-workload", "fault" if on_gpu and own.speedup < 1 else "hint", evidence, remedy
    )


def silent_fp32(seen: Observation) -> CheckResult:
    """Check that the layers compute in the precision that was asked for."""
    wanted = DTYPES[seen.case.precision]
    layers = seen.layers
    # The last layer is rightly kept in float32, for the loss's sake.
    inner = layers[:-1] if len(layers) > 1 else layers
    unconverted = [layer for layer in inner if layer.dtype != wanted]
    is_mostly_unconverted = seen.dtype not in (None, wanted)
    if not (layers or seen.dtype):
        return NotRun(("silent-fp32",), "no layer or matrix product was seen")
    if not (unconverted or is_mostly_unconverted):
        return Passed(("silent-fp32",))
    remedy = (
        "Set the policy before any layer is made or loaded, and take out dtype='float32' and casts "
        "everywhere but at the output. Code outside layers keeps the dtype that the data has."
    )
    if not unconverted:
        evidence = f"Most matrix products and convolutions compute in {seen.dtype}, not {wanted}."
        return Problem("silent-fp32", "fault", evidence, remedy)
    names = [f"{layer.name} ({layer.kind})" for layer in unconverted]
    evidence = (
        f"{len(unconverted)} of {len(layers)} layers compute in {unconverted[0].dtype}, "
        f"not {wanted}: {_some(names)}."
    )
    return Problem(
        "silent-fp32", "fault" if 2 * len(unconverted) >= len(inner) else "hint", evidence, remedy
    )


def tensor_cores(
    seen: Observation, speedup: Estimate | None, gpu: Gpu | None
) -> Iterator[CheckResult]:
    """Check that the GPU's tensor cores are at work, and that the shapes suit them."""
    if not (gpu and has_tensor_cores(gpu)):
        why = f"the {gpu.name} has no tensor cores" if gpu else "this is a CPU"
        yield NotRun(("tensor-cores-idle", "unaligned-shapes"), why)
        return
    is_good = bool(speedup and speedup.value > _GOOD_GAIN)
    yield _tensor_cores_idle(seen, is_good=is_good)
    odd = _unaligned(seen.layers, seen.batch_size)
    if not seen.layers:
        yield NotRun(("unaligned-shapes",), "no layer was seen")
    elif odd and not is_good:
        remedy = "Round them up to multiples of 8. Recent cuDNN and cuBLAS pad, so the gain varies."
        yield Problem("unaligned-shapes", "hint", f"Not multiples of 8: {_some(odd)}.", remedy)
    yield Passed(("unaligned-shapes",))


def feeding(seen: Observation) -> Iterator[CheckResult]:
    """Check how long a step waits for its batch, and whether that comes over the network."""
    fed = seen.feeding
    if not fed:
        yield NotRun(INPUT_IDS, seen.gaps.get("feeding", "its steps were not timed"))
        return
    is_bound = False
    if fed.waiting is None:
        yield NotRun(("input-bound",), "no dataset was seen to feed it")
    elif fed.waiting > _MATTERS and _is_slowed_by_wait(fed):
        is_bound = fed.waiting > 2 * _MATTERS
        evidence = (
            f"A step takes {_ms(fed.seconds)}, and waits for its batch {fed.waiting:.0%} of that."
        )
        if fed.held_seconds:
            evidence += f" With a batch that is already in memory it takes {_ms(fed.held_seconds)}."
        remedy = (
            "No precision speeds up a wait. Decode in parallel, cache what is decoded, and "
            "prefetch: num_parallel_calls, .cache() and .prefetch(), or a DataLoader's num_workers."
        )
        yield Problem("input-bound", "fault" if is_bound else "hint", evidence, remedy)
    remote = [f"{at} ({kind})" for at, kind in fed.mounts.items() if _NETWORK.fullmatch(kind)]
    if remote:
        yield Problem(
            "network-storage",
            "fault" if is_bound else "hint",
            f"Data is read over the network, from {_some(remote)}.",
            "Copy it to a local disk first, packed into a few large files.",
        )
    yield Passed(("input-bound",), f"It waits for input {fed.waiting or 0:.0%} of the time.")
    yield Passed(("network-storage",))


def _is_slowed_by_wait(fed: Feeding) -> bool:
    """A GPU works on while the host waits, so the step must be longer than without the wait too."""
    without_wait = fed.held_seconds or fed.seconds * (1 - (fed.waiting or 0))
    return fed.seconds > 1.25 * without_wait + _SHORT_WAIT


def _tensor_cores_idle(seen: Observation, *, is_good: bool) -> CheckResult:
    kernels = seen.profile.kernels if seen.profile else {}
    spent: Counter[KernelUse] = Counter()  # nanoseconds
    for kernel, seconds in kernels.items():
        spent[use_of(kernel)] += round(seconds * 1e9)
    total = spent.total()
    if not total:
        return NotRun(("tensor-cores-idle",), seen.gaps.get("profile", NO_KERNELS))
    share = spent["tensor"] / total
    if is_good or share > _MATTERS:
        return Passed(
            ("tensor-cores-idle",), f"Tensor-core kernels take {share:.0%} of the GPU's time."
        )
    if share + spent["unknown"] / total > _MATTERS:
        return NotRun(("tensor-cores-idle",), "the names of compiled kernels do not tell")
    evidence = f"{seen.case.precision} tensor-core kernels take {share:.0%} of the GPU's time"
    if spent["tf32"]:
        evidence += f", and TF32 ones, which work on fp32, {spent['tf32'] / total:.0%}"
    remedy = (
        "Only matrix products and convolutions in the lower precision use them. See the other "
        "findings; if the time goes to other ops, XLA or torch.compile can fuse those."
    )
    return Problem("tensor-cores-idle", "fault" if share < 0.02 else "hint", f"{evidence}.", remedy)


def _unaligned(layers: Sequence[ModelLayer], batch_size: int | None) -> list[str]:
    """The sizes that the user could choose, and that are not multiples of 8."""
    odd = [f"the batch size ({batch_size})"] if batch_size and batch_size % 8 else []
    for position, layer in enumerate(layers):
        # The data fix what the first layer takes, and what the last gives.
        start = 1 if position == 0 else 0
        end = 1 if position == len(layers) - 1 else 2
        # A depthwise filter has a width of 1.
        if any(width % 8 and width > 1 for width in layer.widths[start:end]):
            odd.append(f"{layer.name} ({' to '.join(map(str, layer.widths))})")
    return odd


def _some(names: Sequence[str]) -> str:
    shown = ", ".join(names[:_MOST_NAMES])
    more = len(names) - _MOST_NAMES
    return f"{shown} and {more} more" if more > 0 else shown


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.1 else f"{seconds * 1000:.3g} ms"
