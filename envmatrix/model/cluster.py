"""Hosts that measure, and what is asked of Slurm."""

from __future__ import annotations

from dataclasses import dataclass

from envmatrix.model import versions
from envmatrix.model.measurement import Gpu, Host


@dataclass(frozen=True, kw_only=True)
class Site:
    """A site is one machine that rounds can run on: this one, or a node of a cluster."""

    node: str
    host: Host
    gpu: Gpu | None
    workers_on_cpu: int  # how many workers fit side by side
    workers_on_gpu: int
    date: str | None = None  # when that was seen

    def has_driver(self, wanted: str | None) -> bool:
        return not wanted or versions.matches(wanted, self.host.driver or "")


@dataclass(frozen=True)
class Hosts:
    """These are the sites that the `hosts` command found."""

    sites: tuple[Site, ...]
    unseen: dict[str, str]  # the nodes that could not be looked at, with the reasons


@dataclass(frozen=True, kw_only=True)
class SlurmSettings:
    """These are the user's options for Slurm. The fields are the keys of the config file."""

    partition: str | None = None
    gres: str | None = None
    constraint: str | None = None
    account: str | None = None
    time: str | None = None
    mem: str | None = None
    sbatch: tuple[str, ...] = ()  # any further arguments
    max_jobs: int = 4
