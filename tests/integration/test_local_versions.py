"""A build such as torch 2.3.1+cpu is part of the stack, on an index laid out like PyTorch's."""

import pytest
from support.indexes import LocalIndex

LINUX = "cp310-cp310-manylinux1_x86_64"


@pytest.fixture
def pytorchs(cli, index):
    """An extra index with the builds for the CPU, beside one with the plain releases."""
    for name, version in (("numpy", "1.26.4"), ("setuptools", "69.0"), ("lib", "1.0")):
        index.add(name, version)
    index.add("torch", "2.3.1", tag=LINUX)
    with LocalIndex() as extra:
        extra.add("torch", "2.3.1+cpu", tag=LINUX)
        cli.environ["PIP_EXTRA_INDEX_URL"] = extra.url
        yield extra


def facts(stack):
    return stack["version"], stack["cuda"], stack["cudnn"]


def test_a_cpu_build_is_named_and_has_no_cuda(cli, pytorchs):
    pinned = cli.json("pin", "torch2.3.1")
    assert pinned["stack"]["name"] == "torch2.3.1+cpu"
    assert facts(pinned["stack"]) == ("2.3.1+cpu", None, None)
    assert pinned["minimum_driver"] is None
    assert "torch 2.3.1+cpu, a build with no CUDA" in " ".join(pinned["notes"])
    assert cli.json("diff", "envmatrix.lock", "torch2.3+cpu")["changes"] == []
    assert "cannot use CUDA" in cli("pin", "torch2.3.1,cudnn=8.9", code=2).stderr


def test_a_build_for_another_cuda_has_that_cuda(cli, index, pytorchs):
    wheels = {"nvidia-cuda-runtime-cu11": "11.8.89", "nvidia-cudnn-cu11": "8.7.0.84"}
    for name, version in wheels.items():
        index.add(name, version)
    pytorchs.add("torch", "2.3.1+cu118", tag=LINUX, requires=wheels)
    for stack in ("torch2.3.1", "torch2.3.1+cu118"):
        pinned = cli.json("pin", stack)
        assert facts(pinned["stack"]) == ("2.3.1+cu118", "11.8.89", "8.7.0.84")
        assert pinned["minimum_driver"] == "450.80.02"
    assert facts(cli.json("pin", "torch2.3.1+cpu")["stack"]) == ("2.3.1+cpu", None, None)


def test_a_pin_of_a_cpu_build_is_its_source_and_can_be_updated(cli, pytorchs, standins):
    gpu = {"LD_LIBRARY_PATH": standins["nvml"]}
    cli("pin", "torch2.3.1")
    assert cli.json("sync", "--into", "venv", **gpu)["device"] == "cpu"
    assert "cannot use CUDA" in cli("sync", "--device", "gpu", code=4, **gpu).stderr
    assert facts(cli.json("pin", "venv")["stack"]) == ("2.3.1+cpu", None, None)
    assert cli.json("diff", "venv", "envmatrix.lock")["changes"] == []
    (change,) = cli.json("pin", "--update", "--with", "lib")["changes"]
    assert change["component"] == "lib"
    pytorchs.add("torch", "2.4.0+cpu", tag=LINUX)
    updated = cli.json("pin", "--update", "--with", "torch==2.4.0")
    assert facts(updated["stack"]) == ("2.4.0+cpu", None, None)


def test_a_pin_that_was_wrongly_labelled_opens_as_what_it_holds(cli, pytorchs):
    cli("pin", "torch2.3.1")
    pin = cli.folder / "envmatrix.lock"
    wrong = 'version = "2.3.1"\ncuda = "12.1.105"\ncudnn = "8.9.2.26"\npython'
    pin.write_text(pin.read_text().replace('version = "2.3.1+cpu"\npython', wrong))
    assert "12.1.105" in pin.read_text()
    assert facts(cli.json("sync")["stack"]) == ("2.3.1+cpu", None, None)


def test_a_pin_of_the_plain_release_stays_so_beside_such_an_index(cli, pytorchs):
    cli("pin", "torch2.3.1", PIP_EXTRA_INDEX_URL="")
    (change,) = cli.json("pin", "--update", "--with", "lib")["changes"]
    assert change["component"] == "lib"
    assert cli.python("envmatrix.lock", "import torch; print(torch.__version__)") == "2.3.1"


@pytest.mark.parametrize("version", ["2.3.1", "2.3.1+cpu"])
def test_a_listing_gets_the_very_build_that_it_names(cli, index, pytorchs, version):
    pytorchs.add("torch", "2.3.1+cu118", tag=LINUX)
    pytorchs.add("lib", "1.0+cu118")
    cli.write("old.txt", f"torch=={version}\nlib==1.0\n")
    stack = cli.json("import", "old.txt", "-o", "envmatrix.lock")["stack"]
    assert stack["packages"] == {"torch": version, "lib": "1.0"}
    assert stack["version"] == version
