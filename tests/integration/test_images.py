"""Images of small stacks, in a real Docker engine and with real Apptainer."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import closing

import psutil
import pytest
import tomli
from support import scripts
from support.engines import BASE, Engine, Registry
from support.folders import PACKAGES, VERSIONS
from support.frameworks import full
from support.indexes import project, sdist
from support.waiting import wait_for

BOTH = pytest.mark.parametrize("images", ["docker", "apptainer"], indirect=True)
DOCKER = pytest.mark.parametrize("images", ["docker"], indirect=True)
APP = "py3.10,app=1.0"


@pytest.fixture
def app(cli, index, images):
    """Gives the options that choose the backend."""
    index.add("lib", "1.0")
    index.add("lib", "2.0", "2022-01-01")
    index.add("old", "1.0", make=sdist)
    entry = {"app-1.0.dist-info/entry_points.txt": b"[console_scripts]\napp = app:main\n"}
    index.add("app", "1.0", requires=["lib", "old"], code="def main(): print('ran')", files=entry)
    cli.environ |= images.variables
    return images.options


def built(cli, *arguments, **variables):
    return cli.json("build", *arguments, **variables)["builds"][0]["image"]


def is_running(marker):
    commands = (process.info["cmdline"] or () for process in psutil.process_iter(["cmdline"]))
    return any(command[:2] == ["sleep", marker] for command in commands)


@BOTH
def test_an_image_holds_the_lock_and_sees_what_it_is_given(cli, index, app, tmp_path_factory):
    odd = "a\"b\\c $(x) {{ y }} #'z"
    kept = ("--keep-env", "MY_TEXT", "--keep-env", "MY_LINES", "--keep-env", "DB_PASS")
    cli("pin", f"{APP},MY_TEXT={odd},MY_LINES=1\nCOPY lock ran,DB_PASS=hunter2", *kept)
    stack = "envmatrix.lock,HF_TOKEN=s3cr3t,MY_THING=sk-7Hq2Lx9Vb4Nz6Rt1"
    assert cli.python(stack, PACKAGES, *app) == cli.python(stack, PACKAGES)
    index.stop()
    data = tmp_path_factory.mktemp("data, too")
    (data / "set.txt").write_text("rows")
    script = (
        'app; printf "%s\\n" "$MY_TEXT|$MY_LINES|$HF_TOKEN|$PASSED|$KEPT_OUT"; cat "$0/set.txt" -; '
        'touch made; ! touch "$0/more" 2>/dev/null && exit 7'
    )
    shared = ("--mount", f"{data}:ro", "--pass-env", "PASSED")
    command = ("exec", stack, *app, *shared, "--", "sh", "-c", script, data)
    said = cli(*command, code=7, stdin=" typed", PASSED="yes", KEPT_OUT="no").stdout
    assert said == f"ran\n{odd}|1\nCOPY lock ran|s3cr3t|yes|\nrows typed"
    assert (cli.folder / "made").exists()
    # On its own, it has the variables that are no secret, and the lock.
    image = built(cli, stack, *app)
    alone = ["docker", "run", "--rm", "-u", "4321"] if "docker" in app else ["apptainer", "exec"]
    alone += ["--no-privs"] * ("apptainer" in app)
    script = 'printf "%s\\n" "$MY_TEXT|$HF_TOKEN"; ls /ran; pip freeze; cat /envmatrix.lock'
    done = subprocess.run([*alone, image, "sh", "-c", script], env=cli.environ, capture_output=True)
    first, *frozen, pin = done.stdout.decode().split("\n", 4)
    assert (first, frozen) == (f"{odd}|", ["app==1.0", "lib==1.0", "old==1.0"])
    assert tomli.loads(pin)["env_from_host"] == ["DB_PASS", "HF_TOKEN", "MY_THING"]


@pytest.mark.parametrize("images", ["docker", full("apptainer")], indirect=True)
def test_a_bisect_in_containers_finds_the_cause(cli, app, workload):
    work = workload("import lib\nif lib.__version__ == '2.0':\n    spend(0.02)")
    ends = ("--from", f"{APP},lib=1.0", "--to", f"{APP},lib=2.0")
    (finding,) = cli.json("bisect", *ends, *work, *app)["findings"]
    assert [cause["component"] for cause in finding["causes"]] == ["lib"]
    script = "import sys; open(sys.argv[1] + '/out', 'w'); print(sys.prefix, '5 ms')"
    command = ("--extract", r"^/opt/envmatrix/venv (\d+) ms", "--", "python", "-c", script, "{tmp}")
    assert cli.json("run", f"{APP},lib=1.0", "--rounds", 1, *app, *command)["results"][0]["seconds"]
    work = workload("os.kill(os.getpid(), 11)")
    (result, _) = cli.json("run", f"{APP},lib=1.0", "--rounds", 1, *work, *app, code=4)["results"]
    assert "killed by signal 11" in result["failure"]["reason"]


@BOTH
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_no_container_outlives_envmatrix(request, cli, app, workload, number):
    marker = f"9{os.getpid()}"
    work = workload(f"os.system('sleep {marker}')")
    commands = [("run", APP, *work, *app)]
    # With `exec`, the process is Apptainer's own.
    commands += [("exec", APP, *app, "--", "sleep", marker)] * ("docker" in app)
    for command in commands:
        running = cli.start(*command)
        wait_for(lambda: is_running(marker))
        running.send_signal(number)
        running.communicate()
        assert running.returncode == (130 if number == signal.SIGINT else -number)
        wait_for(lambda: not is_running(marker))
        if "docker" in app:
            engine = request.getfixturevalue("engine")
            wait_for(lambda engine=engine: not engine.containers(), 0 if number == 2 else 120)


@pytest.mark.full
@DOCKER
def test_waiting_workers_are_stopped_in_their_containers(cli, app, workload):
    cli.write("count.sh", "while :; do echo >> ticks-$1; sleep 0.01; done")
    body = """
