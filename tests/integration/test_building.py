"""Real uv and a real conda-forge Python, on a small index of our own."""

import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from support.host import unavailable
from support.indexes import project, sdist
from support.waiting import wait_for

VERSIONS = "import app, lib; print(app.__version__, lib.__version__)"


@pytest.fixture
def packages(index):
    index.add("lib", "1.0", "2020-01-01")
    index.add("lib", "1.1", "2021-01-10")
    index.add("lib", "2.0", "2022-01-01")
    index.add("app", "1.0", "2021-01-01", requires=["lib"], files={"app/data/a.txt": b"a"})
    index.add("late", "1.0", "2023-01-01", requires=["lib"])
    return index


def environments(cli):
    return {stored["name"]: Path(stored["path"]) for stored in cli.json("list")["environments"]}


def test_dependencies_are_those_of_the_stacks_date(cli, packages):
    assert cli.python("py3.10,app=1.0", VERSIONS) == "1.0 1.1"
    assert cli.python("py3.10,app=1.0@2021-01-05", VERSIONS) == "1.0 1.0"
    assert cli.python("py3.10@2021-01-05,app=1.0,lib=2.0", VERSIONS) == "1.0 2.0"
    # A package from after the date comes in, and moves nothing else.
    done = cli("exec", "py3.10,app=1.0", "--with", "late", "--", "python", "-c", VERSIONS)
    assert done.stdout == "1.0 1.1\n"
    assert "newer packages than its date" in done.stderr


def test_a_built_stack_needs_no_network_and_exec_is_the_command(cli, packages):
    assert "to download, about" in cli("build", "py3.10,app=1.0").stderr
    packages.stop()
    cli.environ["CONDA_CHANNEL_ALIAS"] = packages.url
    cli("exec", "py3.10,app=1.0", "--", "python", "-c", "import app; exit(7)", code=7)
    assert cli("exec", "py3.10,app=1.0", "--", "pip", "freeze").stdout == "app==1.0\nlib==1.1\n"
    assert "locked" in cli("exec", "py3.10,app=1.0", "--", "pip", "install", "x", code=2).stderr
    assert "cannot run" in cli("exec", "py3.10,app=1.0", "--", "no-such-program", code=2).stderr
    script = 'python -c "import lib; print(lib.__version__)"'
    assert cli("shell", "py3.10,app=1.0", stdin=script, SHELL="/bin/sh").stdout == "1.1\n"


def test_the_hosts_packages_and_toolkit_stay_out_and_its_driver_in(cli, index):
    cli.write("leak/stray.py", "")
    cli.write("user/lib/python3.10/site-packages/personal.py", "")
    for file in (
        "cuda/libcudnn.so.8",
        "cuda/stubs/libcuda.so.1",
        "driver/libcuda.so.1",
        "mpi/a.so",
    ):
        cli.write(file, "")
    folders = [cli.folder / name for name in ("cuda", "cuda/stubs", "driver", "mpi")]
    seen = cli.python(
        "py3.10",
        "import os, importlib.util as u; print(u.find_spec('stray'), u.find_spec('personal'),"
        " *map(os.getenv, ['CUDA_HOME', 'XLA_FLAGS', 'LD_LIBRARY_PATH']))",
        PYTHONPATH=cli.folder / "leak",
        PYTHONUSERBASE=cli.folder / "user",
        CUDA_HOME=cli.folder / "cuda",
        XLA_FLAGS="--xla_gpu_cuda_data_dir=/opt/cuda",
        LD_LIBRARY_PATH=":".join(map(str, folders)),
    )
    assert seen == f"None None None None {folders[2]}:{folders[3]}"


def test_environments_share_files_and_variables_make_no_new_one(cli, packages):
    cli("build", "py3.10,app=1.0", "py3.10,app=1.0,lib=2.0", "py3.10,app=1.0,A_B=1")
    first, second = (
        next(path.glob("lib/*/*/app/__init__.py")) for path in environments(cli).values()
    )
    assert first.samefile(second)
    assert cli.python("py3.10,app=1.0,A_B=1", "import os; print(os.environ['A_B'])") == "1"


def test_two_builds_of_one_lock_at_once_both_work(cli, packages):
    command = ("exec", "py3.10,app=1.0", "--", "python", "-c", VERSIONS)
    racers = [cli.start(*command) for _ in range(3)]
    assert [racer.communicate()[0] for racer in racers] == ["1.0 1.1\n"] * 3
    assert len(environments(cli)) == 1


def test_a_purged_environment_rebuilds_itself(cli, packages):
    cli("build", "py3.10,app=1.0", "py3.10,app=1.0,lib=2.0")
    read = "import app; print(open(app.__path__[0] + '/data/a.txt').read())"
    # As a scratch purge would: the file goes from both environments and from uv's cache.
    for path in list(cli.home.rglob("a.txt")):
        path.unlink()
    assert cli.python("py3.10,app=1.0", read) == "a"
    next(cli.home.glob("cache/built/python-*/lib/python3.10/os.py")).unlink()
    assert cli.python("py3.10,app=1.0,lib=2.0", read) == "a"


