"""Listing the GPUs and drivers that could be measured on."""

from __future__ import annotations

from envmatrix.executors.local import LocalExecutor
from envmatrix.model.cluster import Hosts
from envmatrix.model.progress import Progress
from envmatrix.options import HostsOptions
from envmatrix.workflows.setup import settings
from envmatrix.workflows.setup.toolchain import open_cache


def hosts(options: HostsOptions, progress: Progress, command_line: str) -> Hosts:
    slurm = settings.slurm(options)
    build_cache = open_cache(progress)
    if not slurm:
        return Hosts((LocalExecutor(progress, on_cpu=False).site(),), {})
    from envmatrix.executors.slurm.executor import connected

    with connected(slurm, build_cache, command_line, progress) as cluster:
        return cluster.survey(options.wait, refresh=options.refresh)
