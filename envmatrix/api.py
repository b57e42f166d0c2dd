"""The Python API. Each function is the command of its name, and returns what `--json` prints.

It fills the same options as the command does, and calls the same workflow.
"""

from __future__ import annotations

import json
import logging
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from typing import TypeVar, cast

from typing_extensions import TypedDict, Unpack

from envmatrix import results
from envmatrix.errors import BadInput
from envmatrix.keywords import fill, flag_of, words_of
from envmatrix.model.choices import (
    BackendName,
    Better,
    DeviceChoice,
    Direction,
    ExecutorName,
    Metric,
    Precision,
)
from envmatrix.model.secrets import redact, redact_command
from envmatrix.options import (
    BisectOptions,
    PinOptions,
    ReduceOptions,
    RunOptions,
    SelftestOptions,
    SyncOptions,
    UpgradeOptions,
)
from envmatrix.report import documents, pin_documents
from envmatrix.workflows.os_errors import explained

T = TypeVar("T")
Text = str | os.PathLike[str]
Texts = Text | Sequence[Text]

# A flag's own name is a keyword too.
_ALIASES = {
    "env": "pass_env",
    "from": "first",
    "mount": "mounts",
    "to": "last",
    "with": "packages",
    "workload": "workloads",
}
_ARGUMENTS = {"stacks", "stack", "pin", "names"}  # these fields are never filled by a keyword


class _Placing(TypedDict, total=False):
    device: DeviceChoice
    backend: BackendName
    base: str
    mounts: Texts
    pass_env: Texts
    env: Texts  # the same as pass_env
    max_disk: str


class _Building(_Placing, total=False):
    packages: Texts
    requirements: Texts
    editable: Texts
    conda: bool
    refresh: bool


class _Workloads(TypedDict, total=False):
    """These keywords say what is measured, and where."""

    workloads: Texts
    command: Sequence[Text]
    extract: str
    warmup: int
    samples: int
    precision: Precision
    metric: Metric
    better: Better
    steps: int
    batch_size: int
    threads: int
    timeout: str
    executor: ExecutorName
    partition: str
    gres: str
    constraint: str
    account: str
    time: str
    mem: str
    sbatch: Texts
    max_jobs: int


class _Measuring(_Building, _Workloads, total=False):
    matrix: Text


class _Upgrading(_Placing, _Workloads, total=False):
    pass


def bisect(
    first: Text | None = None,
    last: Text | None = None,
    *,
    find: Direction | None = None,
    threshold: str | None = None,
    budget: str | None = None,
    causes: bool = True,
    every_patch: bool = False,
    **options: Unpack[_Measuring],
) -> results.Bisection:
    """Find each upgrade from one stack to another that is slower or fails, and its cause."""
    from envmatrix.workflows.bisect import workflow

    own = {"first": first, "last": last, "find": find, "threshold": threshold, "budget": budget}
    keywords = {**own, "no_causes": not causes, "every_patch": every_patch, **options}
    with _os_errors_explained():
        filled = _filled(BisectOptions, "bisect", keywords)
        result = workflow.bisect(filled, _Log(), _command_line(["bisect"], keywords))
    return _as_printed(documents.bisection(result))


def run(*stacks: Text, rounds: int | None = None, **options: Unpack[_Measuring]) -> results.Run:
    """Time each stack's training steps, at fp32 and at a lower precision."""
    from envmatrix.workflows import run as workflow

    names = _stack_names(stacks)
    keywords = {"rounds": rounds, **options}
    with _os_errors_explained():
        filled = _filled(RunOptions, "run", keywords, stacks=names)
        result = workflow.run(filled, _Log(), _command_line(["run", *names], keywords))
    return _as_printed(documents.table(result))


def pin(
    stack: Text | None = None,
    output: Text | None = None,
    *,
    last_good: bool = False,
    update: bool = False,
    without: Texts = (),
    keep_env: Texts = (),
    strict: bool = False,
    **options: Unpack[_Building],
) -> results.Pinned:
    """Save a stack, or the last bisect's last good one, as a file that rebuilds it exactly."""
    from envmatrix.workflows.pins import pin as workflow

    own = {
        "output": output,
        "last_good": last_good,
        "update": update,
        "without": without,
        "keep_env": keep_env,
    }
    with _os_errors_explained():
        filled = _filled(
            PinOptions, "pin", {**own, "strict": strict, **options}, stack=_stack_name(stack)
        )
        result = workflow.pin(filled, _Log())
    return _as_printed(pin_documents.pinned(result))


def sync(
    pin: Text | None = None,
    *,
    into: Text | None = None,
    bundle: Text | None = None,
    **options: Unpack[_Placing],
) -> results.Synced:
    """Rebuild a pin exactly, or repair what was built from it."""
    from envmatrix.workflows.pins import sync as workflow

    keywords = {"into": into, "bundle": bundle, **options}
    with _os_errors_explained():
        filled = _filled(SyncOptions, "sync", keywords, pin=_stack_name(pin))
        result = workflow.sync(filled, _Log())
    return _as_printed(pin_documents.synced(result))


