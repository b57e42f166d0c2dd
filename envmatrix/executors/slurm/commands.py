"""Slurm's own commands. None needs accounting, or a release after 20.02."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from envmatrix.errors import BadInput, Unavailable
from envmatrix.host import processes
from envmatrix.model.cluster import Slurm

_USABLE = re.compile(r"(idle|mixed|allocated|completing|planned)[~#%+-]*")
# The controller keeps a job's environment. A login node's GPU setting means nothing on a node.
_WITHHELD = re.compile(r"ENVMATRIX_(TOKEN|DATABASE)|CUDA_VISIBLE_DEVICES|SQUEUE_\w+|SINFO_\w+")
_OURS = re.compile(
    r"--(job-name|comment|wrap|wait$|array|output|error|chdir|hold|test-only)|-[JaoeDHW]"
)
_PLACES = re.compile(r"(--exclude|--nodelist|-x|-w)[= ]?(.+)")
_FINISHED = re.compile(
    r"BOOT_FAIL|CANCELLED.*|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT"
)


class Refused(Unavailable):
    pass


@dataclass(frozen=True)
class Node:
    name: str
    state: str
    partitions: tuple[str, ...]  # the default one ends in a star
    gres: str
    kind: str  # the same for nodes that Slurm cannot tell apart

    @property
    def is_usable(self) -> bool:
        return _USABLE.fullmatch(self.state) is not None


@dataclass(frozen=True)
class Job:
    id: str
    ticket: str
    state: str
    node: str
    reason: str

    @property
    def is_finished(self) -> bool:
        return _FINISHED.fullmatch(self.state) is not None


def nodes(partition: str | None) -> dict[str, Node]:
    """A node has a line for each of its partitions."""
    found: dict[str, Node] = {}
    only = [f"--partition={partition}"] if partition else []
    for line in _run(
        "sinfo", "--Node", "--noheader", "--format=%N|%T|%P|%G|%c %m %f", *only
    ).splitlines():
        if line.count("|") >= 4:
            name, state, own, gres, rest = line.split("|", 4)
            partitions = (*(found[name].partitions if name in found else ()), own)
            found[name] = Node(name, state, partitions, gres, f"{partitions} {gres} {rest}")
    return found


def arguments(settings: Slurm, listed: Iterable[Node], on_cpu: bool) -> list[str]:
    """The user's wishes as sbatch takes them, less those for nodes, which `allowed` reads."""
    own = [word for word in settings.sbatch if not _PLACES.fullmatch(word)]
    if clash := next((word for word in own if _OURS.match(word) or word[:1] != "-"), None):
        raise BadInput(
            f"--sbatch: {clash!r} cannot be passed on",
            "write each like --sbatch=--qos=high; envmatrix names its jobs and their files itself",
        )
    keys = ("partition", "gres", "constraint", "account", "time", "mem")
    named = {key: getattr(settings, key) for key in keys}
    asked = " ".join([*own, *(name for name in os.environ if name.startswith("SBATCH_"))])
    is_placed = settings.partition or re.search("partition|(^| )-p", asked, re.I)
    has_gpus = any("gpu" in n.gres for n in listed if is_placed or "*" in "".join(n.partitions))
    if has_gpus and not (on_cpu or re.search("gres|gpus|(^| )-G", asked, re.I)):
        named["gres"] = settings.gres or "gpu:1"
    if "SBATCH_TIMELIMIT" not in os.environ:
        named["time"] = settings.time or "1:00:00"
    return [*(f"--{key}={value}" for key, value in named.items() if value), *own]


def allowed(settings: Slurm, listed: Collection[Node], wishes: Sequence[str]) -> list[str]:
    """The nodes that could run our jobs. Slurm is asked, about one of each kind."""
    _sbatch([*wishes, "--test-only"], "#!/bin/sh\n")
    names = {node.name for node in listed}
    for place in filter(None, map(_PLACES.fullmatch, settings.sbatch)):
        given = set(_run("scontrol", "show", "hostnames", place[2]).split())
        names = names - given if place[1] in ("--exclude", "-x") else names & given
    chosen = [node for node in listed if node.name in names]
    samples = {node.kind: node for node in sorted(chosen, key=lambda node: node.is_usable)}
    fitting = set()
    for kind, node in samples.items():
        try:
            _sbatch([*wishes, "--test-only", f"--nodelist={node.name}"], "#!/bin/sh\n")
        except Refused:
            continue
        fitting.add(kind)
    return [node.name for node in chosen if node.kind in fitting]


def submit(
    name: str, ticket: str, script: str, wishes: Sequence[str], avoid: Collection[str]
) -> str:
    """With --no-requeue, since it is we who count the tries. Gives the job's id."""
    ours = [f"--job-name={name}", f"--comment={ticket}", "--no-requeue", "--parsable"]
    ours += ["--output=/dev/null", "--chdir=/", *[f"--exclude={','.join(avoid)}"] * bool(avoid)]
    return _sbatch([*wishes, *ours], script).split()[-1].partition(";")[0]


def jobs(name: str) -> list[Job]:
    """Slurm lists a job for some minutes after it has ended."""
    which = (f"--user={os.getuid()}", f"--name={name}", "--states=all", "--all")
    lines = _run("squeue", "--noheader", *which, "--format=%i|%k|%T|%N|%r").splitlines()
    return [Job(*line.split("|", 4)) for line in lines if line.count("|") >= 4]


def exit_code(id: str) -> int | None:
    try:
        found = re.search(r"\bExitCode=(\d+):", _run("scontrol", "show", "job", id))
    except Refused:
        return None
    return int(found[1]) if found else None


def cancel(name: str, *ids: str) -> None:
    """Only ever jobs of this user that have this name: all of them, if no id is given."""
    _run("scancel", "--quiet", f"--user={os.getuid()}", f"--name={name}", *ids)


def _sbatch(words: Sequence[str], script: str) -> str:
    return _run("sbatch", "--nodes=1", "--ntasks=1", *words, stdin=script)


def _run(*command: str, stdin: str = "") -> str:
    environ = {name: value for name, value in os.environ.items() if not _WITHHELD.fullmatch(name)}
    try:
        done = processes.run(command, environ=environ, stdin=stdin, timeout=120)
    except FileNotFoundError:
        hint = "run it on the cluster's login node, or pass --executor local"
        raise Unavailable(f"Slurm's {command[0]} is not on PATH", hint) from None
    except subprocess.TimeoutExpired:
        raise Refused(f"Slurm's {command[0]} gave no answer within 2 min") from None
    if done.returncode:
        lines = (re.sub(r"^\w+: (error: |fatal: )?", "", line) for line in done.stderr.splitlines())
        raise Refused(
            f"{command[0]} failed: {'; '.join(dict.fromkeys(filter(None, lines)))}",
            "see `sinfo`, and check --partition, --gres, --constraint, --account, --time and --mem",
        )
    return done.stdout
