"""An error as a response: JSON for a program, and a page for a browser."""

from __future__ import annotations

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response

from envmatrix.errors import BadInput, EnvmatrixError, Forbidden, NotFound
from envmatrix.server.rendering import rendered

KINDS = (HTTPException, RequestValidationError, EnvmatrixError, ClientDisconnect, OSError)

_CODES = {NotFound: 404, Forbidden: 403, BadInput: 422}
_HINTS = {
    401: "get one from an admin, and paste it into `envmatrix registry login URL`",
    429: "wait a minute",
}


def refusal(request: Request, error: Exception) -> Response:
    hint, headers = None, {}
    if isinstance(error, HTTPException):
        code, message, headers = error.status_code, error.detail, dict(error.headers or {})
        hint = _HINTS.get(code)
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        code, message = 422, f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    elif isinstance(error, EnvmatrixError) and isinstance(error, tuple(_CODES)):
        code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
        message, hint = error.message, error.hint
    elif isinstance(error, ClientDisconnect):
        code, message = 400, "the upload was cut off"
    else:  # its own words may name the database or a path
        logging.getLogger("uvicorn.error").error("%s", error)
        code, message, hint = 503, "the registry's database or disk has failed", "tell its admin"
    message = message.encode(errors="replace").decode()
    headers |= {"WWW-Authenticate": "Bearer"} if code == 401 else {}
    if request.scope["path"].startswith(("/api/", "/health")):
        return JSONResponse({"error": message, "hint": hint}, code, headers)
    template = "login" if code in (401, 429) else "error"
    return rendered(request, template, code, headers, message=message, hint=hint)
