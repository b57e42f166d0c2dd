"""Finding and watching the GPU on hosts of several kinds, through NVIDIA's stand-in libraries."""

import json
import os
import subprocess
import sys

import pytest

GIB = 1 << 30

ASK = """
import dataclasses, json, pathlib
from envmatrix.host.gpu import all_gpus, find_gpu
from envmatrix.host.sampling import GpuSampler

gpu = find_gpu()
sampler = GpuSampler(gpu)
with sampler.sampling(workers=0):
    pathlib.Path("worked").touch()
seen = sampler.finish()
found = dataclasses.asdict(gpu) | dataclasses.asdict(seen)
print(json.dumps(found | {"all": all_gpus(), "disturbance": seen.disturbance}))
"""


@pytest.fixture
def host(standins, tmp_path):
    """What envmatrix finds, in a process of its own, on a host with these variables."""

    def ask(**variables):
        environ = {name: value for name, value in os.environ.items() if "CUDA" not in name}
        environ["LD_LIBRARY_PATH"] = f"{standins['cuda']}:{standins['nvml']}"
        environ |= {name: str(value) for name, value in variables.items()}
        command = [sys.executable, "-c", ASK]
        return json.loads(subprocess.check_output(command, env=environ, cwd=tmp_path))

    return ask


@pytest.fixture
def notebook(tmp_path):
    """The variables for another process that has the GPU open."""
    (tmp_path / "processes").write_text(str(os.getpid()))
    return {"STANDIN_PROCESSES": tmp_path / "processes"}


@pytest.mark.parametrize(
    ("variables", "card"),
    [
        ({}, 2),
        ({"CUDA_VISIBLE_DEVICES": "1,0"}, 0),
        ({"CUDA_VISIBLE_DEVICES": "1,0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, 1),
        ({"CUDA_VISIBLE_DEVICES": "GPU-stand-in-1"}, 1),
    ],
)
def test_the_gpu_is_the_one_that_cuda_would_take(host, variables, card):
    found = host(STANDIN_COUNT=3, STANDIN_FASTEST=2, **variables)
    assert found["selector"] == f"GPU-stand-in-{card}"


def test_a_distributed_script_gets_the_gpus_in_cudas_order(host):
    assert host(STANDIN_FASTEST=1)["all"] == "GPU-stand-in-1,GPU-stand-in-0"


@pytest.mark.parametrize("visible", ["0", "MIG-stand-in-0", "GPU-stand-in-0"])
def test_a_mig_instance_has_its_own_memory_and_its_cards_capability(host, visible):
    found = host(STANDIN_MIG=1, STANDIN_COUNT=1, CUDA_VISIBLE_DEVICES=visible)
    assert (found["selector"], found["free_memory"]) == ("MIG-stand-in-0", 10 * GIB)
    assert (found["capability"], found["driver"]) == ("8.0", "535.104.05")
    assert (found["throttled"], found["background"]) == (0, None)


def test_a_name_that_nvml_garbles_on_wsl_comes_from_cuda(host):
    found = host(STANDIN_WSL=1)
    assert (found["name"], found["driver"]) == ("Stand-in A100", "535.104.05")
    assert (found["strangers"], found["disturbance"]) == (None, None)


def test_a_forward_compatibility_package_shows_in_the_supported_cuda(host):
    found = host(STANDIN_DRIVER="470.82", STANDIN_CUDA=12040)
    assert (found["driver"], found["cuda"]) == ("470.82", "12.4")


def test_an_idle_notebook_does_not_share_the_gpu(host, notebook):
    found = host(**notebook)
    assert (found["strangers"], found["disturbance"]) == (1, None)


def test_any_process_counts_where_the_utilisation_is_not_known(host, notebook):
    assert host(STANDIN_MIG=1, **notebook)["disturbance"] == "shared with another process"


def test_a_busy_desktop_shares_the_gpu_though_it_is_not_listed(host):
    found = host(STANDIN_UTILISATION=40)
    assert (found["strangers"], found["background"]) == (0, pytest.approx(0.4))
    assert found["disturbance"] == "shared with another process"


def test_a_desktop_that_is_busy_only_at_idle_clocks_does_not(host):
    assert host(STANDIN_UTILISATION=40, STANDIN_CLOCK=210)["disturbance"] is None


def test_our_own_work_is_not_taken_for_anothers_while_nvml_still_shows_it(host):
    assert host(STANDIN_WORKED="worked")["background"] == 0
