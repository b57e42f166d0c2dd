"""Options that mean the same in every command that has them."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import BadInput
from envmatrix.model import units
from envmatrix.model.secrets import redact_command

if TYPE_CHECKING:
    from envmatrix.model.stack import Dependencies
    from envmatrix.workflows.method import Method
    from envmatrix.workflows.workspace import Workspace

F = TypeVar("F", bound=Callable[..., Any])
Options = dict[str, Any]


class Measuring(click.Command):
    """What follows `--` is the command to time, and not more stacks."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(context, args[:cut])
        context.params["command"] = tuple(args[cut + 1 :])
        return rest

    def collect_usage_pieces(self, context: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(context), "[-- COMMAND...]"]


def quantity(
    flag: str, parse: Callable[[str], float], metavar: str, help: str, **settings: Any
) -> Callable[[F], F]:
    """An option with a unit, which must be above zero."""

    def convert(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
        try:
            value = None if text is None else parse(text)
        except BadInput as error:
            raise error.at(flag) from None
        if value == 0:
            raise BadInput(f"{flag} must be above zero")
        return value

    return click.option(
        flag, callback=convert, metavar=metavar, help=help, show_default=True, **settings
    )


def _all_of(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def as_json(command: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")(
        command
    )


def matrix(command: F) -> F:
    return click.option(
        "--matrix", metavar="FILE", help="A matrix file, or a ready matrix's name."
    )(command)


def max_disk(command: F) -> F:
    return quantity(
        "--max-disk",
        units.parse_size,
        "SIZE",
        "Keep the cache within this, such as 20GB, by evicting what was least recently used.",
        envvar="ENVMATRIX_MAX_DISK",
    )(command)


def threshold(command: F) -> F:
    return quantity(
        "--threshold", units.parse_share, "PERCENT", "The smallest step that counts.", default="20%"
    )(command)


def placing(command: F) -> F:
    return _all_of(
        click.option(
            "--device",
            type=click.Choice(["auto", "gpu", "cpu"], case_sensitive=False),
            default="auto",
            help="auto is the GPU if this host has one.",
        ),
        click.option(
            "--backend", type=click.Choice(["venv"]), default="venv", help="How to build."
        ),
        max_disk,
    )(command)


def executing(command: F) -> F:
    return _all_of(
        quantity(
            "--timeout",
            units.parse_duration,
            "TIME",
            "For an import, a warm-up or a step.",
            default="5m",
        ),
        click.option(
            "--executor", type=click.Choice(["local"]), default="local", help="Where to measure."
        ),
    )(command)


def building(command: F) -> F:
    path = click.Path(path_type=Path)
    return _all_of(
        click.option(
            "--with",
            "packages",
            metavar="PACKAGE",
            multiple=True,
            help="Add a package to every stack.",
        ),
        click.option(
            "-r",
            "--requirements",
            type=path,
            metavar="FILE",
            multiple=True,
            help="Add a requirements file.",
        ),
        click.option(
            "-e",
            "--editable",
            type=path,
            metavar="DIR",
            multiple=True,
            help="Add a project, editable.",
        ),
        placing,
        click.option("--refresh", is_flag=True, help="Resolve again, rather than reuse the lock."),
    )(command)


def measuring(command: F) -> F:
    return _all_of(
        click.option(
            "--workload",
            "workloads",
            metavar="NAME|FILE",
            multiple=True,
            help="dense, conv, depthwise, upsample, norm, attention (default: all six), "
            "or your own file.",
        ),
        click.option(
            "--precision",
            type=click.Choice(["fp16", "bf16", "fp32"], case_sensitive=False),
            default="fp16",
            show_default=True,
            help="fp32 always runs too, as the control.",
        ),
        click.option(
            "--metric",
            type=click.Choice(["time", "memory"], case_sensitive=False),
            default="time",
            show_default=True,
            help="Step time, or peak memory.",
        ),
        click.option(
            "--extract",
            metavar="REGEX",
            help="Time a COMMAND by the time or rate that this finds in its output, and stop it "
            "early. `keras` reads Keras's progress bar.",
        ),
        click.option(
            "--warmup",
            type=click.IntRange(0),
            default=2,
            metavar="N",
            show_default=True,
            help="Extracted samples to skip.",
        ),
        click.option(
            "--samples",
            type=click.IntRange(1),
            default=10,
            metavar="N",
            show_default=True,
            help="Extracted samples to keep.",
        ),
        click.option(
            "--threads",
            type=click.IntRange(1, 4096),
            metavar="N",
            help="CPU threads for each worker (default: one for the standard benchmark).",
        ),
        executing,
    )(command)


def workspace(options: Options) -> Workspace:
    from envmatrix.workflows.workspace import Workspace

    return Workspace(
        TERMINAL,
        options.get("device", "cpu"),
        options.get("max_disk"),
        options.get("refresh", False),
    )


def dependencies(options: Options) -> Dependencies:
    from envmatrix.matrix.requirements import gather

    return gather(options["packages"], options["requirements"], options["editable"], TERMINAL)


def dependency_flags(options: Options) -> list[str]:
    """The user's dependencies as they gave them, for a command that we suggest."""
    flags = {"packages": "--with", "requirements": "-r", "editable": "-e"}
    return [
        word for key, flag in flags.items() for value in options[key] for word in (flag, str(value))
    ]


def method(options: Options) -> Method:
    from envmatrix.model.measurement import AS_IS, Command
    from envmatrix.workflows import workloads
    from envmatrix.workflows.method import Method

    precision = options["precision"]
    if not options["command"]:
        if options["extract"]:
            raise BadInput("--extract needs a command", "add one, as in -- python train.py")
        chosen = workloads.chosen(options["workloads"])
    elif options["workloads"]:
        raise BadInput("give --workload or a command, not both")
    else:
        command = Command(
            options["command"], options["extract"], options["warmup"], options["samples"]
        )
        chosen = (workloads.of_command(command),)
        precision = precision if workloads.reads_precision(command) else AS_IS
    return Method(chosen, precision, options["threads"], options["timeout"], options["metric"])


def command_line() -> str:
    return shlex.join(redact_command(sys.argv[1:]))
