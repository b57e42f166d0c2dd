"""The pages' templates, which share their parts and their style with the reports."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader
from starlette.requests import Request
from starlette.responses import HTMLResponse

from envmatrix.model import units
from envmatrix.model.recorded_stack import title
from envmatrix.report import outline, page


@cache
def _templates() -> Environment:
    loaders = [PackageLoader("envmatrix.server"), PackageLoader("envmatrix.report")]
    templates = page.templates().overlay(loader=ChoiceLoader(loaders))
    templates.globals |= {"title_of": title, "size": units.size, "ranged": outline.ranged}
    return templates


def rendered(
    request: Request,
    template: str,
    *,
    code: int = 200,
    headers: Mapping[str, str] | None = None,
    **values: object,
) -> HTMLResponse:
    values |= {"request": request, "caller": getattr(request.state, "caller", None)}
    return HTMLResponse(
        _templates().get_template(f"{template}.html.j2").render(values), code, headers
    )
