"""Flags that mean the same in every command that has them. `options.py` checks their values."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

from envmatrix.cli import completion
from envmatrix.cli.help import GroupedCommand
from envmatrix.errors import BadInput
from envmatrix.model import defaults
from envmatrix.model.choices import (
    BUILT_IN,
    EXTENDED,
    BackendName,
    Better,
    DeviceChoice,
    ExecutorName,
    Metric,
    Precision,
)
from envmatrix.model.secrets import redact_command

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(readable=False)  # so that Tab offers files
PATH = click.Path(path_type=Path, readable=False)


class MeasuringCommand(GroupedCommand):
    """This command takes what follows `--` as the program to time, and not as more stacks."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        cut = args.index("--") if "--" in args else len(args)
        context.allow_extra_args = True
        rest = super().parse_args(context, args[:cut])
        if rest and not context.resilient_parsing:
            hint = "a command goes after --"
            if self.name == "bisect":
                hint = f"stacks go after --from and --to, and {hint}"
            raise BadInput(f"unexpected argument {rest[0]!r}", hint)
        context.params["command"] = tuple(args[cut + 1 :])
        return rest

    def collect_usage_pieces(self, context: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(context), "[-- COMMAND...]"]


def filled(kind: type[T], given: Mapping[str, object]) -> T:
    """`keywords.fill`, imported only once a command runs."""
    from envmatrix.keywords import fill

    return fill(kind, given)


def command_line() -> str:
    """What the user typed, without secrets. A run is recorded under it."""
    return shlex.join(redact_command(sys.argv[1:]))


def one_of(literal: object) -> click.Choice[str]:
    return click.Choice(get_args(literal), case_sensitive=False)


def with_default(flag: str, default: object, help: str, **settings: Any) -> Callable[[F], F]:
    return click.option(flag, default=default, show_default=True, help=help, **settings)


