"""The command's help, and what it imports at start-up."""

import dataclasses
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support.options import OF_COMMAND

from envmatrix.cli import envmatrix


def commands(group):
    for name, command in getattr(group, "commands", {}).items():
        yield name
        yield from (f"{name} {inner}" for inner in commands(command))


@pytest.mark.parametrize("command", list(commands(envmatrix)))
def test_each_help_has_an_example_and_fits_the_terminal(command):
    words = [*command.split(), "--help"]
    text = CliRunner().invoke(envmatrix, words, prog_name="envmatrix", terminal_width=78).output
    assert f"  envmatrix {command}" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("name", OF_COMMAND)
def test_a_command_has_a_flag_for_each_of_its_typed_options(name):
    command = envmatrix
    for word in name.split():
        command = command.commands[word]
    flags = {parameter.name for parameter in command.params} - {"as_json"}
    fields = {field.name for field in dataclasses.fields(OF_COMMAND[name])}
    assert flags - {"command"} == fields - {"command"}


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("envmatrix.cli", {"yaml", "packaging", "numpy", "requests", "dataclasses"}),
        ("envmatrix.workflows.exec", {"numpy", "requests", "pydantic", "rattler", "filelock"}),
    ],
)
def test_start_up_imports_nothing_heavy(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert module in loaded
    assert not unwanted & set(loaded)
