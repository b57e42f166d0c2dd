"""The hosts, as text and as JSON."""

from __future__ import annotations

from envmatrix.model.cluster import Hosts, Site
from envmatrix.report import documents, layout

_HEAD = ["host", "GPU", "capability", "driver", "seen"]


def render(result: Hosts) -> str:
    sites = result.sites
    models = layout.counted(len({site.host.gpu for site in sites} - {None}), "GPU model")
    drivers = layout.counted(len({site.host.driver for site in sites} - {None}), "driver")
    return layout.sections(
        f"{layout.counted(len(sites), 'host')}, with {models} and {drivers}.",
        layout.columns([_HEAD, *map(_row, sites)], left=len(_HEAD)) if sites else "",
        layout.bullets(f"{node} was not seen: {why}." for node, why in result.unseen.items()),
    )


def document(result: Hosts) -> documents.Document:
    return documents.HEAD | {
        "hosts": [
            {
                "name": site.node,
                **documents.host(site.host),
                "capability": site.gpu.capability if site.gpu else None,
                "seen": site.date,
            }
            for site in result.sites
        ],
        "unseen": [{"name": node, "reason": why} for node, why in result.unseen.items()],
    }


def _row(site: Site) -> list[str]:
    capability = site.gpu.capability if site.gpu else "-"
    host = site.host
    return [site.node, host.gpu or "none", capability, host.driver or "-", site.date or ""]
