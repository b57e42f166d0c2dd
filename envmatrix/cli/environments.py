"""`matrix`, `build`, `exec`, `shell`, `list`, `gc` and `schema`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from envmatrix.cli import completion
from envmatrix.cli import options as shared
from envmatrix.cli.request import Request
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import UNAVAILABLE
from envmatrix.model import units


@click.command(short_help="List a matrix's stacks, and why others are left out.")
@click.argument("file", shell_complete=completion.matrices)
@shared.as_json
def matrix(file: str, as_json: bool) -> None:
    """List the stacks of a matrix FILE, and each combination left out with its reason.

    FILE may also be a ready matrix: keras-2, keras-3, cuda-11 or cudnn-9.

    \b
    Example:
      envmatrix matrix cuda-11
    """
    from envmatrix.report import documents, stacks
    from envmatrix.workflows.stacks import list_matrix

    TERMINAL.show(list_matrix(file), as_json, documents.listing, stacks.listing)


@click.command(short_help="Build stacks, and check that they load.")
@shared.stack("names", metavar="[STACK]...", nargs=-1)
@shared.matrix
@click.option(
    "--push", metavar="REPOSITORY", help="Push each image there, and note its digest in the pin."
)
@shared.building
@shared.as_json
def build(push: str | None, **options: Any) -> int:
    """Build each stack, import its framework and load its CUDA libraries.

    --device gpu also works on a host with no GPU, such as a login node.

    \b
    Examples:
      envmatrix build tf2.9 tf2.14 --device gpu
      envmatrix build --matrix lab.yaml --backend docker
    """
    from envmatrix.report import documents, stacks
    from envmatrix.workflows.build import build

    request = Request(options)
    wanted = request.stacks()
    if push is None:
        result = build(request.workspace, wanted)
    else:
        from envmatrix.workflows.pins import push_images as pushing

        result = pushing.push(request.workspace, wanted, push)
    TERMINAL.show(result, options["as_json"], documents.builds, stacks.builds)
    return UNAVAILABLE if any(built.failure for built in result) else 0


@click.command("exec", short_help="Run a command inside a stack.")
@shared.stack("name")
@click.argument(
    "command", metavar="-- COMMAND...", nargs=-1, required=True, type=click.Path(readable=False)
)
@shared.building
def execute(name: str, command: tuple[str, ...], **options: Any) -> None:
    """Run a command inside a stack, building it first if need be.

    \b
    Example:
      envmatrix exec tf2.9 --with pillow -- python train.py
    """
    _enter(name, command, Request(options))


@click.command(short_help="Start a shell inside a stack.")
@shared.stack("name")
@shared.building
def shell(name: str, **options: Any) -> None:
    """Start your shell inside a stack. Leave it with `exit`.

    \b
    Example:
      envmatrix shell tf2.9
    """
    _enter(name, None, Request(options))


def _enter(name: str, command: Sequence[str] | None, request: Request) -> None:
    from envmatrix.workflows.exec import enter

    enter(request.workspace, request.stack(name), command)


@click.command("list", short_help="List the environments, images and runs on this machine.")
@shared.as_json
def list_stored(as_json: bool) -> None:
    """List the environments, images and runs on this machine.

    \b
    Example:
      envmatrix list
    """
    from envmatrix.report import documents, stacks
    from envmatrix.workflows.gc import inventory

    TERMINAL.show(inventory(Request({}).workspace), as_json, documents.inventory, stacks.inventory)


@click.command(short_help="Remove environments and images that are no longer used.")
@shared.quantity(
    "--older-than",
    units.parse_duration,
    "TIME",
    "Remove what was last used before this.",
    default="30d",
)
@click.option("--all", "everything", is_flag=True, help="Remove all that is not in use right now.")
@shared.max_disk
@click.option("--dry-run", is_flag=True, help="Only say what would be removed.")
@shared.as_json
def gc(older_than: float, everything: bool, dry_run: bool, **options: Any) -> None:
    """Free disk space. Locks and runs stay, so a removed environment comes back the same.

    \b
    Example:
      envmatrix gc --max-disk 10GB
    """
    from envmatrix.report import documents, stacks
    from envmatrix.workflows.gc import collect

    result = collect(
        Request(options).workspace, -float("inf") if everything else older_than, dry_run
    )
    TERMINAL.show(result, options["as_json"], documents.collection, stacks.collection)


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
