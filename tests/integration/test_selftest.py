"""`envmatrix selftest`, on the CPU and on the null GPU."""

import sys
from pathlib import Path

import pytest

import envmatrix

PATIENT = ("--budget", "60m")  # so that a busy machine finishes too


def outcomes(document):
    return {trial["name"]: trial["outcome"] for trial in document["trials"]}


def test_with_no_gpu_it_says_so_and_finds_a_real_cause_on_the_cpu(cli, plain):
    cli.use_index("http://127.0.0.1:9")  # nothing may be downloaded
    found = cli.json("selftest", plain, *PATIENT, CUDA_VISIBLE_DEVICES="")
    assert outcomes(found) == {"hosts": "passed", "bisect-cause": "passed"}
    report = (cli.folder / "envmatrix-selftest.md").read_text()
    assert "The trials run on the CPU, and say nothing of a GPU." in report
    assert "because of env.PYTHONTRACEMALLOC" in report
    assert [path.name for path in cli.folder.iterdir()] == ["envmatrix-selftest.md"]


@pytest.mark.usefixtures("here")
def test_a_script_gets_the_document_that_the_command_prints(cli, plain):
    found = envmatrix.selftest(plain, "trials.md", only="hosts", device="cpu")
    assert [(trial["name"], trial["outcome"]) for trial in found["trials"]] == [("hosts", "passed")]
    assert found["answer"] in (cli.folder / "trials.md").read_text()


def test_a_failed_trial_exits_1_and_its_report_has_the_workers_log(cli):
    cli.write("site/torch-2.8.0.dist-info/METADATA", "")
    cli.write("site/torch.py", "print('loading libtorch')\nraise OSError('libtorch is damaged')")
    cli.environ |= {"PYTHONPATH": str(cli.folder / "site"), "VIRTUAL_ENV": sys.prefix}
    arguments = ("current", "--only", "memory", "--device", "cpu", "-o", "out.md", *PATIENT)
    shown = cli("selftest", *arguments, code=1).stdout
    assert "envmatrix selftest current --only memory-torch" in shown
    report = (cli.folder / "out.md").read_text()
    assert "dense in fp32 failed (import): OSError: libtorch is damaged" in report
    assert "loading libtorch" in report


def test_trials_that_the_budget_does_not_reach_are_no_pass(cli, plain):
    found = cli.json("selftest", plain, "--budget", "0.01s", "--device", "cpu", code=3)
    assert (found["ok"], set(outcomes(found).values())) == (False, {"unfinished"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("--only", "host2"), "did you mean hosts?"), (("-o", "no/such.md"), "cannot be written")],
)
def test_bad_input_is_refused_before_any_trial(cli, plain, arguments, message):
    assert message in cli("selftest", plain, *arguments, code=2).stderr


@pytest.mark.full
@pytest.mark.parametrize("stack", ["tf2.16", "torch2.3"])
def test_it_passes_on_the_null_gpu(real, on_null_gpu, stack):
    (folder,) = on_null_gpu(stack)
    found = real.json("selftest", "current", *PATIENT, VIRTUAL_ENV=folder)
    assert (found["device"], found["ok"], len(found["trials"])) == ("gpu", True, 7)


@pytest.mark.full
def test_it_tries_each_framework_of_an_environment(real):
    (build,) = real.json("build", "torch2.3,jax=0.4.30", "--device", "cpu")["builds"]
    folder = Path(build["python"]).parents[1]
    found = real.json("selftest", folder, "--device", "cpu", *PATIENT)
    assert list(found["frameworks"]) == ["torch", "jax"]
    assert outcomes(found)["script-jax"] == "passed"
