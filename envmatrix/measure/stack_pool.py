"""The stacks of a run, by number: each resolved once, and built when a round needs it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from envmatrix.errors import BadInput, BuildFailed
from envmatrix.model.lock import Cost, Environment, Lock
from envmatrix.model.measurement import Failure
from envmatrix.model.stack import Stack, StackSummary
from envmatrix.stacks import rules
from envmatrix.workflows.build import as_failure, resolve
from envmatrix.workflows.workspace import Workspace

_WORTH_SAYING = 20_000_000


class StackPool:
    def __init__(self, workspace: Workspace, stacks: Iterable[Stack]) -> None:
        self.stacks = dict(enumerate(stacks))
        self.given = len(self.stacks)  # later numbers are hybrids, patch releases and remedies
        self.locks: dict[int, Lock] = {}
        self.failures: dict[int, Failure] = {}
        self._workspace = workspace
        self._numbers: dict[str, int] = {}
        self._claims: dict[int, ExitStack] = {}
        self._disk_capacity: int | None = None

    def summary(self, number: int) -> StackSummary:
        lock = self.locks.get(number)
        return lock.summary if lock else rules.as_asked(self.stacks[number])

    def named(self, number: int) -> Stack:
        """A stack with its release in full, as results name it."""
        stack = self.stacks[number]
        release = rules.catalogued(stack)
        return replace(stack, version=release.version) if release else stack

    def driver(self, number: int) -> str | None:
        """The one that its host must have. A pin only remembers its own."""
        stack = self.stacks.get(number)
        return stack.driver if stack else self._shared_driver

    @cached_property
    def _shared_driver(self) -> str | None:
        named = {self.stacks[number].driver for number in range(self.given)} - {None}
        return named.pop() if len(named) == 1 else None

    def identity(self, lock: Lock) -> str:
        return lock.identity(self._workspace.device)

    def remember(self, identities: dict[int, str]) -> None:
        """Give stacks the numbers that they had before an interruption."""
        self._numbers |= {identity: n for n, identity in identities.items() if n >= self.given}

    def enrol(self, stack: Stack) -> int:
        number = self.enrol_lock(lambda: self._workspace.resolver.lock(stack))
        self.stacks.setdefault(number, stack)
        return number

    def enrol_lock(self, make: Callable[[], Lock]) -> int:
        """A further stack's number. One that cannot be had gets a number and a failure."""
        number = max(self.given - 1, *self._numbers.values(), *self.failures, 0) + 1
        try:
            lock = make()
        except (BadInput, BuildFailed) as error:
            self.failures[number] = as_failure(error)
            return number
        known = {self.identity(self.locks[n]): n for n in self.locks if n < self.given}
        number = (self._numbers | known).get(self.identity(lock), number)
        if number not in self.locks:
            self._numbers[self.identity(lock)] = number
            self.locks[number] = lock
            if (
                self._workspace.backend.cost([lock], self._workspace.device).download
                > _WORTH_SAYING
            ):
                self._workspace.announce([lock])
        return number

    def resolve(self, numbers: Iterable[int], essential: Collection[int] = ()) -> None:
        """Lock those that are new, and say what building them will take."""
        new = [n for n in dict.fromkeys(numbers) if n not in self.locks and n not in self.failures]
        for number in sorted(new, key=lambda number: number not in essential):
            stack = self.stacks[number]
            outcome = self._other_driver(stack) or resolve(
                self._workspace, stack, number in essential
            )
            if isinstance(outcome, Failure):
                self.failures[number] = outcome
            else:
                self.locks[number] = outcome
        self._workspace.announce([self.locks[number] for number in new if number in self.locks])

    def fits_on_disk(self, numbers: Iterable[int]) -> bool:
        workspace, device = self._workspace, self._workspace.device
        locks = [self.locks[number] for number in numbers]
        missing = workspace.backend.cost(locks, device).occupy
        if not missing or (workspace.disk.limit is None and missing < workspace.disk.free()):
            return True
        self._disk_capacity = self._disk_capacity or workspace.disk.capacity()
        files = (file for lock in locks for file in lock.all_files(device))
        return Cost.of(files).occupy <= self._disk_capacity

    def build(self, numbers: Collection[int]) -> dict[int, Environment]:
        """The environments of those that build. Only stacks outside this round may be evicted."""
        backend, device = self._workspace.backend, self._workspace.device
        locks = [self.locks[number] for number in numbers]
        if backend.cost(locks, device).occupy:
            self.release(keep=numbers)
            backend.prefetch(locks, device)
        for number in set(numbers) - self._claims.keys():
            self._claims[number] = ExitStack()
            self._claims[number].enter_context(backend.claim(self.locks[number], device))
        built = {}
        for number in numbers:
            try:
                built[number] = backend.build(self.locks[number], device)
            except BuildFailed as error:
                self.failures[number] = as_failure(error)
        return built

    def release(self, keep: Collection[int] = ()) -> None:
        for number in self._claims.keys() - set(keep):
            self._claims.pop(number).close()

    def _other_driver(self, stack: Stack) -> Failure | None:
        """A driver cannot be installed: a stack that names one needs a host that has it."""
        gpu, executor = self._workspace.gpu, self._workspace.executor
        sites = executor.sites([stack.driver]) if stack.driver and gpu else []
        if not stack.driver or any(site.has_driver(stack.driver) for site in sites):
            return None
        have = ", ".join(sorted({site.host.driver for site in sites if site.host.driver}))
        here = f"has {have}" if have else "does not tell its own" if gpu else "uses no GPU"
        where = f"each {gpu.name if gpu else 'node'} here" if executor.is_parallel else "this host"
        return Failure("driver", f"it needs driver {stack.driver}, and {where} {here}")
