"""Removing a package, asking for the latest, and doing what a result says to do next."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import tomli
from support.indexes import project


def packages(pin):
    return {
        name: file["version"] for name, file in tomli.loads(pin.read_text())["packages"].items()
    }


def follow(cli, output, command):
    """Run the first suggestion of a command, as it is printed."""
    line = re.search(rf"envmatrix ({command}\b[^`&\n]*)", output)[1]
    return cli(*shlex.split(line))


def test_a_package_goes_with_what_only_it_needed(cli, index, pinned):
    before = pinned.read_text()
    index.add("fonts", "1.0")
    index.add("plot", "1.0", requires=["fonts", "lib"])
    cli("pin", "--update", "--with", "plot")
    index.add("lib", "3.0")
    notes = cli.json("pin", "--update", "--without", "Plot")["notes"]
    assert pinned.read_text() == before
    assert "nothing else needs them: fonts." in notes[-1]


@pytest.mark.full
def test_numpy_stays_beside_pytorch(cli, index):
    for name, version in (("torch", "2.1.0"), ("numpy", "1.26.0"), ("setuptools", "68.0")):
        index.add(name, version)
    index.add("plot", "1.0", requires=["numpy"])
    cli("pin", "torch2.1.0", "--with", "plot")
    cli("pin", "--update", "--without", "plot")
    assert packages(cli.folder / "envmatrix.lock").keys() == {"torch", "numpy", "setuptools"}


@pytest.mark.full
def test_what_is_named_beside_a_removal_stays(cli, index, pinned):
    cli("pin", "--update", "--without", "app", "--with", "lib==2.0")
    assert packages(pinned) == {"lib": "2.0"}


def test_a_package_that_is_needed_stays_until_its_dependents_go(cli, index, pinned):
    before = pinned.read_text()
    refusal = cli("pin", "--update", "--without", "lib", code=2).stderr
    assert "lib is needed by app" in refusal
    assert "did you mean lib?" in cli("pin", "--update", "--without", "libb", code=2).stderr
    assert "both" in cli("pin", "--update", "--without", "app", "--with", "app", code=2).stderr
    assert pinned.read_text() == before
    cli("pin", "--update", "--without", "lib", *refusal.partition("hint: add ")[2].split())
    assert "[packages." not in pinned.read_text()


@pytest.mark.full
def test_a_package_that_is_gone_from_the_index_can_be_removed(cli, index, pinned):
    index.add("plot", "1.0")
    cli("pin", "--update", "--with", "plot")
    del index.projects["plot"]
    cli("pin", "--update", "--without", "plot")
    assert packages(pinned).keys() == {"app", "lib", "old"}


@pytest.mark.full
def test_nothing_else_goes_that_the_users_own_project_may_need(cli, index, pinned):
    for name, text in project("mine", "0.1", requires=["lib"]).items():
        cli.write(f"mine/{name}", text)
    cli("pin", "--update", "-e", "mine")
    cli("pin", "--update", "--without", "app")
    assert packages(pinned).keys() == {"lib", "old"}
    cli("pin", "--update", "--without", "mine")
    assert "mine" not in pinned.read_text()


def test_latest_is_todays_newest_release_for_the_stacks_python(cli, index, pinned):
    index.add("lib", "3.0rc1", "2023-01-01")
    index.add("lib", "4.0", "2023-02-01", tag="cp313-cp313-manylinux1_x86_64")
    metadata = b"Metadata-Version: 2.1\nName: lib\nVersion: 3.5\nRequires-Python: >=3.12\n"
    index.add("lib", "3.5", "2023-01-15", files={"lib-3.5.dist-info/METADATA": metadata})
    done = cli("pin", "py3.10,lib=latest")
    assert packages(pinned) == {"lib": "2.0"}
    assert "lib 4.0 cannot be installed on Python 3.10" in done.stderr
    index.add("lib", "2.1", "2023-03-01")
    cli("pin", "envmatrix.lock,lib=latest")
    assert packages(pinned) == {"lib": "2.1"}
    assert (
        cli.json("diff", "py3.10@2021-01-01,lib=latest", "py3.10")["changes"][0]["before"] == "1.0"
    )


@pytest.mark.full
def test_an_end_that_is_only_an_override_is_the_other_end_with_it(cli, index):
    for version, seconds in (("1.0", 0), ("2.0", 0), ("3.0", 0.3), ("4.0", 0.3)):
        index.add("lib", version, code=f"print('took', {0.1 + seconds}, 's')")
    cli("pin", "py3.10,lib=latest")
    cli("sync", "--into", "env")
    cli.environ["VIRTUAL_ENV"] = str(cli.folder / "env")
    cli.write("my job.py", "import lib")
    measuring = ("--extract", r"took ([\d.]+) s", "--warmup", "0", "--samples", "1")
    ends = ("--from", "lib=1.0", "--to", "current")
    output = cli("bisect", *ends, *measuring, "--", "python", "my job.py").stdout
    assert output.startswith("Regression in current,lib=3.0.0")
    assert follow(cli, output, "exec").stdout == "took 0.1 s\n"


def test_the_sync_that_is_suggested_leaves_the_users_own_venv_alone(cli, index, pinned):
    cli("sync", "--into", "first")
    subprocess.run(
        [cli.folder / "first/bin/python", "-m", "venv", "--without-pip", ".venv"],
        cwd=cli.folder,
        check=True,
    )
    cli.environ["VIRTUAL_ENV"] = str(cli.folder / ".venv")
    output = cli("pin", "current", "-o", "my pin.lock").stdout
    assert "fp32" not in output
    follow(cli, output, "sync")
    assert (cli.folder / ".venv-pinned/bin/python").exists()
    assert cli("verify", "--env", ".venv", code=1).stdout.endswith("--into .venv-pinned\n")
    assert not (cli.folder / ".venv/envmatrix.json").exists()


@pytest.mark.full
def test_each_suggestion_leads_from_a_listing_to_a_checked_pin(cli, index, pinned):
    cli.write("my list.txt", "lib==1.0\n")
    made = follow(cli, cli("import", "my list.txt", "--with", "old").stdout, "import").stdout
    assert packages(pinned).keys() == {"lib", "old"}
    follow(cli, cli("sync").stdout, "shell")
    follow(cli, made.replace("COMMAND", "python -V"), "run")
    follow(cli, made, "pin")
    assert cli.json("check")["verdict"] == "holds"


@pytest.mark.parametrize(
    ("form", "name"), [("pylock", "pylock.toml"), ("conda", "environment.yml")]
)
def test_an_export_is_used_under_a_name_that_its_installer_takes(cli, index, pinned, form, name):
    use = cli("export", pinned, "--format", form, "-o", "mine.txt").stdout.splitlines()[-1]
    copying, installing = use.split(" && ")
    subprocess.run(copying, shell=True, cwd=cli.folder, check=True)
    assert (cli.folder / name).read_text() == (cli.folder / "mine.txt").read_text()
    assert Path(installing.split()[-1]).name == name


def test_diff_never_says_that_a_package_cannot_matter(cli):
    for name, version in (("old", "4.55.0"), ("new", "4.56.2")):
        cli.write(f"{name}.txt", f"transformers=={version}\n")
        cli.write(f"{name}-other.txt", f"labkit=={version}\n")
    assert cli.json("diff", "old.txt", "new.txt")["changes"][0]["matters"]
    assert "Only measuring tells" in cli("diff", "old-other.txt", "new-other.txt").stdout
