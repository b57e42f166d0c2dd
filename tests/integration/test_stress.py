"""Hostile homes, kills at random moments, and workloads that misbehave."""

import os
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import psutil
import pytest
from support.cli import Cli
from support.clock import notes
from support.indexes import sdist
from support.waiting import wait_for

STACK = "py3.10,app=1.0"
LOADS = (
    "import app, lib, old, pathlib; print(len([*pathlib.Path(app.__file__).parent.glob('*.txt')]))"
)
EATS = (
    "import resource; resource.setrlimit(resource.RLIMIT_AS, (1 << 30,) * 2);"
    "[bytearray(9999999) for _ in range(9999)]"
)


@pytest.fixture
def packages(index):
    index.add("lib", "1.0")
    index.add("old", "1.0", make=sdist)
    index.add(
        "app", "1.0", requires=["lib", "old"], files={f"app/{n}.txt": b"x" for n in range(900)}
    )
    return index


def is_gone(pid):
    return not psutil.pid_exists(pid) or Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"


@pytest.mark.full
def test_after_a_kill_at_any_moment_the_next_command_is_sound(cli, packages):
    def kill(*command):
        process = cli.start(*command)
        time.sleep(chance.uniform(0.1, 1) * usual[command])
        process.kill()
        process.communicate()

    chance, usual = random.Random(0), {}
    build, sync, gc = ("build", STACK), ("sync", "--into", "my venv"), ("gc", "--all")
    cli("pin", STACK)
    for command in (sync, gc, build):
        started = time.monotonic()
        cli(*command)
        usual[command] = time.monotonic() - started
    for turn in range(50):
        match turn % 4:
            case 0:
                kill(*gc)
            case 1:
                cli(*gc)
                kill(*build)
            case 2:
                shutil.rmtree(cli.folder / "my venv")
                kill(*sync)
            case 3:  # a new Python, so the folder is made afresh
                (cli.folder / "my venv" / "bin" / "python").unlink()
                kill(*sync)
        if turn % 4 < 2:
            assert cli.python(STACK, LOADS) == "900"
        else:
            cli(*sync)
            assert cli.json("verify")["ok"]
            assert cli.python("my venv", LOADS) == "900"
    assert cli.json(*gc)["size"] < 1_000_000
    assert sorted(path.name for path in cli.folder.iterdir()) == ["envmatrix.lock", "my venv"]


def test_gc_during_a_run_spares_what_it_uses(cli, packages, workload):
    work = workload("note('in')\nwhile os.path.exists('hold'): time.sleep(0.05)\nimport app")
    hold = cli.write("hold", "")
    running = cli.start("run", STACK, *work, "--rounds", 2)
    wait_for(lambda: notes(cli))
    assert [stored["name"] for stored in cli.json("gc", "--all")["in_use"]] == [STACK]
    hold.unlink()
    out, _ = running.communicate()
    assert (running.returncode, "fails" in out) == (0, False)


@pytest.mark.usefixtures("root")
def test_a_read_only_home_serves_what_is_built_and_refuses_the_rest(cli, packages, workload):
    cli("build", STACK)
    cli.prefix = (
        "unshare",
        "-m",
        "sh",
        "-c",
        'mount --bind -o ro "$0" "$0" && exec "$@"',
        cli.home,
    )
    assert cli.python(STACK, LOADS) == "900"
    assert cli.json("list")["environments"]
    for command in (
        ("build", "py3.10,lib=1.0"),
        ("run", STACK, *workload("pass")),
        ("gc", "--all"),
    ):
        said = cli(*command, code=4).stderr
        assert ("Read-only file system" in said, "set ENVMATRIX_HOME" in said) == (True, True)


@pytest.mark.usefixtures("root")
def test_two_users_share_a_cache_and_not_their_runs(cli, packages, workload):
    def user(uid):
        own = Cli(Path(top, "home"), Path(top, str(uid)))
        own.folder.mkdir()
        os.chown(own.folder, uid, uid)
        own.environ = cli.environ | {"ENVMATRIX_HOME": str(own.home), "HOME": str(own.folder)}
        # It may read anything, since our own Python may be in root's home.
        reads = [f"--{kind}-caps=+dac_read_search" for kind in ("inh", "ambient")]
        own.prefix = ("setpriv", f"--reuid={uid}", f"--regid={uid}", "--groups=5000", *reads)
        own.prefix += ("sh", "-c", 'umask 077 && exec "$0" "$@"')
        own.write("work.py", "import app\nmake_step = lambda precision: int").chmod(0o644)
        return own

    with tempfile.TemporaryDirectory() as top:
        Path(top).chmod(0o755)
        subprocess.run(["install", "-d", "-g", "5000", "-m", "2775", f"{top}/home"], check=True)
        first, second = user(5001), user(5002)
        first("run", STACK, "--workload", "work.py", "--rounds", 1)
        packages.requests.clear()
        assert (second.python(STACK, LOADS), packages.requests) == ("900", [])
        assert "no run has finished" in second("report", code=2).stderr
        second(
            "run",
            f"{STACK},lib=1.0,old=1.0",
            "py3.10,lib=1.0",
            "--workload",
            "work.py",
            "--rounds",
            1,
            code=4,
        )
        assert [len(each.json("list")["runs"]) for each in (first, second)] == [1, 1]
        assert second.json("gc", "--all")["size"] < 1_000_000
        assert first.python(STACK, LOADS) == "900"


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("if not hasattr(time, 'child'): time.child = os.fork()", None),
        ("sys.stdout.close(); sys.stderr.close()", None),
        ("while True: print('x' * 9999)", "timeout"),
        (
            EATS,
            "memory",
        ),
        (
            "if open('/proc/self/oom_score_adj').read() == '1000\\n': os.kill(os.getpid(), 9)",
            "memory",
        ),
    ],
    ids=["forks", "closes", "floods", "eats", "is the kernel's victim"],
)
def test_a_workload_that_misbehaves_costs_only_its_own_case(cli, workload, plain, fault, kind):
    work = workload(f"if precision == 'fp16':\n    {fault}")
    control, half = cli.json("run", plain, *work, "--rounds", 1, "--timeout", "6s")["results"]
    assert control["seconds"] == pytest.approx(0.01, rel=0.01)
    assert (half["failure"] and half["failure"]["kind"]) == kind
    assert kind != "memory" or "memory" in half["failure"]["reason"].lower()
    assert sum(log.stat().st_size for log in cli.home.rglob("*.log")) < 21_000_000


def test_a_daemon_that_a_workload_starts_ends_with_it(cli, workload, plain):
    start = "note(subprocess.Popen(['sleep', '999'], start_new_session=True).pid)"
    cli("run", plain, *workload(f"os.path.exists('notes') or {start}"), "--rounds", 1)
    wait_for(lambda: is_gone(int(notes(cli)[0][0])), 30)


def test_a_command_that_hangs_with_its_output_closed_times_out(cli, plain):
    options = ("--rounds", 1, "--timeout", "3s", "--", "sh", "-c", "exec >out 2>&1; sleep 999")
    assert cli.json("run", plain, *options, code=4)["results"][0]["failure"]["kind"] == "timeout"


def test_a_command_that_the_kernel_kills_is_not_blamed_on_its_last_line(cli, plain):
    options = ("--rounds", 1, "--", "sh", "-c", "echo Epoch 1; kill -9 $$")
    (result,) = cli.json("run", plain, *options, code=4)["results"]
    assert "lack of memory" in result["failure"]["reason"]
