"""A measuring session's surroundings, in memory: no stack is built and no worker starts."""

import math
from contextlib import contextmanager
from types import SimpleNamespace

from envmatrix.backends.builder import Builder
from envmatrix.errors import BuildFailed, Impossible
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.scheduler import Scheduler
from envmatrix.measure.session import open_session
from envmatrix.measure.stack_pool import StackPool
from envmatrix.measure.testbed import Testbed
from envmatrix.model.cluster import Site
from envmatrix.model.environment import Environment
from envmatrix.model.files import Cost, LockedFile, digest
from envmatrix.model.image import ContainerOptions
from envmatrix.model.lock import ManagedLock
from envmatrix.model.measurement import Gpu, Host, Measurement, Round, Workload
from envmatrix.model.progress import Silent
from envmatrix.stacks.names import parse_stack
from envmatrix.store.build_cache import BuildCache
from envmatrix.store.home import Home

GPU = Gpu("Some GPU", "0", "8.0", 16 << 30, driver="535.104")
STACK_BYTES = 3000  # on disk, for each stack
DENSE = Workload("dense")


class Notices(list):
    """A Progress that keeps its notices."""

    notice = list.append

    def status(self, text, remaining=None):
        pass


class Resolver:
    """A stack's lock has one file of its own. A stack with `unresolvable=1` has no lock."""

    def __init__(self):
        self.asked = []

    def lock(self, stack):
        self.asked.append(stack.name)
        if "unresolvable" in dict(stack.overrides):
            raise Impossible(f"{stack.name} cannot be resolved")
        sha256 = digest(stack.version, stack.overrides)
        file = LockedFile("lib", "1", "wheel", "lib.whl", sha256, STACK_BYTES // 3)
        return ManagedLock(
            name=stack.name,
            framework=stack.framework,
            version=stack.version,
            python="3.10",
            packages=(file,),
        )


class Backend:
    """It builds any lock whose name does not have `unbuildable` in it."""

    def __init__(self):
        self.claimed = set()
        self.built = set()

    def cost(self, locks, device):
        unbuilt = [lock for lock in locks if lock.name not in self.built]
        return Cost.of(file for lock in unbuilt for file in lock.files(device))

    @contextmanager
    def claim(self, lock, device):
        self.claimed.add(lock.name)
        try:
            yield []
        finally:
            self.claimed.remove(lock.name)

    def prefetch(self, locks, device):
        pass

    def build(self, lock, device, again=()):
        if "unbuildable" in lock.name:
            raise BuildFailed(f"{lock.name} does not build")
        self.built.add(lock.name)
        return Environment(python="python", device=device, cuda_cache="", managed=True)


class Executor:
    """Each round takes 10 s. `spoil` may change a round, given its plan."""

    def __init__(self, site, is_parallel):
        self.is_parallel = is_parallel
        self.width = 1
        self.plans = []
        self.spoil = lambda plan, measured: measured
        self._site = site

    def release(self, keep=()):
        self.kept = set(keep)

    def sites(self, drivers):
        return [self._site]

    def resume(self, run, on_progress):
        return iter(())

    def run_rounds(self, run, plans, on_progress):
        for position, plan in enumerate(plans):
            self.plans.append(plan)
            measurements = tuple(
                Measurement(worker.stack, case, seconds=(0.01,) * 8)
                for worker in plan.workers
                for case in worker.cases
            )
            yield position, self.spoil(plan, Round(measurements, plan.alone, seconds=10))

    @property
    def rounds(self):
        """The stacks of each round so far."""
        return [[worker.stack for worker in plan.workers] for plan in self.plans]


class Surroundings:
    """A host that holds so many `workers` at once, and so many stacks on its disk."""

    def __init__(self, folder, *, workers=8, stacks_on_disk=100, gpu=None, is_parallel=False):
        host = Host("Some CPU", 2, "6.1", "2.36", gpu and gpu.name, gpu and gpu.driver)
        site = Site(node="node", host=host, gpu=gpu, workers_on_cpu=workers, workers_on_gpu=workers)
        room = stacks_on_disk * STACK_BYTES
        self.workers = workers
        self.notices = Notices()
        self.resolver = Resolver()
        self.backend = Backend()
        self.executor = Executor(site, is_parallel)
        builder = Builder(
            self.backend,
            "gpu" if gpu else "cpu",
            disk=SimpleNamespace(limit=room, free=lambda: room, capacity=lambda: room),
            progress=Silent(),
            warn=lambda locks: None,
        )
        self._testbed = Testbed(
            resolver=self.resolver,
            builder=builder,
            executor=self.executor,
            site=site,
            gpu=gpu,
            folder=folder,
            backend="venv",
            containers=ContainerOptions(),
            build_cache=BuildCache(Home(folder / "cache", folder / "state"), self.notices),
            progress=self.notices,
        )

    def pool(self, *names):
        return StackPool(self._testbed, map(parse_stack, names))

    def scheduler(self, *names, workloads=(DENSE,), metric="time"):
        pool = self.pool(*names)
        pool.resolve(range(len(names)))
        return Scheduler(pool, BenchmarkOptions(workloads, metric=metric), self.workers)

    def session(self, *names, budget=math.inf, precision="fp16", benchmark=None, allowance=None):
        return open_session(
            self._testbed,
            [parse_stack(name) for name in names],
            benchmark or BenchmarkOptions((DENSE,), precision=precision),
            command_line="run",
            question="run",
            budget=budget,
            long_allowance=allowance,
        )