import subprocess
mine, others = os.environ["MY_STACK"], {"a": "ticks-b", "b": "ticks-a"}
if not os.path.exists("ticks-" + mine):
    open("ticks-" + mine, "w")
    subprocess.Popen(["sh", "count.sh", mine])
if os.path.exists("turns") and os.path.exists(others[mine]):
    size = os.path.getsize(others[mine])
    subprocess.run(["sleep", "0.05"])
    print(os.path.getsize(others[mine]) - size, file=open("seen", "a"))
if len(os.sched_getaffinity(0)) == 1:  # the warming up is over
    open("turns", "w")
"""
    stacks = [f"{APP},MY_STACK={name}" for name in "ab"]
    cli("run", *stacks, "--rounds", 1, "--threads", 1, "--precision", "fp32", *workload(body), *app)
    seen = (cli.folder / "seen").read_text().split()
    assert seen[-10:] == ["0"] * 10
    assert (cli.folder / "ticks-a").stat().st_size


@DOCKER
def test_a_container_is_the_callers_and_has_a_terminal(cli, app):
    command = [sys.executable, "-m", "envmatrix"]
    script = "import os; print(os.getgid(), os.getgroups(), os.statvfs('/dev/shm').f_blocks)"
    said = subprocess.check_output(
        [*command, "exec", APP, *app, "--", "python", "-c", f"{script}; open('made', 'w')"],
        env=cli.environ,
        cwd=cli.folder,
        group=4321,
        extra_groups=[4322],
        text=True,
    )
    assert "4322" in said
    assert int(said.split()[-1]) * 4096 > 1 << 30
    assert (cli.folder / "made").stat().st_gid == 4321
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    shell = subprocess.Popen([*command, "shell", APP, *app], env=cli.environ, **streams)
    os.write(ours, b"test -t 0 && app && exit 5\n")
    assert shell.wait() == 5


@DOCKER
def test_stacks_share_layers_and_gc_removes_only_ours(cli, app, engine):
    cli.write("lab.yaml", "axes: {python: [3.10]}\npackages: [lib==1.0]\nenv: {MY_ONE: 1}")
    first, second = (
        b["image"]
        for b in cli.json("build", "py3.10,lib=2.0", "--matrix", "lab.yaml", *app)["builds"]
    )
    assert engine.layers(first)[:2] == engine.layers(second)[:2]
    assert engine.layers(first)[2] != engine.layers(second)[2]
    labels = engine.client.images.get(first).labels
    assert labels["org.opencontainers.image.base.digest"] == engine.client.images.get(BASE).id
    again = cli("build", "py3.10,lib=2.0", *app)
    assert (first in again.stdout, again.stderr) == (True, "")
    assert {image["path"] for image in cli.json("list")["images"]} == {first, second}
    cli.write("mine/Dockerfile", f"FROM {first}\nLABEL mine=yes")
    engine("build", "-t", "mine", cli.folder / "mine")
    user = engine("create", second)
    assert [stored["path"] for stored in cli.json("gc", "--all")["in_use"]] == [second]
    engine("rm", user)
    cli("gc", "--all")
    tags = {tag for image in engine.client.images.list() for tag in image.tags}
    assert ({first, second} & tags, {BASE, "mine:latest"} - tags) == (set(), set())
    assert cli.python("docker:mine", "import lib; print(lib.__version__)") == "2.0"


@DOCKER
@pytest.mark.full
def test_plain_docker_builds_an_exported_context(cli, index, app, engine):
    for name, text in project("mine", "0.1", code="WORD = 'mine'").items():
        cli.write(f"code/{name}", text)
    cli("pin", APP, "--keep-env", "MY_TEXT", MY_TEXT="$HOME\\")
    stack = ("envmatrix.lock", "-e", "code")
    previous = os.umask(0o077)
    try:
        cli("export", *stack, "--format", "dockerfile")
    finally:
        os.umask(previous)
    assert "left alone" in cli("export", APP, "--format", "dockerfile", code=2).stderr
    assert cli.python(stack[0], "import mine; print(mine.WORD)", *stack[1:], *app) == "mine"
    cli("gc", "--all")
    engine("build", "--network", "none", "-t", "exported", cli.folder / "envmatrix-image")
    has_certificates = "os.path.exists(ssl.get_default_verify_paths().openssl_cafile)"
    code = f"{VERSIONS}; import os, ssl; print(os.environ['MY_TEXT'], {has_certificates})"
    said = engine("run", "--rm", "-u", "4321", "exported", "python", "-c", code)
    assert said == "1.0 1.0\n$HOME\\ True"


@DOCKER
def test_a_pushed_image_comes_back_by_the_pins_digest(cli, index, app, engine, tools, tmp_path):
    cli("pin", APP)
    with closing(Registry(tmp_path)) as registry:
        (build,) = cli.json(
            "build", "envmatrix.lock", *app, "--push", f"{registry.address}/lab/app"
        )["builds"]
        written = tomli.loads((cli.folder / "envmatrix.lock").read_text())
        assert list(written["pushed"].values()) == [build["pushed"]]
        cli("gc", "--all")
        index.stop()
        del cli.environ["ENVMATRIX_BASE"]
        assert cli.json("sync", *app)["image"] == build["pushed"]
        assert engine("run", "--rm", build["pushed"], "python", "-c", VERSIONS) == "1.0 1.0"
        assert cli.python("envmatrix.lock,HF_TOKEN=1", VERSIONS, *app) == "1.0 1.0"
        # A cluster has no Docker.
        there = {"PATH": f"{os.environ['PATH']}:{tools}/bin", "DOCKER_HOST": "unix:///nowhere"}
        there["APPTAINER_NO_HTTPS"] = "1"
        assert (
            cli.python("envmatrix.lock", VERSIONS, "--backend", "apptainer", **there) == "1.0 1.0"
        )
    assert (
        "cannot push"
        in cli("build", "envmatrix.lock", *app, "--push", f"{registry.address}/a", code=4).stderr
    )


@DOCKER
@pytest.mark.full
def test_an_existing_image_is_a_stack(cli, index, app, engine, workload):
    index.add("other", "1.0")
    index.add("other", "2.0")
    for tag, version in (("old", "1.0"), ("new", "2.0")):
        engine("tag", built(cli, f"{APP},lib={version},other={version}", *app), f"vendor:{tag}")
    changes = cli.json("diff", "docker:vendor:old", "docker:vendor:new")["changes"]
    assert [(c["component"], c["after"]) for c in changes] == [("lib", "2.0"), ("other", "2.0")]
    work = workload("import lib\nif lib.__version__ == '2.0':\n    spend(0.02)")
    found = cli.json("bisect", "--from", "docker:vendor:old", "--to", "docker:vendor:new", *work)
    assert [cause["component"] for cause in found["findings"][0]["causes"]] == ["lib"]
    cli("pin", "--last-good")
    engine("tag", "vendor:new", "vendor:old")
    assert cli.python("envmatrix.lock", VERSIONS) == "1.0 1.0"
    assert cli.json("check")["verdict"] == "holds"
    for command in (("export", "envmatrix.lock", "--format", "pylock"), ("sync", "--into", "v")):
        assert "image" in cli(*command, code=2).stderr
    assert "has no Python" in cli("build", f"docker:{BASE}", code=2).stderr


@DOCKER
def test_only_the_chosen_gpu_is_asked_for(cli, app, engine, standins):
    code = (
        "import ctypes, os; ctypes.CDLL('libcuda.so.1'); print(os.getenv('CUDA_VISIBLE_DEVICES'))"
    )
    assert cli.python(APP, code, *app, LD_LIBRARY_PATH=standins["nvml"]) == "None"
    assert (engine.folder / "asked").read_text().startswith("GPU-")
    alone = ("run", "--rm", "--gpus", 1, "-u", 4321, built(cli, APP, *app))
    assert engine(*alone, "python", "-c", code) == "None"


@pytest.mark.full
@DOCKER
def test_each_fault_of_the_engine_has_its_own_remedy(cli, app, base_root, standins, workload):
    nowhere = {"DOCKER_HOST": f"unix://{cli.folder}/none", "PATH": "/nowhere"}
    assert "start it" in cli("build", APP, *app, code=4, **nowhere).stderr
    assert "no apptainer" in cli("build", APP, "--backend", "apptainer", code=4, **nowhere).stderr
    with closing(Engine(base_root)) as plain:
        cli.environ["DOCKER_HOST"] = plain.host
        gpu = {"LD_LIBRARY_PATH": standins["nvml"]}
        for command in (("build", APP, *app), ("exec", APP, *app, "--", "id")):
            assert "NVIDIA Container Toolkit" in cli(*command, code=4, **gpu).stderr
        os.chown(plain.folder / "sock", 4321, 4321)
        # Without its capabilities, root is anybody.
        anybody = ["setpriv", "--bounding-set=-all", sys.executable, "-m", "envmatrix"]
        done = subprocess.run([*anybody, "build", APP, *app], env=cli.environ, capture_output=True)
        assert (done.returncode, b"docker group" in done.stderr) == (4, True)
        marker = f"8{os.getpid()}"
        running = cli.start("run", APP, *workload(f"os.system('sleep {marker}')"), *app)
        wait_for(lambda: is_running(marker))
        plain.process.kill()
        assert "stopped answering" in running.communicate()[1]
        assert running.returncode == 4
        plain.start()
        cli("gc")
        assert (plain.containers(), is_running(marker)) == ([], False)


@pytest.mark.parametrize(
    "options",
    [
        ("--base", "a\nRUN id"),
        ("--base", "lab:s3cr3t@example.org/a"),
        ("--mount", "/absent"),
        ("--mount", "/usr"),
        ("--pass-env", "UNSET_NAME"),
        ("--push", "Not A Name"),
        ("--with", 'six"\nRUN id'),
        ("docker:a b",),
    ],
)
def test_bad_input_is_refused_before_any_engine_is_asked(cli, options):
    command = ("build", "py3.10", "--backend", "docker", *options)
    assert "s3cr3t" not in cli(*command, code=2, DOCKER_HOST="unix:///nowhere").stderr


def test_env_is_still_a_name_for_pass_env(cli):
    for first, second in (("--env", "--pass-env"), ("--pass-env", "--env")):
        command = ("build", "py3.10", "--backend", "docker", first, "UNSET_NAME", second, "PATH")
        assert "UNSET_NAME is not one of your variables" in cli(*command, code=2).stderr


@BOTH
@pytest.mark.full
def test_a_script_is_measured_in_its_container(cli, app):
    script = scripts.write(cli, scripts.MIXED)
    found = cli.json("run", APP, "--rounds", 1, *script, *app)
    assert found["results"][1]["speedup"] == pytest.approx(2, rel=0.02)
    wait_for(lambda: not is_running(str(cli.folder / "train.py")))
