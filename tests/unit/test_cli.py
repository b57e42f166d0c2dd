"""The command's help, and what it imports at start-up."""

import re
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner
from support.options import COMMANDS, OF_COMMAND, fields_of

from envmatrix.cli import envmatrix


def help_of(command):
    words = [*command.split(), "--help"]
    return CliRunner().invoke(envmatrix, words, prog_name="envmatrix", terminal_width=78).output


def flags_by_heading(command):
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", help_of(command), re.M)
    return {title: re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.M) for title, text in sections}


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_an_example_and_fits_the_terminal(command):
    text = help_of(command)
    assert f"  envmatrix {command}" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("command", COMMANDS)
def test_each_help_has_every_option_once_and_no_long_list(command):
    lists = flags_by_heading(command).values()
    options = [one for one in COMMANDS[command].params if isinstance(one, click.Option)]
    shown = [option.opts[-1] for option in options if not option.hidden]
    assert sorted(flag for flags in lists for flag in flags) == sorted([*shown, "--help"])
    assert max(map(len, lists)) <= 13


def test_the_help_of_bisect_starts_with_what_most_need():
    heading, flags = next(iter(flags_by_heading("bisect").items()))
    assert heading == "Common options"
    assert flags[:3] == ["--from", "--to", "--workload"]


@pytest.mark.parametrize("name", OF_COMMAND)
def test_a_command_has_a_flag_for_each_of_its_typed_options(name):
    flags = {parameter.name for parameter in COMMANDS[name].params} - {"as_json"}
    fields = fields_of(name)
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
