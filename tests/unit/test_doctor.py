"""`doctor`'s rules, on made-up observations."""

import math
import random

import pytest

from envmatrix.analysis.doctor import loss_checks, setup_checks, speed_checks
from envmatrix.analysis.doctor.tensor_cores import has_tensor_cores, use_of
from envmatrix.model.diagnosis import NotRun, Passed, Problem
from envmatrix.model.inspection import (
    Feeding,
    Inspection,
    ModelLayer,
    Observation,
    Profile,
    Scaling,
)
from envmatrix.model.measurement import Case, Conditions, Gpu, Runtime
from envmatrix.model.results import Estimate
from envmatrix.probe import storage

HALF, FULL = Case("w", "fp16"), Case("w", "fp32")
A100 = Gpu("NVIDIA A100", "0", "8.0", 0, "535.104.05")
HEAD = "2024-03-01 10:00:00.123456: W tensorflow/stream_executor/dso_loader.cc:64] "
MISSING = "Could not load dynamic library 'libcudnn.so.8'; dlerror: no such file"


def ids(outcomes, severity=None):
    return [o.id for o in outcomes if isinstance(o, Problem) and severity in (None, o.severity)]


def gain(value):
    return Estimate(value, (value / 1.05, value * 1.05), 3)


@pytest.mark.parametrize(
    ("kernel", "use"),
    [
        ("volta_fp16_s884gemm", "tensor"),
        ("turing_fp16_s1688cudnn_fp16", "tensor"),
        ("nvjet_tst_128x128_64x4_1x2_h_bz_coopA", "tensor"),
        ("sm90_xmma_gemm_f16f16_f16f32_f32_tn_n_tilesize256x128x64_", "tensor"),
        ("cutlass_80_wmma_tensorop_f16_s161616gemm_f16_16x16_128x2_tn_align8", "tensor"),
        ("cutlass_75_tensorop_f16_s1688gemm_f16_128x128_tn_align1", "tensor"),
        ("cutlass_80_tensorop_s1688gemm_128x256_16x3_nn_align4", "tf32"),
        ("sm90_xmma_gemm_f32f32_tf32f32_f32_nn_n_", "tf32"),
        ("sm80_xmma_gemm_f32f32_f32f32_f32_tn_n_tilesize64x64x8_stage3_ffma_aligna4", "plain"),
        ("cutlass_80_simt_sgemm_256x128_8x4_nn_align1", "plain"),
        ("gemm_fusion_dot_general_744", "unknown"),
    ],
)
def test_a_kernels_name_tells_whether_it_uses_tensor_cores(kernel, use):
    assert use_of(kernel) == use


def test_tensor_cores_go_by_the_whole_name_and_the_capability():
    lacking = [
        "GeForce GTX 1660 Ti",
        "GTX 1650",
        "NVIDIA T400 4GB",
        "Quadro T1000",
        "GeForce MX450",
    ]
    assert not any(has_tensor_cores(Gpu(name, "0", "7.5", 0)) for name in lacking)
    assert not has_tensor_cores(Gpu("Tesla P100", "0", "6.0", 0))
    assert all(has_tensor_cores(Gpu(n, "0", "7.5", 0)) for n in ("Tesla T4", "Quadro RTX 4000"))


@pytest.mark.parametrize(
    ("kernels", "speedup", "expected"),
    [
        ({"volta_sgemm_128x64": 9, "relu": 1}, 1.1, "fault"),
        ({"cutlass_80_tensorop_s1688gemm_128x256_16x3": 9, "relu": 1}, 1.0, "fault"),
        ({"volta_fp16_s884gemm": 1, "batch_norm": 9}, 1.1, "hint"),
        ({"volta_fp16_s884gemm": 1, "batch_norm": 9}, 1.8, Passed),
        ({"volta_fp16_s884gemm": 6, "relu": 4}, 1.1, Passed),
        ({"gemm_fusion_dot_1": 6, "relu": 4}, 1.1, NotRun),
        ({}, 1.1, NotRun),
    ],
)
def test_idle_tensor_cores_are_told_from_the_kernels_time(kernels, speedup, expected):
    seen = Observation(HALF, profile=Profile({}, {}, kernels))
    outcome = next(speed_checks.tensor_cores(seen, gain(speedup), A100))
    assert getattr(outcome, "severity", type(outcome)) == expected


def test_only_sizes_that_the_user_chose_count_as_unaligned():
    widths = {"stem": (3, 64), "odd": (64, 100), "depthwise": (64, 1), "head": (64, 10)}
    layers = tuple(ModelLayer(name, "Dense", "float16", pair) for name, pair in widths.items())
    seen = Observation(HALF, layers=layers, batch_size=30)
    (problem,) = [
        o for o in speed_checks.tensor_cores(seen, gain(1.1), A100) if isinstance(o, Problem)
    ]
    assert problem.evidence == "Not multiples of 8: the batch size (30), odd (64 to 100)."