def all_of(*flags: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for flag in reversed(flags):
            command = flag(command)
        return command

    return apply


def stack(*names: str, **settings: Any) -> Callable[[F], F]:
    """An argument or an option that names a stack."""
    declare = click.option if names[0].startswith("-") else click.argument
    settings.setdefault("metavar", "STACK")
    return declare(*names, shell_complete=completion.stacks, **settings)


def output(help: str) -> Callable[[F], F]:
    return click.option("-o", "--output", type=PATH, metavar="FILE", help=help)


def budget(default: str) -> Callable[[F], F]:
    help = "Start no round after this much measuring."
    return with_default("--budget", default, help, metavar="TIME")


def only_if_given(context: click.Context, flag: click.Parameter, value: T) -> T | None:
    source = context.get_parameter_source(flag.name or "")
    return None if source == click.core.ParameterSource.DEFAULT else value


def _for_slurm(flag: str, metavar: str, help: str = "as in sbatch") -> Callable[[F], F]:
    return click.option(flag, metavar=metavar, help=f"For Slurm: {help}.")


pin = click.argument("pin", metavar="[PIN]", type=FILE, required=False)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
matrix = click.option(
    "--matrix",
    metavar="FILE",
    help="A matrix file, or a ready matrix's name.",
    shell_complete=completion.matrices,
)
max_disk = click.option(
    "--max-disk",
    metavar="SIZE",
    help="Keep the cache within this, such as 20GB, by evicting what was least recently used.",
)
threshold = with_default(
    "--threshold", defaults.THRESHOLD, "The smallest change that counts.", metavar="PERCENT"
)
threshold_or_spread = with_default(
    "--threshold",
    defaults.THRESHOLD,
    "The smallest change that counts. For a score, its spread between seeds decides.",
    metavar="PERCENT",
    callback=only_if_given,
)
device = click.option(
    "--device",
    type=one_of(DeviceChoice),
    default=defaults.DEVICE,
    help="auto is the GPU if this host has one.",
)
timeout = with_default(
    "--timeout", defaults.TIMEOUT, "For an import, a warm-up or a step.", metavar="TIME"
)

# Each group below fills the class of its name in `envmatrix.options`, or a part of one.

backend_options = all_of(
    device,
    click.option(
        "--backend",
        type=one_of(BackendName),
        default=defaults.BACKEND,
        help="Build a virtualenv (the default), or an image.",
    ),
    click.option(
        "--base", metavar="IMAGE", help="What an image is built on (default: debian:12-slim)."
    ),
    click.option(
        "--mount",
        "mounts",
        type=FILE,
        metavar="PATH[:ro]",
        multiple=True,
        help="Let containers see a folder, at the same path.",
    ),
    click.option(
        "--pass-env",
        metavar="NAME",
        multiple=True,
        help="Pass one of your variables into containers.",
        shell_complete=completion.variables,
    ),
    # Released, so it stays. It is not shown, since in `verify` it names a folder.
    click.option("--env", "pass_env", multiple=True, hidden=True),
    max_disk,
)

stack_options = all_of(
    click.option(
        "--with",
        "packages",
        metavar="PACKAGE",
        multiple=True,
        help="Add a package to every stack: pillow, or conda-forge::ffmpeg.",
    ),
    click.option(
        "-r",
        "--requirements",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="Add a requirements file.",
    ),
    click.option(
        "-e", "--editable", type=PATH, metavar="DIR", multiple=True, help="Add a project, editable."
    ),
    click.option(
        "--conda", is_flag=True, help="Keep conda's builds, and do not turn them into wheels."
    ),
    backend_options,
    click.option("--refresh", is_flag=True, help="Resolve again, rather than reuse the lock."),
)

strict = click.option(
    "--strict", is_flag=True, help="Exit 1, and write no pin, if anything named cannot be kept."
)

executor_options = all_of(
    click.option(
        "--executor",
        type=one_of(ExecutorName),
        help="Where to measure (default: local, or as in your config file).",
    ),
    _for_slurm("--partition", "NAME"),
    _for_slurm("--gres", "GRES", "as in sbatch (default: gpu:1, where the nodes have any)"),
    _for_slurm("--constraint", "FEATURES"),
    _for_slurm("--account", "NAME"),
    _for_slurm("--time", "TIME", "each job's limit, as in sbatch (default: 1:00:00)"),
    _for_slurm("--mem", "SIZE"),
    click.option(
        "--sbatch", metavar="ARGUMENT", multiple=True, help="Any other, as in --sbatch=--qos=high."
    ),
    click.option("--max-jobs", metavar="N", help="At once (default: 4)."),
)

workload_options = all_of(
    click.option(
        "--workload",
        "workloads",
        metavar="NAME|FILE",
        shell_complete=completion.workloads,
        multiple=True,
        help=f"{', '.join(BUILT_IN)} (the standard benchmark); "
        f"{', '.join(EXTENDED)}, or `extended` for those five; "
        "a model such as resnet-50, or `models` for all of them; or your own script, "
        "notebook or workload file.",
    ),
    with_default(
        "--precision",
        defaults.PRECISION,
        "fp32 always runs too, as the control. A script keeps its own precision unless this is "
        "given.",
        type=one_of(Precision),
        callback=only_if_given,
    ),
    click.option(
        "--batch-size",
        metavar="N",
        help="For built-in workloads, and a model() with synthetic data.",
    ),
    click.option(
        "--threads",
        metavar="N",
        help="CPU threads for each worker (default: one for built-in workloads).",
    ),
    timeout,
    executor_options,
)

training_options = all_of(workload_options, stack_options)

metric_options = all_of(
    with_default(
        "--metric",
        defaults.METRIC,
        "Step time, peak memory, the time to the end of the first step, memory gained each step, "
        "or a score: the number that --extract finds, or else the last loss.",
        type=one_of(Metric),
    ),
    click.option("--better", type=one_of(Better), help="Which way a score improves."),
    click.option(
        "--steps",
        metavar="N",
        help=f"Follow a workload for so many steps (default: {defaults.STEPS}, for your own).",
    ),
    click.option(
        "--extract",
        metavar="REGEX",
        help="Time a COMMAND by the time or rate that this finds in its output, and stop it "
        "early. `keras` and `tqdm` read those progress bars, and `steps` finds the training loop "
        "from inside. With --metric score, the last number that it finds is the score.",
    ),
    with_default("--warmup", defaults.WARMUP, "Extracted samples to skip.", metavar="N"),
    with_default("--samples", defaults.SAMPLES, "Extracted samples to keep.", metavar="N"),
)

measuring_options = all_of(matrix, metric_options, training_options)
