"""`sync --into` loses neither the environment nor a file of the user's, however it ends."""

import os
import random
import shutil
import subprocess
import sys
import time

import pytest
from support.folders import VERSIONS, pip, python
from support.indexes import LocalIndex

SITE = "lib/python3.10/site-packages"
USERS_FILES = (
    "src/lib/model.py",
    "train.py",
    "bin/launch.sh",
    "cuda/lib/kernel.cu",
    ".conda/notes.txt",
    f"{SITE}/mine.py",
    f"{SITE}/app/checkpoint.h5",
    ".gitignore",
)
TOOL = {
    "app/data.txt": b"right",
    "app/cli.py": b"def main():\n    import sys; print(sys.prefix)\n",
    "app-1.0.dist-info/entry_points.txt": b"[console_scripts]\napp = app.cli:main\n",
}
# It runs the command, and kills it just before the Nth change to a path that matches a pattern.
KILLER = """
import os, re, sys
from envmatrix.cli import main
pattern, left = sys.argv.pop(1), int(sys.argv.pop(1))
def count(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir") and re.search(pattern, str(arguments[:2])):
        left -= 1
        if not left:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
main()
"""


@pytest.fixture
def venv(cli, index):
    """A synced folder with app 1.0 and lib 1.0."""
    index.add("lib", "1.0", files={f"lib/old_{n}.py": b"" for n in range(200)})
    index.add("lib", "2.0", "2022-01-01", files={f"lib/new_{n}.py": b"" for n in range(200)})
    index.add("app", "1.0", requires=["lib"], files=TOOL)
    cli("pin", "py3.10,app=1.0,MY_SWITCH=on")
    cli("sync", "--into", "my venv")
    return cli.folder / "my venv"


def add_users_files(folder):
    for name in USERS_FILES:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("years")


def lost(folder):
    paths = {name: folder / name for name in USERS_FILES}
    return [
        name for name, path in paths.items() if not path.exists() or path.read_text() != "years"
    ]


def sync_with_no_index(cli, folder):
    """Gives the exit code. Nothing can be installed: the index is down, and the cache is empty."""
    with LocalIndex() as stopped:
        pass
    shutil.rmtree(cli.home / "cache" / "uv", ignore_errors=True)
    retry = cli.start("sync", "--into", folder, PIP_INDEX_URL=stopped.url)
    assert "Traceback" not in retry.communicate()[1]
    return retry.returncode


def sync_and_die(cli, folder, pattern, number):
    command = [sys.executable, "-c", KILLER, pattern, str(number), "sync", "--into", folder]
    return subprocess.run(command, env=cli.environ, cwd=cli.folder, capture_output=True).returncode


def as_released(folder):
    """envmatrix 0.1 left the same folder, but for the manifest."""
    shutil.rmtree(folder / ".envmatrix")
    earlier = time.time() - 60
    for path in folder.rglob("*"):
        os.utime(path, (earlier, earlier), follow_symlinks=False)


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_new_python_removes_the_old_one_and_nothing_of_the_users(cli, venv, has_manifest):
    if not has_manifest:
        as_released(venv)
    assert python(venv, VERSIONS) == "1.0 1.0"  # this leaves bytecode, which no record lists
    add_users_files(venv)
    (old_python,) = venv.glob(".conda/python-*")
    (old_python / "ssl" / "lab.pem").write_text("years")
    cli("pin", "--update", "envmatrix.lock,python=3.9")
    (note,) = cli.json("sync")["notes"]
    assert f"left in {SITE}" in note
    assert lost(venv) == []
    left = (path for top in (old_python, venv / SITE) for path in top.rglob("*"))
    assert {path.name for path in left} == {"ssl", "lab.pem", "mine.py", "app", "checkpoint.h5"}
    assert not (venv / "bin" / "python3.10").exists()
    assert python(venv, f"import sys; print(sys.version[:3]); {VERSIONS}") == "3.9\n1.0 1.0"
    assert cli.json("verify")["ok"]


def test_an_empty_folder_of_a_wheel_is_not_taken_for_the_users(cli, venv):
    (venv / SITE / "lib.libs").mkdir()  # as pandas 2.2.2 brings one
    cli("pin", "--update", "envmatrix.lock,python=3.9")
    assert cli.json("sync")["notes"] == []
    assert [path.name for path in (venv / "lib").iterdir()] == ["python3.9"]


