"""The Python API. Each function is the command of its name, and returns what `--json` prints.

The arguments go through the command's own parser. So they have its defaults and its checks, and a
run is recorded with the command line that repeats it.
"""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeVar, cast

import click
from typing_extensions import TypedDict, Unpack

from envmatrix import results
from envmatrix.cli import explained, measuring, pinning
from envmatrix.cli.options import Measuring
from envmatrix.cli.request import Request
from envmatrix.errors import BadInput
from envmatrix.model.choices import BackendName, ExecutorName
from envmatrix.model.secrets import redact
from envmatrix.report import documents, pin_documents

T = TypeVar("T")
Text = str | os.PathLike[str]
Texts = Text | Sequence[Text]

_FLAGS = {
    "first": "from",
    "last": "to",
    "packages": "with",
    "workloads": "workload",
    "mounts": "mount",
}


class _Placing(TypedDict, total=False):
    device: Literal["auto", "gpu", "cpu"]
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
    refresh: bool


class _Measuring(_Building, total=False):
    matrix: Text
    workloads: Texts
    command: Sequence[Text]
    extract: str
    warmup: int
    samples: int
    precision: Literal["fp16", "bf16", "fp32"]
    metric: Literal["time", "memory"]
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


def bisect(
    first: Text | None = None,
    last: Text | None = None,
    *,
    find: Literal["regression", "fix"] | None = None,
    threshold: str | None = None,
    budget: str | None = None,
    causes: bool = True,
    **options: Unpack[_Measuring],
) -> results.Bisection:
    """Find each step from one stack to another that is slower or fails, and what caused it."""
    own = {"first": first, "last": last, "find": find, "threshold": threshold, "budget": budget}
    given = {**own, "no_causes": not causes, **options}
    found = _call(measuring.bisect, measuring.bisected, documents.bisection, (), given)
    return cast(results.Bisection, found)


def run(*stacks: Text, rounds: int | None = None, **options: Unpack[_Measuring]) -> results.Run:
    """Time each stack's training steps, at fp32 and at a lower precision."""
    given = {"rounds": rounds, **options}
    return cast(
        results.Run, _call(measuring.run, measuring.measured, documents.table, stacks, given)
    )


def pin(
    stack: Text | None = None,
    output: Text | None = None,
    *,
    last_good: bool = False,
    update: bool = False,
    keep_env: Texts = (),
    **options: Unpack[_Building],
) -> results.Pinned:
    """Save a stack, or the last bisect's last good one, as a file that rebuilds it exactly."""
    own = {"output": output, "last_good": last_good, "update": update, "keep_env": keep_env}
    given = {**own, **options}
    return cast(
        results.Pinned, _call(pinning.pin, pinning.pinned, pin_documents.pinned, stack, given)
    )


def sync(
    pin: Text | None = None,
    *,
    into: Text | None = None,
    bundle: Text | None = None,
    **options: Unpack[_Placing],
) -> results.Synced:
    """Rebuild a pin exactly, or repair what was built from it."""
    given = {"into": into, "bundle": bundle, **options}
    return cast(
        results.Synced, _call(pinning.sync, pinning.synced, pin_documents.synced, pin, given)
    )


class _Logged:
    _log = logging.getLogger("envmatrix")

    def notice(self, text: str) -> None:
        self._log.info(redact(text))

    def warning(self, text: str) -> None:
        self._log.warning(redact(f"warning: {text}"))

    def status(self, text: str, remaining: float | None = None) -> None:
        self._log.debug(redact(text))


def _call(
    command: click.Command,
    work: Callable[[Request], T],
    document: Callable[[T], object],
    arguments: object,
    options: Mapping[str, object],
) -> Any:
    words = _words(arguments)
    if odd := next((word for word in words if word.startswith("-")), None):
        raise BadInput(f"{odd!r} cannot name a stack", "give options as keyword arguments")
    known = {flag for option in command.params for flag in option.opts} - {"--json"}
    for key, value in options.items():
        flag = f"--{_FLAGS.get(key, key).replace('_', '-')}"
        if key == "command" and isinstance(command, Measuring):
            continue
        if flag not in known:
            raise TypeError(f"{command.name}() got an unexpected keyword argument {key!r}")
        words += [flag] if value is True else [f"{flag}={word}" for word in _words(value)]
    if isinstance(timed := options.get("command"), str):
        raise BadInput("command must be a list of words", 'write it like ["python", "train.py"]')
    words += ["--", *_words(timed)] if timed else []
    if any("\0" in word for word in words):
        raise BadInput("an argument has a null character")
    try:
        with command.make_context(command.name, [*words]) as context:
            result = work(Request(context.params, _Logged(), [str(command.name), *words]))
    except click.ClickException as error:
        raise BadInput(error.format_message()) from None
    except OSError as error:
        raise explained(error) from error
    return json.loads(redact(json.dumps(document(result))))


def _words(value: object) -> list[str]:
    if value is None or value is False:
        return []
    is_many = isinstance(value, Iterable) and not isinstance(value, str)
    return (
        [word for item in cast(Iterable[object], value) for word in _words(item)]
        if is_many
        else [str(value)]
    )
