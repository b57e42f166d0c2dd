"""Environments that envmatrix did not build: what they hold, and what to lay over them."""

from __future__ import annotations

import json
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envmatrix.errors import BadInput, Unavailable
from envmatrix.host import processes
from envmatrix.model import versions
from envmatrix.model.lock import CudaGroup, Lock
from envmatrix.model.stack import PREFIXES, Existing, Stack
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import catalogue, rules
from envmatrix.stacks.names import canonical

_DESCRIBE = (
    "import json, sys; "
    "print(json.dumps(['%d.%d.%d' % sys.version_info[:3], sys.prefix, sys.path[1:]]))"
)


def describe(existing: Existing) -> tuple[str, str, list[str]]:
    """An interpreter's version, its prefix, and the folders that it imports from."""
    try:
        done = processes.run([existing.python, "-B", "-c", _DESCRIBE], timeout=60)
        python, prefix, search_path = json.loads(done.stdout.splitlines()[-1])
    except (OSError, ValueError, IndexError, subprocess.TimeoutExpired):
        raise Unavailable(
            f"the Python of {existing.label} does not start", f"try running {existing.python}"
        ) from None
    return python, prefix, search_path


def inspect(existing: Existing) -> Lock:
    python, prefix, search_path = describe(existing)
    conda = [path.stem for path in Path(prefix).glob("conda-meta/*-*-*.json")]
    return as_lock(existing, python, search_path, conda)


def as_lock(
    existing: Existing, python: str, search_path: Sequence[str], conda_records: Sequence[str]
) -> Lock:
    if versions.numbers(python) < (3, 7):
        raise BadInput(f"{existing.label} has Python {python}; envmatrix needs 3.7 or newer")
    installed = packages(search_path)
    conda = dict(name.rsplit("-", 2)[:2] for name in conda_records)
    framework, version = next(
        (
            (name, installed[alias])
            for name in PREFIXES
            for alias in catalogue.framework(name).aliases
            if alias in installed
        ),
        (None, None),
    )
    cuda = next((v for n, v in installed.items() if rules.RUNTIME_WHEEL.fullmatch(n)), None)
    cudnn = next((v for n, v in installed.items() if rules.CUDNN_WHEEL.fullmatch(n)), None)
    cuda = cuda or conda.get("cudatoolkit") or conda.get("cuda-version", "")
    return Lock(
        existing.label,
        framework,
        version,
        python,
        gpu=CudaGroup(cuda, cudnn or conda.get("cudnn", ""), ()),
        existing=existing,
        installed=tuple(sorted(installed.items())),
    )


def packages(search_path: Sequence[str]) -> dict[str, str]:
    """By their folders' names, which is many times quicker than reading their metadata."""
    paths = (path for folder in reversed(search_path) for path in Path(folder).glob("*-*.*-info"))
    names = (path.stem.split("-") for path in paths)
    return {canonical(parts[0]): parts[1] for parts in names if len(parts) > 1}


def overlaid(package_sources: PackageSources, stack: Stack, base: Lock) -> tuple[Lock, list[str]]:
    """Add what the stack asks for and the environment lacks, holding what it has."""
    from packaging.requirements import Requirement

    from envmatrix.locking import requirements
    from envmatrix.locking.compile import Question, ask

    assert base.existing
    installed, overrides = dict(base.installed), dict(stack.overrides)
    stack = replace(stack, framework=base.framework)
    interpreter = sys.executable if base.image else base.existing.python
    wanted = requirements.gather(package_sources, stack, interpreter, overrides)
    missing = [
        requirement
        for requirement in (
            *(Requirement(requirements.pin(name, version)) for name, version in overrides.items()),
            *wanted.requirements,
        )
        if requirement.extras
        or requirement.url
        or (have := installed.get(requirements.name_of(requirement))) is None
        or not requirement.specifier.contains(have, prereleases=True)
    ]
    answer = ask(
        package_sources,
        Question(
            stack.name,
            base.python,
            interpreter,
            [*map(str, missing)],
            constraints=[*map(str, wanted.constraints)],
            excludes=catalogue.framework(base.framework).aliases if base.framework else (),
            preferences=[f"{n}=={v}" for n, v in installed.items() if versions.is_dotted(v)],
        ),
    )
    added = tuple(file for file in answer.files if installed.get(file.name) != file.version)
    notices = wanted.notices + [
        f"{file.name} {file.version} is laid over its {installed[file.name]}"
        for file in added
        if file.name in installed and file.name not in overrides
    ]
    return replace(base, packages=added, sources=(*answer.sources, *wanted.editables)), notices
