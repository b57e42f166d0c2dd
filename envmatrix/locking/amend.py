"""Changing what was asked in a lock, and holding all else still."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from packaging.requirements import Requirement

from envmatrix.errors import Impossible
from envmatrix.locking import requirements
from envmatrix.locking.compile import Answer, Question, ask
from envmatrix.model import versions
from envmatrix.model.lock import Lock
from envmatrix.model.stack import Stack
from envmatrix.sources.package_sources import PackageSources
from envmatrix.stacks import catalogue, rules

if TYPE_CHECKING:
    from envmatrix.locking.resolver import Resolver


def amended(
    resolver: Resolver, package_sources: PackageSources, base: Lock, stack: Stack, upgrade: bool
) -> tuple[Lock, list[str]]:
    """With `upgrade`, a package named without a version moves up, and the framework may move."""
    lock, notices = base, list[str]()
    if stack.python and not versions.matches(stack.python, base.python):
        release = resolver.release(Stack(base.framework, base.version))
        files = resolver.interpreter(rules.settle(Stack(python=stack.python), release).python)
        python = next(file.version for file in files if file.name == "python")
        lock = replace(base, python=python, interpreter=files)
    if lock is not base or stack.overrides or stack.dependencies:
        lock, notices = _with_packages(package_sources, base, lock, stack, upgrade)
    is_for_other_python = lock.python != base.python and any(
        "-cp3" in file.filename for file in (base.gpu.files if base.gpu else ())
    )
    if stack.cuda or stack.cudnn or lock.version != base.version or is_for_other_python:
        release = resolver.release(Stack(lock.framework, lock.version))
        held = base.gpu if base.gpu and lock.version == base.version else None
        cuda, cudnn = stack.cuda or (held and held.cuda), stack.cudnn or (held and held.cudnn)
        asked = Stack(python=lock.python, cuda=cuda or None, cudnn=cudnn or None)
        parts = rules.settle(asked, release).gpu
        lock = replace(lock, gpu=resolver.cuda(parts) if parts else None)
    return lock, notices


def _with_packages(
    package_sources: PackageSources, base: Lock, lock: Lock, stack: Stack, upgrade: bool
) -> tuple[Lock, list[str]]:
    aliases = catalogue.framework(base.framework).aliases if base.framework else ()
    held, overrides = {file.name: file.version for file in base.packages}, dict(stack.overrides)
    with package_sources.interpreter(lock.interpreter) as interpreter:
        own = replace(stack, framework=None if upgrade else base.framework)
        wanted = requirements.gather(package_sources, own, interpreter, overrides)
        asked = [
            *wanted.requirements,
            *(Requirement(requirements.pin(*pair)) for pair in stack.overrides),
        ]
        named = {*map(requirements.name_of, asked), *(source.name for source in wanted.editables)}
        rising = {requirements.name_of(r) for r in asked if upgrade and not r.specifier}
        sources = [source for source in base.sources if source.name not in named]
        question = Question(
            stack.name,
            lock.python,
            interpreter,
            [*map(str, asked)],
            constraints=[*map(str, wanted.constraints)],
            excludes=[
                *(alias for alias in aliases if alias not in held),
                *(source.name for source in (*sources, *wanted.editables)),
            ],
            preferences=[f"{n}=={v}" for n, v in held.items() if n not in rising],
        )
        others = {name: version for name, version in held.items() if name not in named}
        answer = _first_answer(package_sources, question, others, aliases)
    files = {file.name: file for file in answer.files}
    if versions.series(lock.python) == versions.series(base.python):
        files |= {f.name: f for f in base.packages if answer.versions.get(f.name) == f.version}
        files |= {f.name: f for f in base.packages if f.name in others.keys() - files}
    notices = [
        f"{name} had to move from {version} to {files[name].version}"
        for name, version in others.items()
        if name in files and files[name].version != version
    ]
    lock = replace(
        lock,
        version=next((files[alias].version for alias in aliases if alias in files), None),
        packages=tuple(sorted(files.values())),
        sources=tuple(sorted([*sources, *answer.sources, *wanted.editables])),
    )
    return lock, wanted.notices + notices


def _first_answer(
    package_sources: PackageSources,
    question: Question,
    others: dict[str, str],
    fixed: tuple[str, ...],
) -> Answer:
    def attempts() -> Iterator[Question]:
        # With two equals signs, 2.3.1 would also match 2.3.1+cpu.
        pins = [f"{name}==={version}" for name, version in others.items()]
        yield replace(question, requirements=[*question.requirements, *pins])
        loose = [f"{n}=={v}" if n in fixed else n for n, v in others.items()]
        try:
            ask(
                package_sources,
                replace(question, requirements=pins, constraints=(), preferences=()),
            )
        except Impossible:
            # The lock is at odds with itself, as a real environment may be. That is left alone.
            yield replace(question, requirements=[*question.requirements, *pins], overrides=pins)
        yield replace(question, requirements=[*question.requirements, *loose])

    failures = []
    for attempt in attempts():
        try:
            return ask(package_sources, attempt)
        except Impossible as error:
            failures.append(error)
    raise failures[-1]
