"""Telling a job that waits its turn from one that Slurm has accepted and will never start."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from envmatrix.executors.slurm.commands import Controller, Job, SlurmRefused

# These hold for the whole job. For a reservation, squeue gives a sentence in place of the code.
_FINAL = re.compile(
    r"InvalidQOS|DependencyNeverSatisfied|Reservation(Deleted|Invalid| .+ (was deleted|is invalid))"
)
# These hold for one partition. Limits per user or account are left out, as other jobs will end.
_LIMIT = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|MaxMemPerLimit|QOSMin\w+"
    r"|\w+Max\w+Per(Job|Node)\w*|\w+NotAllowed"
    r"|Job's (account|QOS) not permitted to use this partition.*"
)
# What sbatch says of a partition that cannot serve, and not of a full queue or a silent controller.
_UNFIT = re.compile(r"not available|not permitted|invalid|can ?not be satisfied", re.I)


class StuckJobDetector:
    """The detector judges the pending jobs of one command.

    A job that names several partitions shows the reason of the one that Slurm tried last, and may
    still start in another. So each partition is then sent a trial: an empty job of the same size.
    """

    def __init__(self, controller: Controller, name: str) -> None:
        self._controller = controller
        self._name = name
        self._trials: dict[str, str] | None = None  # the id of each, by its ticket
        self._has_hope = False  # whether some partition is not to be given up on

    def why_never(
        self, job: Job, listed: Mapping[str, Job], sbatch_arguments: Sequence[str]
    ) -> str | None:
        """The reason why a pending job will never start. `listed` has our jobs by ticket."""
        if job.reason == "InvalidAccount":
            return job.reason if self._checks_accounts else None
        if _FINAL.fullmatch(job.reason):
            return job.reason
        if _LIMIT.fullmatch(job.reason):
            if len(job.partitions) == 1 or job.is_held:
                return job.reason
            if self._trials is None and not self._has_hope:
                self._send_trials(job.partitions, sbatch_arguments)
                return None
        return self._why_all_trials_fail(job, listed)

    def note_start(self) -> None:
        """A job of ours runs, so the trials can tell nothing more."""
        self._has_hope = True
        trials = self._trials
        if trials:
            self._trials = {}
            with suppress(SlurmRefused):  # they go with the command's other jobs
                self._controller.cancel(self._name, *trials.values())

    @cached_property
    def _checks_accounts(self) -> bool:
        """Slurm 23.11 without accounting calls every account invalid, and starts the job anyway."""
        try:
            return self._controller.enforces_accounts()
        except SlurmRefused:
            return False

    def _send_trials(self, partitions: Sequence[str], sbatch_arguments: Sequence[str]) -> None:
        self._trials = {}
        for partition in partitions:
            ticket = f"trial-{partition}"
            only_there = [*sbatch_arguments, f"--partition={partition}"]
            try:
                self._trials[ticket] = self._controller.submit(
                    self._name, ticket, "#!/bin/sh\n", only_there
                )
            except SlurmRefused as error:
                if not _UNFIT.search(error.message):
                    self._has_hope = True

    def _why_all_trials_fail(self, job: Job, listed: Mapping[str, Job]) -> str | None:
        if self._trials is None or self._has_hope:
            return None
        trials = [listed.get(ticket) for ticket in self._trials]
        reasons = [
            f"{trial.reason} in {trial.partitions[0]}"
            for trial in trials
            if trial and trial.state == "PENDING" and _LIMIT.fullmatch(trial.reason)
        ]
        if len(reasons) < len(trials):
            return None
        return ", ".join(reasons) or job.reason
