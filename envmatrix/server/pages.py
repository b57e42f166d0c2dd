"""The web pages. They only read, and need no script."""

from itertools import groupby
from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from envmatrix.errors import BadInput
from envmatrix.formats import run_records
from envmatrix.model.registry import Version, VersionPage
from envmatrix.registry import naming
from envmatrix.report import page
from envmatrix.server import grid, trends
from envmatrix.server.api import Registry
from envmatrix.server.rendering import fragment, rendered

router = APIRouter(include_in_schema=False)

_Skip = Annotated[int, Query(ge=0, lt=10**9)]


@router.get("/")
def home(registry: Registry, request: Request, q: str = "", after: str | None = None) -> Response:
    """What to use on each GPU, and what changed lately."""
    if request.query_params.keys() & {"q", "after"}:  # the first release had its search here
        return stacks(registry, request, q, after)
    advice = registry.overview.recommendations()
    by_gpu = {gpu: list(own) for gpu, own in groupby(advice, lambda one: one.hardware)}
    chosen = {one.recommendation.version.reference for one in advice if one.recommendation.version}
    return rendered(
        request,
        "home",
        advice_by_gpu=by_gpu,
        hazards={reference: registry.show(reference).hazards for reference in chosen},
        recent=registry.overview.recent(),
        is_empty=not (advice or registry.versions("", latest=True).versions),
    )


@router.get("/stacks")
def stacks(registry: Registry, request: Request, q: str = "", after: str | None = None) -> Response:
    search = q.strip()
    try:
        found = registry.versions(search, latest=not search, after=after)
    except BadInput as error:  # the form stays, so that the search can be mended
        nothing = VersionPage(())
        return rendered(request, "stacks", code=422, page=nothing, search=search, problem=error)
    return rendered(request, "stacks", page=found, search=search, problem=None)


@router.get("/stacks/{group}/{name}")
def version(
    registry: Registry,
    request: Request,
    group: str,
    name: str,
    after: str | None = None,
    gpu: str = "",
    workload: str = "",
) -> Response:
    """The name may end in @3 or @stable. The charts show the versions on this page of history."""
    details = registry.show(f"{group}/{name}")
    history = registry.history(details.version.name, after)
    measured = registry.overview.trends(details.version.name)
    return rendered(
        request,
        "version",
        details=details,
        history=history,
        after=after,
        trends=trends.build(measured, history, gpu, workload),
    )


@router.get("/diff")
def diff(registry: Registry, request: Request, before: str, after: str) -> Response:
    """Two versions of one name are always compared from the older to the newer."""
    new = registry.pull(after.strip()).version
    old = registry.pull(_whole_reference(before, beside=new)).version
    if old.name == new.name and old.number > new.number:
        in_order = urlencode({"before": new.reference, "after": old.reference})
        return RedirectResponse(f"/diff?{in_order}")
    return rendered(request, "diff", diff=registry.compare(old.reference, new.reference))


@router.get("/grid")
def grid_page(registry: Registry, request: Request, gpu: str = "", skip: _Skip = 0) -> Response:
    overview = registry.overview
    built = grid.build(overview.measured(), overview.recommendations(), gpu, skip)
    return rendered(request, "grid", grid=built, gpu=gpu)


@router.get("/runs")
def runs(
    registry: Registry, request: Request, hardware: str = "", driver: str = "", after: _Skip = 0
) -> Response:
    found = registry.runs(hardware.strip(), driver.strip(), str(after))
    return rendered(request, "runs", page=found, hardware=hardware, driver=driver)


@router.get("/runs/{id}")
def report(registry: Registry, request: Request, id: str) -> Response:
    """A run never changes, so its report is drawn once. The reader's rights are checked anew."""
    run = registry.run_facts(id)

    def draw() -> str:
        return fragment("report", page.content(run_records.read(registry.run(run.id))))

    return rendered(request, "run", run=run, report=request.app.state.cache.get(run.id, draw))


@router.get("/flags")
def flags(registry: Registry, request: Request) -> Response:
    return rendered(request, "flags", flags=registry.flag_hits())


def _whole_reference(typed: str, beside: Version) -> str:
    """What was typed on a version's page: 1, @1, stable, other@1 or another group's name."""
    typed = typed.strip()
    if "/" in typed:
        return typed
    name, _, wanted = typed.rpartition("@")
    if name:
        return f"{beside.name.partition('/')[0]}/{typed}"
    return f"{beside.name}@{naming.word(wanted, 'a version or a tag')}"
