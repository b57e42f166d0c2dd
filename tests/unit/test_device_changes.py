"""What changed on the device, told from placements and kernels, and `doctor`'s `op-on-cpu`."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envmatrix.analysis.device_changes import SeenStep, device_changes
from envmatrix.analysis.doctor.placement_checks import op_on_cpu
from envmatrix.analysis.kernels import library_of
from envmatrix.model.device import OpKernel, OpPlacement
from envmatrix.model.diagnosis import NotRun, Passed
from envmatrix.model.inspection import Feeding, Observation, Profile
from envmatrix.model.measurement import Case
from envmatrix.probe.framework import ProfileEvent
from envmatrix.probe.inspection import profile_of
from envmatrix.report.device_changes import clause

TENSOR = "sm80_xmma_wgrad_implicit_gemm_indexed_f16f16_f16f32_f32_nhwckrsc_nhwc"
PLAIN = "wgrad_alg0_engine<__half, 128, 6, 7>"
OWN = "void tensorflow::DepthwiseConv2dBackpropFilterGPUKernelNHWC<Eigen::half>"
GEMM = "ampere_sgemm_128x64_nn"


def placement(*host_ops, is_compiled=False, **gpu_ops):
    return OpPlacement(host_ops=host_ops, gpu_ops=gpu_ops, is_compiled=is_compiled)


def placed(*host_ops, **others):
    return SeenStep(placement(*host_ops, **others))


def kernel(op, name, count=1, seconds=1.0):
    return OpKernel(op=op, name=name, count=count, seconds=seconds)


def launching(*kernels):
    return SeenStep(None, kernels)


def told(before, after):
    return [clause(change) for change in device_changes(before, after)]


@pytest.mark.parametrize(
    ("before", "after", "forwards", "backwards"),
    [
        (placed(Cumsum=1), placed("Cumsum"), "Cumsum moved to the CPU", "Cumsum moved to the GPU"),
        (
            placed(CudnnRNNV3=1, MatMul=1),
            placed(MatMul=4),
            "the RNN left cuDNN (CudnnRNNV3)",
            "the RNN joined cuDNN (CudnnRNNV3)",
        ),
        (
            placed(cudnn_batch_norm=1),
            placed(native_batch_norm=1),
            "batch norm left cuDNN (cudnn_batch_norm)",
            "batch norm joined cuDNN (cudnn_batch_norm)",
        ),
        (
            placed(Mul=20),
            placed(Mul=45),
            "the step gives the GPU 45 ops, against 20",
            "the step gives the GPU 20 ops, against 45",
        ),
        (
            placed(FusedBatchNormV3=1, Mul=40),
            placed(is_compiled=True),
            "the step is now compiled by XLA",
            "the step is no longer compiled by XLA",
        ),
        (
            launching(kernel("Depthwise", PLAIN)),
            launching(kernel("Depthwise", OWN)),
            "Depthwise left cuDNN",
            "Depthwise joined cuDNN",
        ),
        (
            launching(kernel("Conv2D", TENSOR)),
            launching(kernel("Conv2D", PLAIN)),
            "Conv2D left the tensor cores",
            "Conv2D joined the tensor cores",
        ),
        (
            launching(kernel("Conv2D", PLAIN, 2), kernel("Mul", OWN, 500)),
            launching(kernel("Conv2D", PLAIN, 128), kernel("Mul", OWN, 500)),
            "Conv2D launches 128 kernels, against 2",
            "Conv2D launches 2 kernels, against 128",
        ),
    ],
)
def test_a_change_is_told_in_both_directions(before, after, forwards, backwards):
    assert told(before, after) == [forwards]
    assert told(after, before) == [backwards]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (placed(FusedBatchNormV3=1), placed(_FusedBatchNormEx=1)),
        (placed(Conv2D=1), placed(_FusedConv2D=1)),
        (placed("_MklMatMul"), placed("_FusedMatMul")),
        (placed("Unique", Mul=1), placed("SparseSegmentSum", Mul=1)),
        (placed(Mul=2), placed(Mul=8)),
        (placed(Mul=200), placed(Mul=230)),
        (launching(kernel("Conv2D", PLAIN)), launching(kernel("Conv2D", GEMM))),
        (launching(kernel("XLA", TENSOR)), launching(kernel("XLA", "gemm_fusion_dot_7"))),
        (launching(kernel("Mul", OWN)), launching(kernel("Mul", OWN), kernel("Mul", "Memset", 50))),
        (
            launching(kernel("MatMul", TENSOR, seconds=0.001), kernel("Mul", OWN)),
            launching(kernel("MatMul", GEMM, seconds=0.001), kernel("Mul", OWN)),
        ),
    ],
)
def test_what_is_only_renamed_or_is_small_is_no_change(before, after):
    assert told(before, after) == []


def test_work_that_goes_to_the_cpu_is_not_said_to_leave_cudnn_too():
    assert told(placed(Conv3D=1), placed("Conv3D")) == ["Conv3D moved to the CPU"]


def test_what_both_types_and_kernels_show_is_told_once():
    before = SeenStep(placement(cudnn_batch_norm=1), [kernel("batch_norm", "bn_fw_tr_1C11")])
    after = SeenStep(placement(native_batch_norm=1), [kernel("batch_norm", "at::native::stats")])
    assert told(before, after) == ["batch norm left cuDNN (cudnn_batch_norm)"]


def test_kernels_are_counted_only_if_both_stacks_show_them():
    before = SeenStep(placement(Mul=20), [kernel("Mul", OWN, 20)])
    assert told(before, placed(Mul=20)) == []
    assert device_changes(before, SeenStep(None)) is None


OPS = st.sampled_from(["Mul", "Conv2D", "FusedBatchNormV3", "CudnnRNN", "ResizeBilinear"])
STEPS = st.builds(
    SeenStep,
    st.builds(
        OpPlacement,
        host_ops=st.sets(OPS).map(lambda ops: tuple(sorted(ops))),
        gpu_ops=st.dictionaries(OPS, st.integers(1, 50)),
        is_compiled=st.booleans(),
    ),
    st.lists(
        st.builds(
            kernel,
            OPS,
            st.sampled_from([TENSOR, PLAIN, OWN, GEMM, "MemcpyD2H"]),
            st.integers(1, 50),
            st.floats(0, 1),
        )
    ),
)


@given(STEPS)
def test_a_step_never_differs_from_itself(step):
    assert device_changes(step, step) == ()


@given(STEPS, STEPS)
def test_no_op_is_said_to_have_moved_both_ways(before, after):
    moved = [
        op
        for change in device_changes(before, after)
        for op in change.ops
        if change.kind.startswith("moved")
    ]
    assert len(moved) == len(set(moved))


@pytest.mark.parametrize(
    ("name", "library"),
    [
        (TENSOR, "cudnn"),
        ("volta_fp16_s884cudnn_fp16_256x128_ldg8_relu_f2f_exp_small_nhwc2nchw_tn_v1", "cudnn"),
        ("void implicit_convolve_sgemm<float, float, 128, 5, 5>", "cudnn"),
        ("_ZN10tensorflow7functor15ColumnReduceKernelIPfEEvT_", "framework"),
        ("AddV2_GPU_DT_HALF_DT_HALF_kernel", "framework"),
        (GEMM, "unknown"),
    ],
)
def test_a_kernels_name_tells_its_library(name, library):
    assert library_of(name) == library


ON_HOST = ProfileEvent("ResizeBilinear", 0.4, "forward")


def test_a_profile_keeps_the_cpus_ops_beside_the_kernels():
    on_gpu = ProfileEvent("Conv2D", 0.1, "forward", TENSOR)
    profile = profile_of([ON_HOST, on_gpu, on_gpu], steps=2, on_gpu=True)
    assert profile["ops"] == {"ResizeBilinear": 0.2, "Conv2D": 0.1}
    assert profile["host_ops"] == {"ResizeBilinear": 0.2}
    assert profile["launched"] == [{"op": "Conv2D", "name": TENSOR, "count": 1, "seconds": 0.1}]


def test_a_gpus_profile_without_kernels_has_no_op_times():
    profile = profile_of([ON_HOST], steps=2, on_gpu=True)
    assert profile["ops"] == {}
    assert profile["phases"] == {}
    assert profile["host_ops"] == {"ResizeBilinear": 0.2}


def observed(found, seconds_on_host=None):
    host_ops = {"Gather": seconds_on_host} if seconds_on_host else {}
    return Observation(
        Case("w", "fp16"),
        placement=found,
        profile=Profile({}, {}, {}, host_ops),
        feeding=Feeding(1.0, {}),
    )


@pytest.mark.parametrize(
    ("in_fp32", "seconds", "severity", "words"),
    [
        (placement(GatherV2=1), None, "fault", "In fp32 this is on the GPU"),
        (placement(GatherV2=1), 0.05, "hint", "5% of a step"),
        (placement("GatherV2"), 0.6, "fault", "60% of a step"),
        (placement("GatherV2"), None, "hint", "GatherV2"),
    ],
)
def test_an_op_on_the_cpu_is_a_fault_if_it_costs_much(in_fp32, seconds, severity, words):
    found = op_on_cpu(observed(placement("GatherV2"), seconds), observed(in_fp32))
    assert found.severity == severity
    assert words in found.evidence


def test_ops_that_were_not_seen_get_no_all_clear():
    assert isinstance(op_on_cpu(observed(None), None), NotRun)
    assert isinstance(op_on_cpu(observed(placement(Mul=2)), None), Passed)
