"""Which trials a selftest plans, how it judges them, and what its report leaves out."""

import json
import platform
from dataclasses import replace
from pathlib import Path

import pytest
from support.docs import parse
from support.sessions import GPU

from envmatrix.errors import BadInput
from envmatrix.locking import framework_choice
from envmatrix.model.lock import CudaGroup, ExistingLock, ManagedLock
from envmatrix.model.measurement import Host
from envmatrix.model.selftest import Selftest, TrialResult
from envmatrix.model.stack import Existing
from envmatrix.report import selftest as report
from envmatrix.stacks.names import parse_stack
from envmatrix.workflows.selftest import expectations
from envmatrix.workflows.selftest.trials import TrialPlanner

TWO_FRAMEWORKS = ExistingLock(
    name="current",
    framework="torch",
    version="2.8.0",
    python="3.12.1",
    existing=Existing("current", "/env/bin/python"),
    installed=(("jax", "0.6.2"), ("torch", "2.8.0")),
)
BUILT = ManagedLock(
    name="tf2.18",
    framework="tensorflow",
    version="2.18.1",
    python="3.10.1",
    gpu=CudaGroup("12.5.82", "9.3.0.75", ()),
)


def planned(lock, device="gpu"):
    planner = TrialPlanner(
        name=lock.name,
        stack=parse_stack("tf2.18"),
        lock=lock,
        device=device,
        folder=Path("/scratch"),
        patience=100,
    )
    return {trial.name: trial.arguments for trial in planner.trials()}


@pytest.mark.parametrize("lock", [TWO_FRAMEWORKS, BUILT], ids=["in place", "built"])
@pytest.mark.parametrize("device", ["gpu", "cpu"])
def test_each_trial_parses_and_its_workload_is_in_the_package(lock, device):
    for arguments in planned(lock, device).values():
        parse(list(arguments))
        assert all(Path(word).is_file() for word in arguments if word.endswith(".py"))


def test_each_framework_of_an_environment_is_tried_and_nothing_is_built():
    trials = planned(TWO_FRAMEWORKS)
    assert {"run-torch", "run-jax", "script-jax", "memory-jax", "doctor-jax"} <= trials.keys()
    assert trials["doctor-jax"][1] == "current,ENVMATRIX_FRAMEWORK=jax"
    assert {arguments[0] for arguments in trials.values()} == {"hosts", "run", "bisect", "doctor"}


def test_another_framework_can_be_put_first():
    name = "current,ENVMATRIX_FRAMEWORK=jax"
    trials = planned(replace(TWO_FRAMEWORKS, name=name, framework="jax", version="0.6.2"))
    assert trials["bisect-same"][2] == name
    assert trials["doctor-torch"][1] == "current,ENVMATRIX_FRAMEWORK=torch"


def test_a_built_stack_is_bisected_to_the_next_cudnn():
    assert planned(BUILT)["bisect-cudnn"][4].endswith("SELFTEST_CUDNN=9.3,cudnn=9.4")


def test_a_variable_chooses_among_a_stacks_frameworks():
    def chosen(name):
        lock = framework_choice.chosen(TWO_FRAMEWORKS, ((framework_choice.VARIABLE, name),))
        return lock.framework, lock.version

    assert chosen("jax") == ("jax", "0.6.2")
    assert chosen("none") == (None, None)
    with pytest.raises(BadInput, match="names no framework of current"):
        chosen("tensorflow")


RESULT = {
    "workload": "conv",
    "precision": "fp16",
    "seconds": 0.01,
    "device": "gpu",
    "dtype": "float16",
    "failure": None,
}


@pytest.mark.parametrize(
    ("change", "problems"),
    [
        ({}, []),
        ({"device": "cpu"}, ["conv in fp16 ran on cpu, and not on the gpu."]),
        ({"dtype": "float32"}, ["conv in fp16 computed in float32."]),
        ({"seconds": None}, ["conv in fp16 has no seconds."]),
        ({"failure": {"kind": "crash", "reason": "no"}}, ["conv in fp16 failed (crash): no"]),
    ],
)
def test_a_run_passes_only_if_it_trained_as_it_was_asked_to(change, problems):
    assert list(expectations.trained({"results": [RESULT | change]}, device="gpu")) == problems


@pytest.mark.parametrize(
    ("causes", "passes"), [(["A"], True), (["B"], False), (["A", "B"], False), ([], False)]
)
def test_a_bisect_passes_only_with_the_known_cause(causes, passes):
    finding = {"causes": [{"component": name} for name in causes]}
    printed = {"results": [RESULT], "findings": [finding], "verdict": "regression", "answer": ""}
    assert (list(expectations.blames(printed, component="A")) == []) == passes
    assert list(expectations.nothing_found(printed))


def test_doctor_passes_on_a_busy_host_but_not_with_a_check_left_out():
    printed = {
        "findings": [{"id": "gpu-shared", "severity": "fault", "evidence": "busy"}],
        "passed": [{"id": "numerics"}],
        "not_run": [{"id": "slow-op", "reason": "no CUPTI"}],
    }
    problems = expectations.examined(printed, checks=["numerics", "slow-op"])
    assert list(problems) == ["The check slow-op did not run: no CUPTI"]


def test_the_report_names_no_user_host_or_credential(monkeypatch):
    monkeypatch.setattr(platform, "node", lambda: "alices-desktop")
    monkeypatch.setenv("HF_TOKEN", "hf_abcdefghijklmnopqrstuvwxyz")
    log = "/home/alice/env/x.py, hostname: alices-desktop, with hf_abcdefghijklmnopqrstuvwxyz"
    trial = TrialResult(
        name="hosts",
        title="A trial",
        command="envmatrix run /home/alice/env",
        outcome="failed",
        problems=("It cannot read https://alice:hunter2@example.org/simple",),
        document={"hosts": [{"name": "alices-desktop"}]},
        logs=(("envmatrix", log),),
    )
    result = Selftest(
        stack="/home/alice/env",
        python="3.12.1",
        frameworks=(),
        host=Host("Some CPU", 2, "6.1", "2.36"),
        gpu=GPU,
        variables=(("LD_LIBRARY_PATH", "/home/alice/lib"), ("NVIDIA_API_KEY", "hunter2")),
        notes=(),
        trials=(trial,),
    )
    shown = report.markdown(result) + json.dumps(report.document(result))
    assert "~/env/x.py" in shown
    for private in ("alice", "hunter2", "hf_abc"):
        assert private not in shown
