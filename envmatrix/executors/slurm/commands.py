"""Slurm's own commands. None needs accounting, or a release after 20.02."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from envmatrix.errors import BadInput, Unavailable
from envmatrix.host import processes
from envmatrix.model.cluster import SlurmSettings

_USABLE = re.compile(r"(idle|mixed|allocated|completing|planned)[~#%+-]*")
# An idle node in a reservation, and any working node in one for maintenance.
_RESERVED = re.compile(r"reserved|maint|(idle|mixed|allocated|completing)\$")
# The controller keeps a job's environment. A login node's GPU setting means nothing on a node.
# The others would change which jobs and nodes a command acts on.
_WITHHELD = re.compile(
    r"ENVMATRIX_(TOKEN|DATABASE)|CUDA_VISIBLE_DEVICES"
    r"|(SQUEUE|SINFO|SCANCEL)_\w+|(SLURM|SBATCH)_CLUSTERS"
)
_OUR_OPTIONS = re.compile(
    r"--(job-name|comment|wrap|wait$|array|output|error|chdir|hold|test-only)|-[JaoeDHW]"
)
_NODE_OPTION = re.compile(r"(--exclude|--nodelist|-x|-w)[= ]?(.+)")
_FINISHED = re.compile(
    r"BOOT_FAIL|CANCELLED.*|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT"
)


class SlurmRefused(Unavailable):
    """One of Slurm's commands failed, or gave no answer."""


@dataclass(frozen=True, kw_only=True)
class SlurmNode:
    """This is a node as `sinfo` lists it."""

    name: str
    state: str
    partitions: tuple[str, ...]  # the default one ends in a star
    gres: str
    kind: str  # the same for nodes that Slurm cannot tell apart
    is_reserved_for_us: bool = False

    @property
    def is_in_default_partition(self) -> bool:
        return any("*" in partition for partition in self.partitions)

    @property
    def is_usable(self) -> bool:
        if _RESERVED.fullmatch(self.state):
            return self.is_reserved_for_us
        return _USABLE.fullmatch(self.state) is not None


@dataclass(frozen=True, kw_only=True)
class Job:
    """This is a job as `squeue` lists it. The defaults are those of one that was just submitted."""

    id: str
    ticket: str
    state: str = "PENDING"
    node: str = ""
    reason: str = ""
    partitions: tuple[str, ...] = ()  # while it is pending, all that it may start in
    is_held: bool = False

    @property
    def is_finished(self) -> bool:
        return _FINISHED.fullmatch(self.state) is not None


def sbatch_arguments(
    settings: SlurmSettings, listed: Iterable[SlurmNode], *, on_cpu: bool
) -> list[str]:
    """The user's settings as sbatch takes them, less those for nodes, which `allowed` reads."""
    passed_on = [word for word in settings.sbatch if not _NODE_OPTION.fullmatch(word)]
    for word in passed_on:
        if word and (_OUR_OPTIONS.match(word) or not word.startswith("-")):
            raise BadInput(
                f"--sbatch: {word!r} cannot be passed on",
                "write each like --sbatch=--qos=high; envmatrix names its jobs and their files "
                "itself",
            )
    keys = ("partition", "gres", "constraint", "account", "time", "mem")
    named = {key: getattr(settings, key) for key in keys}
    asked = " ".join([*passed_on, *(name for name in os.environ if name.startswith("SBATCH_"))])
    names_partition = settings.partition or re.search("partition|(^| )-p", asked, re.I)
    candidates = [node for node in listed if names_partition or node.is_in_default_partition]
    names_gpu = re.search("gres|gpus|(^| )-G", asked, re.I)
    if any("gpu" in node.gres for node in candidates) and not (on_cpu or names_gpu):
        named["gres"] = settings.gres or "gpu:1"
    if "SBATCH_TIMELIMIT" not in os.environ:
        named["time"] = settings.time or "1:00:00"
    return [*(f"--{key}={value}" for key, value in named.items() if value), *passed_on]


