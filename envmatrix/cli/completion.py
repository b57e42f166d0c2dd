"""What Tab offers, and the command that sets it up."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from envmatrix.errors import BadInput, EnvmatrixError
from envmatrix.model.choices import WORKLOAD_GROUPS, WORKLOAD_NAMES

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_SHELLS = ("bash", "zsh", "fish")


@click.command(short_help="Print the script that sets up Tab completion.")
@click.argument("shell", type=click.Choice(_SHELLS, case_sensitive=False), required=False)
def completion(shell: str | None) -> None:
    """Tab then completes commands, options, releases, workloads and files. The default is $SHELL.

    \b
    Example:
      envmatrix completion bash >> ~/.bashrc
    """
    from click.shell_completion import get_completion_class

    shell = shell or Path(os.environ.get("SHELL", "")).name
    if shell not in _SHELLS or not (kind := get_completion_class(shell)):
        raise BadInput("cannot tell your shell from $SHELL", f"name one of: {', '.join(_SHELLS)}")
    root = click.get_current_context().find_root().command
    click.echo(kind(root, {}, "envmatrix", "_ENVMATRIX_COMPLETE").source())


def stacks(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    from envmatrix.model import versions
    from envmatrix.model.stack import PREFIXES
    from envmatrix.stacks import catalogue

    names = ["current"]
    for framework, prefix in PREFIXES.items():
        for release in catalogue.framework(framework).releases:
            series = prefix + versions.series(release.version)
            names.append(series)
            if typed.startswith(f"{series}."):
                names.append(prefix + release.version)
    return _offered(dict.fromkeys(names), typed)


def workloads(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    return _offered((*WORKLOAD_NAMES, *WORKLOAD_GROUPS), typed)


def matrices(_: click.Context, __: click.Parameter, typed: str) -> list[CompletionItem]:
    from envmatrix.stacks.matrix_file import ready_matrices

    return _offered(ready_matrices(), typed)


def runs(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [run.name for run in _run_folders(typed)]


def searches(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    """The runs that looked for findings."""
    from envmatrix.store import subjects

    return [run.name for run in _run_folders(typed) if subjects.are_kept(run)]


def packages(context: click.Context, _: click.Parameter, typed: str) -> list[str]:
    """The packages of the pin that the command would change."""
    from envmatrix.formats import pins
    from envmatrix.model.pin import DEFAULT_PIN

    named = context.params.get("pin") or context.params.get("output")
    try:
        names = pins.read(Path(named or DEFAULT_PIN)).lock.versions
    except (EnvmatrixError, OSError):  # the command itself will say what is wrong
        return []
    return sorted(name for name in names if name.startswith(typed))


def variables(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return sorted(name for name in os.environ if name.startswith(typed))


def _run_folders(typed: str) -> list[Path]:
    from envmatrix.store.home import Home

    return sorted(run for run in Home.default().runs.glob("*") if run.name.startswith(typed))


def _offered(names: Iterable[str], typed: str) -> list[CompletionItem]:
    """A shell takes either our words or its own files, so those here are added to the words."""
    from click.shell_completion import CompletionItem

    if not (fitting := [name for name in names if name.startswith(typed)]):
        return [CompletionItem(typed, "file")]
    files = sorted(path.name for path in Path().glob("[!.]*") if path.name.startswith(typed))
    return [CompletionItem(name) for name in (*fitting, *files)]
