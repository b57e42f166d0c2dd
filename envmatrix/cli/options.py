"""Options that mean the same in every command that has them."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import BadInput
from envmatrix.model import units
from envmatrix.model.secrets import redact_command

if TYPE_CHECKING:
    from envmatrix.executors.slurm.executor import SlurmExecutor
    from envmatrix.model.image import Imaging
    from envmatrix.model.stack import Dependencies
    from envmatrix.workflows.method import Method
    from envmatrix.workflows.workspace import Workspace

F = TypeVar("F", bound=Callable[..., Any])
Options = dict[str, Any]

PATH = click.Path(path_type=Path, readable=False)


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


def all_of(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def as_json(command: F) -> F:
    return click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")(
        command
    )


def output(help: str) -> Callable[[F], F]:
    return click.option("-o", "--output", type=PATH, metavar="FILE", help=help)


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
            type=click.Choice(["venv", "docker", "apptainer"], case_sensitive=False),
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
            "--env",
            "passed",
            metavar="NAME",
            multiple=True,
            help="Pass one of your variables into containers.",
        ),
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
            type=click.Choice(["local", "slurm"], case_sensitive=False),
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
            multiple=True,
            help="dense, conv, depthwise, upsample, norm, attention (the standard benchmark); "
            "a model such as resnet-50, or `models` for all seven; or your own file.",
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


def workspace(options: Options) -> Workspace:
    from envmatrix.workflows.workspace import Workspace

    return Workspace(
        TERMINAL,
        options.get("device", "cpu"),
        options.get("max_disk"),
        options.get("refresh", False),
        options.get("backend", "venv"),
        _imaging(options),
    )


@contextmanager
def measuring_in(options: Options) -> Iterator[Workspace]:
    with cluster(options, found := workspace(options)) as found.cluster:
        yield found


@contextmanager
def cluster(options: Options, place: Workspace) -> Iterator[SlurmExecutor | None]:
    from dataclasses import replace

    from envmatrix.workflows import settings

    saved = settings.read()
    given = {key: options[key] for key in vars(saved.slurm) if options[key]}
    if (options["executor"] or saved.executor) == "local":
        if given:
            flag = next(iter(given)).replace("_", "-")
            raise BadInput(f"--{flag} is for Slurm", "add --executor slurm")
        yield None
        return
    if place.backend_name == "docker":
        raise BadInput("Docker would escape what Slurm allots to a job", "pass --backend apptainer")
    from envmatrix.executors.slurm.executor import connected

    chosen = replace(saved.slurm, **given | {"sbatch": saved.slurm.sbatch + options["sbatch"]})
    with connected(chosen, place.shelf, command_line(), TERMINAL) as executor:
        yield executor


def _imaging(options: Options) -> Imaging:
    from envmatrix.model.image import REFERENCE, Imaging, Mount, hides_the_image

    base, mounts = options.get("base"), []
    if base and not (REFERENCE.fullmatch(base) or (base.isprintable() and Path(base).exists())):
        raise BadInput(
            "--base is not an image's name", "write it like ubuntu:22.04, with no password"
        )
    for text in options.get("mounts", ()):
        path = Path(re.sub(":r[ow]$", "", text)).expanduser().absolute()
        if not path.exists():
            raise BadInput(f"--mount: there is no {path}", "write it like /data or /data:ro")
        mounts.append(Mount(os.path.normpath(path), writable=not text.endswith(":ro")))
        if hides_the_image(mounts[-1].path):
            raise BadInput(f"--mount: {path} would hide the image's own", "name a folder below it")
    for name in options.get("passed", ()):
        if name not in os.environ:
            raise BadInput(
                f"--env: {name.partition('=')[0]} is not one of your variables",
                "export it first, or give it in the stack, as in tf2.14,MY_NAME=1",
            )
    return Imaging(base, tuple(mounts), options.get("passed", ()))


def dependencies(options: Options) -> Dependencies:
    from envmatrix.matrix.requirements import gather

    return gather(options["packages"], options["requirements"], options["editable"], TERMINAL)


def dependency_flags(options: Options) -> list[str]:
    """What the user added to every stack, as they gave it, for a command that we suggest."""
    flags = {"packages": "--with", "requirements": "-r", "editable": "-e"}
    flags |= {"mounts": "--mount", "passed": "--env"}
    pairs = [(flag, value) for key, flag in flags.items() for value in options[key]]
    if options["backend"] != "venv":
        pairs += [("--backend", options["backend"]), ("--base", options["base"])]
    return [word for flag, value in pairs if value for word in (flag, str(value))]


def method(options: Options, standard: bool = True) -> Method:
    """With no workload named, it is of the `standard` benchmark, or of nothing."""
    from envmatrix.model.measurement import AS_IS, Command
    from envmatrix.workflows import workloads
    from envmatrix.workflows.method import Method

    precision = options["precision"]
    if not options["command"]:
        if options.get("extract"):
            raise BadInput("--extract needs a command", "add one, as in -- python train.py")
        chosen = workloads.chosen(options["workloads"]) if standard or options["workloads"] else ()
    elif options["workloads"]:
        raise BadInput("give --workload or a command, not both")
    else:
        if options["batch_size"]:
            raise BadInput("--batch-size cannot reach into a command", "pass it as an argument")
        reading = {key: options[key] for key in ("extract", "warmup", "samples") if key in options}
        command = Command(options["command"], **reading)
        chosen = (workloads.of_command(command),)
        precision = precision if workloads.reads_precision(command) else AS_IS
    limits = (options["threads"], options["timeout"])
    return Method(chosen, precision, *limits, options.get("metric", "time"), options["batch_size"])


def show_parts(as_json: bool, text: str, /, **parts: object) -> None:
    """For a result whose JSON is just its values."""
    from envmatrix.report.registry import document

    TERMINAL.show(parts, as_json, lambda _: document(**parts), lambda _: text)


def command_line() -> str:
    return shlex.join(redact_command(sys.argv[1:]))
