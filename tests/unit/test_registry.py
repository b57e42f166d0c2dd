"""The registry's rules for names, flags and warnings."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import results
from support.paths import FORMATS
from support.registries import pin

from envmatrix.errors import BadInput
from envmatrix.formats import pins
from envmatrix.model.measurement import Case
from envmatrix.model.recorded_stack import RecordedStack
from envmatrix.model.registry import Flag
from envmatrix.model.results import Cause, Finding, Remedy, Upgrade
from envmatrix.model.stack import StackSummary
from envmatrix.registry import intake, naming
from envmatrix.registry.client import is_unencrypted
from envmatrix.registry.hazards import hazards
from envmatrix.workflows.registry import advice, flagging


@pytest.mark.parametrize(
    ("setting", "is_hazard"),
    [
        ('LD_PRELOAD = "evil.so"', True),
        ('PYTHONPATH = "."', True),
        ('BASH_ENV = "x"', True),
        ('TF_PLUGGABLE_DEVICE_LIBRARY_PATH = "x"', True),
        ('XLA_FLAGS = "--xla_gpu_cuda_data_dir=x"', True),
        ('SOME_HOOK = "module:function"', True),
        ('TF_USE_LEGACY_KERAS = "1"', False),
        ('TF_XLA_FLAGS = "--tf_xla_auto_jit=2"', False),
    ],
)
def test_a_variable_that_could_load_code_is_a_hazard(setting, is_hazard):
    assert bool(list(hazards(intake.read_pin(pin(more=f"[env]\n{setting}"))))) == is_hazard


def test_only_plain_http_to_another_host_is_warned_of():
    clear = ["http://lab.example.org", "http://192.0.2.1:8470"]
    safe = ["https://lab.example.org", "http://localhost:1", "http://127.0.0.1", "http://[::1]:80"]
    assert [address for address in clear + safe if is_unencrypted(address)] == clear


@given(st.text("ab./@\\ \0-_1K", max_size=8) | st.text())
def test_no_name_leaves_its_folder(text):
    try:
        name, which = naming.reference(text)
    except BadInput:
        return
    assert Path("/r", name, which).resolve().parents[2] == Path("/r")


def test_a_flag_covers_the_patches_that_stayed_bad_and_spares_its_own_remedy():
    def stack(version, **more):
        return RecordedStack("", "tensorflow", version, "3.10.19", **more)

    def table(*versions):
        stacks = (StackSummary(name="", framework="tensorflow", version=v) for v in versions)
        return replace(results.table(), stacks=dict(enumerate(stacks)))

    finding = Finding(upgrade=Upgrade(Case("dense", "fp16"), 0, 1), kind="slower")
    assert flagging._blamed(finding, table("2.15.1", "2.16.1")) == "tensorflow=2.16.1"
    assert flagging._blamed(finding, table("2.15.1", "2.16.1", "2.16.2")) == "tensorflow=2.16"
    legacy = stack("2.16.1", packages={"tf-keras": "2.16.0"}, env={"TF_USE_LEGACY_KERAS": "1"})
    flag = Flag(id=1, target="tensorflow=2.16", reason="", user="", time="")
    with_remedy = replace(flag, use="tf2.16.1,tf-keras=2.16.0,TF_USE_LEGACY_KERAS=1")
    assert with_remedy.hits(stack("2.16.2")) is True
    assert with_remedy.hits(legacy) is False
    assert with_remedy.hits(stack("2.15.1")) is False
    assert replace(flag, use="tf2.15,python=3.10").hits(legacy)


@pytest.mark.parametrize("name", ["pin-1.lock", "pin-2.lock", "pin-2-conda.lock"])
def test_a_checksum_is_the_same_in_any_folder_and_after_any_rewrite(name, tmp_path):
    own = '[sources.own]\nversion = "1"\npath = "own"\n[end]'
    text = (FORMATS / name).read_text().replace("[end]", own)
    here = intake.read_pin(text, tmp_path)
    there = intake.read_pin(pins.dumps(here, tmp_path))
    assert here.lock.sources != there.lock.sources
    assert replace(there.lock, name="other", driver="535").checksum == here.lock.checksum
    assert replace(there.lock, sources=()).checksum != here.lock.checksum


def test_a_checksum_tells_nothing_of_a_secret():
    lock = intake.read_pin(pin()).lock
    first, second = (replace(lock, variables=(("MY_TOKEN", value),)) for value in ("abc", "xyz"))
    assert first.checksum == second.checksum


def test_a_flag_hits_a_project_that_a_conda_package_installs():
    lock = intake.read_pin((FORMATS / "pin-2-conda.lock").read_text()).lock
    package = replace(lock.conda_packages[0], name="pytorch_cpu", projects=(("torch", "2.1.0"),))
    stack = intake.recorded(replace(lock, conda_packages=(package,)))
    flag = Flag(id=1, target="", reason="", user="", time="")
    assert replace(flag, target="pytorch=2.1").hits(stack)
    assert replace(flag, target=f"pytorch-cpu={package.version}").hits(stack)


@pytest.mark.parametrize("origin", ["current", "~/old-freeze.txt", ".venv"])
def test_a_remedy_on_this_machine_is_spelled_out_and_is_spared_by_its_flag(origin):
    legacy = StackSummary(
        f"{origin},tf-keras=2.16.0,TF_USE_LEGACY_KERAS=1",
        "tensorflow",
        "2.16.1",
        packages=(("keras", "3.0.5"), ("numpy", "1.26.4"), ("tf-keras", "2.16.0")),
        variables=(("DATA_DIR", "~/data"), ("MY_TOKEN", "****"), ("TF_USE_LEGACY_KERAS", "1")),
    )
    finding = Finding(
        upgrade=Upgrade(Case("dense", "fp16"), 0, 1),
        kind="slower",
        causes=(Cause("tensorflow-cpu", "2.15.1", "2.16.1", 1.0, inseparable=("keras",)),),
        remedies=(Remedy(what="Legacy Keras", stack=legacy, precision="fp16", works=True),),
    )
    table = replace(results.table(), stacks={0: legacy})
    use = advice.instead_of(None, "tensorflow=2.16", finding, table)
    assert use == "tf2.16.1,keras=3.0.5,tf-keras=2.16.0,TF_USE_LEGACY_KERAS=1"
    flag = Flag(id=1, target="tensorflow=2.16", reason="", user="", time="", use=use)
    assert not flag.hits(RecordedStack.of(legacy))
    assert flag.hits(RecordedStack.of(replace(legacy, variables=())))
