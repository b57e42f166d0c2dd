"""Finding out what the nodes have, with a job of a second on each."""

from __future__ import annotations

import time
from collections import Counter

from envmatrix.executors.slurm.job_pool import TRIES, JobPool
from envmatrix.executors.slurm.nodes import ClusterNodes
from envmatrix.model import units
from envmatrix.model.cluster import Hosts
from envmatrix.model.progress import Progress


def survey(
    jobs: JobPool, nodes: ClusterNodes, progress: Progress, *, seconds: float, refresh: bool
) -> Hosts:
    """Look at each node that is not known, or with `refresh` at all of them, for so long."""
    waiting = {node for node in nodes.usable() if refresh or node not in nodes.known}
    tries: Counter[str] = Counter()
    deadline = time.monotonic() + seconds
    earlier_jobs = set(jobs.pilots)
    earlier_reports = set(jobs.spool.reports())

    def own_jobs() -> set[str]:
        return jobs.pilots.keys() - earlier_jobs

    while waiting and time.monotonic() < deadline:
        busy = {node for pilot in jobs.pilots.values() for node in pilot.nodes}
        unasked = [node for node in nodes.usable() if node in waiting - busy]
        # It may always have one job, even if those for rounds have used up the limit.
        room = max(jobs.max_jobs - len(jobs.pilots), 0 if own_jobs() else 1)
        for node in unasked[:room]:
            tries[node] += 1
            jobs.submit((node,), nodes, stays=False)
        progress.status(f"Looking at {len(waiting)} more nodes: {jobs.summary()}")
        jobs.follow(nodes)
        for ticket, site in jobs.spool.reports().items():
            if ticket not in earlier_reports:
                nodes.remember(site)  # it may have come while we looked at the queue
                waiting.discard(site.node)
                if ticket in own_jobs():
                    jobs.retire(ticket)
        waiting &= {node for node in nodes.usable() if tries[node] <= TRIES}
    for ticket in own_jobs():
        jobs.retire(ticket)

    sites = []
    unseen = {}
    for node in nodes.allowed:
        if node in nodes.known:
            sites.append(nodes.known[node])
        elif node in nodes.usable():
            unseen[node] = f"no job ran there within {units.duration(seconds)}"
        else:
            unseen[node] = f"it is {nodes.state(node)}"
    return Hosts(tuple(sites), unseen)