@pytest.mark.parametrize(
    ("times", "on_gpu", "expected"),
    [
        (20, True, "fault"),
        (2, True, "fault"),
        (20, False, "fault"),
        (2, False, Passed),
        (0.5, True, Passed),
    ],
)
def test_a_slow_op_is_named_unless_a_cpus_conversions_explain_it(times, on_gpu, expected):
    control = Profile(
        {"DepthwiseConv2dNativeBackpropFilter": 0.8, "Relu": 0.2}, {"gradient": 1}, {}
    )
    ops = {"DepthwiseConv2dNativeBackpropFilter": 0.8 * times, "Relu": 0.2, "Cast": 0.1}
    found = speed_checks.breakdown(
        "w", ("fp32", "fp16"), control, Profile(ops, {"gradient": 2}, {})
    )
    outcome = speed_checks.slow_ops(found, gain(1 / sum(ops.values())), on_gpu=on_gpu)
    assert getattr(outcome, "severity", type(outcome)) == expected
    if expected == "fault":
        assert outcome.evidence.startswith("DepthwiseConv2dNativeBackpropFilter takes")
        assert "depthwise layers" in outcome.remedy


@pytest.mark.parametrize(
    ("speedups", "expected"),
    [
        ((0.8, 1.3, 1.9), "fault"),
        ((1.1, 1.5, 1.9), "hint"),
        ((1.7, 2, 2.6), Passed),
        ((0.3, 0.5, 0.9), Passed),
    ],
)
def test_a_workload_is_small_if_only_larger_batches_gain(speedups, expected):
    scaling = tuple(map(Scaling, (32, 128, 512), speedups))
    exam = Inspection(scaling=scaling, conditions=Conditions(utilisation=0.2))
    outcome = speed_checks.small_workload(exam, on_gpu=True)
    assert getattr(outcome, "severity", type(outcome)) == expected


def test_data_on_a_network_file_system_is_named_with_the_wait():
    table = "1 0 8:1 / / rw - ext4 /dev/sda rw\n"
    table += "2 1 0:5 / /mnt/our\\040nas rw shared:1 - nfs4 nas:/x rw\n"
    mounts = storage.mounts_of({"/mnt/our nas/a.jpg", "/mnt/our nasty/b.jpg"}, table)
    assert mounts == {"/mnt/our nas": "nfs4", "/": "ext4"}
    waits = Observation(HALF, feeding=Feeding(0.1, mounts, 0.8, 0.02))
    assert ids(speed_checks.feeding(waits), "fault") == ["input-bound", "network-storage"]
    # The host waits while the GPU works, so the step is no longer for it.
    hidden = Observation(HALF, feeding=Feeding(0.1, mounts, 0.8, 0.099))
    assert [(o.id, o.severity) for o in speed_checks.feeding(hidden) if isinstance(o, Problem)] == [
        ("network-storage", "hint")
    ]


@pytest.mark.parametrize(("seconds", "expected"), [(0.002, []), (0.1, ["input-bound"])])
def test_a_wait_no_longer_than_any_handover_of_a_batch_is_no_finding(seconds, expected):
    seen = Observation(HALF, feeding=Feeding(seconds, {}, waiting=0.45))
    assert ids(speed_checks.feeding(seen), "fault") == expected


def test_the_file_that_is_being_read_is_noticed(tmp_path):
    (tmp_path / "data.bin").write_bytes(b"1")
    with (tmp_path / "data.bin").open("rb"), (tmp_path / "out.bin").open("wb"):
        seen = set(storage._open_files())
    assert {str(tmp_path / "data.bin")} == {path for path in seen if str(tmp_path) in path}


@pytest.mark.parametrize("seed", range(40))
def test_a_noisy_loss_that_only_lags_is_cleared_and_one_that_stalls_is_not(seed):
    noise = random.Random(seed)

    def course(case, value, **more):
        return Observation(
            case, losses=tuple(value(n) * noise.gauss(1, 0.1) for n in range(100)), **more
        )

    control = course(FULL, lambda n: math.exp(-n / 50))
    scales = tuple(2.0 ** max(26 - n, 12) for n in range(100))
    lagging = course(HALF, lambda n: math.exp(-max(n - 14, 0) / 50), scales=scales, is_scaled=True)
    assert "100 steps" in loss_checks.numerics(lagging, control).evidence
    assert isinstance(loss_checks.numerics(lagging, control), Passed)
    stalled = loss_checks.numerics(course(HALF, lambda n: 1, is_scaled=False), control)
    assert (stalled.severity, "not scaled" in stalled.evidence) == ("fault", True)


def test_a_collapsing_scale_is_a_fault_and_a_missing_one_a_hint():
    steady = (1.0,) * 30
    falling = tuple(max(2.0 ** (15 - n), 1) for n in range(30))
    collapsed = loss_checks.numerics(Observation(HALF, losses=steady, scales=falling), None)
    assert (collapsed.severity, "fell from 32768 to 1" in collapsed.evidence) == ("fault", True)
    assert (
        loss_checks.numerics(Observation(HALF, losses=steady, is_scaled=False), None).severity
        == "hint"
    )


@pytest.mark.parametrize(
    ("loaded", "capability", "found"),
    [("8.1.0", "8.0", True), ("9.1.0", "8.0", True), ("8.9.7", "8.0", False)],
)
def test_the_loaded_cudnn_is_held_to_the_release(loaded, capability, found):
    needs = setup_checks.ReleaseFacts("tf2.12", "11.8", "8.6", "450.80.02", None)
    exam = Inspection(Runtime("gpu", cudnn=loaded))
    outcomes = setup_checks.of_start(exam, Gpu("G", "0", capability, 0), needs, [])
    assert ids(outcomes) == ["cudnn-mismatch"] * found
