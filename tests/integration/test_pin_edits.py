"""Changing a pin loses nothing that was in the file, and `diff` misses no difference."""

import re
import stat
import subprocess

import pytest
import tomli
from support.folders import repository
from support.paths import FORMATS
from support.waiting import wait_for

from envmatrix.stacks import rules
from envmatrix.stacks.names import parse_stack

FORMAT_1 = FORMATS / "pin-1.lock"


def rows(cli, first, second):
    changes = cli.json("diff", first, second)["changes"]
    return {change["component"]: (change["before"], change["after"]) for change in changes}


def held_update(cli, index, package):
    """An update that has read the pin, and waits for the index."""
    index.add(package, "1.0")
    index.gate.clear()
    update = cli.start("pin", "--update", "--with", package)
    wait_for(lambda: any(f"/files/{package}" in path for _, path in index.requests))
    return update


def test_two_updates_at_once_both_count(cli, index, pinned):
    first = held_update(cli, index, "first")
    index.add("second", "1.0")
    second = cli.start("pin", "--update", "--with", "second")
    assert "Waiting for another" in second.stderr.readline()
    index.gate.set()
    for update in (first, second):
        update.communicate()
        assert update.returncode == 0
    assert {"first", "second"} <= tomli.loads(pinned.read_text())["packages"].keys()


def test_an_edit_during_an_update_is_not_overwritten(cli, index, pinned):
    update = held_update(cli, index, "plot")
    pinned.write_text(edited := f"# mine\n{pinned.read_text()}")
    index.gate.set()
    assert "was changed by something else" in update.communicate()[1]
    assert update.returncode == 4
    assert pinned.read_text() == edited


def test_an_update_keeps_the_comments_and_the_mode(cli, index, pinned):
    text = pinned.read_text().replace("[packages.lib]\n", "# held for Ada\n[packages.lib]\n")
    text = text.replace('MY_SWITCH = "on"', 'MY_SWITCH = "on"  # see the wiki')
    pinned.write_text(f"{text}# the last word\n")
    pinned.chmod(0o640)
    before = pinned.read_text()
    cli("pin", "--update")
    assert pinned.read_text() == before
    cli("pin", "--update", "--with", "lib==2.0")
    assert '# held for Ada\n[packages.lib]\nversion = "2.0"' in pinned.read_text()
    assert re.findall("#.*", pinned.read_text()) == re.findall("#.*", before)
    assert stat.S_IMODE(pinned.stat().st_mode) == 0o640


def test_diff_tells_two_commits_of_one_version_apart(cli, index):
    requirement = repository(cli, "vendor", "theirs")
    cli("pin", "py3.10", "--with", requirement, "-o", "old.lock")
    git = "git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m b"
    subprocess.run(git, shell=True, cwd=cli.folder / "vendor", check=True)
    cli("pin", "py3.10", "--with", requirement, "-o", "new.lock", "--refresh")
    commits = []
    for name in ("old", "new"):
        commits += re.findall('commit = "(.*)"', (cli.folder / f"{name}.lock").read_text())
        cli.write(f"{name}.txt", f"theirs @ git+https://example.org/theirs@{commits[-1]}")
        cli("sync", f"{name}.lock", "--into", name)
    expected = {"theirs": tuple(f"0.2 (git {commit[:12]})" for commit in commits)}
    assert rows(cli, "old.lock", "new.lock") == expected
    assert rows(cli, "old", "new") == expected
    assert rows(cli, "old.lock", "old") == {}
    assert rows(cli, "old.txt", "new.txt").keys() == {"theirs"}


@pytest.mark.parametrize(
    ("wheel", "version", "row"),
    [("nvidia-cublas-cu12", "12.3.4.1", None), ("nvidia-cudnn-cu12", "8.9.7.29", "cudnn")],
)
def test_an_overridden_cuda_wheel_is_the_one_that_a_gpu_gets(cli, index, wheel, version, row):
    stack = "py3.10,cuda=12.2,cudnn=8.9.4"
    for name, own in rules.settle(parse_stack(stack), None).gpu.wheels:
        index.add(name, own)
    index.add(wheel, version)
    ((name, (_, after)),) = rows(cli, stack, f"{stack},{wheel}={version}").items()
    assert (name, after) == (row or wheel, version)
    cli("pin", stack)
    cli("pin", "--update", "--with", f"{wheel}=={version}")
    pin = tomli.loads((cli.folder / "envmatrix.lock").read_text())
    assert pin["cuda_files"][wheel]["version"] == version


def test_diff_tells_of_variables_that_it_cannot_show(cli, index):
    cli("pin", "py3.10", "-o", "plain.lock")
    cli("pin", "py3.10,HF_TOKEN=abc", "-o", "needs.lock")
    assert rows(cli, "plain.lock", "needs.lock") == {"HF_TOKEN": (None, "(from the host)")}
    assert rows(cli, "needs.lock", "py3.10,HF_TOKEN=abc") == {}
    assert rows(cli, "py3.10,HF_TOKEN=a", "py3.10,HF_TOKEN=b").keys() == {"HF_TOKEN"}
    assert rows(cli, "plain.lock", "plain.lock,MY_GPUS=") == {"MY_GPUS": (None, "(empty)")}


def test_diff_shows_a_line_break_in_a_value(cli):
    assert r"'a\nb'" in cli("diff", FORMAT_1, f"{FORMAT_1},MY_LINES=a\nb").stdout


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        ("idna>=2,<3", "idna>=3", "idna"),
        ("libblas=3.9.0=14_linux64_mkl", "libblas=3.9.0=14_linux64_openblas", "conda::libblas"),
    ],
)
def test_diff_tells_listed_ranges_and_builds_apart(cli, first, second, name):
    cli.write("first.txt", first)
    cli.write("second.txt", second)
    assert rows(cli, "first.txt", "second.txt").keys() == {name}


def test_a_bundle_replaces_no_other_file(cli):
    mine = cli.write("thesis.tar", "years")
    assert "left alone" in cli("export", FORMAT_1, "--format", "bundle", "-o", mine, code=2).stderr
    assert mine.read_text() == "years"
