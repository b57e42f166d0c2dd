"""Which trials a stack gets. The quick ones, and those that the others rest on, come first."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from envmatrix.errors import Impossible
from envmatrix.locking import framework_choice
from envmatrix.model import versions
from envmatrix.model.lock import Device, Lock, ManagedLock
from envmatrix.model.stack import Stack, variable_key
from envmatrix.stacks import catalogue, rules
from envmatrix.workflows.selftest import expectations
from envmatrix.workflows.selftest.expectations import Printed

_WORKLOADS = Path(__file__).parents[2] / "probe" / "selftest"
_ONCE = ("--rounds", "1")
_COPY = "SELFTEST_COPY=1"  # it makes a second stack that differs in nothing that matters
_PLACES = (
    ("docker", "docker", "Docker's device request", ("--backend", "docker")),
    ("apptainer", "apptainer", "Apptainer's --nv", ("--backend", "apptainer")),
    ("slurm", "sbatch", "A GPU through Slurm", ("--executor", "slurm")),
)


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A trial is a command, with what is expected of its document."""

    name: str
    title: str
    arguments: tuple[str, ...]
    expectation: Callable[[Printed], Iterable[str]]


@dataclass(frozen=True, kw_only=True)
class TrialPlanner:
    """The planner writes the trials of one stack, which the user typed as `name`."""

    name: str
    stack: Stack
    lock: Lock
    device: Device
    folder: Path  # for what the commands write
    patience: float  # the seconds for one start of a worker, and for one bisect's rounds

    def trials(self) -> Iterator[Trial]:
        """The first framework gets every trial. Others get those that are not the same for all."""
        first, *others = framework_choice.installed(self.lock) or [None]
        yield self._hosts()
        if first:
            yield from (self._benchmark(first), self._script(first), self._memory(first))
        yield self._real_cause()
        for other in filter(None, others):
            yield from (self._side_by_side(other), self._script(other), self._memory(other))
        if first:
            yield from (self._doctor(first), self._against_itself(first))
        yield from (self._start(other) for other in filter(None, others))
        if first and isinstance(self.lock, ManagedLock) and self.device == "gpu":
            yield from self._of_built_stack(first)

    def _hosts(self) -> Trial:
        return Trial(
            name="hosts",
            title="Finding the GPU and its driver" if self.device == "gpu" else "Finding the CPU",
            arguments=("hosts", "--executor", "local"),
            expectation=partial(expectations.host_is_described, device=self.device),
        )

    def _benchmark(self, framework: str) -> Trial:
        stack = self._with(framework)
        return Trial(
            name=f"run-{framework}",
            title="The standard benchmark",
            arguments=self._measuring("run", stack, *self._precision(framework), *_ONCE),
            expectation=partial(expectations.trained, device=self.device),
        )

    def _side_by_side(self, framework: str) -> Trial:
        stacks = (self._with(framework), self._with(framework, _COPY))
        work = ("--workload", "conv", *self._precision(framework))
        return Trial(
            name=f"run-{framework}",
            title="Two workers side by side, within their memory caps",
            arguments=self._measuring("run", *stacks, *work, *_ONCE),
            expectation=partial(expectations.trained, device=self.device),
        )

    def _script(self, framework: str) -> Trial:
        work = ("--workload", str(_WORKLOADS / f"train_{framework}.py"))
        # No precision can be imposed on a JAX script.
        precision = () if framework == "jax" else self._precision(framework)
        return Trial(
            name=f"script-{framework}",
            title="An unmodified script",
            arguments=self._measuring("run", self._with(framework), *work, *precision, *_ONCE),
            expectation=partial(expectations.trained, device=self.device),
        )

    def _memory(self, framework: str) -> Trial:
        work = ("--workload", "dense", "--precision", "fp32", "--metric", "memory")
        return Trial(
            name=f"memory-{framework}",
            title="Peak memory",
            arguments=self._measuring("run", self._with(framework), *work, *_ONCE),
            expectation=partial(expectations.trained, device=self.device, amount="peak_bytes"),
        )

    def _doctor(self, framework: str) -> Trial:
        # doctor also tries 16 times the batch, which at the usual size is slow to make.
        work = ("--workload", "conv", "--batch-size", "8", *self._precision(framework))
        checks = ["numerics", "silent-fp32", "slow-op"]
        if self.device == "gpu":
            checks += ["fails", "gpu-not-used", "unsupported-gpu", "tensor-cores-idle"]
        return Trial(
            name=f"doctor-{framework}",
            title="doctor, with its profile",
            arguments=self._measuring("doctor", self._with(framework), *work),
            expectation=partial(expectations.examined, checks=checks),
        )

    def _start(self, framework: str) -> Trial:
        checks = ["fails", "unsupported-gpu"] if self.device == "gpu" else ["fails"]
        return Trial(
            name=f"doctor-{framework}",
            title="doctor, on the start alone",
            arguments=self._measuring("doctor", self._with(framework)),
            expectation=partial(expectations.examined, checks=checks),
        )

    def _against_itself(self, framework: str) -> Trial:
        ends = ("--from", self._with(framework), "--to", self._with(framework, _COPY))
        work = ("--workload", "dense", *self._precision(framework), "--no-causes")
        return Trial(
            name="bisect-same",
            title="No finding in a stack against itself",
            arguments=self._bisect(*ends, *work),
            expectation=expectations.nothing_found,
        )

    def _real_cause(self) -> Trial:
        """Its command is run many times, and imports no framework, which would take too long."""
        variable, file = "PYTHONTRACEMALLOC", "allocations.py"
        if self.device == "gpu":
            variable, file = "CUDA_LAUNCH_BLOCKING", "launches.py"
        before, after = (self._with(framework_choice.NONE, f"{variable}={n}") for n in (0, 1))
        bisect = self._bisect("--from", before, "--to", after, "--extract", "([0-9.]+) ms/step")
        return Trial(
            name="bisect-cause",
            title=f"{variable}=1 as a cause",
            arguments=(*bisect, "--", "python3", str(_WORKLOADS / file)),
            expectation=partial(expectations.blames, component=variable_key(variable)),
        )

    def _of_built_stack(self, framework: str) -> Iterator[Trial]:
        """These need the network, and are about what envmatrix builds."""
        pin = str(self.folder / "envmatrix.lock")
        synced = str(self.folder / "venv")
        small = ("--workload", "conv", *_ONCE)
        trained = partial(expectations.trained, device=self.device)
        yield Trial(
            name="build",
            title="The stack's own CUDA",
            arguments=("build", self.name, "--device", "gpu"),
            expectation=expectations.loads_own_cuda,
        )
        yield Trial(
            name="pin-run",
            title="A speed-up for a pin",
            arguments=self._measuring("run", self.name, "--workload", "conv"),
            expectation=trained,
        )
        yield Trial(
            name="pin",
            title="A pin's evidence",
            arguments=("pin", self.name, "--device", "gpu", "-o", pin),
            expectation=partial(expectations.has_evidence, device=self.device),
        )
        yield Trial(
            name="pin-check",
            title="A pin, checked",
            arguments=self._measuring("check", pin),
            expectation=partial(expectations.has_value, key="verdict", value="holds"),
        )
        yield Trial(
            name="pin-sync",
            title="A pin, synced",
            arguments=("sync", pin, "--device", "gpu", "--into", synced),
            expectation=partial(expectations.has_value, key="device", value="gpu"),
        )
        yield Trial(
            name="pin-folder",
            title="A pin's synced folder",
            arguments=self._measuring("run", synced, *small),
            expectation=trained,
        )
        yield from self._cudnn_as_cause()
        if framework == "tensorflow":
            yield Trial(
                name="models",
                title="The models",
                arguments=self._measuring("run", self.name, "--workload", "models", *_ONCE),
                expectation=trained,
            )
        for name, program, title, flags in _PLACES:
            if shutil.which(program):
                arguments = (*self._measuring("run", self.name, *small), *flags)
                yield Trial(name=name, title=title, arguments=arguments, expectation=trained)

    def _cudnn_as_cause(self) -> Iterator[Trial]:
        own = versions.series(self.lock.summary.cudnn or "")
        later = _next_cudnn(self.stack, own)
        if not later:
            return
        before = self._with(framework_choice.NONE, f"SELFTEST_CUDNN={own}")
        work = ("--workload", str(_WORKLOADS / "planted.py"), "--precision", "fp32")
        yield Trial(
            name="bisect-cudnn",
            title="cuDNN as a cause",
            arguments=self._bisect("--from", before, "--to", f"{before},cudnn={later}", *work),
            expectation=partial(expectations.blames, component="cudnn"),
        )

    def _with(self, framework: str, *variables: str) -> str:
        """The stack's name, with this framework to be measured and these variables set."""
        if framework == self.lock.framework:
            return ",".join([self.name, *variables])
        choice = f"{framework_choice.VARIABLE}="
        others = [part for part in self.name.split(",") if not part.startswith(choice)]
        return ",".join([*others, choice + framework, *variables])

    def _precision(self, framework: str) -> tuple[str, str]:
        """On a CPU, only the later releases of PyTorch have autocast for fp16."""
        return "--precision", "bf16" if (framework, self.device) == ("torch", "cpu") else "fp16"

    def _measuring(self, *words: str) -> tuple[str, ...]:
        timeout = f"{self.patience:.0f}s"
        return (*words, "--device", self.device, "--executor", "local", "--timeout", timeout)

    def _bisect(self, *words: str) -> tuple[str, ...]:
        return self._measuring("bisect", *words, "--budget", f"{self.patience:.0f}s")


def _next_cudnn(stack: Stack, own: str) -> str | None:
    """The next series of cuDNN that a release can load, unless the stack names its own."""
    if not own or stack.cudnn or stack.origin:
        return None
    known = {versions.series(cudnn) for kit in catalogue.toolkits() for cudnn in kit.cudnns}
    for series in sorted(known, key=versions.numbers):
        if versions.numbers(series) > versions.numbers(own):
            try:
                rules.summarise(replace(stack, cudnn=series))
            except Impossible:
                continue
            return series
    return None
