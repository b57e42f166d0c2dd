"""`matrix`, `build`, `exec`, `shell`, `list`, `gc` and `schema`."""

from __future__ import annotations

import click

from envmatrix.cli import completion, flags
from envmatrix.cli.help import GroupedCommand
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import UNAVAILABLE
from envmatrix.model import defaults


@click.command(short_help="List a matrix's stacks, and why others are left out.")
@click.argument("file", shell_complete=completion.matrices)
@flags.as_json
def matrix(file: str, as_json: bool) -> None:
    """List the stacks of a matrix FILE, and each combination left out with its reason.

    FILE may also be a ready matrix: keras-2, keras-3, cuda-11 or cudnn-9.

    \b
    Example:
      envmatrix matrix cuda-11
    """
    from envmatrix.report import documents, stacks
    from envmatrix.workflows.matrix import list_matrix

    TERMINAL.show(list_matrix(file), as_json, documents.listing, stacks.listing)


@click.command(cls=GroupedCommand, short_help="Build stacks, and check that they load.")
@flags.stack("stacks", metavar="[STACK]...", nargs=-1)
@flags.matrix
@click.option(
    "--push", metavar="REPOSITORY", help="Push each image there, and note its digest in the pin."
)
@flags.stack_options
@flags.as_json
def build(as_json: bool, **given: object) -> int:
    """Build each stack, import its framework and load its CUDA libraries.

    --device gpu also works on a host with no GPU, such as a login node.

    \b
    Examples:
      envmatrix build tf2.9 tf2.14 --device gpu
      envmatrix build --matrix lab.yaml --backend docker
    """
    from envmatrix.options import BuildOptions
    from envmatrix.report import documents, stacks
    from envmatrix.workflows.build import build

    result = build(flags.filled(BuildOptions, given), TERMINAL)
    TERMINAL.show(result, as_json, documents.builds, stacks.builds)
    return UNAVAILABLE if any(built.failure for built in result) else 0


@click.command("exec", cls=GroupedCommand, short_help="Run a command inside a stack.")
@flags.stack("stack")
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True, type=flags.FILE)
@flags.stack_options
def execute(**given: object) -> None:
    """Run a command inside a stack, building it first if need be.

    \b
    Example:
      envmatrix exec tf2.9 --with pillow -- python train.py
    """
    _execute(given)


@click.command(cls=GroupedCommand, short_help="Start a shell inside a stack.")
@flags.stack("stack")
@flags.stack_options
def shell(**given: object) -> None:
    """Start your shell inside a stack. Leave it with `exit`.

    \b
    Example:
      envmatrix shell tf2.9
    """
    _execute(given)


def _execute(given: dict[str, object]) -> None:
    from envmatrix.options import ExecOptions
    from envmatrix.workflows.exec import execute

    execute(flags.filled(ExecOptions, given), TERMINAL)


@click.command("list", short_help="List the environments, images and runs on this machine.")
@flags.as_json
def list_stored(as_json: bool) -> None:
    """List the environments, images and runs on this machine.

    \b
    Example:
      envmatrix list
    """
    from envmatrix.report import documents, stacks
    from envmatrix.workflows.gc import inventory

    TERMINAL.show(inventory(TERMINAL), as_json, documents.inventory, stacks.inventory)


@click.command(short_help="Remove environments and images that are no longer used.")
@flags.with_default(
    "--older-than", defaults.OLDER_THAN, "Remove what was last used before this.", metavar="TIME"
)
@click.option("--all", "everything", is_flag=True, help="Remove all that is not in use right now.")
@flags.max_disk
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@flags.as_json
def gc(as_json: bool, **given: object) -> None:
    """Free disk space. Locks and runs stay, so a removed environment comes back the same.

    \b
    Example:
      envmatrix gc --max-disk 10GB
    """
    from envmatrix.options import GcOptions
    from envmatrix.report import documents, stacks
    from envmatrix.workflows.gc import collect

    result = collect(flags.filled(GcOptions, given), TERMINAL)
    TERMINAL.show(result, as_json, documents.collection, stacks.collection)


@click.command(short_help="Print the JSON Schema of matrices, pins or results.")
@click.argument("name", type=click.Choice(["matrix", "pin", "result"], case_sensitive=False))
def schema(name: str) -> None:
    """An editor completes and checks a file with it. For YAML, make this the file's first line:

    \b
      # yaml-language-server: $schema=matrix.schema.json

    \b
    Example:
      envmatrix schema matrix > matrix.schema.json
    """
    from importlib.resources import files

    TERMINAL.print((files("envmatrix.schemas") / f"{name}.json").read_text("utf-8").rstrip())


COMMANDS = (matrix, build, execute, shell, list_stored, gc, schema)
