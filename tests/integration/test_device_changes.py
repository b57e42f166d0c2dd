"""What changed on the device, with real frameworks on the null GPU. No time here is a GPU's."""

import json

import pytest
from support.frameworks import CPU, full
from support.paths import ROOT, WORKLOADS

PROBE = ROOT / "envmatrix" / "probe" / "launch.py"
# Each launch takes so long, on a made-up clock, that a turn is one step.
COSTLY_LAUNCHES = {"STANDIN_CLOCK": "made-up", "STANDIN_COSTS": "*=5000"}
SMALL = ("--batch-size", 2)

TORCH_WORKLOAD = """
import torch

def make_step(precision):
    layer = torch.nn.Linear(64, 64).cuda()

    def step():
        batch = torch.ones(64, 64).sin().cuda()
        loss = layer(batch).cpu().cumsum(1).cuda().mean()
        loss.detach().cpu().tanh()
        return loss

    return step
"""


def told(finding):
    return {change["kind"]: change for change in finding["device_changes"]}


def host_ops(document):
    return {(one["stack"], one["precision"]): one["host_ops"] for one in document["results"]}


def test_batch_norm_leaves_cudnn_in_2_16(real, on_null_gpu):
    old, new = on_null_gpu("tf2.15", "tf2.16")
    options = ("--workload", "norm", *SMALL, "--precision", "fp32", "--no-causes")
    found = real.json("bisect", "--from", old, "--to", new, *options, **COSTLY_LAUNCHES)
    (finding,) = found["findings"]
    changes = told(finding)
    assert list(changes) == ["left-cudnn", "more-ops"]
    assert changes["left-cudnn"]["work"] == "batch norm"
    assert host_ops(found) == {(old, "fp32"): [], (new, "fp32"): []}
    assert changes["left-cudnn"]["text"].startswith("batch norm left cuDNN (FusedBatchNormV3")


@pytest.mark.full
def test_a_bilinear_resize_moves_to_the_gpu_in_2_4(real, on_null_gpu):
    old, new = on_null_gpu("tf2.3", "tf2.4")
    options = ("--workload", "upsample", "--batch-size", 8, "--find", "fix", "--no-causes")
    found = real.json("bisect", "--from", old, "--to", new, *options)
    resizes = ["ResizeBilinear", "ResizeBilinearGrad"]
    (finding,) = found["findings"]
    assert told(finding)["moved-to-gpu"]["ops"] == resizes
    assert host_ops(found) == {
        (old, "fp32"): [],
        (old, "fp16"): resizes,
        (new, "fp32"): [],
        (new, "fp16"): [],
    }


@pytest.mark.full
@pytest.mark.parametrize("cupti", [1, 0])
def test_only_kernels_tell_of_tensor_cores_and_of_op_times(real, on_null_gpu, cupti):
    (stack,) = on_null_gpu("tf2.15")
    ends = ("--from", f"{stack},STANDIN_NO_TENSOR_CORES=1", "--to", stack, "--find", "fix")
    settings = COSTLY_LAUNCHES | {"STANDIN_COSTS": "simt=50000:*=5000", "STANDIN_CUPTI": cupti}
    found = real.json("bisect", *ends, "--workload", "dense", *SMALL, "--budget", "30m", **settings)
    (finding,) = found["findings"]
    says_so = any("Op times and kernels are not known" in note for note in found["notes"])
    assert says_so == (not cupti)
    if cupti:
        assert told(finding)["joined-tensor-cores"]["ops"] == ["MatMul"]
        assert finding["ops"]["ops"][0]["name"] == "MatMul"
    else:
        assert finding["device_changes"] == []
        assert finding["ops"] is None


@pytest.mark.full
def test_doctor_names_the_op_that_has_no_fp16_kernel(real, on_null_gpu):
    (stack,) = on_null_gpu("tf2.3")
    options = ("--workload", "upsample", *SMALL, "--steps", 3)
    found = real.json("doctor", stack, *options, code=1, STANDIN_CUPTI=0)
    (problem,) = (one for one in found["findings"] if one["id"] == "op-on-cpu")
    assert problem["severity"] == "fault"
    assert "no fp16 kernel for ResizeBilinear" in problem["remedy"]
    assert found["ops"] == []
    reasons = {gap["id"]: gap["reason"] for gap in found["not_run"]}
    assert "op times are not known" in reasons["slow-op"]


@pytest.mark.parametrize(("stack", "steps"), [full("tf2.16", 10**6), full("tf2.3", 6)])
def test_a_scripts_input_and_scalars_are_no_host_ops(real, on_null_gpu, stack, steps):
    """The short script has ended by the time that its ops are looked at."""
    (folder,) = on_null_gpu(stack)
    script = ("--extract", "steps", "--", "python", WORKLOADS / "partly_on_cpu.py", steps)
    found = real.json("run", folder, "--rounds", 1, "--steps", 30, *script)
    assert list(host_ops(found).values()) == [["Cumsum"]]


@pytest.mark.full
def test_pytorchs_input_and_scalars_are_no_host_ops(real, on_null_gpu):
    (stack,) = on_null_gpu("torch2.3")
    workload = real.write("detour.py", TORCH_WORKLOAD)
    options = ("--workload", workload, "--precision", "fp32", "--rounds", 1, "--steps", 30)
    assert host_ops(real.json("run", stack, *options)) == {(stack, "fp32"): ["cumsum"]}


JAX_TRACE = """
import json, runpy
profile = runpy.run_path({probe!r})["load"]("jax.profile")

def event(name, op, program, **more):
    return dict(name=name, dur=1000, args=dict(hlo_op=op, hlo_module=program, **more))

host = [event("cuLaunchKernel", "dot.1", "jit_step"), event("sort.2", "sort.2", "jit_on_cpu")]
kernel = event("gemm", "dot.1", "jit_step", kernel_details="regs:1")
print(json.dumps([list(profile.events(trace, on_gpu=True)) for trace in ([*host, kernel], host)]))
"""


def test_jaxs_trace_has_the_cpus_ops_but_no_launch(real):
    found = json.loads(real.python("jax0.5", JAX_TRACE.format(probe=str(PROBE)), *CPU))
    assert found == [[["sort", 0.001, None, None], ["dot", 0.001, None, "gemm"]], []]
