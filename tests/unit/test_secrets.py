"""No secret reaches a pin, a log or a report, and nobody's code runs unannounced."""

import json
import os
import random
import re
import shutil
import string
import subprocess
import uuid
from itertools import pairwise
from pathlib import Path

import pytest
import tomli
from hypothesis import given
from hypothesis import strategies as st
from support.indexes import project

import envmatrix
from envmatrix.model import secrets
from envmatrix.model.masking import Mask
from envmatrix.report import layout
from envmatrix.rounds.log import WorkerLog

TOKEN = "hf_kQ3vZ8xW1pLm9TbR7yNc2JdF"
SECRETS = {
    "HF_TOKEN": TOKEN,
    "OPENAI_APIKEY": "letmein",
    "DB_PASS": "hunter2",
    "MYSQL_PWD": "123456",
    "GITHUB_PAT": "opensesame",
    "PGPASS": "swordfish",
    "NVIDIA_API_KEY": "nvapi",
    "MY_ALERTS": "https://chat.example.org/services/T000/B000/abcdef",
    "MY_STORE": "Server=db;User Id=sa;Password=correct",
    "MY_DB": "postgresql://lab:horse@db/runs",
    "MY_GO_DB": "lab:battery@tcp(db)/runs",
    "MY_FEED": "ftp://feed.example.org?api_key=staple",
    "MY_HEADER": "Bearer abcdefghij",
    "MY_THING": "sk-7Hq2Lx9Vb4Nz6Rt1",
    "TF_MY_THING": "sk-7Hq2Lx9Vb4Nz6Rt1",
}
SETTINGS = {
    "MY_SWITCH": "on",
    "MAX_TOKENS": "4096",
    "LEARNING_RATE": "1e-3",
    "MY_ARCH": "resnet50v2",
    "MY_DEVICE": "cuda:0",
    "MY_POLICY": "mixed_float16",
    "TOKENIZERS_PARALLELISM": "false",
    "CUDA_VISIBLE_DEVICES": "",
    "CUBLAS_WORKSPACE_CONFIG": ":4096:8",
    "KMP_AFFINITY": "granularity=fine,compact,1,0",
    "PYTHONWARNINGS": "ignore::DeprecationWarning",
    "PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb:128,expandable_segments:True",
    "TORCH_CUDA_ARCH_LIST": "8.0;8.6+PTX",
    "XLA_FLAGS": "--xla_gpu_enable_triton_gemm=false --xla_disable_hlo_passes=layout-assignment",
    "TF_AUTO_MIXED_PRECISION_GRAPH_REWRITE_DENYLIST_ADD": "DepthwiseConv2dNativeBackpropFilter",
}


def files_with(secret, *folders):
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [str(path) for path in paths if secret.encode() in path.read_bytes()]


def written(cli):
    return tomli.loads((cli.folder / "envmatrix.lock").read_text())


@pytest.mark.parametrize(("name", "value"), SECRETS.items())
def test_a_secret_is_neither_stored_nor_shown(name, value):
    assert secrets.is_private(name, value)
    shown = "postgresql://****@db/runs" if name == "MY_DB" else "****"
    assert secrets.shown_value(name, value) == shown
    assert secrets.redact_command([f"tf2.9,{name}={value}"]) == [f"tf2.9,{name}={shown}"]
    assert layout.command(f"tf2.9,{name}={shown},a=1") == f'tf2.9,{name}="${{{name}:?}}",a=1'


@pytest.mark.parametrize(("name", "value"), SETTINGS.items())
def test_a_plain_setting_is_stored(name, value):
    assert not secrets.is_private(name, value)


@pytest.mark.parametrize("value", ["google/bert-base", "--fast --steps=3", "/data/x8f7s9d2k1"])
def test_other_words_and_paths_are_shown_but_not_stored(value):
    assert secrets.is_private("MY_CHOICE", value)
    assert secrets.shown_value("MY_CHOICE", value) == value


def test_a_command_with_no_secret_is_recorded_as_it_is():
    words = ["docker:a/b:tag@sha256:ab", "--extract", r"per token: (\d+)", "--max-tokens", "512"]
    words += ["--key-dim", "1024", "--key-dim=64", "--use-auth-token", "true"]
    assert secrets.redact_command(words) == words


