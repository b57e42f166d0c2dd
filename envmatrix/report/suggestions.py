"""The commands that a result suggests. Each works as it is printed, in the working folder."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.model.lock import Lock
from envmatrix.model.pin import DEFAULT_PIN
from envmatrix.model.results import Finding, Remedy, Table
from envmatrix.model.secrets import MASK
from envmatrix.report import layout


def on_pin(command: str, pin: str, *options: str) -> str:
    """A command that takes the pin in the working folder unless it is given another."""
    named = [] if pin == DEFAULT_PIN else [pin]
    return layout.command("envmatrix", command, *named, *options)


def to_gather_evidence(pin: str, lock: Lock) -> str:
    """Without a framework there is no standard benchmark, so the user has to name a command."""
    workload = [] if lock.framework else ["--", "COMMAND"]
    run = layout.command("envmatrix", "run", pin, *workload)
    return f"{run} && {on_pin('pin', pin, '--update')}"


def free_folder() -> str:
    """`.venv`, unless that is the user's own, which `sync` would refuse to touch."""
    from envmatrix.backends import standalone

    def is_free(name: str) -> bool:
        try:
            standalone.check_is_ours(Path(name))
        except (BadInput, PermissionError):
            return False
        return True

    numbered = (f".venv-pinned-{number}" for number in range(2, 100))
    names = itertools.chain([".venv", ".venv-pinned"], numbered)
    return next(filter(is_free, names), "DIR")


def to_work_in(stack: str, finding: Finding, table: Table, options: Sequence[str] = ()) -> str:
    """The user's own command that showed a finding, in a stack. With none, a shell there."""
    case = finding.upgrade.case
    own = table.commands.get(case.workload, ())
    words = [word.replace("{precision}", case.precision) for word in own]
    if not words or any(MASK in word or "{tmp}" in word for word in words):
        return layout.command("envmatrix", "shell", stack, *options)
    return layout.command("envmatrix", "exec", stack, *options, "--", *words)


def to_use_remedy(
    remedy: Remedy, finding: Finding, table: Table, options: Sequence[str] = ()
) -> str:
    """As `to_work_in`, with the conda packages that a remedy's name leaves out."""
    added = [word for package in remedy.packages for word in ("--with", package)]
    if remedy.stack.conda_packages and "--conda" not in options:
        added.append("--conda")
    return to_work_in(remedy.stack.name, finding, table, [*options, *added])
