"""The remedies that fit a finding. Whether they work is for measuring to say."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from envmatrix.measure.session import Session
from envmatrix.model import versions
from envmatrix.model.lock import Lock
from envmatrix.model.results import Finding
from envmatrix.model.stack import Stack, variable_key
from envmatrix.stacks import catalogue
from envmatrix.workflows.workspace import Workspace

_FIELDS = ("python", "cuda", "cudnn")


@dataclass(frozen=True)
class Candidate:
    what: str
    stack: Stack  # as it is measured
    precision: str
    edit: str | None = None

    @property
    def shown(self) -> Stack:
        """As the user would name it: our own variables only stand in for an edit."""
        own = tuple(pair for pair in self.stack.variables if not pair[0].startswith("ENVMATRIX_"))
        return replace(self.stack, variables=own)


def candidates(workspace: Workspace, session: Session, finding: Finding) -> list[Candidate]:
    pool, upgrade = session.pool, finding.upgrade
    good, bad = pool.locks[upgrade.before], pool.locks[upgrade.after]
    stack, precision = pool.named(upgrade.after), upgrade.case.precision
    stacks = [*_held_back(finding, stack, good, bad), *_later(workspace, finding, stack, bad)]
    if finding.recovered is not None:
        stacks.append(("A later release", pool.named(finding.recovered)))
    ways = [Candidate(what, changed, precision) for what, changed in stacks]
    if bad.framework and not (
        upgrade.failure and upgrade.failure.kind in ("import", "cpu-fallback")
    ):
        seen = session.evidence.sightings(upgrade.after, upgrade.case)[-1].measurement
        is_timed = bool(upgrade.ratio)
        ways += _settings(stack, bad, precision, is_timed, seen.xla, bool(workspace.gpu))
    return ways


def _held_back(
    finding: Finding, stack: Stack, good: Lock, bad: Lock
) -> Iterator[tuple[str, Stack]]:
    """The new stack, with every cause as it was. For the framework, that is the last good stack."""
    names = [name for cause in finding.causes for name in (cause.component, *cause.inseparable)]
    aliases = catalogue.framework(bad.framework).aliases if bad.framework else ()
    if not names or set(names) & set(aliases):
        return
    was = good.versions | {field: getattr(good.summary, field) for field in _FIELDS}
    was |= {cause.component: cause.before for cause in finding.causes}
    variables = {variable_key(name): name for name, _ in good.variables + bad.variables}
    for name in names:
        if name in variables:
            stack = _with_variable(
                stack, variables[name], dict(good.variables).get(variables[name])
            )
        else:
            stack = _with(stack, name, was.get(name))
    yield f"Holding back {', '.join(cause.component for cause in finding.causes)}", stack


def _later(
    workspace: Workspace, finding: Finding, stack: Stack, bad: Lock
) -> Iterator[tuple[str, Stack]]:
    """The next and the newest release of what is to blame."""
    if finding.recovered is not None or not finding.causes:
        return
    name = finding.causes[0].component
    known = catalogue.framework(bad.framework) if bad.framework else None
    if known and name in known.aliases:
        newest = known.releases[-1].version
        if versions.numbers(newest) > versions.numbers(bad.version or ""):
            later = Stack(
                known.name, newest, variables=stack.variables, dependencies=stack.dependencies
            )
            yield "The newest release", later
    elif name in bad.versions:
        have = versions.numbers(bad.versions[name])
        newer = [
            v for v in workspace.resolver.components.versions(name) if versions.numbers(v) > have
        ]
        for version in dict.fromkeys(newer[:1] + newer[-1:]):
            yield f"A later {name}", _with(stack, name, version)


def _settings(
    stack: Stack, bad: Lock, precision: str, is_timed: bool, xla: bool | None, on_gpu: bool
) -> Iterator[Candidate]:
    if bad.framework == "tensorflow":
        yield from _of_tensorflow(stack, bad, precision, is_timed, xla, on_gpu)
    if precision == "fp16":
        is_keras = bad.framework == "tensorflow"
        edit = "set the policy to mixed_bfloat16" if is_keras else "compute in bfloat16"
        yield Candidate("bf16", stack, "bf16", edit)


def _of_tensorflow(
    stack: Stack, bad: Lock, precision: str, is_timed: bool, xla: bool | None, on_gpu: bool
) -> Iterator[Candidate]:
    variables = dict(bad.variables)
    has_keras_3 = versions.numbers(bad.versions.get("keras", "0")) >= (3,)
    if has_keras_3 and "TF_USE_LEGACY_KERAS" not in variables:
        legacy = _with(stack, "tf-keras", versions.series(bad.version or ""))
        yield Candidate(
            "Legacy Keras", _with_variable(legacy, "TF_USE_LEGACY_KERAS", "1"), precision
        )
    if xla:
        plain = _with_variable(
            _with_variable(stack, "TF_XLA_FLAGS", None), "ENVMATRIX_JIT_COMPILE", "0"
        )
        yield Candidate("XLA off", plain, precision, "pass jit_compile=False")
    elif is_timed:
        flags = "--tf_xla_auto_jit=2" + " --tf_xla_cpu_global_jit" * (not on_gpu)
        yield Candidate("XLA on", _with_variable(stack, "TF_XLA_FLAGS", flags), precision)
    if on_gpu and is_timed:
        is_off = variables.get("TF_CUDNN_USE_AUTOTUNE") == "0"
        tuned = _with_variable(stack, "TF_CUDNN_USE_AUTOTUNE", None if is_off else "0")
        yield Candidate(f"cuDNN autotuning {'on' if is_off else 'off'}", tuned, precision)


def _with(stack: Stack, component: str, version: str | None) -> Stack:
    if component in _FIELDS:
        return replace(stack, **{component: version})  # type: ignore[arg-type]
    overrides = dict(stack.overrides) | {component: version and versions.exact(version)}
    return replace(stack, overrides=tuple(sorted((n, v) for n, v in overrides.items() if v)))


def _with_variable(stack: Stack, name: str, value: str | None) -> Stack:
    variables = dict(stack.variables) | {name: value}
    return replace(
        stack, variables=tuple(sorted((n, v) for n, v in variables.items() if v is not None))
    )
