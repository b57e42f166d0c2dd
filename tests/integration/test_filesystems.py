"""Homes and registries on file systems with no hard links, or no locks across nodes.

The real uv and rattler run, under a stand-in that takes those away: `standins/filesystem.c`.
"""

import errno
import json
import os
import shutil
import subprocess
import sys

import pytest
from support.host import unavailable
from support.paths import STANDINS
from support.waiting import wait_for

LIB = "py3.10,lib=1.0"
VERSION = "import lib; print(lib.__version__)"
WITHOUT_LINKS = pytest.mark.parametrize("link", [errno.EPERM, "symlink"])
BUILD_CACHE = """
import os, sys, time
from envmatrix.model.progress import Silent
from envmatrix.store.home import Home
from envmatrix.store.build_cache import BuildCache
cache = BuildCache(Home.default(), Silent())
"""


@pytest.fixture(scope="session")
def preload(tmp_path_factory):
    if not shutil.which("cc"):
        unavailable("the stand-in file system needs a C compiler")
    library = tmp_path_factory.mktemp("filesystem") / "filesystem.so"
    source = STANDINS / "filesystem.c"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    return {"LD_PRELOAD": str(library)}


@pytest.fixture
def node(cli, preload):
    """The variables for a process that is alone on its node, with a home on BeeGFS."""
    table = cli.write("mounts", "beegfs_nodev / beegfs rw,relatime 0 0\n")
    return preload | {"STANDIN_FLOCK": "0", "STANDIN_MOUNTS": str(table)}


def python(cli, code, variables, *arguments):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=cli.environ | variables,
        cwd=cli.folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def is_idle(cli, variables):
    code = BUILD_CACHE + "with cache.if_idle('run-1') as idle: print(idle)"
    return {"True\n": True, "False\n": False}[python(cli, code, variables).communicate()[0]]


def holding(cli, variables):
    code = BUILD_CACHE + "with cache.if_idle('run-1') as idle: print(idle, flush=True); input()"
    process = python(cli, code, variables)
    assert process.stdout.readline() == "True\n"
    return process


@WITHOUT_LINKS
def test_without_hard_links_an_environment_is_a_copy_that_outlasts_gc(cli, index, preload, link):
    index.add("lib", "1.0")
    cli.environ |= preload | {"STANDIN_LINK": str(link)}
    said = cli("build", LIB).stderr
    cli("gc")
    index.stop()
    assert cli.python(LIB, VERSION) == "1.0"
    assert said.count("no hard links") == 1


def test_without_hard_links_room_is_made_before_a_copy_and_not_after(cli, index, preload):
    index.add("big", "1.0", files={"big/data": os.urandom(5_000_000)})
    index.add("lib", "1.0")
    cli.environ |= preload | {"STANDIN_LINK": str(errno.EXDEV)}
    cli("build", "py3.10,big=1.0")
    cli("gc")
    limit = cli.json("list")["size"] + 3_000_000
    done = cli("build", f"{LIB},big=1.0", "--max-disk", f"{limit}B", code=4)
    assert "does not fit in --max-disk" in done.stderr
    assert not list(cli.home.glob("cache/built/*/lib/*/site-packages/lib"))


def test_without_hard_links_condas_cuda_is_copied_into_a_layer(cli, index, preload):
    """A Python stands in for the gigabytes of a CUDA toolkit. Both are conda packages."""
    cli("pin", "py3.10")
    code = """
from dataclasses import replace
from pathlib import Path
from envmatrix.backends.containers.layers import Layers
from envmatrix.stacks.names import parse_stack
from envmatrix.model.image import Layer
from envmatrix.model.lock import CudaGroup
from envmatrix.model.progress import Silent
from envmatrix.options import BackendOptions
from envmatrix.workflows.setup.toolchain import Toolchain
toolchain = Toolchain.of(BackendOptions(), Silent())
lock = toolchain.resolver.lock(parse_stack("py3.10"))
files = tuple(file for file in lock.interpreter if file.name == "libzlib")
lock = replace(lock, gpu=CudaGroup("11.2", "8.1", files))
Layers(toolchain.package_sources, lock, "gpu").stage([Layer("cuda", "")], Path("context").resolve())
"""
    assert python(cli, code, preload | {"STANDIN_LINK": str(errno.EPERM)}).wait() == 0
    assert list(cli.folder.glob("context/cuda/opt/envmatrix/cuda/libzlib/lib/libz.so.1"))


