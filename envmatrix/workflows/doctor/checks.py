"""The checks of one stack: what to inspect and measure, and which checks each sight goes to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envmatrix.analysis.doctor import loss_checks, placement_checks, setup_checks, speed_checks
from envmatrix.analysis.timings import timings
from envmatrix.formats.log_files import read_blocks
from envmatrix.host.gpu import why_hidden
from envmatrix.measure import caveats, scripts
from envmatrix.measure.session import Session
from envmatrix.model import versions
from envmatrix.model.diagnosis import CheckResult, NotRun, Passed, Problem
from envmatrix.model.inspection import Inspection, Observation
from envmatrix.model.lock import Lock, ManagedLock
from envmatrix.model.measurement import AS_IS, CONTROL, DTYPES, Failure, Gpu, Workload
from envmatrix.model.results import Breakdown, Estimate
from envmatrix.model.stack import PREFIXES
from envmatrix.report import layout
from envmatrix.stacks import catalogue, hardware
from envmatrix.workflows.doctor import logs, script_checks

STACK = 0  # the number of the session's only stack

_ROUNDS = 3
_OF_WORKLOAD = ("numerics", placement_checks.ID, *speed_checks.INPUT_IDS, *speed_checks.MIXED_IDS)


class Checkup:
    """A checkup looks at a built stack's start, and then at each workload or script in it."""

    def __init__(self, session: Session, *, steps: int | None, is_cpu_asked: bool) -> None:
        self.breakdowns: list[Breakdown] = []
        self.obstacle: str | None = None  # why a script could not be checked
        self._session = session
        self._steps = steps
        self._is_cpu_asked = is_cpu_asked
        self._gpu = session.testbed.gpu
        self._precision = session.benchmark.precision
        self._lock = session.pool.locks[STACK]

    def results(self) -> Iterator[CheckResult]:
        gpu = self._gpu
        workloads = self._session.benchmark.workloads
        starts = True
        if not gpu:
            yield from self._without_gpu()
        # On a CPU there is nothing to see at the start that a workload would not show.
        if gpu or not workloads:
            facts = _release_facts(self._lock, gpu)
            tries_gpu = bool(gpu and self._lock.framework)
            inspection = self._session.inspect(STACK, None, tries_gpu=tries_gpu)
            first_failure = setup_checks.first_failure(inspection)
            starts = not (inspection.failure or (first_failure and first_failure.is_host_limit))
            yield from self._of_start(inspection, facts)
        if not workloads:
            yield NotRun(_OF_WORKLOAD, "they need --workload, or a script")
        elif not starts:
            yield NotRun(_OF_WORKLOAD, "the stack must start first")
        else:
            for workload in workloads:
                check = self._of_script if workload.is_script else self._of_workload
                yield from (replace(result, workload=workload.name) for result in check(workload))
        if gpu:
            yield from setup_checks.of_conditions(self._session.log.conditions)

    def _without_gpu(self) -> Iterator[CheckResult]:
        if self._is_cpu_asked:
            yield NotRun(setup_checks.IDS, "the CPU was asked for")
            return
        if not self._session.testbed.is_cluster and (hidden := why_hidden()):
            yield Problem("gpu-not-used", "fault", *hidden)
        yield NotRun(setup_checks.IDS, "there is no GPU")

    def _of_start(
        self, inspection: Inspection, facts: setup_checks.ReleaseFacts
    ) -> Iterator[CheckResult]:
        failure = inspection.failure
        if failure and failure.kind != "cpu-fallback" and not failure.is_host_limit:
            yield Problem(
                "fails",
                "fault",
                f"The framework does not start: {failure.reason}. Log: {failure.log}",
                f"`envmatrix diff {layout.command(facts.name, self._lock.name)}` shows what "
                "differs from a stack that does.",
            )
        elif inspection.runtime and inspection.runtime.framework:
            yield Passed(
                ("fails",), f"{self._lock.framework} {inspection.runtime.framework} imports."
            )
        if self._gpu:
            logged = logs.read(read_blocks(self._session.planner.log(STACK))).known
            yield from setup_checks.of_start(inspection, self._gpu, facts, logged)
            if inspection.observations and not setup_checks.first_failure(inspection):
                facts = replace(facts, old_driver=None)  # as in an image with cuda-compat
            yield from setup_checks.of_gpu(self._gpu, facts, self._precision)

    def _of_workload(self, workload: Workload) -> Iterator[CheckResult]:
        inspection = self._session.inspect(STACK, workload, steps=self._steps)
        if inspection.failure:
            yield from _failed(inspection.failure, runs_in_fp32=False)
            return
        control = inspection.observations[0]
        seen = inspection.observations[-1]
        if seen.failure:
            yield from _failed(seen.failure, runs_in_fp32=not control.failure)
            return
        if control is seen:
            yield from self._of_steps(seen, None)
            yield NotRun(speed_checks.MIXED_IDS, "only fp32 was asked for")
            return
        yield from self._of_steps(seen, control)
        if control.dtype in (DTYPES["fp16"], DTYPES["bf16"]):
            evidence = f"Asked for fp32, it computes in {control.dtype}, so there is no control."
            remedy = (
                "Do not set the policy in a workload. For a script, use `doctor -- python FILE`."
            )
            yield Problem("no-control", "fault", evidence, remedy)
            yield NotRun(speed_checks.MIXED_IDS, "they need a control in fp32")
            return
        speedup = self._speedup(workload)
        yield speed_checks.silent_fp32(seen)
        yield speed_checks.small_workload(inspection, on_gpu=bool(self._gpu))
        yield from speed_checks.tensor_cores(seen, speedup, self._gpu)
        yield self._of_ops(workload, control, seen, speedup)

    def _of_ops(
        self, workload: Workload, control: Observation, seen: Observation, speedup: Estimate | None
    ) -> CheckResult:
        if not (seen.profile and control.profile and seen.profile.ops and control.profile.ops):
            why = (control.gaps | seen.gaps).get("profile", "no op was seen")
            return NotRun(("slow-op",), f"op times are not known: {why}")
        titles = (CONTROL, seen.case.precision)
        breakdown = speed_checks.breakdown(workload.name, titles, control.profile, seen.profile)
        self.breakdowns.append(breakdown)
        if not speedup:
            return NotRun(("slow-op",), "it could not be timed in both precisions")
        return speed_checks.slow_ops(breakdown, speedup, on_gpu=bool(self._gpu))

    def _of_script(self, workload: Workload) -> Iterator[CheckResult]:
        inspection = self._session.inspect(STACK, workload, steps=self._steps)
        if inspection.failure:
            yield from self._obstructed(inspection.failure)
            return
        *controls, seen = inspection.observations
        control = controls[0] if controls else None
        if seen.failure:
            if control and not control.failure:
                yield from _failed(seen.failure, runs_in_fp32=True)
            else:
                yield from self._obstructed(seen.failure)
            return
        yield script_checks.runs(seen)
        mixed = seen.mixed_precision
        if not mixed or self._precision == CONTROL:
            yield from self._of_steps(seen, None)
            yield from script_checks.not_mixed(seen, workload, self._lock.framework)
            return
        if self._precision == AS_IS:
            benchmark = scripts.with_own_precision(self._session.benchmark, mixed)
            notice = f"{workload.name} computes in {mixed}, so fp32 is tried as its control"
            raise scripts.Misjudged(benchmark, notice)
        yield from self._of_mixed_script(workload, seen, control)

    def _obstructed(self, failure: Failure) -> Iterator[CheckResult]:
        """A script that fails at any precision is no fault of the stack's, as far as is known."""
        self.obstacle = f"{failure.reason.rstrip('.')}. Log: {failure.log}"
        yield NotRun(_OF_WORKLOAD, "the script must take some steps first")

    def _of_mixed_script(
        self, workload: Workload, seen: Observation, control: Observation | None
    ) -> Iterator[CheckResult]:
        assert seen.mixed_precision
        assert control
        # Left to itself, a script may use another precision than the case is named for.
        seen = replace(seen, case=replace(seen.case, precision=seen.mixed_precision))
        why_no_control = script_checks.why_no_control(control)
        yield from self._of_steps(seen, None if why_no_control else control)
        yield speed_checks.silent_fp32(seen)
        yield NotRun(("small-workload",), "a script makes its own batch")
        if why_no_control:
            yield NotRun(("slow-op",), why_no_control)
            yield from speed_checks.tensor_cores(seen, None, self._gpu)
            return
        speedup = self._speedup(workload)
        yield from speed_checks.tensor_cores(seen, speedup, self._gpu)
        yield self._of_ops(workload, control, seen, speedup)

    def _of_steps(self, seen: Observation, control: Observation | None) -> Iterator[CheckResult]:
        if self._gpu and seen.device == "cpu":
            evidence = f"The framework sees the {self._gpu.name}, but the weights are on the CPU."
            remedy = "Look for tf.device, .cpu() or CUDA_VISIBLE_DEVICES in your code."
            yield Problem("gpu-not-used", "fault", evidence, remedy)
            yield NotRun((placement_checks.ID,), "the whole model is on the CPU")
        elif self._gpu:
            yield placement_checks.op_on_cpu(seen, control)
        else:
            yield NotRun((placement_checks.ID,), "this is a CPU")
        if seen.is_predicting:
            yield NotRun(("numerics",), "it only predicts, and so has no loss")
        else:
            yield loss_checks.numerics(seen, control)
        yield from speed_checks.feeding(seen)

    def _speedup(self, workload: Workload) -> Estimate | None:
        self._session.measure([STACK], [workload.name], _ROUNDS)
        found = timings(self._session.evidence, [STACK], [workload.name], self._precision)
        return found[-1].speedup


