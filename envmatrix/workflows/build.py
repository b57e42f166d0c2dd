"""Building stacks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace

from envmatrix.errors import BadInput, BuildFailed, Impossible
from envmatrix.model import versions
from envmatrix.model.lock import Environment, Lock, digest
from envmatrix.model.measurement import Failure
from envmatrix.model.results import Build
from envmatrix.model.stack import Stack, StackSummary
from envmatrix.rounds.check import check_build
from envmatrix.stacks import rules
from envmatrix.store import codec, records
from envmatrix.store.locks import environment_key
from envmatrix.workflows.workspace import Workspace


def build(workspace: Workspace, stacks: Sequence[Stack]) -> list[Build]:
    """Build each stack and check that it loads. One that fails does not stop the others."""
    device = workspace.device
    resolved = [resolve(workspace, stack, is_alone=len(stacks) == 1) for stack in stacks]
    locks = [lock for lock in resolved if isinstance(lock, Lock)]
    workspace.warn(locks)
    workspace.announce(locks)
    workspace.backend.prefetch(locks, device)
    workspace.home.logs.mkdir(parents=True, exist_ok=True)
    builds = []
    for stack, lock in zip(stacks, resolved, strict=True):
        if isinstance(lock, Failure):
            builds.append(Build(stack=rules.as_asked(stack), device=device, failure=lock))
            continue
        with workspace.backend.claim(lock, device):
            try:
                environment = workspace.backend.build(lock, device)
            except BuildFailed as error:
                builds.append(Build(stack=lock.summary, device=device, failure=as_failure(error)))
                continue
            checked = _checked(workspace, lock, environment)
            release = rules.catalogued(stack)
            builds.append(replace(checked, quirks=release.quirks if release else ()))
    return builds


def _checked(workspace: Workspace, lock: Lock, environment: Environment) -> Build:
    """An image cannot change, so one that loaded with this GPU and driver is not tried again."""
    gpu, container = workspace.gpu, environment.container
    key = environment_key(environment)
    memory = workspace.home.resolved / f"loads-{digest(key, gpu and (gpu.name, gpu.driver))}"
    if container and (record := records.read(memory)):
        return replace(codec.restore(Build, record), stack=lock.summary)
    workspace.progress.status(f"Checking {lock.name}")
    log = workspace.home.logs / f"{lock.key(workspace.device)}.log"
    log.unlink(missing_ok=True)
    checked = check_build(lock, environment, gpu, log)
    if container and not checked.failure:
        records.write(memory, asdict(replace(checked, stack=StackSummary("", None, None))))
    return checked


def resolve(workspace: Workspace, stack: Stack, is_alone: bool) -> Lock | Failure:
    """A stack's lock. Among several stacks, one that cannot be resolved is a result."""
    try:
        return workspace.resolver.lock(_for_gpu(workspace, stack))
    except (Impossible, BuildFailed) as error:
        if is_alone:
            raise
        return as_failure(error)


def _for_gpu(workspace: Workspace, stack: Stack) -> Stack:
    """From 9.11 on, cuDNN lacks GPUs such as the V100. Where the choice is ours, it is 9.10."""
    gpu = workspace.gpu
    if not gpu or stack.cudnn != "9" or versions.at_least(gpu.capability, "7.5"):
        return stack
    workspace.progress.notice(f"{stack.name} gets cuDNN 9.10, the last to support the {gpu.name}")
    return replace(stack, cudnn="9.10")


def as_failure(error: BadInput | BuildFailed) -> Failure:
    return Failure("build", error.message, error.log)
