"""What each workflow can be asked, as typed values. The commands and the API both fill these.

A field has the name of its keyword in the API. `keywords.fill` reads each value by its type, and
what concerns several options at once is checked here.
"""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from envmatrix.errors import BadInput
from envmatrix.keywords import Between, Quantity, Variable
from envmatrix.model import defaults, units
from envmatrix.model.choices import (
    BackendName,
    Better,
    DeviceChoice,
    Direction,
    ExecutorName,
    ExportFormat,
    Metric,
    Precision,
    Role,
)
from envmatrix.model.image import REFERENCE, ContainerOptions, Mount, hides_the_image

Seconds = Annotated[float, Quantity(units.parse_duration)]
Share = Annotated[float, Quantity(units.parse_share)]

_FEWEST_STEPS = 30  # the first 16 are the warm-up
_THRESHOLD = units.parse_share(defaults.THRESHOLD)
_BUDGET = units.parse_duration(defaults.BUDGET)
_UPGRADE_BUDGET = units.parse_duration(defaults.UPGRADE_BUDGET)
_TIMEOUT = units.parse_duration(defaults.TIMEOUT)
_WAIT = units.parse_duration(defaults.WAIT)
_OLDER_THAN = units.parse_duration(defaults.OLDER_THAN)


# The groups that several commands share.


@dataclass(frozen=True, kw_only=True)
class CacheOptions:
    max_disk: Annotated[int | None, Quantity(units.parse_size), Variable("ENVMATRIX_MAX_DISK")] = (
        None
    )


@dataclass(frozen=True, kw_only=True)
class BackendOptions(CacheOptions):
    """These say what a lock is built as, and for which device."""

    device: DeviceChoice = defaults.DEVICE
    backend: BackendName = defaults.BACKEND
    base: Annotated[str | None, Variable("ENVMATRIX_BASE")] = None
    mounts: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()

    def containers(self) -> ContainerOptions:
        """What these options say of images and containers, checked against this host."""
        if self.base and not _is_image(self.base):
            raise BadInput(
                "--base is not an image's name", "write it like ubuntu:22.04, with no password"
            )
        mounts = tuple(map(_mount, self.mounts))
        for name in self.pass_env:
            if name not in os.environ:
                raise BadInput(
                    f"--pass-env: {name.partition('=')[0]} is not one of your variables",
                    "export it first, or give it in the stack, as in tf2.14,MY_NAME=1",
                )
        return ContainerOptions(self.base, mounts, self.pass_env)


@dataclass(frozen=True, kw_only=True)
class StackOptions(BackendOptions):
    """These say what joins every stack, and whether its lock may come from the cache."""

    packages: tuple[str, ...] = ()
    requirements: tuple[Path, ...] = ()
    editable: tuple[Path, ...] = ()
    conda: bool = False
    refresh: bool = False

    def as_flags(self) -> list[str]:
        """The words that give a suggested command the same stacks."""
        given: dict[str, tuple[object, ...]] = {
            "--with": self.packages,
            "-r": self.requirements,
            "-e": self.editable,
            "--mount": self.mounts,
            "--pass-env": self.pass_env,
        }
        if self.backend != "venv":
            given |= {"--backend": (self.backend,), "--base": (self.base,)}
        words = ["--conda"] if self.conda else []
        for flag, values in given.items():
            for value in filter(None, values):
                words += [flag, str(value)]
        return words


@dataclass(frozen=True, kw_only=True)
class ExecutorOptions:
    """These say where rounds run. One that is None takes its value from the config file."""

    executor: ExecutorName | None = None
    partition: str | None = None
    gres: str | None = None
    constraint: str | None = None
    account: str | None = None
    time: str | None = None
    mem: str | None = None
    sbatch: tuple[str, ...] = ()
    max_jobs: Annotated[int | None, Between(1)] = None


@dataclass(frozen=True, kw_only=True)
class TestbedOptions(BackendOptions, ExecutorOptions):
    """These say how stacks are built for measuring, and where they are measured."""

    timeout: Seconds = _TIMEOUT


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(StackOptions, TestbedOptions):
    """These say what is run in each stack."""

    workloads: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    precision: Precision | None = None  # the default one, which is never imposed on a script
    batch_size: Annotated[int | None, Between(1, 1 << 24)] = None
    threads: Annotated[int | None, Between(1, 4096)] = None

    def __post_init__(self) -> None:
        if self.command and self.workloads:
            raise BadInput("give --workload or a command, not both")
        if self.command and self.batch_size:
            raise BadInput("--batch-size cannot reach into a command", "pass it as an argument")


