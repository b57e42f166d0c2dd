"""The Python API, the schemas and shell completion."""

import json
import logging
import os
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import jsonschema
import pytest
import tomli
import write_schemas
import yaml
from support.host import unavailable
from support.paths import FORMATS

import envmatrix
from envmatrix import api
from envmatrix.cli import measuring
from envmatrix.matrix.file import ready_matrices


@pytest.fixture
def here(cli, monkeypatch):
    """This process, as it is set up for `cli`."""
    monkeypatch.chdir(cli.folder)
    for name in os.environ.keys() - cli.environ:
        monkeypatch.delenv(name)
    for name, value in cli.environ.items():
        monkeypatch.setenv(name, value)


def schema(name):
    return json.loads((files("envmatrix.schemas") / f"{name}.json").read_text())


def test_a_script_bisects_pins_and_syncs(cli, index, here, workload, caplog, capfd):
    index.add("lib", "1.0", code="COST = 0")
    index.add("lib", "2.0", code="COST = 0.02")
    _, file = workload("import lib; spend(lib.COST * (precision == 'fp16'))")
    with caplog.at_level(logging.INFO, "envmatrix"):
        found = envmatrix.bisect("py3.10,lib=1.0", "py3.10,lib=2.0", workloads=[Path(file)])
    assert [cause["component"] for cause in found["findings"][0]["causes"]] == ["lib"]
    pinned = envmatrix.pin(last_good=True)
    synced = envmatrix.sync(pinned["file"], into=Path("my venv"))
    assert synced["stack"]["packages"] == {"lib": "1.0"}
    timed = envmatrix.run(synced["folder"], rounds=1, command=["python", "-c", "import lib"])
    assert timed["results"][0]["seconds"] > 0
    for document in (found, pinned, synced, timed):
        jsonschema.validate(document, schema("result"))
    assert ("Round 1" in caplog.text, capfd.readouterr()) == (True, ("", ""))
    assert cli.json("list")["runs"][0]["command"] == (
        "bisect --from=py3.10,lib=1.0 --to=py3.10,lib=2.0 --workload=work.py"
    )


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: envmatrix.bisect("tf2.14", "tf2.9"), envmatrix.BadInput, "reversed"),
        (lambda: envmatrix.bisect("tf2.9", "tf2.14", threshold=0.2), envmatrix.BadInput, "0.2"),
        (lambda: envmatrix.run("tf2.9", precision="fp8"), envmatrix.BadInput, "fp8"),
        (lambda: envmatrix.run("tf2.9", rounds=0), envmatrix.BadInput, "rounds"),
        (lambda: envmatrix.run("--help"), envmatrix.BadInput, "cannot name a stack"),
        (lambda: envmatrix.run("tf2.9", command="python fit.py"), envmatrix.BadInput, "list"),
        (lambda: envmatrix.sync(packages=["six"]), TypeError, "packages"),
        (lambda: envmatrix.sync(), envmatrix.BadInput, "no envmatrix.lock"),
    ],
)
def test_bad_arguments_raise(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_every_option_of_a_measuring_command_is_a_typed_argument():
    typed = {*api._Measuring.__annotations__, "rounds", "json"} - {"command"}
    flags = {f"--{api._FLAGS.get(key, key).replace('_', '-')}" for key in typed}
    assert flags == {option.opts[-1] for option in measuring.run.params} - {"names"}


def test_the_schemas_are_current(cli):
    for name, text in write_schemas.texts().items():
        assert json.loads(cli("schema", name).stdout) == json.loads(text), "run write_schemas.py"


def test_the_schemas_accept_real_files_and_refuse_mistakes():
    pin = tomli.loads((FORMATS / "pin-1.lock").read_text())
    pin = json.loads(json.dumps(pin, default=str))
    jsonschema.validate(pin, schema("pin"))
    for path in ready_matrices().values():
        jsonschema.validate(yaml.safe_load(path.read_text()), schema("matrix"))
    for name, wrong in (
        ("pin", pin | {"format": 2}),
        ("matrix", {"axes": {"cudann": [8.1]}}),
        ("result", {"format": 1, "verdict": "none"}),
    ):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate(wrong, schema(name))


TAB = {
    "bash": "source <(envmatrix completion bash); COMP_WORDS=(envmatrix $T);"
    'COMP_CWORD=$(wc -w <<< $T); _envmatrix_completion envmatrix; echo "${COMPREPLY[*]}"',
    "zsh": "compdef() { :; }; compadd() { print -l -- ${(P)@[-1]}; };"
    "_describe() { print -l -- ${${(P)3}%%:*}; }; source <(envmatrix completion zsh);"
    "words=(envmatrix ${=T}); CURRENT=$#words; _envmatrix_completion",
    "fish": 'envmatrix completion fish | source; complete -C "envmatrix $T" | cut -f 1',
}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("bis", "bisect"),
        ("bisect --from tf2.14.", "tf2.14.0 tf2.14.1"),
        ("bisect --from tf2.9 --prec", "--precision"),
        ("run tf2.9 --workload res", "resnet-50 resnet-110 resize.py"),
        ("run --matrix keras", "keras-2 keras-3"),
        ("registry token cr", "create"),
    ],
)
@pytest.mark.parametrize("shell", TAB)
def test_tab_completes_in_a_real_shell(cli, shell, typed, offered):
    if not shutil.which(shell):
        unavailable(f"{shell} is not installed")
    cli.write("resize.py", "")
    environ = cli.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = [shell, "-c", TAB[shell]]
    said = subprocess.check_output(command, cwd=cli.folder, env=environ | {"T": typed}, text=True)
    assert sorted(said.split()) == sorted(offered.split())
