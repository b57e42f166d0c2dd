"""What every command has: JSON, a schema, exit codes, completion and a Python function.

A new command is held to all of it, unless it is added to one of the lists of exceptions.
"""

import re
import shutil
import signal
import sys
import typing
from pathlib import Path

import click
import pytest
import typing_extensions
import write_schemas
from click.shell_completion import ShellComplete
from support.options import COMMANDS, REFUSED, fields_of
from support.paths import FORMATS
from support.schemas import schema

import envmatrix
from envmatrix import cli as command_line
from envmatrix.formats import pins

DOCS = Path(__file__).parents[2] / "docs"
LEAVES = [name for name, command in COMMANDS.items() if not isinstance(command, click.Group)]

# These print something else than a result.
WITHOUT_JSON = {"completion", "exec", "registry serve", "schema", "shell"}
WITH_JSON = [name for name in LEAVES if name not in WITHOUT_JSON]
# These look after files and the machine. The registry's types are in the server's /openapi.json.
WITHOUT_SCHEMA = {
    *("build", "diff", "export", "gc", "hosts", "import", "list", "matrix", "report", "verify"),
    *(name for name in LEAVES if name.startswith("registry ")),
}
WITH_SCHEMA = [name for name in WITH_JSON if name not in WITHOUT_SCHEMA]
WITH_FUNCTION = [name for name in WITH_SCHEMA if name not in ("check", "doctor")]

# In an empty folder with no registry, each of these is a mistake. Any other is one with no words.
MISTAKES = {
    "completion": "csh",
    "diff": "tf2.9 tf1",
    "doctor": "--log absent.log",
    "exec": "tf1 -- true",
    "export": "tf1 --format requirements",
    "gc": "--older-than soon",
    "hosts": "--wait soon",
    "import": "absent.txt",
    "list": "extra",
    "matrix": "absent.yaml",
    "registry restore": "absent.tar",
    "registry serve": "--port many",
    "registry token list": "extra",
    "selftest": "--budget soon",
    "shell": "tf1",
}


def offered(line):
    *words, typed = line.split(" ")
    completer = ShellComplete(command_line.envmatrix, {}, "envmatrix", "_ENVMATRIX_COMPLETE")
    return completer.get_completions(words, typed)


def documented(page, first_cell):
    """The words in backticks in the rows of a table that start like this."""
    rows = re.findall(rf"^\| `{first_cell}\b.*", (DOCS / page).read_text(), re.M)
    return set(re.findall(r"\w+", " ".join(rows)))


@pytest.mark.parametrize("name", WITH_JSON)
def test_a_result_can_be_had_as_json(name):
    assert "--json" in [flag for option in COMMANDS[name].params for flag in option.opts]
    assert documented("json.md", name.split()[0])


@pytest.mark.parametrize("name", WITH_SCHEMA)
def test_a_result_has_a_schema_whose_keys_are_documented(name):
    result = schema("result")
    title = write_schemas.RESULTS[name].__name__
    assert {"$ref": f"#/$defs/{title}"} in result["anyOf"]
    keys = result["$defs"][title]["properties"]
    assert keys.pop("format")["const"] == 1
    inherited = documented("json.md", "run") if name == "bisect" else set()
    assert keys.keys() - documented("json.md", name) - inherited == set()


@pytest.mark.parametrize("name", WITH_FUNCTION)
def test_a_function_takes_every_option_and_returns_the_result(name):
    hints = typing.get_type_hints(getattr(envmatrix, name))
    assert hints.pop("return") is write_schemas.RESULTS[name]
    assert set(hints) - {"options"} <= documented("scripting.md", name)
    if "options" in hints:
        (keywords,) = typing_extensions.get_args(hints.pop("options"))
        hints |= keywords.__annotations__
    renamed = {"bisect": {"causes": "no_causes"}, "upgrade": {"packages": "names"}}.get(name, {})
    typed = {renamed.get(keyword, keyword) for keyword in hints} - {"env"}
    assert typed == fields_of(name)


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("keyword", sorted(REFUSED["upgrade"]))
def test_a_function_ignores_no_keyword_that_its_command_lacks(keyword):
    value = True if keyword in ("conda", "refresh") else "six"
    with pytest.raises(envmatrix.BadInput, match=r"^upgrade "):
        envmatrix.upgrade(**{keyword: value})


@pytest.mark.usefixtures("here")
@pytest.mark.parametrize("name", LEAVES)
def test_a_mistake_exits_with_2_and_is_told_on_stderr_alone(name, monkeypatch, capsys):
    as_json = ["--json"] if name in WITH_JSON else []
    words = [*name.split(), *as_json, *MISTAKES.get(name, "").split()]
    monkeypatch.setattr(sys, "argv", ["envmatrix", *words])
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit) as ended:
        command_line.main()
    out, err = capsys.readouterr()
    assert ended.value.code == 2, err
    assert not out
    assert "error: " in err.lower()


@pytest.fixture
def project(cli, here):
    """A folder with a pin, and a home with a run."""
    shutil.copy(FORMATS / "pin-1.lock", cli.folder / "envmatrix.lock")
    (cli.home / "state" / "runs" / "20240101-000000-abcd").mkdir(parents=True)


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("name", LEAVES)
def test_tab_offers_the_stacks_runs_and_files_that_a_command_takes(name):
    command = COMMANDS[name]
    context = click.Context(command)
    for parameter in command.params:
        kinds = set(re.findall(r"[A-Z]+", parameter.metavar or ""))
        if "STACK" in kinds:
            assert "tf2.9" in [one.value for one in parameter.shell_complete(context, "tf2.")]
        elif "RUN" in kinds and name != "reduce":  # that takes only the runs with findings
            assert len(parameter.shell_complete(context, "2024")) == 1, parameter.name
        elif kinds & {"DIR", "FILE", "FOLDER", "PATH", "PIN"}:
            found = parameter.shell_complete(context, "./")
            assert [one.type for one in found] in (["file"], ["dir"]), parameter.name


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("line", ["upgrade ", "pin --update --without "])
def test_tab_offers_the_pins_packages(line):
    pinned = pins.read(FORMATS / "pin-1.lock").lock.versions
    assert pinned
    assert [one.value for one in offered(line)] == sorted(pinned)


@pytest.mark.usefixtures("project")
def test_tab_offers_no_package_of_a_pin_that_cannot_be_read(cli):
    cli.write("damaged.lock", "format = ")
    assert offered("upgrade --pin damaged.lock ") == []
    assert offered("upgrade --pin absent.lock ") == []


def test_tab_offers_the_shells_variables(monkeypatch):
    monkeypatch.setenv("MY_OWN_SWITCH", "on")
    assert [one.value for one in offered("pin --keep-env MY_OWN")] == ["MY_OWN_SWITCH"]