@dataclass(frozen=True, kw_only=True)
class MeasuringOptions(TrainingOptions):
    """These say what is measured of it."""

    matrix: str | None = None
    metric: Metric = defaults.METRIC
    better: Better | None = None
    steps: Annotated[int | None, Between(_FEWEST_STEPS, 10_000_000)] = None
    extract: str | None = None
    warmup: Annotated[int, Between(0)] = defaults.WARMUP
    samples: Annotated[int, Between(1)] = defaults.SAMPLES

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.extract and not self.command:
            raise BadInput("--extract needs a command", "add one, as in -- python train.py")
        self._check_score()
        self._check_command()
        if self.steps and self.metric == "startup":
            raise BadInput("--metric startup ends with the first step", "leave --steps out")
        if self.steps and self.command and self.extract != "steps":
            raise BadInput(
                "--steps needs to see the steps of the command",
                "add --extract steps, or choose how many extracted figures count with --samples",
            )

    def _check_command(self) -> None:
        """Of a command, only what its output shows is seen, unless --extract steps looks inside."""
        if not self.command or self.extract == "steps":
            return
        if self.metric == "leak":
            raise BadInput(
                "--metric leak needs to see the steps of the command",
                "use --extract steps, or --metric memory for its peak",
            )
        if self.metric == "startup" and not self.extract:
            raise BadInput(
                "--metric startup needs to see the first step of the command",
                "add --extract steps, keras or tqdm, or a pattern for the line of a step",
            )
        if self.metric == "score" and self.extract in (None, "keras", "tqdm"):
            raise BadInput(
                "--metric score needs a number from the command",
                r"use --extract 'accuracy: ([\d.]+)' --better higher, "
                "or --extract steps for its loss",
            )

    def _check_score(self) -> None:
        is_extracted = self.extract not in (None, "steps", "keras", "tqdm")
        if self.better and self.metric != "score":
            raise BadInput("--better says which way a score improves", "add --metric score")
        if self.metric == "score" and is_extracted and not self.better:
            raise BadInput(
                "--metric score needs to know which way the extracted number improves",
                "add --better higher, as for an accuracy, or --better lower, as for a loss",
            )


# The options of each command.


@dataclass(frozen=True, kw_only=True)
class BisectOptions(MeasuringOptions):
    first: str | None = None
    last: str | None = None
    find: Direction = defaults.FIND
    threshold: Annotated[float | None, Quantity(units.parse_share)] = None
    budget: Seconds = _BUDGET
    no_causes: bool = False
    every_patch: bool = False


@dataclass(frozen=True, kw_only=True)
class RunOptions(MeasuringOptions):
    stacks: tuple[str, ...] = ()
    rounds: Annotated[int, Between(1, 1000)] = defaults.ROUNDS


@dataclass(frozen=True, kw_only=True)
class DoctorOptions(TrainingOptions):
    stack: str | None = None
    log: Path | None = None
    steps: Annotated[int | None, Between(1, 10_000_000)] = None

    def __post_init__(self) -> None:
        has_work = self.workloads or self.command
        if self.log and (self.stack or has_work or self.steps):
            raise BadInput("--log only reads a file", "leave the stack and the workload out")
        if self.steps and not has_work:
            raise BadInput("--steps needs a workload", "add --workload FILE, or a script after --")
        super().__post_init__()


@dataclass(frozen=True, kw_only=True)
class ReduceOptions(CacheOptions):
    run: str | None = None
    output: Path = Path(defaults.REPRODUCER)
    finding: Annotated[int | None, Between(1)] = None
    budget: Seconds = _BUDGET
    whole_workload: bool = False


@dataclass(frozen=True, kw_only=True)
class SelftestOptions:
    stack: str | None = None
    output: Path = Path(defaults.SELFTEST_REPORT)
    only: tuple[str, ...] = ()
    budget: Annotated[float | None, Quantity(units.parse_duration)] = None
    device: DeviceChoice = defaults.DEVICE


@dataclass(frozen=True, kw_only=True)
class HostsOptions(ExecutorOptions):
    refresh: bool = False
    wait: Seconds = _WAIT


@dataclass(frozen=True, kw_only=True)
class BuildOptions(StackOptions):
    stacks: tuple[str, ...] = ()
    matrix: str | None = None
    push: str | None = None


@dataclass(frozen=True, kw_only=True)
class ExecOptions(StackOptions):
    stack: str
    command: tuple[str, ...] = ()  # with none, it is the user's shell


@dataclass(frozen=True, kw_only=True)
class GcOptions(CacheOptions):
    older_than: Seconds = _OLDER_THAN
    everything: bool = False
    dry_run: bool = False


