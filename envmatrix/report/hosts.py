"""The hosts, as text and as JSON."""

from __future__ import annotations

import dataclasses

from envmatrix.model.cluster import Hosts
from envmatrix.report import documents, layout


def render(result: Hosts) -> str:
    drivers = layout.counted(len({site.host.driver for site in result.sites} - {None}), "driver")
    models = layout.counted(len({site.host.gpu for site in result.sites} - {None}), "GPU model")
    rows = [
        [
            s.node,
            s.host.gpu or "none",
            s.gpu.capability if s.gpu else "-",
            s.host.driver or "-",
            s.date or "",
        ]
        for s in result.sites
    ]
    return layout.sections(
        f"{layout.counted(len(result.sites), 'host')}, with {models} and {drivers}.",
        layout.columns([["host", "GPU", "capability", "driver", "seen"], *rows], left=5)
        * bool(rows),
        layout.bullets(f"{node} was not seen: {why}." for node, why in result.unseen.items()),
    )


def document(result: Hosts) -> documents.Document:
    return documents.HEAD | {
        "hosts": [
            {"name": site.node, **dataclasses.asdict(site.host)}
            | {"capability": site.gpu and site.gpu.capability, "seen": site.date}
            for site in result.sites
        ],
        "unseen": [{"name": node, "reason": why} for node, why in result.unseen.items()],
    }
