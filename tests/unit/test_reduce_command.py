"""Which finding `reduce` takes, what it refuses, and how it treats the user's folder."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from support import results
from support.paths import FORMATS
from support.reductions import store_run, subject
from support.sessions import Notices

import envmatrix
from envmatrix.cli import completion
from envmatrix.locking import existing
from envmatrix.model.measurement import Command, Failure, Script, Workload
from envmatrix.model.results import Estimate
from envmatrix.model.stack import Existing
from envmatrix.report import verdict
from envmatrix.report.bug_report import SIGNATURE
from envmatrix.store import subjects
from envmatrix.store.home import Home
from envmatrix.workflows.reduce import choosing, folder

pytestmark = pytest.mark.usefixtures("here")


def refusal(*arguments, **keywords):
    with pytest.raises(envmatrix.EnvmatrixError) as raised:
        envmatrix.reduce(*arguments, **keywords)
    return raised.value


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"framework": "jax"}, "does not support JAX yet"),
        ({"framework": None}, "needs TensorFlow in both stacks, or PyTorch"),
        ({"kind": "leak"}, "this is a leak"),
        ({"kind": "fixed", "failure": Failure("numerics", "not finite")}, "a wrong loss"),
        ({"kind": "fails", "failure": Failure("timeout", "no answer")}, "never ends"),
        ({"workload": Workload("gone.py", "/nowhere/gone.py")}, "/nowhere/gone.py is gone"),
        ({"workload": Workload("a", command=Command(("a", "--token", "t0ps3cret")))}, "a secret"),
    ],
)
def test_a_finding_that_cannot_be_reduced_is_refused_at_once(cli, change, said):
    store_run(cli, "first", [subject(cli.folder, **change)])
    error = refusal()
    assert said in error.message
    assert error.exit_code == 2
    assert not (cli.folder / "reproducer").exists()


@pytest.mark.parametrize(
    ("found", "answer", "said"),
    [([], "none", "found nothing"), (None, "ran", "no findings"), (None, None, "not finished")],
)
def test_a_run_without_a_finding_says_why(cli, found, answer, said):
    store_run(cli, "first", found, answer)
    assert said in refusal("first").message


def test_damaged_findings_are_bad_input(cli):
    path = store_run(cli, "first", []) / "subjects.json"
    path.write_text('{"format": 1, "subjects": [{}]}')
    assert "damaged" in refusal().message


def test_the_findings_that_the_first_format_holds_still_open(tmp_path):
    shutil.copy(FORMATS / "subjects-1.json", tmp_path / "subjects.json")
    assert subjects.load(tmp_path) == [subject("/project")]


def test_an_environment_that_has_changed_since_the_run_is_refused(cli, plain):
    then = replace(
        existing.inspect(Existing(label="current", python=f"{plain}/bin/python")),
        framework="tensorflow",
        installed=(("tensorflow", "2.16.2"),),
    )
    store_run(cli, "first", [replace(subject(cli.folder), after=then)])
    assert "no longer has tensorflow 2.16.2" in refusal().message


def test_with_no_run_the_command_says_what_to_type(cli):
    assert "envmatrix bisect --from" in cli("reduce", "-o", "bug", code=2).stderr


def test_a_finding_from_a_gpu_needs_one(cli, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    found = subject(cli.folder)
    store_run(cli, "first", [replace(found, setting=replace(found.setting, device="gpu"))])
    error = refusal()
    assert "srun" in error.hint
    assert error.exit_code == 4


def test_the_last_search_is_taken_and_its_worst_finding_that_can_be_reduced(cli):
    mild = subject(cli.folder, ratio=Estimate(1.5, None, 2))
    worse = subject(cli.folder, kind="faster", ratio=Estimate(0.1, None, 2))
    store_run(cli, "search", [subject(cli.folder, kind="numerics", ratio=None), mild, worse])
    store_run(cli, "table", None, "ran")
    run = choosing.run(Home.default(), None)
    assert choosing.subject(run, None, Notices()).change == worse.change
    assert choosing.subject(run, 2, Notices()).change == mild.change
    assert "no finding 4" in refusal(finding=4).message
    assert completion.searches(None, None, "") == ["search"]


@pytest.mark.parametrize("name", ["bug", "bug/repro.py", "bug/report.md", "bug/workload/a.py"])
def test_a_file_of_the_users_is_never_written_over(cli, name):
    store_run(cli, "first", [subject(cli.folder)])
    mine = cli.write(name, "mine")
    assert refusal(output="bug").exit_code == 2
    assert mine.read_text() == "mine"


def test_an_earlier_reduction_is_replaced_and_a_copy_is_kept(cli):
    cli.write("bug/report.md", SIGNATURE)
    cli.write("bug/repro.py", "edited")
    cli.write("bug/notes.txt", "mine")
    home = Home.default()
    folder.write(Path("bug"), {"report.md": b"new"}, home, Notices())
    assert sorted(path.name for path in Path("bug").iterdir()) == ["notes.txt", "report.md"]
    assert {path.read_text() for path in home.replaced.iterdir()} == {"edited", SIGNATURE}


def test_a_whole_workload_is_its_code_and_none_of_its_data(cli):
    cli.write("train.py", "import lib.net")
    cli.write("lib/net.py", "")
    cli.write("unused.py", "")
    cli.write("patients.csv", "")
    command = Command(("python", "train.py", "patients.csv"), extract="steps")
    files = folder.workload_files(Workload("train.py", None, command, Script()), cli.folder)
    assert sorted(files) == ["workload/lib/net.py", "workload/train.py"]


def test_a_bisect_suggests_reducing_only_what_can_be():
    found = results.bisection()
    assert f"envmatrix reduce {found.table.run}" in verdict.render(found)
    stacks = {n: replace(one, framework="jax") for n, one in found.table.stacks.items()}
    of_jax = replace(found, table=replace(found.table, stacks=stacks))
    assert "envmatrix reduce" not in verdict.render(of_jax)
