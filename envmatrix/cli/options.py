"""Options that mean the same in every command that has them."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from envmatrix.cli import completion
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import BadInput
from envmatrix.model import units
from envmatrix.model.choices import BUILT_IN, BackendName, ExecutorName

F = TypeVar("F", bound=Callable[..., Any])
Options = dict[str, Any]

PATH = click.Path(path_type=Path, readable=False)


class Measuring(click.Command):
    """What follows `--` is the command to time, and not more stacks."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        context.allow_extra_args = True
        rest = super().parse_args(context, args[:cut])
        if rest and not context.resilient_parsing:
            ends = "stacks go after --from and --to, and " * (self.name == "bisect")
            raise BadInput(f"unexpected argument {rest[0]!r}", f"{ends}a command goes after --")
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


def all_of(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def stack(*names: str, **settings: Any) -> Callable[[F], F]:
    """An argument or an option that names a stack."""
    declare = click.option if names[0].startswith("-") else click.argument
    settings.setdefault("metavar", "STACK")
    return declare(*names, shell_complete=completion.stacks, **settings)


def pin(command: F) -> F:
    path = click.Path(readable=False)
    return click.argument("file", metavar="[PIN]", type=path, required=False)(command)


def as_json(command: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")(
        command
    )


def output(help: str) -> Callable[[F], F]:
    return click.option("-o", "--output", type=PATH, metavar="FILE", help=help)


def matrix(command: F) -> F:
    return click.option(
        "--matrix",
        metavar="FILE",
        help="A matrix file, or a ready matrix's name.",
        shell_complete=completion.matrices,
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


def device(command: F) -> F:
    return click.option(
        "--device",
        type=click.Choice(["auto", "gpu", "cpu"], case_sensitive=False),
        default="auto",
        help="auto is the GPU if this host has one.",
    )(command)


def placing(command: F) -> F:
    return all_of(
        device,
        click.option(
            "--backend",
            type=click.Choice(get_args(BackendName), case_sensitive=False),
            default="venv",
            help="Build a virtualenv (the default), or an image.",
        ),
        click.option(
            "--base",
            metavar="IMAGE",
            envvar="ENVMATRIX_BASE",
            help="What an image is built on (default: debian:12-slim).",
        ),
        click.option(
            "--mount",
            "mounts",
            metavar="PATH[:ro]",
            multiple=True,
            help="Let containers see a folder, at the same path.",
        ),
        click.option(
            "--pass-env",
            "passed",
            metavar="NAME",
            multiple=True,
            help="Pass one of your variables into containers.",
        ),
        # Released, so it stays. It is not shown, since in `verify` it names a folder.
        click.option("--env", "passed", multiple=True, hidden=True),
        max_disk,
    )(command)


def executing(command: F) -> F:
    return all_of(
        quantity(
            "--timeout",
            units.parse_duration,
            "TIME",
            "For an import, a warm-up or a step.",
            default="5m",
        ),
        clustering,
    )(command)


def clustering(command: F) -> F:
    def passed(name: str, metavar: str, help: str) -> Callable[[F], F]:
        return click.option(f"--{name}", metavar=metavar, help=f"For Slurm: {help}.")

    return all_of(
        click.option(
            "--executor",
            type=click.Choice(get_args(ExecutorName), case_sensitive=False),
            help="Where to measure (default: local, or as in your config file).",
        ),
        passed("partition", "NAME", "as in sbatch"),
        passed("gres", "GRES", "as in sbatch (default: gpu:1, where the nodes have any)"),
        passed("constraint", "FEATURES", "as in sbatch"),
        passed("account", "NAME", "as in sbatch"),
        passed("time", "TIME", "each job's limit, as in sbatch (default: 1:00:00)"),
        passed("mem", "SIZE", "as in sbatch"),
        click.option(
            "--sbatch",
            metavar="ARGUMENT",
            multiple=True,
            help="Any other, as in --sbatch=--qos=high.",
        ),
        click.option(
            "--max-jobs", type=click.IntRange(1), metavar="N", help="At once (default: 4)."
        ),
    )(command)


def building(command: F) -> F:
    path = click.Path(path_type=Path)
    return all_of(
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


def training(command: F) -> F:
    return all_of(
        click.option(
            "--workload",
            "workloads",
            metavar="NAME|FILE",
            shell_complete=completion.workloads,
            multiple=True,
            help=f"{', '.join(BUILT_IN)} (the standard benchmark); "
            "a model such as resnet-50, or `models` for all of them; or your own file.",
        ),
        click.option(
            "--precision",
            type=click.Choice(["fp16", "bf16", "fp32"], case_sensitive=False),
            default="fp16",
            show_default=True,
            help="fp32 always runs too, as the control.",
        ),
        click.option(
            "--batch-size",
            type=click.IntRange(1, 1 << 24),
            metavar="N",
            help="For built-in workloads, and a model() with synthetic data.",
        ),
        click.option(
            "--threads",
            type=click.IntRange(1, 4096),
            metavar="N",
            help="CPU threads for each worker (default: one for built-in workloads).",
        ),
        executing,
    )(command)


def measuring(command: F) -> F:
    return all_of(
        training,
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
    )(command)


def show_parts(as_json: bool, text: str, /, **parts: object) -> None:
    """For a result whose JSON is just its values."""
    from envmatrix.report.registry import document

    TERMINAL.show(parts, as_json, lambda _: document(**parts), lambda _: text)
