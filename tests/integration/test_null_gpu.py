"""The null GPU itself, and the GPU paths that need no framework. The workloads call the driver."""

import json
import os
import subprocess
import sys

import pytest
from support.null_gpu import read_log

DRIVER = """
import ctypes, json, time
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
launch, wait = cuda.cuLaunchKernel, cuda.cuCtxSynchronize

def allocate(gibibytes):
    return cuda.cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(gibibytes << 30))

def event():
    made = ctypes.c_void_p()
    cuda.cuEventCreate(ctypes.byref(made))
    cuda.cuEventRecord(made)
    return made

def milliseconds(*kernels):
    start = event()
    for kernel in kernels:
        launch(kernel)
    end = event()
    wait()
    elapsed = ctypes.c_float()
    cuda.cuEventElapsedTime(ctypes.byref(elapsed), start, end)
    return round(elapsed.value, 3)

def waited():
    started = time.monotonic()
    launch(b"add"), launch(b"add"), wait()
    return time.monotonic() - started
"""
# From step LAST_STEP on, fp16 launches a kernel that the test may make fail.
WORKLOAD = f"""{DRIVER}
import itertools, os
def make_step(precision):
    steps = itertools.count(1)
    def step():
        is_wild = precision == "fp16" and next(steps) >= int(os.environ["LAST_STEP"])
        if launch(b"wild" if is_wild else b"tame") or wait():
            raise RuntimeError("CUDNN_STATUS_EXECUTION_FAILED")
    return step
"""
OUT_OF_MEMORY, NO_KERNEL_IMAGE, NOT_READY, ILLEGAL_ADDRESS = 2, 209, 600, 700


@pytest.fixture
def value_of(null_gpu):
    def evaluate(expression, **variables):
        command = [sys.executable, "-c", f"{DRIVER}\nprint(json.dumps({expression}))"]
        environ = os.environ | null_gpu.variables() | variables
        return json.loads(subprocess.check_output(command, env=environ))

    return evaluate


def test_a_launch_returns_at_once_and_a_wait_takes_the_sum(value_of):
    queued = value_of("[launch(b'add'), cuda.cuEventQuery(event())]", STANDIN_COSTS="*=9e9")
    assert queued == [0, NOT_READY]
    assert value_of("waited()", STANDIN_COSTS="add=50000") >= 0.1


def test_a_blocking_launch_leaves_nothing_queued(value_of):
    blocking = {"STANDIN_COSTS": "*=200000", "CUDA_LAUNCH_BLOCKING": "1"}
    assert value_of("[launch(b'add'), cuda.cuStreamQuery()]", **blocking) == [0, 0]


@pytest.mark.parametrize(("cudnn", "expected"), [("8906", 3.5), ("8907", 9.5)])
def test_a_cost_goes_by_the_kernels_name_and_by_cudnn(value_of, cudnn, expected):
    settings = {"STANDIN_COSTS": "conv@8907=9000:conv=3000:*=500", "STANDIN_CUDNN": cudnn}
    assert value_of("milliseconds(b'a_conv', b'add')", **settings) == expected


def test_the_faults(value_of):
    assert value_of("[allocate(3), allocate(3)]", STANDIN_GIB="4") == [0, OUT_OF_MEMORY]
    calls = "[launch(b'wild'), wait(), launch(b'tame')]"
    assert value_of(calls, STANDIN_ILLEGAL_ADDRESS="wild") == [0, ILLEGAL_ADDRESS, ILLEGAL_ADDRESS]
    assert value_of(calls, STANDIN_NO_IMAGE="wild") == [NO_KERNEL_IMAGE, 0, 0]


@pytest.fixture
def run(cli, plain, null_gpu):
    cli.write("work.py", WORKLOAD)
    cli.environ |= null_gpu.variables() | {
        "STANDIN_CLOCK": "made-up",
        "STANDIN_COSTS": "*=10000",
        "STANDIN_LOG": str(cli.folder / "gpu.log"),
    }

    def results(**variables):
        found = cli.json("run", plain, "--workload", "work.py", "--rounds", 1, **variables)
        return found["results"]

    return results


@pytest.mark.parametrize("last_step", [1, 40], ids=["in warm-up", "in a turn"])
def test_the_control_survives_an_illegal_address(cli, run, last_step):
    control, lower = run(LAST_STEP=last_step, STANDIN_ILLEGAL_ADDRESS="wild")
    assert "CUDNN_STATUS_EXECUTION_FAILED" in lower["failure"]["reason"]
    assert control["failure"] is None
    assert control["seconds"] == pytest.approx(0.01, rel=0.01)


def test_an_error_that_leaves_the_gpu_usable_costs_no_restart(cli, run):
    control, lower = run(LAST_STEP=1, STANDIN_NO_IMAGE="wild")
    assert (control["failure"], bool(lower["failure"])) == (None, True)
    assert len(read_log(cli.folder / "gpu.log")) == 1


def test_the_work_goes_to_the_card_that_is_chosen(cli, run):
    run(LAST_STEP=1, STANDIN_COUNT=2, CUDA_VISIBLE_DEVICES=1)
    assert [use.cards for use in read_log(cli.folder / "gpu.log")] == [{1}]
