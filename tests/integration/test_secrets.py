"""No secret reaches a pin, a log or a report, and nobody's code runs unannounced."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import tomli
from support.indexes import project
from support.secrets import SECRETS, TOKEN

import envmatrix


def files_with(secret, *folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [str(path) for path in paths if secret.encode() in path.read_bytes()]


def written(cli):
    return tomli.loads((cli.folder / "envmatrix.lock").read_text())


def test_a_pin_has_only_the_names_of_secrets_and_says_so(cli, index):
    settings = ",".join(f"env.{name}={value}" for name, value in SECRETS.items())
    done = cli("pin", f"py3.10,{settings},MY_SWITCH=on")
    assert written(cli)["env"] == {"MY_SWITCH": "on"}
    assert written(cli)["env_from_host"] == sorted(SECRETS)
    assert "--keep-env" in done.stdout
    assert [value for value in SECRETS.values() if value in done.stdout + done.stderr] == []


def test_keep_env_stores_a_value_and_update_holds_on_to_it(cli, index, monkeypatch):
    kept = {"MY_MODEL": "google/bert-base", "MY_OWN": "a b", "DB_PASS": "hunter2"}
    options = [word for name in kept for word in ("--keep-env", name)]
    stack = "py3.10,MY_MODEL=google/bert-base,DB_PASS=hunter2,MY_OTHER=a/b"
    assert "MY_OWN" in cli("pin", stack, *options, code=2).stderr
    assert "DB_PASS looks like a credential" in cli("pin", stack, *options, MY_OWN="a b").stdout
    assert written(cli)["env"] == kept
    index.add("lib", "1.0")
    cli("pin", "--update", "--with", "lib")
    assert written(cli)["env"] == kept
    assert written(cli)["env_from_host"] == ["MY_OTHER"]
    # A new value has not been vetted.
    cli("pin", "--update", f"envmatrix.lock,MY_OWN={TOKEN}")
    assert written(cli)["env_from_host"] == ["MY_OTHER", "MY_OWN"]
    monkeypatch.chdir(cli.folder)
    monkeypatch.setattr(os, "environ", cli.environ | {"MY_OTHER": "c/d"})
    envmatrix.pin(update=True, keep_env="MY_OTHER")
    assert written(cli)["env"]["MY_OTHER"] == "c/d"


@pytest.mark.parametrize("is_of_the_host", [True, False])
def test_a_secret_that_a_workload_quotes_is_masked_everywhere(
    cli, labs, group, plain, workload, is_of_the_host
):
    # The second copy lies across the place where a reason is cut short.
    work = workload(
        "token = os.environ['HF_TOKEN']\n"
        "print('using', token); subprocess.run(['env'])\n"
        "raise ValueError(f'bad token {token} ' + '.' * 255 + token)"
    )
    cli.environ |= labs("folder").variables | ({"HF_TOKEN": TOKEN} if is_of_the_host else {})
    stack = plain if is_of_the_host else f"{plain},HF_TOKEN={TOKEN}"
    done = cli("run", stack, *work, code=4)
    assert "bad token ****" in " ".join(done.stdout.split())
    cli("report", "-o", "report.html")
    cli("report", "-o", "report.md")
    cli("registry", "push", group, "--run")
    registry = Path(labs("folder").variables["ENVMATRIX_REGISTRY"])
    assert files_with("bad token ****", registry)
    assert files_with("using ****", cli.home)
    assert TOKEN[:8] not in done.stdout + done.stderr
    assert files_with(TOKEN[:8], cli.home, cli.folder, registry) == []


def test_a_secret_among_a_commands_arguments_is_masked_in_its_output(cli, plain):
    script = cli.write("train.py", "import sys; sys.exit(f'unknown options {sys.argv}')")
    arguments = ("python", script, "--api-key", "letmein", "--db=pg://me:hunter2@db")
    arguments += ("--store", "Server=db;Password=correct")
    done = cli("run", plain, "--", *arguments, code=4)
    assert "unknown options" in done.stdout
    for secret in ("letmein", "hunter2", "correct"):
        assert secret not in done.stdout + done.stderr
        assert files_with(secret, cli.home) == []


def test_a_suggested_command_takes_a_secret_from_the_shell(cli, stacks, workload):
    work = workload("if STACK == 'b': spend(0.02)")
    good, bad = (f"{stack},HF_TOKEN={TOKEN}" for stack in stacks[:2])
    said = cli("bisect", "--from", good, "--to", bad, *work).stdout
    suggested = re.findall(r"^ +envmatrix (shell .*)", said, re.M)[-1]
    echo = ["sh", "-c", f"echo {suggested}"]
    typed = subprocess.check_output(echo, env={"HF_TOKEN": TOKEN}, text=True)
    assert typed.endswith(f",HF_TOKEN={TOKEN},MY_STACK=a\n")
    assert subprocess.run(echo, env={}, capture_output=True).returncode != 0
    pasted = cli("exec", f"{stacks[0]},HF_TOKEN=****", "--", "true", code=2)
    assert '"$HF_TOKEN"' in pasted.stderr


def test_a_pin_with_a_secret_is_not_pushed_but_one_that_was_still_opens(cli, index, labs, group):
    cli.environ |= labs("folder").variables
    cli("pin", "py3.10,DB_PASS=hunter2", "--keep-env", "DB_PASS")
    assert "credential in DB_PASS" in cli("registry", "push", f"{group}/x", code=2).stderr
    pin = cli.folder / "envmatrix.lock"
    pin.write_text(pin.read_text().replace("DB_PASS", "DB_MODE"))
    cli("registry", "push", f"{group}/x")
    for stored in files_with("DB_MODE = ", Path(cli.environ["ENVMATRIX_REGISTRY"])):
        Path(stored).write_text(Path(stored).read_text().replace("DB_MODE", "DB_PASS"))
    assert "hunter2" not in cli("registry", "pull", f"{group}/x").stdout
    assert written(cli)["env"] == {"DB_PASS": "hunter2"}


@pytest.mark.parametrize("origin", ["registry", "bundle"])
def test_a_strangers_pin_warns_before_it_builds_a_local_folder(cli, index, labs, group, origin):
    cli.environ |= labs("folder").variables
    for name, text in project("mine", "0.1").items():
        cli.write(f"mine/{name}", text)
    cli("pin", "py3.10", "-e", "mine")
    if origin == "registry":
        cli("registry", "push", f"{group}/x")
        (warning,) = json.loads(cli("registry", "pull", f"{group}/x", "--json").stdout)["warnings"]
        assert f"builds mine from '{cli.folder}/mine'" in warning
        source = (f"registry:{group}/x",)
    else:
        cli("export", "envmatrix.lock", "--format", "bundle", "-o", "lab.tar")
        source = ("--bundle", "lab.tar")
    cli.write("mine/backend.py", "raise SystemExit('the code has run')")
    shutil.rmtree(cli.home / "cache" / "uv")
    said = cli("sync", *source, "--into", "venv", code=4).stderr
    assert re.search(r"warning: .*builds mine.*\nerror: ", said, re.S)


def test_check_warns_of_a_changed_file_before_it_runs_it(cli, index, workload):
    cli("run", "py3.10", *workload("if precision == 'fp32': spend(0.02)"))
    cli("pin", "py3.10")
    assert "warning" not in cli("check").stderr
    # It ends envmatrix, which then has no chance to say anything afterwards.
    workload("os.kill(os.getppid(), 9)")
    assert "warning: work.py has changed" in cli("check", code=-9).stderr