def test_after_gc_an_environment_comes_back_the_same(cli, packages):
    assert cli.python("py3.10", VERSIONS, "--with", "app") == "1.0 2.0"
    packages.add("lib", "3.0", "2024-01-01")
    assert cli.json("gc")["removed"] == []
    planned = cli.json("gc", "--all", "--dry-run")
    assert (len(planned["removed"]), len(environments(cli))) == (2, 1)
    done = cli.json("gc", "--all")
    assert done["freed"] >= planned["freed"] > 50e6 > 1e5 > done["size"]
    assert cli.python("py3.10", VERSIONS, "--with", "app") == "1.0 2.0"
    assert cli.python("py3.10", VERSIONS, "--with", "app", "--refresh") == "1.0 3.0"


def test_gc_spares_an_environment_that_is_in_use(cli, packages):
    waiting = cli.start(
        "exec", "py3.10,app=1.0", "--", "python", "-uc", f"print(); input(); {VERSIONS}"
    )
    waiting.stdout.readline()
    assert [stored["name"] for stored in cli.json("gc", "--all")["in_use"]] == ["py3.10,app=1.0"]
    assert waiting.communicate("\n")[0] == "1.0 1.1\n"


def test_max_disk_evicts_what_was_least_recently_used(cli, index):
    for version in "123":
        index.add("big", version, files={"big/x": random.Random(version).randbytes(20_000_000)})
    index.add("old", "1.0", make=sdist)
    cli("build", "py3.10,big=1", "py3.10,big=2,old=1.0")
    cli.python("py3.10,big=1", "")
    limit = cli.json("list")["size"] + 50_000_000
    done = cli("build", "py3.10,big=3", "--max-disk", f"{limit}B")
    assert "Evicted py3.10,big=2" in done.stderr
    assert set(environments(cli)) == {"py3.10,big=1", "py3.10,big=3"}
    assert cli.json("list")["size"] < limit - 40_000_000
    assert "--max-disk" in cli("build", "py3.10,big=2,old=1.0", "--max-disk", "1MB", code=4).stderr
    assert len(environments(cli)) == 2
    assert cli.python("py3.10,big=2,old=1.0", "import big, old; print(big.__version__)") == "2"


def test_a_source_archive_is_built_once(cli, index):
    index.add("old", "1.0", make=sdist)
    index.add("lib", "1.0")
    log = cli.environ["BUILD_LOG"] = str(cli.folder / "builds")
    for stack in ("py3.10,old=1.0", "py3.10,old=1.0,lib=1.0"):
        assert cli.python(stack, "import old; print(old.__version__)") == "1.0"
    assert Path(log).read_text() == "built\n"


@pytest.mark.parametrize("make", [None, sdist])
def test_a_file_that_changed_on_the_index_is_refused(cli, index, make):
    details = {"make": make} if make else {}
    index.add("lib", "1.0", **details)
    cli("build", "py3.10,lib=1.0")
    cli("gc", "--all")
    index.projects.clear()
    index.add("lib", "1.0", code="swapped = True", **details)
    (build,) = cli.json("build", "py3.10,lib=1.0", code=4)["builds"]
    assert "hash" in build["failure"]["reason"].lower()
    assert environments(cli) == {}


def test_a_conflict_is_bad_input_alone_and_a_result_among_others(cli, packages):
    assert "lib==9" in cli("build", "py3.10,lib=9", code=2).stderr
    bad, good = cli.json("build", "py3.10,lib=9", "py3.10,lib=1.0", code=4)["builds"]
    assert "lib==9" in Path(bad["failure"]["log"]).read_text()
    assert good["failure"] is None


def test_an_unreachable_index_is_exit_4_and_leaves_the_cache_sound(cli, packages):
    dead = {"PIP_INDEX_URL": "http://127.0.0.1:1/simple"}
    assert "cannot reach" in cli("build", "py3.10,app=1.0", code=4, **dead).stderr
    assert "cannot reach" in cli("build", "py3.10", "--with", "app", code=4, **dead).stderr
    down = {"CONDA_CHANNEL_ALIAS": "http://127.0.0.1:1"}
    assert "cannot reach" in cli("build", "py3.11", code=4, **down).stderr
    assert cli.python("py3.10,app=1.0", VERSIONS) == "1.0 1.1"


