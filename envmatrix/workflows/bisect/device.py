"""What a finding's upgrade changed within a step: the time of each op, and its work on the GPU."""

from __future__ import annotations

from dataclasses import replace

from envmatrix.analysis.device_changes import SeenStep, device_changes
from envmatrix.analysis.doctor.speed_checks import breakdown
from envmatrix.analysis.evidence import Evidence
from envmatrix.analysis.timings import placement_of
from envmatrix.measure.session import Session
from envmatrix.model.inspection import NO_KERNELS, Profile
from envmatrix.model.results import Finding, Verdict


class StepComparison:
    """This comparison profiles a finding's workload in the stacks on each side of it."""

    def __init__(self, session: Session) -> None:
        self.notes: list[str] = []
        self._session = session

    def profiled(self, finding: Finding) -> Finding:
        """The same finding, with the time of each op, and with what the kernels show."""
        session = self._session
        upgrade = finding.upgrade
        workload = session.benchmark.workload(upgrade.case.workload)
        before = session.pool.locks[upgrade.before]
        after = session.pool.locks[upgrade.after]
        is_timed = upgrade.ratio and session.benchmark.metric == "time" and not workload.is_opaque
        if not (is_timed and before.framework and after.framework):
            return finding
        profiles = []
        for stack in (upgrade.before, upgrade.after):
            profile = self._profile(stack, workload.name)
            if not profile:
                return finding
            profiles.append(profile)
        steps = [
            SeenStep(placement_of(session.evidence, stack, upgrade.case), profile.launched)
            for stack, profile in zip((upgrade.before, upgrade.after), profiles, strict=True)
        ]
        return replace(
            finding,
            breakdown=breakdown(workload.name, (before.name, after.name), *profiles),
            device_changes=device_changes(*steps),
        )

    def _profile(self, stack: int, workload: str) -> Profile | None:
        """None if it has no op times. On a GPU, a note then says why."""
        session = self._session
        inspection = session.inspect(stack, session.benchmark.workload(workload), only_profile=True)
        if not inspection.observations:
            return None
        seen = inspection.observations[0]
        if seen.profile and seen.profile.ops:
            return seen.profile
        if session.testbed.gpu and not seen.failure:
            name = session.pool.locks[stack].name
            why = seen.gaps.get("profile", NO_KERNELS).rstrip(".")
            note = f"Op times and kernels are not known in {name}: {why}."
            if note not in self.notes:
                self.notes.append(note)
        return None


def with_placements(verdict: Verdict, evidence: Evidence) -> Verdict:
    """A finding that was not profiled still says what the rounds saw of its ops' devices.

    If they saw nothing of its two stacks, it keeps what it says of a wider upgrade.
    """

    def compared(finding: Finding) -> Finding:
        if finding.breakdown:
            return finding
        upgrade = finding.upgrade
        before = SeenStep(placement_of(evidence, upgrade.before, upgrade.case))
        after = SeenStep(placement_of(evidence, upgrade.after, upgrade.case))
        changes = device_changes(before, after)
        return finding if changes is None else replace(finding, device_changes=changes)

    return replace(verdict, findings=tuple(map(compared, verdict.findings)))
