"""From two names to a cause and a remedy, with real hybrids from a small index of our own."""

import shlex
import subprocess
import sys

import pytest
from uv import find_uv_bin

OLD, NEW = "py3.10,app=1.0@2020-06-01", "py3.10,app=1.0@2021-06-01"
BODY = "import app, maths, extra\nspend(maths.COST + extra.COST)"
ERRATIC_HYBRIDS = """import maths, extra
if bool(maths.COST) == (extra.__version__ == "2.0"):
    return spend(maths.COST)
if not hasattr(time, "luck"):
    note("a hybrid's worker")
    time.luck = open("notes").read().count("worker") % 2
spend(0.08 if time.luck else -0.007)"""


@pytest.fixture
def packages(index):
    index.add("app", "1.0", requires=["maths", "extra", "core", "plugin"])
    costs = {"1.0": 0, "1.1": 0, "1.2": 0, "1.2.1": 0.02, "1.3": 0.02, "1.4": 0.02, "1.5": 0}
    for version, cost in costs.items():
        date = {"1.0": "2020-01-01", "1.5": "2022-01-01"}.get(version, "2021-01-01")
        index.add("maths", version, date, code=f"COST = {cost}")
    for version, date in (("1.0", "2020-01-01"), ("2.0", "2021-01-01")):
        index.add("extra", version, date, code="COST = 0")
        index.add("core", version, date)
        index.add("plugin", version, date, requires=[f"core=={version}"])
    return index


def causes(finding):
    return [(c["component"], c["before"], c["after"], c["with"]) for c in finding["causes"]]


def test_the_cause_is_narrowed_to_its_first_bad_release_and_the_remedies_work(
    cli, packages, workload
):
    (finding,) = cli.json("bisect", "--from", OLD, "--to", NEW, *workload(BODY))["findings"]
    assert causes(finding) == [("maths", "1.2", "1.2.1", [])]
    assert finding["causes"][0]["share"] == 1.0
    held, later = finding["remedies"]
    assert (held["works"], held["stack"]["packages"]["extra"]) == (True, "2.0")
    assert (later["works"], later["stack"]["packages"]["maths"]) == (True, "1.5")
    cli.write("train.py", "import maths; print(maths.COST)")
    in_shell = cli(*shlex.split(held["command"])[1:], stdin="python train.py\n", SHELL="/bin/sh")
    assert in_shell.stdout == "0\n"
    for remedy in (held, later):
        (gain,) = cli.json("pin", remedy["stack"]["name"])["evidence"]["results"]
        assert (gain["workload"], gain["speedup"]) == ("work.py", pytest.approx(1, rel=0.05))
    text = " ".join(cli("bisect", "--from", OLD, "--to", NEW, *workload(BODY)).stdout.split())
    assert "because of maths 1.2.1." in text
    assert "Holding back maths works: " in text
    assert held["command"] in text
    assert "Noise may hide" not in text


def test_hybrids_that_are_too_noisy_to_judge_acquit_no_component(cli, packages, workload):
    found = cli.json("bisect", "--from", OLD, "--to", NEW, *workload(ERRATIC_HYBRIDS))
    assert [causes(finding) for finding in found["findings"]] == [[]]
    assert any(note.startswith("Noise may hide a cause") for note in found["notes"])
    assert not any(note.startswith("No component") for note in found["notes"])


def test_packages_that_pin_each_other_are_reported_together(cli, packages, workload):
    work = workload("import core\nassert core.__version__ == '1.0', 'too new'")
    (finding,) = cli.json("bisect", "--from", OLD, "--to", NEW, *work)["findings"]
    assert (finding["kind"], causes(finding)) == ("fails", [("core", "1.0", "2.0", ["plugin"])])


def test_python_can_be_the_cause(cli, packages, workload):
    work = workload("spend(0.02 * (sys.version_info >= (3, 11)))")
    ends = ("--from", OLD, "--to", NEW.replace("3.10", "3.11"))
    (finding,) = cli.json("bisect", *ends, *work)["findings"]
    assert [cause["component"] for cause in finding["causes"]] == ["python"]


def test_the_path_is_the_releases_of_the_one_package_that_differs(cli, packages, workload):
    ends = ("--from", "py3.10,maths=1.0", "--to", "py3.10,maths=1.5")
    found = cli.json("bisect", *ends, *workload("import maths\nspend(maths.COST)"))
    measured = [stack["packages"]["maths"] for stack in found["stacks"]]
    assert measured == ["1.0", "1.1", "1.2", "1.2.1", "1.3", "1.4", "1.5"]
    (finding,) = found["findings"]
    versions = [finding[key]["packages"]["maths"] for key in ("before", "after", "until")]
    assert versions == ["1.2", "1.2.1", "1.5"]
    assert found["last_good"] == finding["before"]


def test_each_upgrade_that_regressed_gets_its_own_remedies(cli, packages, workload):
    ends = ("--from", "py3.10,maths=1.1", "--to", "py3.10,maths=1.4")
    work = workload("import maths\nspend(maths.COST)\nassert maths.__version__ != '1.4'")
    found = cli.json("bisect", *ends, *work)["findings"]
    assert [finding["kind"] for finding in found] == ["slower", "fails"]
    for finding in found:
        working = [r["stack"]["packages"]["maths"] for r in finding["remedies"] if r["works"]]
        assert working == ["1.5"]


def test_two_existing_environments_give_a_cause(cli, packages, workload):
    for name, date in (("old", "2020-06-01"), ("new", "2021-06-01")):
        uv, folder = [find_uv_bin(), "--no-cache", "--no-config"], str(cli.folder / name)
        subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
        options = ["--python", folder, "--default-index", packages.url, "--exclude-newer", date]
        subprocess.run([*uv, "pip", "install", *options, "app"], check=True)
    (finding,) = cli.json("bisect", "--from", "old", "--to", "new", *workload(BODY))["findings"]
    assert causes(finding) == [("maths", "1.2", "1.2.1", [])]
    assert finding["remedies"][0]["stack"]["name"] == "new,maths=1.2.0"


def test_a_matrix_is_the_path(cli, index, workload):
    cli.write("m.yaml", "axes: {python: [3.9, 3.10, 3.11]}")
    work = workload("spend(0.02 * (sys.version_info[1] == 10))")
    (finding,) = cli.json("bisect", "--matrix", "m.yaml", *work, "--no-causes")["findings"]
    assert (finding["before"]["name"], finding["after"]["name"]) == ("py3.9", "py3.10")