def test_a_project_that_is_its_own_environment_survives_a_rename(cli, venv):
    cli.folder = venv
    add_users_files(venv)
    cli.folder = moved = venv.rename(venv.with_name("renamed"))
    inode = moved.stat().st_ino
    assert cli.json("sync", "../envmatrix.lock", "--into", ".")["notes"] == []
    assert lost(moved) == []
    assert moved.stat().st_ino == inode  # a shell that is in it is not left in a removed folder
    assert subprocess.check_output([moved / "bin" / "app"], text=True).strip() == str(moved)
    activated = subprocess.check_output(["sh", "-c", ". bin/activate; command -v app"], cwd=moved)
    assert activated.decode().strip() == str(moved / "bin" / "app")
    assert cli.json("verify", "../envmatrix.lock", "--env", ".")["ok"]


def test_a_file_in_the_way_of_a_package_is_kept_beside_it(cli, index, venv):
    index.add("plot", "1.0")
    cli.write(f"my venv/{SITE}/plot/__init__.py", "years")
    cli("pin", "--update", "--with", "plot")
    (note,) = cli.json("sync")["notes"]
    assert note.endswith("plot/__init__.py.before-sync.")
    assert (venv / SITE / "plot/__init__.py.before-sync").read_text() == "years"
    assert python(venv, "import plot; print(plot.__version__)") == "1.0"


def test_a_file_among_a_packages_metadata_outlives_the_package(cli, venv):
    cli.write(f"my venv/{SITE}/lib-1.0.dist-info/NOTES.txt", "years")
    own = cli.write(f"my venv/{SITE}/mine.egg-info/PKG-INFO", "years")
    cli("pin", "--update", "--with", "lib==2.0")
    (note,) = cli.json("sync")["notes"]
    assert "lib-1.0.dist-info.before-sync" in note
    assert (venv / SITE / "lib-1.0.dist-info.before-sync/NOTES.txt").read_text() == "years"
    assert own.read_text() == "years"
    assert cli.json("verify")["ok"]


def test_a_folder_that_python_cannot_run_from_is_refused(cli, pinned):
    for name in ("o'brien", "a:b"):
        assert "cannot run from" in cli("sync", "--into", name, code=2).stderr
        assert not (cli.folder / name).exists()


def test_an_edited_activation_script_stays_until_it_is_outdated(cli, venv):
    script = venv / "bin" / "activate"
    script.write_text(edited := script.read_text() + "export MINE=1\n")
    cli("pin", "--update", "--with", "lib==2.0")
    cli("sync")
    assert script.read_text() == edited
    moved = venv.rename(cli.folder / "moved")
    assert "bin/activate.before-sync" in cli("sync", "--into", moved).stdout
    assert (moved / "bin" / "activate.before-sync").read_text() == edited


def test_nothing_is_removed_outside_the_folder_or_behind_a_link(cli, venv):
    checkout = (venv / SITE / "lib").rename(cli.folder / "checkout")
    (venv / SITE / "lib").symlink_to(checkout)
    outside = cli.write("thesis.tex", "years")
    with (venv / SITE / "lib-1.0.dist-info" / "RECORD").open("a") as record:
        record.write(f"../../../../thesis.tex,,\n{outside},,\n")
    before = {path: path.read_bytes() for path in checkout.iterdir()}
    cli("pin", "--update", "--with", "lib==2.0")
    cli("sync")
    assert python(venv, VERSIONS) == "1.0 2.0"
    assert {path: path.read_bytes() for path in checkout.iterdir()} == before
    assert outside.read_text() == "years"


def test_a_file_that_two_packages_bring_outlives_the_one_that_leaves(cli, index, venv):
    index.add("twin", "1.0", files={"app/data.txt": b"other"})
    pip(cli, venv, "install", "twin")
    cli("sync")
    assert (venv / SITE / "app/data.txt").read_text() == "right"
    assert not (venv / SITE / "twin").exists()


def test_only_what_has_changed_is_fetched_and_is_called_installed(cli, index, venv):
    index.add("plot", "1.0")
    cli("pin", "--update", "--with", "plot")
    shutil.rmtree(cli.home / "cache")
    index.requests.clear()
    said = cli("sync").stdout
    assert {path for _, path in index.requests if "plot" not in path} == set()
    assert "Installed plot 1.0" in said
    assert "removed" not in said.lower()


def test_pypis_tzdata_is_not_taken_for_condas(cli, index):
    index.add("tzdata", "2020.1")
    cli("pin", "py3.10", "--with", "tzdata")
    assert "[python_files.tzdata]" in (cli.folder / "envmatrix.lock").read_text()
    cli("sync", "--into", "venv")
    assert cli.json("verify")["drift"] == []
    assert cli.json("sync")["repaired"] == []