@pytest.mark.parametrize(
    "words",
    [
        ["sh", "-c", "python train.py --api-key 'letmein1' --epochs 2"],
        ["sh", "-c", "MY_TOKEN=letmein1 python train.py"],
        ["-H", "Authorization: Bearer letmein1"],
    ],
)
def test_a_secret_inside_one_word_of_a_command_is_masked(words):
    assert "letmein1" not in " ".join(secrets.redact_command(words))
    assert Mask({}, command=words).text("got letmein1.") == "got ****."


@pytest.mark.parametrize("stack", ["py3.10,PASSWORD=letmein", "absent.lock,HF_TOKEN=letmein"])
def test_an_error_does_not_repeat_a_secret_that_it_could_not_read(cli, stack):
    assert "letmein" not in cli("run", stack, code=2).stderr


def test_a_random_key_is_secret_under_any_name():
    chance = random.Random(0)
    alphabets = (string.ascii_letters + string.digits, string.hexdigits[:16], string.ascii_letters)
    keys = [
        "".join(chance.choices(a, k=n)) for a in alphabets for n in (32, 40) for _ in range(300)
    ]
    keys += (str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(300))
    assert [key for key in keys if not secrets.is_private("MY_THING", key)] == []
    assert [key for key in keys if not secrets.is_secret("TF_THING", key)] == []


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


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("DB_PASS", "it's\\odd", repr("it's\\odd")),
        ("MY_DB", "postgresql://lab:h%40rse@db/runs", "password h@rse refused"),
        ("MY_ALERTS", SECRETS["MY_ALERTS"], "retries exceeded: /services/T000/B000/abcdef"),
        ("MY_STORE", SECRETS["MY_STORE"], "{'Password': 'correct'}"),
        ("DEPLOY_KEY", f"-----BEGIN-----\n{TOKEN}\n-----END-----", f"line 2: {TOKEN}"),
    ],
)
def test_a_secret_is_masked_in_part_and_as_it_is_quoted(name, value, said):
    assert "****" in Mask({name: value}).text(said)


def test_the_hosts_ordinary_variables_garble_no_log():
    host = {"USER": "ab12cd34", "PWD": "/home/ab12cd34", "USE_AUTH": "true", "DB_PASS": "port"}
    host |= {"HF_TOKEN_PATH": "/home/ab12cd34", "VIRTUAL_ENV": "/envs/3f2a9c0d3f2a9c0d"}
    text = 'File "/home/ab12cd34/a.py", from /envs/3f2a9c0d3f2a9c0d: import is true'
    assert Mask(host).text(text) == text


@given(st.lists(st.integers(0, 70_100), max_size=3), st.integers(69_990, 70_030))
def test_a_secret_is_masked_wherever_the_output_is_cut(tmp_path_factory, cuts, last_cut):
    path = tmp_path_factory.mktemp("log") / "log"
    log, said = WorkerLog(path, Mask({"HF_TOKEN": TOKEN})), b"\xff" * 70_000 + TOKEN.encode() + b"!"
    ends = sorted({0, *cuts, last_cut, 80_000})
    for start, end in pairwise(ends):
        os.write(log.inlet, said[start:end])
        with log._copying:
            log._copy()
    os.close(log.inlet)
    log.flush()
    assert path.read_bytes() == b"\xff" * 70_000 + b"****!"


def test_a_suggested_command_takes_a_secret_from_the_shell(cli, stacks, workload):
    work = workload("if STACK == 'b': spend(0.02)")
    good, bad = (f"{stack},HF_TOKEN={TOKEN}" for stack in stacks[:2])
    said = cli("bisect", "--from", good, "--to", bad, *work).stdout
    suggested = re.findall(r"^ +envmatrix (exec .*)", said, re.M)[-1]
    echo = ["sh", "-c", f"echo {suggested}"]
    typed = subprocess.check_output(echo, env={"HF_TOKEN": TOKEN}, text=True)
    assert f",HF_TOKEN={TOKEN},MY_STACK=a " in typed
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