def _failed(failure: Failure, *, runs_in_fp32: bool) -> Iterator[CheckResult]:
    check = "out-of-memory" if failure.kind == "memory" else "fails"
    if failure.is_host_limit:
        yield setup_checks.of_host_limit(failure)
    elif runs_in_fp32:
        evidence = f"{failure.reason}. It runs in fp32. Log: {failure.log}"
        yield Problem(check, "fault", evidence, "Try --precision bf16, or another release.")
    else:
        yield Problem(check, "fault", f"{failure.reason}. Log: {failure.log}", "The log has more.")
    yield NotRun(_OF_WORKLOAD, "the workload must run first")


def _release_facts(lock: Lock, gpu: Gpu | None) -> setup_checks.ReleaseFacts:
    name = lock.name
    release = None
    if lock.framework and lock.version:
        series = versions.series(lock.version)
        name = f"{PREFIXES[lock.framework]}{series}"
        # Only PyPI's builds are known. conda's and NVIDIA's own have other CUDAs.
        if "+" not in lock.version:
            framework = catalogue.framework(lock.framework)
            release = framework.matching(lock.version) or framework.matching(series)
    cuda = lock.summary.cuda or (release.cuda if release else None)
    return setup_checks.ReleaseFacts(
        name=name,
        cuda=cuda,
        cudnn=release.cudnn if release and isinstance(lock, ManagedLock) else None,
        driver=catalogue.minimum_driver(cuda) if cuda else None,
        old_driver=hardware.old_driver(cuda, gpu) if gpu else None,
        compiles_ptx=caveats.compiles_ptx(lock, gpu),
    )
