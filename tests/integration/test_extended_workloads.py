"""The extended workloads and PyTorch's models: on a CPU, and the kernels that they launch."""

import json

import pytest
from support.frameworks import CPU, DTYPES, NEWEST, NEWEST_TORCH, full
from support.null_gpu import read_log

from envmatrix.model.choices import EXTENDED

# A burst is then one step. The card is as large as a worker's share of a larger one.
QUICK = {"STANDIN_CLOCK": "made-up", "STANDIN_COSTS": "*=5000", "STANDIN_GIB": 4}

STEM = ["fprop_xmma_implicit_gemm_f16", "wgrad_xmma_implicit_gemm_f16"]
LSTM = ["cudnn_rnn_fw", "cudnn_rnn_dgrad", "cudnn_rnn_wgrad"]
NORM = ["cudnn_bn_fw_tr", "cudnn_bn_bw"]
# Beside a convolution, Grappler leaves fp16 with its channels last. cuDNN takes no multiplier of 2.
DEPTHWISE = ["wgrad_depthwise_f16", "DepthwiseConv2dBackpropInputGPUKernelNHWCIN5Eigen4half"]


@pytest.mark.parametrize(
    ("stack", "precision", "group", "names"),
    [
        ("jax0.5", "bf16", "extended", EXTENDED[:-1]),
        full("jax0.4.23", "bf16", "extended", EXTENDED[:-1]),
        full("tf2.3", "fp16", "extended", EXTENDED),
        full("tf2.15", "fp16", "extended", EXTENDED),
        full("tf2.16", "fp16", "extended", EXTENDED),
        full(NEWEST, "bf16", "extended", EXTENDED),
        full("torch2.3", "fp16", "extended", EXTENDED[:-1]),
        full(NEWEST_TORCH, "fp16", "extended", EXTENDED[:-1]),
        full("torch2.3", "bf16", "models", ("resnet-50", "transformer")),
    ],
)
def test_each_trains_on_a_cpu_in_the_precision_asked_for(real, stack, precision, group, names):
    options = ("--workload", group, "--precision", precision, "--rounds", 1)
    found = real.json("run", stack, *options, *CPU)
    assert found["workloads"] == list(names)
    for result in found["results"]:
        assert (result["failure"], result["loss_finite"]) == (None, True)
        assert result["dtype"] == DTYPES[result["precision"]]


@pytest.mark.parametrize(
    ("stack", "workload", "kernels"),
    [
        ("tf2.15", "mobile", [*DEPTHWISE, *NORM]),
        full("tf2.15", "stem", STEM),
        full("tf2.15", "embedding", ["GatherOpKernel", "ScatterOpCustomKernel"]),
        full("tf2.15", "lstm", LSTM),
        full("tf2.3", "mobile", [*DEPTHWISE, *NORM]),
        full("tf2.3", "fit", [*STEM, *NORM, "ApplyAdamKernel"]),
        full("tf2.16", "mobile", DEPTHWISE),
        full("tf2.16", "lstm", LSTM),
        full("torch2.3", "mobile", ["wgrad_depthwise_f16", *NORM]),
        full("torch2.3", "stem", STEM),
        full("torch2.3", "embedding", ["indexSelect", "indexFunc"]),
        full("torch2.3", "lstm", LSTM),
        full("torch2.3", "resnet-50", [*STEM, *NORM]),
        full("torch2.3", "transformer", ["flash_fwd_kernel", "tensorop_s16816gemm_f16"]),
    ],
)
def test_each_launches_the_kernels_that_it_is_meant_to(real, on_null_gpu, stack, workload, kernels):
    (folder,) = on_null_gpu(stack)
    log = real.folder / "gpu.log"
    options = ("--workload", workload, "--rounds", 1)
    found = real.json("run", folder, *options, STANDIN_LOG=log, **QUICK)
    (use,) = [use for use in read_log(log) if use.kernels]
    assert [(r["failure"], r["device"]) for r in found["results"]] == [(None, "gpu")] * 2
    assert [kernel for kernel in kernels if not use.launches(kernel)] == []


@pytest.mark.full
@pytest.mark.parametrize("stack", ["tf2.10", "torch2.3"])
def test_all_of_them_fit_in_a_workers_share_of_the_gpu(real, on_null_gpu, stack):
    (folder,) = on_null_gpu(stack)
    found = real.json("run", folder, "--workload", "extended", "--rounds", 1, **QUICK)
    assert [result["failure"] for result in found["results"] if result["failure"]] == []


@pytest.mark.full
def test_one_becomes_a_pins_evidence_that_check_measures_again(real):
    real("run", "jax0.5", "--workload", "stem", "--precision", "bf16", "--rounds", 2, *CPU)
    evidence = real.json("pin", "jax0.5")["evidence"]
    assert [result["workload"] for result in evidence["results"]] == ["stem"]
    # The speed-up is as noisy as the machine, so the verdict is not looked at.
    printed, _ = real.start("check", "--json", "--threshold", "90%").communicate()
    assert [check["workload"] for check in json.loads(printed)["checks"]] == ["stem"]


@pytest.mark.full
def test_fit_goes_through_xla_with_keras_3(real, on_null_gpu):
    on_null_gpu("tf2.16.1", named=True)  # XLA needs a real ptxas
    found = real.json("run", "tf2.16.1", "--workload", "fit", "--rounds", 1, **QUICK)
    assert [(r["failure"], r["xla"]) for r in found["results"]] == [(None, True)] * 2
