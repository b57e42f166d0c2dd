"""An error as a response: JSON for a program, and a page for a browser."""

from __future__ import annotations

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from envmatrix.errors import BadInput, EnvmatrixError, Forbidden, NotFound
from envmatrix.server.rendering import rendered

HANDLED = (HTTPException, RequestValidationError, EnvmatrixError, ClientDisconnect, OSError)

_CODES: dict[type[EnvmatrixError], int] = {NotFound: 404, Forbidden: 403, BadInput: 422}
_HINTS = {
    401: "get one from an admin, and paste it into `envmatrix registry login URL`",
    429: "wait a minute",
}


def respond(request: Request, error: Exception) -> Response:
    code, message, hint = _describe(error)
    message = message.encode(errors="replace").decode()
    headers = dict(error.headers or {}) if isinstance(error, HTTPException) else {}
    if code == 401:
        headers["WWW-Authenticate"] = "Bearer"
    if request.scope["path"].startswith(("/api/", "/health")):
        return JSONResponse({"error": message, "hint": hint}, code, headers)
    template = "login" if code in (401, 429) else "error"
    return rendered(request, template, code=code, headers=headers, message=message, hint=hint)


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