def upgrade(
    *packages: str,
    pin: Text | None = None,
    dry_run: bool = False,
    push: str | None = None,
    threshold: str | None = None,
    budget: str | None = None,
    **options: Unpack[_Upgrading],
) -> results.Upgraded:
    """Move a pin to the newest releases that are no worse, and hold the others back."""
    from envmatrix.report import upgrade_documents
    from envmatrix.workflows.upgrade import workflow

    names = words_of(packages)
    own = {"dry_run": dry_run, "push": push, "threshold": threshold, "budget": budget}
    keywords = {**own, **options}
    with _os_errors_explained():
        filled = _filled(UpgradeOptions, "upgrade", keywords, names=names, pin=_stack_name(pin))
        command_line = _command_line(["upgrade", *names], {"pin": pin, **keywords})
        result = workflow.upgrade(filled, _Log(), command_line)
    return _as_printed(upgrade_documents.upgraded(result))


def reduce(
    run: Text | None = None,
    output: Text | None = None,
    *,
    finding: int | None = None,
    budget: str | None = None,
    whole_workload: bool = False,
    max_disk: str | None = None,
) -> results.Reduced:
    """Cut a run's finding down to a short, verified script, and write a bug report around it."""
    from envmatrix.report import reduction
    from envmatrix.workflows.reduce import workflow

    keywords = {"run": run, "output": output, "finding": finding, "budget": budget}
    with _os_errors_explained():
        others = {"whole_workload": whole_workload, "max_disk": max_disk}
        result = workflow.reduce(_filled(ReduceOptions, "reduce", {**keywords, **others}), _Log())
    return _as_printed(reduction.document(result))


def selftest(
    stack: Text | None = None,
    output: Text | None = None,
    *,
    only: Texts = (),
    budget: str | None = None,
    device: DeviceChoice | None = None,
) -> results.Selftest:
    """Try envmatrix itself on this host, with commands whose right answers are known."""
    from envmatrix.report import selftest as report
    from envmatrix.workflows.selftest import workflow

    keywords = {"output": output, "only": only, "budget": budget, "device": device}
    with _os_errors_explained():
        filled = _filled(SelftestOptions, "selftest", keywords, stack=_stack_name(stack))
        result = workflow.selftest(filled, _Log())
    return _as_printed(report.document(result))


class _Log:
    """The API's progress goes to the logger `envmatrix`."""

    _logger = logging.getLogger("envmatrix")

    def status(self, text: str, remaining: float | None = None) -> None:
        self._logger.debug(redact(text))

    def notice(self, text: str) -> None:
        self._logger.info(redact(text))

    def warning(self, text: str) -> None:
        self._logger.warning(redact(f"warning: {text}"))


def _filled(kind: type[T], function: str, keywords: Mapping[str, object], **arguments: object) -> T:
    known = {field.name for field in fields(kind)} - _ARGUMENTS  # type: ignore[arg-type]
    given = dict(arguments)
    for keyword, value in keywords.items():
        name = _ALIASES.get(keyword, keyword.replace("-", "_"))
        if name not in known:
            raise TypeError(f"{function}() got an unexpected keyword argument {keyword!r}")
        if name == "command" and isinstance(value, str):
            raise BadInput(
                "command must be a list of words", 'write it like ["python", "train.py"]'
            )
        earlier = words_of(given.get(name))  # under another of its names
        given[name] = [*earlier, value] if earlier else value
    return fill(kind, given)


def _stack_names(stacks: object) -> list[str]:
    names = words_of(stacks)
    for name in names:
        if name.startswith("-"):
            raise BadInput(f"{name!r} cannot name a stack", "give options as keyword arguments")
    return names


def _stack_name(stack: object) -> str | None:
    names = _stack_names(stack)
    if len(names) > 1:
        raise BadInput(f"unexpected argument {names[1]!r}", "name one stack")
    return names[0] if names else None


def _command_line(arguments: Sequence[str], keywords: Mapping[str, object]) -> str:
    """The command that does the same as a call. A run is recorded under it."""
    words = list(arguments)
    for keyword, value in keywords.items():
        if keyword == "command":
            continue
        if value is True:
            words.append(flag_of(keyword))
        else:
            words += [f"{flag_of(keyword)}={word}" for word in words_of(value)]
    if command := words_of(keywords.get("command")):
        words += ["--", *command]
    return shlex.join(redact_command(words))


@contextmanager
def _os_errors_explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise explained(error) from error


def _as_printed(document: T) -> T:
    """A document as `--json` prints it: plain lists and dicts, with no credential."""
    return cast(T, json.loads(redact(json.dumps(document))))
