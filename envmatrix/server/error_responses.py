"""An error as a response: JSON for a program, and a page for a browser."""

from __future__ import annotations

import logging
from urllib.parse import quote

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from envmatrix.errors import BadInput, EnvmatrixError, Forbidden, NotFound
from envmatrix.server.rendering import rendered

HANDLED = (HTTPException, RequestValidationError, EnvmatrixError, ClientDisconnect, OSError)
NO_TOKEN = "this registry needs a token"

_CODES: dict[type[EnvmatrixError], int] = {NotFound: 404, Forbidden: 403, BadInput: 422}
_HINTS = {
    401: "get one from an admin, and paste it into `envmatrix registry login URL`",
    429: "wait a minute",
}
_PAGE_MESSAGES = {404: "there is no such page", 405: "this page cannot be opened in that way"}


def respond(request: Request, error: Exception) -> Response:
    is_for_page = not request.scope["path"].startswith(("/api/", "/health"))
    if is_for_page and isinstance(error, HTTPException) and error.status_code in (401, 429):
        return login_page(request, error, next_page=_address(request))
    code, message, hint = _describe_for_reader(error) if is_for_page else _describe(error)
    message = message.encode(errors="replace").decode()
    headers = _headers(error)
    if is_for_page:
        return rendered(request, "error", code=code, headers=headers, message=message, hint=hint)
    return JSONResponse({"error": message, "hint": hint}, code, headers)


def login_page(request: Request, refusal: HTTPException, next_page: str) -> Response:
    """Someone who has sent no token yet has done nothing wrong, and gets no complaint."""
    has_tried = refusal.detail != NO_TOKEN
    return rendered(
        request,
        "login",
        code=refusal.status_code,
        headers=_headers(refusal),
        message=refusal.detail if has_tried else None,
        next_page=next_page,
    )


def _address(request: Request) -> str:
    path = quote(request.scope["path"], safe="/@")
    query = request.scope["query_string"].decode(errors="replace")
    return f"{path}?{query}" if query else path


def _headers(error: Exception) -> dict[str, str]:
    if not isinstance(error, HTTPException):
        return {}
    challenge = {"WWW-Authenticate": "Bearer"} if error.status_code == 401 else {}
    return {**(error.headers or {}), **challenge}


def _describe_for_reader(error: Exception) -> tuple[int, str, str | None]:
    """As `_describe`, without the web framework's own words, which are for programmers."""
    if isinstance(error, RequestValidationError):
        return 422, "this link is not complete", "part of it may have been lost or mistyped"
    if isinstance(error, HTTPException) and error.status_code in _PAGE_MESSAGES:
        return error.status_code, _PAGE_MESSAGES[error.status_code], None
    return _describe(error)


def _describe(error: Exception) -> tuple[int, str, str | None]:
    """The status code, the message and the hint for an error."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail, _HINTS.get(error.status_code)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        return 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}", None
    if isinstance(error, ClientDisconnect):
        return 400, "the upload was cut off", None
    for kind, code in _CODES.items():
        if isinstance(error, kind):
            return code, error.message, error.hint
    # The error's own words may name the database or a path, so only the log gets them.
    logging.getLogger("uvicorn.error").error("%s", error)
    return 503, "the registry's database or disk has failed", "tell its admin"
