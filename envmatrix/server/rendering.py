"""The pages' templates, which share their parts and their style with the reports."""

from __future__ import annotations

import html
import re
from collections.abc import Mapping
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse

from envmatrix.model import units
from envmatrix.model.recorded_stack import title
from envmatrix.report import changes, intervals, layout, page
from envmatrix.server import commands


def rendered(
    request: Request,
    template: str,
    *,
    code: int = 200,
    headers: Mapping[str, str] | None = None,
    **values: object,
) -> HTMLResponse:
    values |= {
        "request": request,
        "caller": getattr(request.state, "caller", None),
        "is_logged_in": getattr(request.state, "is_logged_in", False),
        "is_open": request.app.state.authenticator.is_open,
        "login_command": commands.login(request),
    }
    return HTMLResponse(fragment(template, values), code, headers)


def fragment(template: str, values: Mapping[str, object]) -> Markup:
    return Markup(_templates().get_template(f"{template}.html.j2").render(values))


@cache
def _templates() -> Environment:
    loaders = [PackageLoader("envmatrix.server"), PackageLoader("envmatrix.report")]
    templates = page.templates().overlay(loader=ChoiceLoader(loaders))
    templates.globals = templates.globals | {"commands": commands, "intervals": intervals}
    templates.filters = templates.filters | {
        "counted": layout.counted,
        "day": _day,
        "figure": layout.figure,
        "listed": layout.listed,
        "milliseconds": layout.milliseconds,
        "release": changes.version,
        "sentence": _sentence,
        "size": units.size,
        "stack_title": title,
        "with_code": _with_code,
    }
    return templates


def _day(time: str) -> str:
    return time[: len("2024-01-31")]


def _sentence(message: str) -> str:
    """An error's message with a capital, unless it starts with a name such as vision/base."""
    return re.sub(r"^[a-z](?=[a-z]* )", lambda first: first[0].upper(), message)


def _with_code(hint: str) -> Markup:
    """A hint of ours, with what it has in backticks set as code."""
    return Markup(re.sub("`([^`]*)`", r"<code>\1</code>", html.escape(hint)))
