"""What every request passes before its body is read: who sends it, and how large it is."""

from __future__ import annotations

import time
from collections import OrderedDict, deque

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from envmatrix.errors import EnvmatrixError
from envmatrix.model import units
from envmatrix.model.registry import Caller
from envmatrix.registry import files, intake
from envmatrix.server.error_responses import refusal
from envmatrix.server.tokens import TokenStore

COOKIE = "envmatrix_token"

_FREE = ("/health", "/openapi.json", "/login", "/logout")
_MOST_FAILURES, _WINDOW, _MOST_ADDRESSES = 10, 60, 10_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Authenticator:
    def __init__(self, tokens: TokenStore, is_open: bool) -> None:
        self._tokens, self._is_open = tokens, is_open
        self._failures: OrderedDict[str, deque[float]] = OrderedDict()

    async def admit(self, request: Request, secret: str | None) -> Caller:
        """A valid token always passes: a whole lab may share the address of one login node."""
        if secret is None:
            if self._is_open:
                return Caller("anyone", "reader")
            raise HTTPException(401, "this registry needs a token")
        token = await run_in_threadpool(self._tokens.find, secret)
        if token and token.state == "valid":
            return token.caller
        address = request.client.host if request.client else ""
        recent = self._failures.setdefault(address, deque(maxlen=_MOST_FAILURES + 1))
        recent.append(time.monotonic())
        self._failures.move_to_end(address)
        if len(self._failures) > _MOST_ADDRESSES:
            self._failures.popitem(last=False)
        if len(recent) > _MOST_FAILURES and recent[-1] - recent[0] < _WINDOW:
            raise HTTPException(
                429, "too many bad tokens came from this address", {"Retry-After": str(_WINDOW)}
            )
        raise HTTPException(401, f"the token is {token.state if token else 'not known here'}")


class AccessMiddleware:
    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app, self._authenticator = app, authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path = Request(scope), scope["path"]
        is_file = scope["method"] == "PUT" and path.startswith("/api/v1/files/")
        limit = files.MOST_BYTES if is_file else 4096 if path in _FREE else intake.MOST_RUN_BYTES
        too_large = HTTPException(413, f"the body is over the limit of {units.size(limit)}")
        received = 0

        async def counted() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            return message

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            if path not in _FREE:
                request.state.caller = await self._authenticator.admit(request, _secret(request))
            if int(request.headers.get("content-length", 0)) > limit:
                raise too_large
        except (HTTPException, EnvmatrixError) as error:
            return await refusal(request, error)(scope, receive, guarded)
        return await self._app(scope, counted, guarded)


def _secret(request: Request) -> str | None:
    """The cookie opens only pages, which change nothing. So no other site can act with it."""
    if header := request.headers.get("authorization"):
        return header.partition(" ")[2].strip()
    return None if request.scope["path"].startswith("/api/") else request.cookies.get(COOKIE)