class Controller:
    """This asks one cluster's controller: the login node's own, unless `cluster` names another."""

    def __init__(self, cluster: str | None) -> None:
        self.cluster = cluster
        self.selection = [f"--clusters={cluster}"] if cluster else []

    def nodes(self, partition: str | None, reserved: Collection[str]) -> dict[str, SlurmNode]:
        """A node has a line for each of its partitions. The `reserved` ones are kept for us."""
        found: dict[str, SlurmNode] = {}
        only = [f"--partition={partition}"] if partition else []
        listing = self._ask("sinfo", "--Node", "--noheader", "--format=%N|%T|%P|%G|%c %m %f", *only)
        for line in listing.splitlines():
            if line.count("|") < 4:
                continue
            name, state, own_partition, gres, resources = line.split("|", 4)
            earlier = found[name].partitions if name in found else ()
            partitions = (*earlier, own_partition)
            is_ours = name in reserved
            found[name] = SlurmNode(
                name=name,
                state=state,
                partitions=partitions,
                gres=gres,
                kind=f"{partitions} {gres} {resources} {is_ours}",
                is_reserved_for_us=is_ours,
            )
        return found

    def reserved(self, reservations: Collection[str]) -> set[str]:
        """The nodes of these reservations. An unknown name is left for sbatch to refuse."""
        if not reservations:
            return set()
        nodes = set()
        for line in self._ask("scontrol", "--oneliner", "show", "reservation").splitlines():
            found = re.match(r"ReservationName=(.+?) StartTime=.*? Nodes=([^\s(]+)", line)
            if found and found[1] in reservations:
                nodes |= self._hostnames(found[2])
        return nodes

    def allowed(
        self, settings: SlurmSettings, listed: Collection[SlurmNode], arguments: Sequence[str]
    ) -> list[str]:
        """The nodes that could run our jobs. Slurm is asked, about one of each kind."""
        self._sbatch([*arguments, "--test-only"], "#!/bin/sh\n")
        names = {node.name for node in listed}
        for word in settings.sbatch:
            if option := _NODE_OPTION.fullmatch(word):
                given = self._hostnames(option[2])
                names = names - given if option[1] in ("--exclude", "-x") else names & given
        chosen = [node for node in listed if node.name in names]
        # The last of each kind wins, which is a usable one if there is any.
        samples = {node.kind: node for node in sorted(chosen, key=lambda node: node.is_usable)}
        fitting = set()
        for kind, node in samples.items():
            try:
                self._sbatch([*arguments, "--test-only", f"--nodelist={node.name}"], "#!/bin/sh\n")
            except SlurmRefused:
                continue
            fitting.add(kind)
        return [node.name for node in chosen if node.kind in fitting]

    def submit(
        self,
        name: str,
        ticket: str,
        script: str,
        arguments: Sequence[str],
        *,
        exclude: Collection[str] = (),
    ) -> str:
        """Gives the job's id. Slurm may not requeue it, since it is we who count the tries."""
        ours = [f"--job-name={name}", f"--comment={ticket}", "--no-requeue", "--parsable"]
        ours += ["--output=/dev/null", "--chdir=/"]
        if exclude:
            ours.append(f"--exclude={','.join(exclude)}")
        return self._sbatch([*arguments, *ours], script).split()[-1].partition(";")[0]

    def jobs(self, name: str) -> list[Job]:
        """Slurm lists a job for some minutes after it has ended."""
        which = (f"--user={os.getuid()}", f"--name={name}", "--states=all", "--all")
        listing = self._ask("squeue", "--noheader", *which, "--format=%i|%k|%T|%N|%P|%Q|%r")
        return [_job(line) for line in listing.splitlines() if line.count("|") >= 6]

    def exit_code(self, job_id: str) -> int | None:
        try:
            found = re.search(r"\bExitCode=(\d+):", self._ask("scontrol", "show", "job", job_id))
        except SlurmRefused:
            return None
        return int(found[1]) if found else None

    def enforces_accounts(self) -> bool:
        """Whether a job needs a valid account to start."""
        settings = self._ask("scontrol", "show", "config")
        return re.search(r"^AccountingStorageEnforce *=.*associations", settings, re.M) is not None

    def cancel(self, name: str, *ids: str) -> None:
        """Only ever jobs of this user that have this name: all of them, if no id is given."""
        self._ask("scancel", "--quiet", f"--user={os.getuid()}", f"--name={name}", *ids)

    def _hostnames(self, hostlist: str) -> set[str]:
        return set(self._ask("scontrol", "show", "hostnames", hostlist).split())

    def _sbatch(self, words: Sequence[str], script: str) -> str:
        return self._ask("sbatch", "--nodes=1", "--ntasks=1", *words, stdin=script)

    def _ask(self, program: str, *words: str, stdin: str = "") -> str:
        return _run(program, *self.selection, *words, stdin=stdin)


def _job(line: str) -> Job:
    job_id, ticket, state, node, partitions, priority, reason = line.split("|", 6)
    return Job(
        id=job_id,
        ticket=ticket,
        state=state,
        node=node,
        reason=reason,
        partitions=tuple(partitions.split(",")),
        is_held=priority == "0",
    )


def _run(*command: str, stdin: str = "") -> str:
    environ = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
    try:
        done = processes.run(command, environ=environ, stdin=stdin, timeout=120)
    except FileNotFoundError:
        hint = "run it on the cluster's login node, or pass --executor local"
        raise Unavailable(f"Slurm's {command[0]} is not on PATH", hint) from None
    except subprocess.TimeoutExpired:
        raise SlurmRefused(f"Slurm's {command[0]} gave no answer within 2 min") from None
    if done.returncode:
        lines = (re.sub(r"^\w+: (error: |fatal: )?", "", line) for line in done.stderr.splitlines())
        distinct_lines = dict.fromkeys(line for line in lines if line)
        raise SlurmRefused(
            f"{command[0]} failed: {'; '.join(distinct_lines)}",
            "see `sinfo`, and check --partition, --gres, --constraint, --account, --time and --mem",
        )
    return done.stdout
