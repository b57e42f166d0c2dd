"""The web pages. They only read."""

import re
from dataclasses import replace
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from envmatrix.formats import run_records
from envmatrix.report import outline, page
from envmatrix.server import grid
from envmatrix.server.api import Registry
from envmatrix.server.middleware import COOKIE
from envmatrix.server.rendering import rendered

router = APIRouter(include_in_schema=False)

_COOKIE_SECONDS = 30 * 86400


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
    old = registry.pull(before.strip()).version
    new = registry.pull(after.strip()).version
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
    record = run_records.read(registry.run(id))
    return rendered(request, "run", code=200, headers=None, **page.content(record))


@router.get("/flags")
def flags(registry: Registry, request: Request) -> Response:
    return rendered(request, "flags", flags=registry.flags())


@router.get("/grid")
def grid_page(
    registry: Registry, request: Request, skip: Annotated[int, Query(ge=0)] = 0
) -> Response:
    return rendered(request, "grid", grid=grid.build(registry, skip))


@router.get("/login")
def login_form(request: Request) -> Response:
    return rendered(request, "login", message=None, hint=None)


@router.post("/login")
async def login(request: Request) -> Response:
    form = parse_qs((await request.body()).decode(errors="replace"))
    secret = form.get("token", [""])[0].strip()
    next_page = form.get("next", [""])[0]
    await request.app.state.authenticator.authenticate(request, secret)
    is_on_this_site = re.fullmatch(r"/(?![/\\]|login)[!-~]*", next_page)
    response = RedirectResponse(next_page if is_on_this_site else "/", 303)
    is_secure = request.url.scheme == "https"
    response.set_cookie(
        COOKIE, secret, _COOKIE_SECONDS, secure=is_secure, httponly=True, samesite="lax"
    )
    return response


@router.post("/logout")
def logout() -> Response:
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response