@dataclass(frozen=True, kw_only=True)
class PinOptions(StackOptions):
    stack: str | None = None
    output: Path | None = None
    last_good: bool = False
    update: bool = False
    without: tuple[str, ...] = ()
    keep_env: tuple[str, ...] = ()
    strict: bool = False

    def __post_init__(self) -> None:
        if self.without and not self.update:
            raise BadInput(
                "--without changes a pin", "add --update; a new stack has to be pinned first"
            )
        if not (self.stack or self.update or self.last_good):
            raise BadInput("no stack was named", "name one, such as current, or pass --last-good")


@dataclass(frozen=True, kw_only=True)
class SyncOptions(BackendOptions):
    pin: str | None = None
    into: Path | None = None
    bundle: Path | None = None


@dataclass(frozen=True, kw_only=True)
class CheckOptions(TestbedOptions):
    pin: str | None = None
    stack: str | None = None  # to hold to the pin's evidence, in place of the pin's own
    workload_files: tuple[Path, ...] = ()
    threshold: Share = _THRESHOLD


@dataclass(frozen=True, kw_only=True)
class UpgradeOptions(MeasuringOptions):
    names: tuple[str, ...] = ()  # of the packages to move; with none, all
    pin: str | None = None
    dry_run: bool = False
    push: str | None = None
    threshold: Annotated[float | None, Quantity(units.parse_share)] = None
    budget: Seconds = _UPGRADE_BUDGET

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dry_run and self.push:
            raise BadInput("give --dry-run or --push, not both")
        if self.matrix or self.packages or self.requirements or self.editable:
            raise BadInput("upgrade only moves what the pin has", "add to it with `pin --update`")
        if self.conda or self.refresh:
            raise BadInput("upgrade starts from the pin's lock", "leave conda and refresh out")


@dataclass(frozen=True, kw_only=True)
class ExportOptions(StackOptions):
    stack: str
    format: ExportFormat
    output: Path | None = None
    into: Path | None = None

    @property
    def file(self) -> Path | None:
        """Where the export is written. A form that is text has no file unless one is named."""
        usual = {"bundle": Path("envmatrix-bundle.tar"), "dockerfile": Path("envmatrix-image")}
        return self.output or usual.get(self.format)


@dataclass(frozen=True, kw_only=True)
class ImportOptions(StackOptions):
    file: str
    output: Path | None = None
    revisions: bool = False
    strict: bool = False

    def __post_init__(self) -> None:
        if self.revisions and self.output:
            raise BadInput(
                "--revisions only lists",
                f"pin one with `envmatrix pin {shlex.quote(self.file)}@revN`",
            )


@dataclass(frozen=True, kw_only=True)
class PushOptions(CacheOptions):
    name: str
    pin: str | None = None
    with_files: bool = False
    note: str = ""
    tags: tuple[str, ...] = ()
    run: str | None = None  # empty for the last run
    device: DeviceChoice = defaults.DEVICE


@dataclass(frozen=True, kw_only=True)
class TagOptions:
    reference: str
    tag: str
    undo: bool = False
    remove: bool = False

    def __post_init__(self) -> None:
        if self.undo and self.remove:
            raise BadInput("give --undo or --remove, not both")


@dataclass(frozen=True, kw_only=True)
class FlagOptions:
    target: str | None = None
    run: str | None = None
    reason: str | None = None
    use: str | None = None
    group: str | None = None


@dataclass(frozen=True, kw_only=True)
class DatabaseOptions:
    """These say where a server keeps the registry."""

    database: str | None = None
    data: Path | None = None


@dataclass(frozen=True, kw_only=True)
class ServeOptions(DatabaseOptions):
    host: str = defaults.HOST
    port: Annotated[int, Between(0, 65535)] = defaults.PORT
    tls_cert: Path | None = None
    tls_key: Path | None = None
    is_open: bool = False

    def __post_init__(self) -> None:
        if self.tls_key and not self.tls_cert:
            raise BadInput("--tls-key needs --tls-cert")


@dataclass(frozen=True, kw_only=True)
class TokenOptions(DatabaseOptions):
    user: str
    role: Role
    groups: tuple[str, ...] = ()
    expires: Annotated[float | None, Quantity(units.parse_duration)] = None


def _is_image(base: str) -> bool:
    """Whether it is an image's name, or the path of an Apptainer image."""
    return bool(REFERENCE.fullmatch(base)) or (base.isprintable() and Path(base).exists())


def _mount(text: str) -> Mount:
    path = Path(re.sub(":r[ow]$", "", text)).expanduser().absolute()
    if not path.exists():
        raise BadInput(f"--mount: there is no {path}", "write it like /data or /data:ro")
    mount = Mount(os.path.normpath(path), writable=not text.endswith(":ro"))
    if hides_the_image(mount.path):
        raise BadInput(f"--mount: {path} would hide the image's own", "name a folder below it")
    return mount
