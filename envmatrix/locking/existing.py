"""Environments that envmatrix did not build, and what they hold."""

from __future__ import annotations

import json
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from envmatrix.errors import BadInput, Unavailable
from envmatrix.host import processes
from envmatrix.model import versions
from envmatrix.model.lock import CudaGroup, ExistingLock
from envmatrix.model.stack import PREFIXES, Existing, Pairs
from envmatrix.stacks import catalogue, rules
from envmatrix.stacks.names import canonical

_DESCRIBE = (
    "import json, sys; "
    "print(json.dumps(['%d.%d.%d' % sys.version_info[:3], sys.prefix, sys.path[1:]]))"
)


@dataclass(frozen=True)
class Interpreter:
    """What a Python says of itself."""

    version: str
    prefix: Path
    search_path: list[str]  # the folders that it imports from


@dataclass(frozen=True, kw_only=True)
class InstalledStack:
    """What is installed in an environment or an image. A version that is not known is empty."""

    framework: str | None
    version: str | None
    cuda: str
    cudnn: str
    packages: Pairs


def describe(existing: Existing) -> Interpreter:
    try:
        done = processes.run([existing.python, "-B", "-c", _DESCRIBE], timeout=60)
        version, prefix, search_path = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        raise Unavailable(
            f"the Python of {existing.label} does not start", f"try running {existing.python}"
        ) from None
    return Interpreter(version, Path(prefix), search_path)


def inspect(existing: Existing) -> ExistingLock:
    interpreter = describe(existing)
    check_python(existing.label, interpreter.version)
    conda_records = [path.stem for path in interpreter.prefix.glob("conda-meta/*-*-*.json")]
    found = inventory(interpreter.search_path, conda_records)
    return ExistingLock(
        name=existing.label,
        framework=found.framework,
        version=found.version,
        python=interpreter.version,
        gpu=CudaGroup(found.cuda, found.cudnn, ()),
        existing=existing,
        installed=found.packages,
    )


def check_python(label: str, python: str) -> None:
    if versions.numbers(python) < (3, 7):
        raise BadInput(f"{label} has Python {python}; envmatrix needs 3.7 or newer")


def inventory(search_path: Sequence[str], conda_records: Sequence[str]) -> InstalledStack:
    """`conda_records` are the names of the files in conda-meta: NAME-VERSION-BUILD."""
    installed = packages(search_path)
    conda = dict(name.rsplit("-", 2)[:2] for name in conda_records)
    conda_cuda = conda.get("cudatoolkit") or conda.get("cuda-version", "")

    def wheel_version(pattern: re.Pattern[str]) -> str | None:
        return next((v for name, v in installed.items() if pattern.fullmatch(name)), None)

    framework, version = framework_among(installed)
    return InstalledStack(
        framework=framework,
        version=version,
        cuda=wheel_version(rules.RUNTIME_WHEEL) or conda_cuda,
        cudnn=wheel_version(rules.CUDNN_WHEEL) or conda.get("cudnn", ""),
        packages=tuple(sorted(installed.items())),
    )


def packages(search_path: Sequence[str]) -> dict[str, str]:
    """Versions by package, from folders' names: that is many times quicker than their metadata."""
    paths = (path for folder in reversed(search_path) for path in Path(folder).glob("*-*.*-info"))
    names = (path.stem.split("-") for path in paths)
    return {canonical(parts[0]): parts[1] for parts in names if len(parts) > 1}


def framework_among(
    installed: dict[str, str], first: str | None = None
) -> tuple[str | None, str | None]:
    """The framework that some packages count as, and its version. `first` is looked for first."""
    for framework in sorted(PREFIXES, key=lambda name: name != first):
        for alias in catalogue.framework(framework).aliases:
            if alias in installed:
                return framework, installed[alias]
    return None, None
