"""Made-up results that have some of everything: causes, remedies, failures and gaps."""

from dataclasses import replace

from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.timings import cases_of, timings
from envmatrix.model.device import DeviceChange, OpPlacement
from envmatrix.model.diagnosis import Diagnosis, Harmless, NotRun, Passed, Problem
from envmatrix.model.measurement import Case, Failure, Gpu, Measurement, Round, Runtime
from envmatrix.model.results import (
    Bisection,
    Breakdown,
    Cause,
    Estimate,
    Exclusion,
    Finding,
    Remedy,
    Share,
    Table,
    Upgrade,
    Verdict,
)
from envmatrix.model.stack import StackSummary

WORKLOADS = ("dense", "conv")
CRASH = Failure("crash", "Segmentation fault", "/logs/2.log")
BREAKDOWN = Breakdown(
    "dense",
    "tf2.9.0",
    "tf2.10.0",
    ops=(Share("MatMul", 0.004, 0.02), Share("Cast", 0, 0.001)),
    phases=(Share("forward", 0.002, 0.01),),
)


def stack(minor):
    return StackSummary(
        name=f"tf2.{minor}.0",
        framework="tensorflow",
        version=f"2.{minor}.0",
        python="3.10.19",
        cuda="11.2.2",
        cudnn="8.1.0.77",
        packages=(("keras", f"2.{minor}.0"), ("pillow", "")),
        variables=(("TF_XLA_FLAGS", "--x"),),
    )


def estimate(value):
    return Estimate(value, (value * 0.9, value * 1.1), 3)


def _measurement(number, case, round_, metric):
    """dense slows down in the second stack, and conv crashes in the third."""
    if (number, case.workload) == (2, "conv") and case.precision != "fp32":
        return Measurement(stack=number, case=case, failure=CRASH)
    seconds = 0.02 if case.precision == "fp32" else 0.01
    if case.workload == "dense" and number == 1:
        seconds *= 3
    seconds *= 1 + 0.01 * ((round_ * (number + 1) + len(case.workload) * seconds * 70) % 4)
    return Measurement(
        stack=number,
        case=case,
        seconds=(seconds,),
        peak_bytes=int(seconds * 1e10) if metric == "memory" else None,
        runtime=Runtime(device="gpu", gpu="T4", driver="535.1", libraries=("libcudnn.so.8",)),
        dtype="float16",
        placement=OpPlacement(host_ops=("Cumsum",) if number == 1 else (), gpu_ops={"MatMul": 3}),
        node=f"node{round_ % 2}",
    )


def table(precision="fp16", metric="time", rounds=3, count=4):
    stacks = {number: stack(9 + number) for number in range(count)}
    cases = [case for workload in WORKLOADS for case in cases_of(workload, precision)]
    evidence = Evidence(
        Round(tuple(_measurement(n, case, round_, metric) for n in stacks for case in cases))
        for round_ in range(rounds)
    )
    return Table(
        run="20240101-000000-abcd",
        folder="",
        device="gpu",
        gpu=Gpu(name="T4", selector="", capability="7.5", free_memory=0, driver="535.1"),
        precision=precision,
        metric=metric,
        workloads=WORKLOADS,
        stacks=stacks,
        timings=tuple(timings(evidence, stacks, WORKLOADS, precision)),
        rounds=rounds,
        seconds=75.0,
        notes=("A note.",),
    )


def bisection(precision="fp16", metric="time"):
    dense = Case("dense", precision)
    conv = Case("conv", precision)
    kind = "slower" if metric == "time" else "memory"
    slower = Upgrade(dense, 0, 1, kind=kind, ratio=estimate(3.0))
    undecided = Upgrade(conv, 0, 1, ratio=estimate(1.15))
    faster = Upgrade(dense, 1, 2, ratio=estimate(0.33))
    remedy = Remedy(
        what="Holding back keras",
        stack=replace(stack(10), name="tf2.10.0,keras=2.9.0"),
        precision=precision,
        works=True,
        ratio=estimate(1.02),
    )
    findings = (
        Finding(
            upgrade=slower,
            kind=kind,
            control=estimate(1.5),
            precision_specific=True,
            recovered=2,
            causes=(
                Cause("keras", "2.9.0", "2.10.0", 0.6, inseparable=("numpy",)),
                Cause("pillow", None, "9.0", 0.4, only_with=("keras",)),
            ),
            remedies=(
                remedy,
                replace(remedy, what="XLA", edit="pass jit_compile=True"),
                replace(remedy, what="A newer cuDNN", works=False, ratio=estimate(2.5)),
                replace(remedy, what="bf16", works=False, ratio=None, failure=CRASH),
            ),
            hybrids=5,
            breakdown=BREAKDOWN,
            device_changes=(
                DeviceChange(kind="moved-to-cpu", ops=("Cumsum",)),
                DeviceChange(kind="left-cudnn", ops=("FusedBatchNormV3",), work="batch norm"),
                DeviceChange(kind="more-kernels", before=19, after=52),
            ),
        ),
        Finding(
            upgrade=Upgrade(conv, 1, 2, kind="fails", failure=CRASH),
            kind="fails",
            precision_specific=True,
        ),
    )
    verdict = Verdict(
        answer="regression",
        findings=findings,
        upgrades=(slower, faster, undecided),
        undecided=(undecided,),
        asides=(replace(faster, kind="faster"),),
        unconfirmed=(Upgrade(conv, 1, 3, ratio=estimate(1.4)),),
        ruled_out=1.08,
        last_good=0,
    )
    return Bisection(
        verdict=verdict,
        table=table(precision, metric),
        find="regression",
        threshold=0.2,
        excluded=(Exclusion(stack(8), "it has no wheel for this Python"),),
        is_cut_short=False,
        path=(0, 1, 2, 3),
    )


def diagnosis():
    return Diagnosis(
        subject=stack(9).name,
        problems=(
            Problem("slow-op", "fault", "MatMul is 5x slower.", "keep it in fp32.", "dense"),
            Problem("throttled", "hint", "The GPU was hot.", "cool it."),
        ),
        not_run=(NotRun(("input-bound", "idle-gpu"), "it has no dataset", "conv"),),
        passed=(Passed(("numerics", "overflow"), "The loss is finite for 100 steps.", "dense"),),
        harmless=(Harmless("Unable to register cuDNN factory", "it is registered twice", 2),),
        stack=stack(9),
        table=replace(table(count=1), notes=()),
        breakdowns=(BREAKDOWN,),
    )