@WITHOUT_LINKS
def test_without_hard_links_each_registry_file_has_one_whole_writer(cli, preload, link):
    code = """
import json, sys
from pathlib import Path
from envmatrix.registry.exclusive_files import creating
won = []
print(flush=True)
input()
for number in range(150):
    try:
        with creating(Path("lab", str(number))) as file:
            file.write(sys.argv[1].encode())
        won.append(number)
    except FileExistsError:
        pass
print(json.dumps(won))
"""
    (folder := cli.folder / "lab").mkdir()
    variables = preload | {"STANDIN_LINK": str(link)}
    writers = {name: python(cli, code, variables, name) for name in "abcd"}
    for writer in writers.values():
        writer.stdout.readline()
    for writer in writers.values():
        print(file=writer.stdin, flush=True)
    claimed = [
        (str(number), name)
        for name, writer in writers.items()
        for number in json.loads(writer.communicate()[0])
    ]
    assert sorted(claimed) == sorted((path.name, path.read_text()) for path in folder.iterdir())
    assert len(claimed) == 150


def test_a_registry_writer_that_was_killed_midway_holds_nobody_up(cli, preload):
    cli.write("lab/.1.json.gate/.killed.draft", "first")
    code = """
from pathlib import Path
from envmatrix.registry.exclusive_files import creating
try:
    with creating(Path("lab/1.json")) as file:
        file.write(b"second")
except FileExistsError:
    print("taken")
"""
    said, _ = python(cli, code, preload | {"STANDIN_LINK": str(errno.EPERM)}).communicate()
    assert said == "taken\n"
    assert {path.name: path.read_text() for path in (cli.folder / "lab").iterdir()} == {
        "1.json": "first"
    }


def test_gc_on_one_node_spares_what_a_command_on_another_runs_in(cli, index, node):
    index.add("lib", "1.0")
    running = cli.start("exec", LIB, "--", "python", "-uc", f"print(); input(); {VERSION}", **node)
    running.stdout.readline()
    assert cli.json("gc", "--all", **node)["removed"] == []
    assert running.communicate("\n")[0] == "1.0\n"
    wait_for(lambda: not any(cli.home.glob("state/leases/*")))
    assert cli.json("gc", "--all", **node)["in_use"] == []


def test_nodes_take_turns_at_changing_the_cache(cli, node):
    code = """
for _ in range(5):
    with cache.writing(), cache.writing():
        os.mkdir("inside")
        time.sleep(0.05)
        os.rmdir("inside")
"""
    writers = [python(cli, BUILD_CACHE + code, node) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]


def test_a_run_is_not_resumed_on_a_second_node_until_its_process_has_died(cli, node):
    first = holding(cli, node)
    assert not is_idle(cli, node)
    assert not is_idle(cli, {})  # the file server itself has the home on a local disk
    first.kill()
    first.communicate()
    wait_for(lambda: is_idle(cli, node), 60)


def test_the_leases_of_a_node_that_has_died_expire(cli, node):
    folder = cli.home / "state/leases"
    folder.mkdir(parents=True)
    for name in ("dead.alive", "dead.0.sole.run-1"):
        (folder / name).touch()
    assert not is_idle(cli, node)
    os.utime(folder / "dead.alive", (0, 0))
    assert is_idle(cli, node)


@pytest.mark.parametrize("error", [errno.ENOSYS, errno.ENOLCK])
def test_with_no_locks_what_is_built_still_runs_and_a_build_says_why_not(
    cli, index, preload, error
):
    index.add("lib", "1.0")
    cli("build", LIB)
    cli.environ |= preload | {"STANDIN_FLOCK": str(error)}
    assert cli.python(LIB, VERSION) == "1.0"
    assert "has no file locks" in cli("build", "py3.10,lib=2.0", code=4).stderr


@pytest.mark.parametrize(
    ("mount", "has_leases"),
    [
        ("lustre rw,flock,lazystatfs", False),
        ("lustre rw,localflock,lazystatfs", True),
        ("nfs4 rw,vers=4.2,hard,local_lock=none", False),
        ("nfs rw,vers=3,hard,nolock,local_lock=all", True),
        ("nfs4 rw,vers=4.2,local_lock=flock", True),
    ],
)
def test_leases_are_taken_only_where_the_mount_needs_them(cli, node, mount, has_leases):
    cli.write("mounts", f"beegfs_nodev / beegfs rw 0 0\nserver {cli.home.parent} {mount} 0 0\n")
    assert is_idle(cli, node)
    assert (cli.home / "state/leases").exists() == has_leases