@pytest.mark.parametrize(
    ("pattern", "number", "code", "versions"),
    [
        ("switch.json", 1, 4, "1.0 1.0"),  # all is staged, and the plan is not written
        ("new_", 100, 0, "1.0 2.0"),
        ("old_", 100, 0, "1.0 2.0"),
        ("envmatrix.json", 1, 0, "1.0 2.0"),
    ],
)
def test_after_a_kill_one_environment_is_whole_without_the_index(
    cli, venv, pattern, number, code, versions
):
    add_users_files(venv)
    cli("pin", "--update", "--with", "lib==2.0")
    assert sync_and_die(cli, venv, pattern, number) == -9
    assert not cli.json("verify", code=1)["ok"]
    assert sync_with_no_index(cli, venv) == code
    assert python(venv, VERSIONS) == versions
    assert len([*(venv / SITE / "lib").glob("*_[0-9]*.py")]) == 200
    assert lost(venv) == []
    assert not (venv / ".envmatrix" / "next").exists()


@pytest.mark.parametrize("is_new_one_whole", [False, True])
def test_what_a_killed_sync_of_the_first_release_left_is_put_together(cli, venv, is_new_one_whole):
    as_released(venv)
    earlier = cli.folder / ".my venv.before-sync"
    shutil.copytree(venv, earlier, symlinks=True)
    add_users_files(earlier)
    (earlier / ".gitignore").replace(venv / ".gitignore")
    if is_new_one_whole:
        shutil.rmtree(earlier / SITE / "lib")
    else:
        shutil.rmtree(venv / SITE)
        marker = venv / "envmatrix.json"
        marker.write_text(marker.read_text().replace('complete": true', 'complete": false'))
        (earlier / ".gitignore").write_text("years")
    assert sync_with_no_index(cli, venv) == 0
    assert python(venv, VERSIONS) == "1.0 1.0"
    assert lost(venv) == []
    assert not earlier.exists()


def test_a_folder_with_only_the_draft_of_a_marker_is_taken_up(cli, pinned):
    cli.write("venv/.envmatrix.json.0123abcd", "{")
    cli("sync", "--into", "venv")
    assert cli.json("verify")["ok"]


def test_two_homes_can_sync_one_folder_at_once(cli, venv):
    cli("pin", "--update", "--with", "lib==2.0")
    homes = (cli.home, cli.folder / "other home")
    syncs = [cli.start("sync", "--into", venv, ENVMATRIX_HOME=home) for home in homes]
    said = [sync.communicate() for sync in syncs]
    assert [sync.returncode for sync in syncs] == [0, 0], said
    assert cli.json("verify")["ok"]


@pytest.mark.full
def test_fifty_kills_lose_nothing(cli, venv):
    """Each sync changes the Python and a package. Every other kill is followed by a retry that
    can install nothing. The kills come at any time, or at any change of the switch."""
    chance, pin = random.Random(0), cli.folder / "envmatrix.lock"
    state = f"import sys; print(sys.version_info[1], end=' '); {VERSIONS}"
    pins = {"10 1.0 1.0": pin.read_text()}
    cli("pin", "--update", "envmatrix.lock,python=3.9,lib=2.0")
    pins["9 1.0 2.0"] = pin.read_text()
    add_users_files(venv)
    cli("sync")  # this one downloads a Python, and so takes longer than the rest
    pin.write_text(pins["10 1.0 1.0"])
    started = time.monotonic()
    cli("sync")
    usual, kills, failed_retries = time.monotonic() - started, 0, 0
    while kills < 50 or failed_retries < 25:
        (wanted,) = pins.keys() - {python(venv, state)}
        pin.write_text(pins[wanted])
        if chance.random() < 0.25:
            code = sync_and_die(cli, venv, "my venv", int(2 ** chance.uniform(0, 12)))
        else:
            sync = cli.start("sync", "--into", venv)
            time.sleep(chance.uniform(0.05, 0.9) * usual)
            sync.kill()
            sync.communicate()
            code = sync.returncode
        kills += code == -9
        assert lost(venv) == []
        if failed_retries * 2 < kills:
            failed_retries += sync_with_no_index(cli, venv) != 0
        else:
            cli("sync")
            assert python(venv, state) == wanted
        cli.write("whole.lock", pins[python(venv, state)])
        assert cli.json("verify", "whole.lock", "--env", venv)["ok"]
        assert lost(venv) == []
    print(f"{kills} kills, of which {failed_retries} were followed by a retry that failed")
