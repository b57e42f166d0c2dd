"""Why mixed precision is slow here: measuring a stack, and going through the checks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from envmatrix.analysis.doctor import logs, loss_checks, setup_checks, speed_checks
from envmatrix.analysis.timings import timings
from envmatrix.errors import BadInput, BuildFailed
from envmatrix.formats.log_files import read_blocks
from envmatrix.host.gpu import why_hidden
from envmatrix.measure import caveats
from envmatrix.measure.benchmark_options import BenchmarkOptions
from envmatrix.measure.session import Session, open_session
from envmatrix.measure.stack_pool import StackPool
from envmatrix.model import versions
from envmatrix.model.diagnosis import CheckResult, Diagnosis, NotRun, Passed, Problem
from envmatrix.model.inspection import Inspection, Observation
from envmatrix.model.lock import Lock, ManagedLock
from envmatrix.model.measurement import CONTROL, DTYPES, Gpu, Workload, has_control
from envmatrix.model.results import Breakdown, Estimate
from envmatrix.model.stack import PREFIXES, Stack
from envmatrix.report import documents, layout
from envmatrix.stacks import builds, catalogue
from envmatrix.workflows.workspace import Workspace

_ROUNDS = 3
_OF_WORKLOAD = ("numerics", *speed_checks.INPUT_IDS, *speed_checks.MIXED_IDS)
# What stops training, then what spoils it, then what slows it. A cause comes before its effects.
_WORST_FIRST = (
    *("fails", "gpu-not-used", "driver-too-old", "unsupported-gpu", "missing-library"),
    *("cudnn-mismatch", "cudnn-failed", "out-of-memory", "numerics", "no-tensor-cores"),
    *("no-control", "silent-fp32", "input-bound", "network-storage", "slow-op", "small-workload"),
    *("tensor-cores-idle", "throttled", "gpu-shared", "ptx-jit", "unaligned-shapes"),
)


def explain_log(file: Path) -> Diagnosis:
    reading = logs.read(read_blocks(file))
    if not reading.lines:
        raise BadInput(f"{file} is empty", "TensorFlow logs to stderr: save it with 2> FILE")
    return replace(_gathered(str(file), reading.problems), harmless=reading.harmless)


def doctor(
    workspace: Workspace, stack: Stack, method: BenchmarkOptions, steps: int | None, command: str
) -> Diagnosis:
    pool = StackPool(workspace, [stack])
    with open_session(
        workspace, pool, method, command, first=[0], essential=[0], question=("doctor", steps)
    ) as session:
        if not pool.build(pool.locks):
            raise BuildFailed(pool.failures[0].reason, log=pool.failures[0].log)
        if not (pool.locks[0].framework or method.workloads):
            raise BadInput(
                f"{stack.name} has no TensorFlow, PyTorch or JAX",
                "activate the environment that you train in, or name it: envmatrix doctor FOLDER",
            )
        visit = _Visit(workspace, session, steps)
        result = _gathered(pool.locks[0].name, visit.outcomes())
        table = replace(session.table([0]), notes=())
        result = replace(
            result,
            stack=pool.summary(0),
            table=table,
            breakdowns=tuple(visit.breakdowns),
            obstacle=visit.obstacle,
        )
        answer = "no answer" if result.obstacle else layout.counted(len(result.faults), "fault")
        session.finish(answer, documents.diagnosis(result))
    return result


class _Visit:
    def __init__(self, workspace: Workspace, session: Session, steps: int | None) -> None:
        self.breakdowns: list[Breakdown] = []
        self.obstacle: str | None = None
        self._workspace, self._session, self._steps = workspace, session, steps
        self._gpu, self._method = workspace.gpu, session.method
        self._lock = session.pool.locks[0]

    def outcomes(self) -> Iterator[CheckResult]:
        gpu, workloads = self._gpu, self._method.workloads
        can_train = True
        if not gpu:
            yield from self._without_gpu()
        # On a CPU there is nothing to see at the start that a workload would not show.
        if gpu or not workloads:
            needs = _needs(self._lock, gpu)
            tries_gpu = bool(gpu and self._lock.framework and not needs.compiles_ptx)
            exam = self._session.examine(0, None, tries_gpu=tries_gpu)
            can_train = not exam.failure
            yield from self._of_start(exam, needs)
        if not (workloads and can_train):
            why = "the stack must start first" if workloads else "they need --workload, or a script"
            yield NotRun(_OF_WORKLOAD, why)
        for workload in workloads if can_train else ():
            found = self._of_script(workload) if workload.command else self._of_workload(workload)
            yield from (replace(outcome, workload=workload.name) for outcome in found)
        if gpu:
            yield from setup_checks.of_conditions(self._session.conditions)

    def _without_gpu(self) -> Iterator[CheckResult]:
        is_asked = self._workspace.is_cpu_asked
        if not (is_asked or self._workspace.cluster) and (hidden := why_hidden()):
            yield Problem("gpu-not-used", "fault", *hidden)
        yield NotRun(setup_checks.IDS, "the CPU was asked for" if is_asked else "there is no GPU")

    def _of_start(
        self, exam: Inspection, needs: setup_checks.ReleaseFacts
    ) -> Iterator[CheckResult]:
        failure = exam.failure
        if failure and failure.kind != "cpu-fallback":
            yield Problem(
                "fails",
                "fault",
                f"The framework does not start: {failure.reason}. Log: {failure.log}",
                f"`envmatrix diff {layout.command(needs.name, self._lock.name)}` shows what "
                "differs from a stack that does.",
            )
        elif exam.runtime and exam.runtime.framework:
            yield Passed(("fails",), f"{self._lock.framework} {exam.runtime.framework} imports.")
        if self._gpu:
            logged = logs.read(read_blocks(self._session.plans.log(0))).problems
            yield from setup_checks.of_start(exam, self._gpu, needs, logged)
            yield from setup_checks.of_gpu(self._gpu, needs, self._method.precision)

    def _of_workload(self, workload: Workload) -> Iterator[CheckResult]:
        exam = self._session.examine(0, workload, steps=self._steps)
        if failure := exam.failure or exam.observations[-1].failure:
            is_own = (
                not exam.failure and len(exam.observations) > 1 and not exam.observations[0].failure
            )
            evidence = f"{failure.reason}{'. It runs in fp32' * is_own}. Log: {failure.log}"
            remedy = "Try --precision bf16, or another release." if is_own else "The log has more."
            yield Problem(
                "out-of-memory" if failure.kind == "memory" else "fails", "fault", evidence, remedy
            )
            yield NotRun(_OF_WORKLOAD, "the workload must run first")
            return
        seen, control = exam.observations[-1], exam.observations[0]
        yield from self._of_steps(seen, None if control is seen else control)
        if control is seen:
            yield NotRun(speed_checks.MIXED_IDS, "only fp32 was asked for")
            return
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
        yield speed_checks.small_workload(exam, bool(self._gpu))
        yield from speed_checks.tensor_cores(seen, speedup, self._gpu)
        if seen.profile and control.profile and seen.profile.ops and control.profile.ops:
            titles = (CONTROL, seen.case.precision)
            found = speed_checks.breakdown(workload.name, titles, control.profile, seen.profile)
            self.breakdowns.append(found)
            if speedup:
                yield speed_checks.slow_ops(found, speedup, bool(self._gpu))
            else:
                yield NotRun(("slow-op",), "it could not be timed in both precisions")
        else:
            yield NotRun(("slow-op",), (control.gaps | seen.gaps).get("profile", "no op was seen"))

    def _of_script(self, workload: Workload) -> Iterator[CheckResult]:
        exam = self._session.examine(0, workload, steps=self._steps)
        if failure := exam.failure or exam.observations[0].failure:
            self.obstacle = f"{failure.reason.rstrip('.')}. Log: {failure.log}"
            yield NotRun(_OF_WORKLOAD, "the script must take some steps first")
            return
        (seen,) = exam.observations
        device = (seen.device or "cpu").upper()
        counts = Counter(layer.dtype for layer in seen.layers)
        dtypes = [f"{dtype} ({layout.counted(n, 'matrix layer')})" for dtype, n in counts.items()]
        computed = layout.listed(dtypes) or seen.dtype or "a dtype that was not seen"
        yield Passed(("fails",), f"It trains on the {device}, in {computed}.")
        yield from self._of_steps(seen, None)
        yield NotRun(("slow-op", "small-workload"), "a script has no fp32 control; use --workload")
        if has_control(seen.case.precision):
            yield speed_checks.silent_fp32(seen)
            yield from speed_checks.tensor_cores(seen, None, self._gpu)
        elif seen.dtype in (None, "float32"):
            yield Problem(
                "silent-fp32",
                "hint",
                "The model was made under the float32 policy, so mixed precision is not on.",
                "Call keras.mixed_precision.set_global_policy('mixed_float16') before making it.",
            )

    def _of_steps(self, seen: Observation, control: Observation | None) -> Iterator[CheckResult]:
        if self._gpu and seen.device == "cpu":
            evidence = f"The framework sees the {self._gpu.name}, but the weights are on the CPU."
            remedy = "Look for tf.device, .cpu() or CUDA_VISIBLE_DEVICES in your code."
            yield Problem("gpu-not-used", "fault", evidence, remedy)
        yield loss_checks.numerics(seen, control)
        yield from speed_checks.feeding(seen)

    def _speedup(self, workload: Workload) -> Estimate | None:
        self._session.measure([0], [workload.name], _ROUNDS)
        found = timings(self._session.evidence, [0], [workload.name], self._method.precision)
        return found[-1].speedup


def _needs(lock: Lock, gpu: Gpu | None) -> setup_checks.ReleaseFacts:
    release, name = None, lock.name
    if lock.framework and lock.version:
        series = versions.series(lock.version)
        known = catalogue.framework(lock.framework)
        release = known.matching(builds.public(lock.version)) or known.matching(series)
        name = f"{PREFIXES[lock.framework]}{series}"
    # Only PyPI's builds are known. conda's and NVIDIA's own have other CUDAs.
    is_known = release and "+" not in (lock.version or "")
    cuda = (lock.gpu and lock.gpu.cuda) or (release.cuda if release and is_known else None)
    return setup_checks.ReleaseFacts(
        name,
        cuda,
        release.cudnn if release and is_known and isinstance(lock, ManagedLock) else None,
        catalogue.minimum_driver(cuda) if cuda else None,
        caveats.compiles_ptx(lock, gpu),
    )


def _gathered(subject: str, outcomes: Iterable[CheckResult]) -> Diagnosis:
    """For each check: its problems; else that it did not run; else that it passed."""
    listed = list(outcomes)
    problems: dict[object, Problem] = {}
    for problem in (outcome for outcome in listed if isinstance(outcome, Problem)):
        # Several libraries may be missing in several ways. Of anything else, one telling will do.
        way = problem.remedy if problem.id == "missing-library" else None
        problems.setdefault((problem.id, problem.workload, way), problem)
    settled = {(problem.id, problem.workload) for problem in problems.values()}
    rest: list[NotRun | Passed] = []
    for kind in (NotRun, Passed):
        for outcome in (o for o in listed if isinstance(o, kind) and not isinstance(o, Problem)):
            if ids := tuple(i for i in outcome.ids if (i, outcome.workload) not in settled):
                settled |= {(i, outcome.workload) for i in ids}
                rest.append(replace(outcome, ids=ids))
    ranked = sorted(problems.values(), key=lambda p: (p.severity, _WORST_FIRST.index(p.id)))
    return Diagnosis(
        subject=subject,
        problems=tuple(ranked),
        not_run=tuple(outcome for outcome in rest if isinstance(outcome, NotRun)),
        passed=tuple(outcome for outcome in rest if isinstance(outcome, Passed)),
    )
