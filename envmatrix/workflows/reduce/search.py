"""From a finding to a verified script: record, replay, shrink, and run it plainly."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace

from envmatrix.analysis.reducing import shrinking, suspects
from envmatrix.errors import Unavailable
from envmatrix.formats.reproducers import scripts
from envmatrix.formats.reproducers.layout import Preamble
from envmatrix.model import units
from envmatrix.model.measurement import Case, RoundPlan, WorkerSpec
from envmatrix.model.progress import Progress
from envmatrix.model.recording import Fragment, Recording
from envmatrix.model.reduction import ReductionSubject, ScriptVerification, Suspect
from envmatrix.report import layout
from envmatrix.rounds import protocol, reducing
from envmatrix.rounds.reducing import ReplayWorker, ScriptSite
from envmatrix.rounds.worker import WorkerFailure
from envmatrix.workflows.reduce.replaying import REPLAYING, WorkerPair
from envmatrix.workflows.reduce.verifying import SCRIPT, Verifier

_MOST_SUSPECTS = 3  # that are verified


@dataclass(frozen=True, kw_only=True)
class Reproducer:
    script: str
    suspect: Suspect
    verification: ScriptVerification


class ReproducerSearch:
    """This search looks for the smallest script that shows a subject's change.

    Afterwards its attributes tell what it did, and `notes` why it may have found nothing.
    """

    def __init__(
        self,
        subject: ReductionSubject,
        good: ScriptSite,
        bad: ScriptSite,
        budget: float,
        progress: Progress,
    ) -> None:
        self.notes: list[str] = []
        self.calls = 0
        self.replays = 0
        self.commits: tuple[str | None, str | None] = (None, None)
        self.preamble = Preamble(
            framework=good.framework, device=good.environment.device, threads=good.threads
        )
        threshold = subject.setting.threshold
        self.verifier = Verifier(good=good, bad=bad, threshold=threshold, progress=progress)
        self._subject = subject
        self._good = good
        self._bad = bad
        self._budget = budget
        self._progress = progress

    def run(self) -> Reproducer | None:
        failure = self._subject.change.failure
        if failure and failure.kind == "import" and (found := self._of_import()):
            with closing(ReplayWorker(self._good)) as worker:
                self.commits = (_commit(worker), None)
            return found
        recording = self._recording()
        if recording:
            self.preamble = replace(
                self.preamble,
                framework=recording.framework,
                switches=recording.switches,
                keras=recording.keras,
            )
        good, bad = (replace(s, framework=self.preamble.framework) for s in (self._good, self._bad))
        pair = WorkerPair(good, bad, self.preamble, budget=self._budget, progress=self._progress)
        with closing(pair):
            self.commits = (_commit(pair.good), _commit(pair.bad))
            try:
                return self._among(recording, pair) if recording else None
            except WorkerFailure as error:
                message = f"a stack no longer starts: {error.failure.reason}"
                raise Unavailable(message, log=error.failure.log) from None
            finally:
                self.replays = pair.replays

    def _of_import(self) -> Reproducer | None:
        script = scripts.of_import(self.preamble.framework)
        failure = self._subject.change.failure
        verification = self.verifier.verify({SCRIPT: script.encode()}, failure)
        if not verification.is_shown:
            return None
        suspect = Suspect(fragment=Fragment(mode="import"), error=failure)
        return Reproducer(script=script, suspect=suspect, verification=verification)

    def _recording(self) -> Recording | None:
        """The good stack is recorded, as the bad one may not get to the end of a step."""
        change = self._subject.change
        setting = self._subject.setting
        site = self._good
        self._progress.status(f"Recording a step of {change.workload.name}")
        spec = WorkerSpec(
            stack=0,
            framework=site.framework,
            environment=site.environment,
            cases=(Case(change.workload.name, change.precision),),
            log=str(site.log),
            startup_timeout=site.timeout,
        )
        plan = RoundPlan(
            workers=(spec,),
            workloads=(change.workload,),
            gpu=site.gpu,
            threads=site.threads,
            alone=True,
            timeout=site.timeout,
            folder=str(site.folder) if change.workload.is_built_in else setting.folder,
            seed=0,
            batch_size=setting.batch_size,
        )
        try:
            recording = reducing.record(plan)
        except WorkerFailure as error:
            reason = error.failure.reason.removeprefix("Unsupported: ")
            if error.exception == protocol.OUT_OF_STEPS:
                reason = "it takes only one step, and the second is the one that is recorded"
            self.notes.append(f"No step could be recorded: {reason}. Log: {site.log}")
            return None
        self.calls = len(recording.calls) // recording.steps
        self._progress.notice(f"Recorded {layout.counted(self.calls, 'call')} of layers and ops")
        return recording

    def _among(self, recording: Recording, pair: WorkerPair) -> Reproducer | None:
        for suspect in itertools.islice(self._suspects(recording, pair), _MOST_SUSPECTS):
            self._progress.notice(f"{suspect.fragment.culprit} shows the change; shrinking it")
            pair.doing = "Shrinking"
            shrunk = self._shrunk(suspect, pair)
            pair.doing = REPLAYING
            pair.close()  # a plain script expects the whole GPU
            for version in dict.fromkeys((shrunk, suspect)):
                if found := self._verified(version):
                    return found
            self.notes.append(
                f"{suspect.fragment.culprit} showed the change in a replay, but not as a script."
            )
            if pair.spent > 1:
                break
        if singles := sorted(name for name in pair.unusable if " + " not in name):
            self.notes.append(f"These did not run by themselves: {layout.listed(singles)}.")
        if pair.spent > suspects.SEARCH_SHARE:
            budget = units.duration(self._budget)
            self.notes.append(f"The budget of {budget} ended the search; --budget gives it more.")
        return None

    def _suspects(self, recording: Recording, pair: WorkerPair) -> Iterator[Suspect]:
        change = self._subject.change
        if change.failure:
            return suspects.of_failure(recording, change.failure, pair)
        seconds = change.lost_seconds(recording.seconds)
        if not seconds:
            return iter(())
        return suspects.of_slowdown(recording, seconds, self._subject.setting.threshold, pair)

    def _shrunk(self, suspect: Suspect, pair: WorkerPair) -> Suspect:
        if suspect.error:
            fragment = shrinking.while_failing(suspect.fragment, suspect.error, pair)
            error = pair.failure(fragment) or suspect.error  # its message may tell the shapes
            return replace(suspect, fragment=fragment, error=error)
        threshold = self._subject.setting.threshold
        return replace(suspect, fragment=shrinking.while_slower(suspect.fragment, threshold, pair))

    def _verified(self, suspect: Suspect) -> Reproducer | None:
        script = scripts.of_fragment(suspect.fragment, self.preamble)
        assert script
        verification = self.verifier.verify({SCRIPT: script.encode()}, suspect.error)
        if not verification.is_shown:
            return None
        return Reproducer(script=script, suspect=suspect, verification=verification)


def _commit(worker: ReplayWorker) -> str | None:
    """A framework that cannot be imported does not tell."""
    with suppress(WorkerFailure):
        return worker.commit()
    return None
