"""The web pages. They only read."""

import re
from collections import Counter
from dataclasses import replace
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from envmatrix.formats import run_records
from envmatrix.model.registry import Tally
from envmatrix.registry.rules import PAGE_SIZE
from envmatrix.report import layout, outline, page
from envmatrix.server.api import Registry
from envmatrix.server.middleware import COOKIE
from envmatrix.server.rendering import rendered

router = APIRouter(include_in_schema=False)

_MAX_COLUMNS = 12
_MONTH = 30 * 86400


@router.get("/")
def browse(registry: Registry, request: Request, q: str = "", after: str | None = None) -> Response:
    found = registry.versions(q, latest=not q.strip(), after=after)
    return rendered(request, "browse", page=found, search=q, flags=registry.flags())


@router.get("/stacks/{group}/{name}")
def version(registry: Registry, request: Request, group: str, name: str) -> Response:
    """The name may end in @3 or @stable."""
    return rendered(request, "version", details=registry.show(f"{group}/{name}"))


@router.get("/diff")
def diff(registry: Registry, request: Request, before: str, after: str) -> Response:
    old, new = (registry.pull(reference.strip()).version for reference in (before, after))
    stacks = (replace(found.stack, name=found.reference) for found in (old, new))
    section = replace(outline.difference(*stacks), is_detail=False)
    return rendered(request, "diff", before=old, after=new, section=section)


@router.get("/runs")
def runs(
    registry: Registry,
    request: Request,
    hardware: str = "",
    driver: str = "",
    after: str | None = None,
) -> Response:
    found = registry.runs(hardware.strip(), driver.strip(), after)
    return rendered(request, "runs", page=found, hardware=hardware, driver=driver)


@router.get("/runs/{id}")
def report(registry: Registry, request: Request, id: str) -> Response:
    return rendered(request, "run", 200, None, **page.content(run_records.read(registry.run(id))))


@router.get("/flags")
def flags(registry: Registry, request: Request) -> Response:
    return rendered(request, "flags", flags=registry.flags())


@router.get("/grid")
def grid(registry: Registry, request: Request, skip: Annotated[int, Query(ge=0)] = 0) -> Response:
    """The stacks and the GPUs with the most rounds come first."""
    tallies, flagged = registry.tallies(), registry.flags()
    stacks: Counter[tuple[str, str]] = Counter()
    hosts: Counter[tuple[str, str]] = Counter()
    for tally in tallies:
        stacks[tally.title, tally.fingerprint] += tally.rounds
        hosts[tally.hardware, tally.driver or ""] += tally.rounds
    columns = sorted(host for host, _ in hosts.most_common(_MAX_COLUMNS))
    found = {(t.fingerprint, t.hardware, t.driver or ""): t for t in tallies}
    rows = []
    for (title, stack), _ in stacks.most_common(skip + PAGE_SIZE)[skip:]:
        pinned = max(
            registry.with_fingerprint(stack), key=lambda v: (bool(v.tags), v.time), default=None
        )
        is_flagged = pinned and any(flag.hits(pinned.stack) for flag in flagged)
        rows.append((title, pinned, is_flagged, [_cell(found.get((stack, *c))) for c in columns]))
    following = skip + PAGE_SIZE if len(stacks) > skip + PAGE_SIZE else None
    hidden = len(hosts) - len(columns)
    return rendered(request, "grid", columns=columns, rows=rows, following=following, hidden=hidden)


@router.get("/login")
def login_form(request: Request) -> Response:
    return rendered(request, "login", message=None, hint=None)


@router.post("/login")
async def login(request: Request) -> Response:
    form = parse_qs((await request.body()).decode(errors="replace"))
    secret, wanted = form.get("token", [""])[0].strip(), form.get("next", [""])[0]
    await request.app.state.authenticator.authenticate(request, secret)
    is_ours = re.fullmatch(r"/(?![/\\]|login)[!-~]*", wanted)
    response = RedirectResponse(wanted if is_ours else "/", 303)
    is_secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, secret, _MONTH, secure=is_secure, httponly=True, samesite="lax")
    return response


@router.post("/logout")
def logout() -> Response:
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response


def _cell(tally: Tally | None) -> outline.Cell:
    if not tally:
        return outline.Cell("", is_number=True)
    if not tally.speedup:
        return outline.Cell("fails", is_number=True, heat=-1)
    basis = layout.counted(tally.rounds, "round")
    if tally.failures:
        basis += f", {tally.failures} failed"
    text = f"{layout.figure(tally.speedup)}x"
    return outline.Cell(text, remark=basis, is_number=True, heat=outline.heat(tally.speedup))
