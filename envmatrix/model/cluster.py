"""Hosts that measure, and what is asked of Slurm."""

from __future__ import annotations

from dataclasses import dataclass

from envmatrix.model import versions
from envmatrix.model.measurement import Gpu, Host


@dataclass(frozen=True)
class Site:
    """What one host has. Its `host` tells of the GPU too."""

    node: str
    host: Host
    gpu: Gpu | None
    workers_on_cpu: int  # how many fit side by side
    workers_on_gpu: int
    date: str | None = None  # when that was seen

    def has_driver(self, wanted: str | None) -> bool:
        return not wanted or versions.matches(wanted, self.host.driver or "")


@dataclass(frozen=True)
class Hosts:
    """The result of `hosts`."""

    sites: tuple[Site, ...]
    unseen: dict[str, str]  # nodes, with the reasons


@dataclass(frozen=True)
class SlurmSettings:
    partition: str | None = None
    gres: str | None = None
    constraint: str | None = None
    account: str | None = None
    time: str | None = None
    mem: str | None = None
    sbatch: tuple[str, ...] = ()  # any further arguments
    max_jobs: int = 4