def test_credentials_open_an_index_and_are_never_written(cli, packages):
    packages.password = "s3cr3t"
    packages.add("old", "1.0", make=sdist)
    refused = cli("build", "py3.10", "--with", "app", code=4, PIP_INDEX_URL=packages.url)
    assert "cannot reach" in refused.stderr
    cli.environ["PIP_INDEX_URL"] = packages.url.replace("//", "//lab:s3cr3t@")
    done = cli("build", "py3.10,app=1.0,old=1.0", "py3.10,lib=9", "--json", code=4)
    assert json.loads(done.stdout)["builds"][0]["failure"] is None
    assert "s3cr3t" not in done.stdout + done.stderr
    assert subprocess.run(["grep", "-rq", "s3cr3t", cli.home]).returncode == 1
    assert subprocess.run(["grep", "-rq", "127.0.0.1", cli.home / "state/resolved"]).returncode == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_build_that_is_cut_short_does_not_count(cli, packages, number):
    cli("build", "py3.10,app=1.0")
    cli("gc", "--all")
    packages.requests.clear()
    packages.gate.clear()
    building = cli.start("build", "py3.10,app=1.0")
    wait_for(lambda: any(path.startswith("/files/") for _, path in packages.requests))
    children = psutil.Process(building.pid).children(recursive=True)
    assert children
    building.send_signal(number)
    building.communicate()
    assert building.returncode == (130 if number == signal.SIGINT else -number)
    wait_for(lambda: all(not c.is_running() or c.status() == "zombie" for c in children), 20)
    assert environments(cli) == {}
    packages.gate.set()
    assert cli.python("py3.10,app=1.0", VERSIONS) == "1.0 1.1"


def test_a_full_disk_is_exit_4_and_leaves_the_cache_sound(cli, packages):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=700m", "none", cli.home]).returncode:
        unavailable("mounting a small disk needs root")
    try:
        # Its size on the index gives no warning of this.
        packages.add("bomb", "1.0", files={"bomb/x": bytes(700_000_000)})
        assert "not enough disk space" in cli("build", "py3.10,bomb=1.0", code=4).stderr
        assert cli.python("py3.10,app=1.0", VERSIONS) == "1.0 1.1"
        (cli.home / "other").write_bytes(bytes(shutil.disk_usage(cli.home).free - 150_000_000))
        assert "is free" in cli("build", "py3.11", code=4).stderr
    finally:
        subprocess.run(["umount", "-l", cli.home], check=True)


def test_an_editable_project_and_a_git_commit_join_a_stack(cli, packages):
    for name, text in project("mine", "0.1", ["app"], "WORD = 'old'").items():
        cli.write(f"my project/{name}", text)
    for name, text in project("theirs", "0.2").items():
        cli.write(f"repo/{name}", text)
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a"
    subprocess.run(git, shell=True, cwd=cli.folder / "repo", check=True)
    options = ("-e", "my project", "--with", f"theirs @ git+{(cli.folder / 'repo').as_uri()}")
    show = "import mine, app, theirs; print(mine.WORD, theirs.__version__)"
    assert cli.python("py3.10", show, *options) == "old 0.2"
    cli.write("my project/mine.py", "WORD = 'newer'")
    assert cli.python("py3.10", show, *options) == "newer 0.2"


def test_an_existing_environment_is_used_in_place_and_never_changed(cli, packages, plain):
    def listing():
        return sorted(map(str, Path(plain).rglob("*")))

    before = listing()
    where = "import sys; print(sys.prefix)"
    assert cli.python(plain, where) == plain
    path = f"{plain}/bin:{os.environ['PATH']}"
    assert cli.python("current", where, PATH=path, VIRTUAL_ENV="") == plain
    assert (
        cli.python(f"{plain},lib=1.0", f"{VERSIONS}; {where}", "--with", "app")
        == f"1.0 1.0\n{plain}"
    )
    assert listing() == before


def test_a_date_needs_an_index_that_has_dates(cli, packages):
    packages.has_dates = False
    assert cli.python("py3.10,app=1.0", VERSIONS) == "1.0 2.0"
    assert "no upload dates" in cli("build", "py3.10,app=1.0@2021-01-05", code=4).stderr


def test_a_release_newer_than_the_catalogue_works_from_its_metadata(cli, index):
    cuda = ["nvidia-cuda-runtime>=13.1,<14", "nvidia-cudnn-cu13>=9.40,<10"]
    needs = ["lib", *(f"{requirement}; extra == 'and-cuda'" for requirement in cuda)]
    tag = "cp312-cp312-manylinux_2_27_x86_64"
    index.add("tensorflow", "2.77.0", "2031-01-01", requires=needs, tag=tag)
    index.add("tensorflow", "2.77.1", "2031-03-01", requires=needs, tag=tag)
    index.add("lib", "1.0", "2031-03-10")
    index.add("lib", "2.0", "2031-04-01")
    for name, listed in {
        "nvidia-cuda-runtime": "13.0 13.1 13.2",
        "nvidia-cudnn-cu13": "9.40 9.41",
    }.items():
        for version in listed.split():
            index.add(name, version)
    (stack,) = cli.json("build", "tf2.77", "--device", "cpu", code=4)["stacks"]  # it is hollow
    assert (stack["version"], stack["python"][:4]) == ("2.77.1", "3.12")
    assert (stack["cuda"], stack["cudnn"], stack["packages"]["lib"]) == ("13.1", "9.40", "1.0")
    assert "no TensorFlow 2.78" in cli("build", "tf2.78", code=2).stderr
