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
from envmatrix.server.error_responses import NO_TOKEN, respond
from envmatrix.server.tokens import TokenStore

COOKIE = "envmatrix_token"

_PUBLIC_PATHS = ("/health", "/openapi.json", "/login", "/logout")
_MAX_PUBLIC_BYTES = 4096
_MAX_FAILURES = 10  # from one address, within the window
_WINDOW_SECONDS = 60
_MAX_ADDRESSES = 10_000
_DROP_COOKIE = f"{COOKIE}=; Max-Age=0; Path=/"
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Authenticator:
    """The authenticator finds the caller behind a token, and slows down whoever guesses."""

    def __init__(self, tokens: TokenStore, *, is_open: bool) -> None:
        self._tokens = tokens
        self.is_open = is_open
        self._failures: OrderedDict[str, deque[float]] = OrderedDict()

    async def identify(self, request: Request) -> Caller:
        """The caller behind a request. A cookie that no longer works counts as none."""
        if header := request.headers.get("authorization"):
            return await self.authenticate(request, header.partition(" ")[2].strip())
        # The cookie opens only pages, which change nothing. So no other site can act with it.
        if request.scope["path"].startswith("/api/") or COOKIE not in request.cookies:
            return await self.authenticate(request, None)
        try:
            caller = await self.authenticate(request, request.cookies[COOKIE])
        except HTTPException:
            request.state.has_stale_cookie = True
            if not self.is_open:
                raise
            return await self.authenticate(request, None)
        request.state.is_logged_in = True
        return caller

    async def authenticate(self, request: Request, secret: str | None) -> Caller:
        """A valid token always passes: a whole lab may share the address of one login node."""
        if secret is None:
            if self.is_open:
                return Caller("anyone", "reader")
            raise HTTPException(401, NO_TOKEN)
        token = await run_in_threadpool(self._tokens.find, secret)
        if token and token.state == "valid":
            return token.caller
        if self._count_failure(request.client.host if request.client else ""):
            raise HTTPException(
                429,
                "too many bad tokens came from this address",
                {"Retry-After": str(_WINDOW_SECONDS)},
            )
        raise HTTPException(401, f"the token is {token.state if token else 'not known here'}")

    def _count_failure(self, address: str) -> bool:
        """Note a bad token from an address. Returns whether it has sent too many of late."""
        recent = self._failures.setdefault(address, deque(maxlen=_MAX_FAILURES + 1))
        recent.append(time.monotonic())
        self._failures.move_to_end(address)
        if len(self._failures) > _MAX_ADDRESSES:
            self._failures.popitem(last=False)
        return len(recent) > _MAX_FAILURES and recent[-1] - recent[0] < _WINDOW_SECONDS


class AccessMiddleware:
    """The middleware authenticates a request, limits its body, and adds the security headers."""

    def __init__(self, app: ASGIApp, authenticator: Authenticator) -> None:
        self._app = app
        self._authenticator = authenticator

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        limit = _body_limit(scope)
        too_large = HTTPException(413, f"the body is over the limit of {units.size(limit)}")
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            if received > limit:
                raise too_large
            return message

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_SECURITY_HEADERS)
                if getattr(request.state, "has_stale_cookie", False):
                    headers.append("Set-Cookie", _DROP_COOKIE)
            await send(message)

        try:
            if scope["path"] not in _PUBLIC_PATHS:
                request.state.caller = await self._authenticator.identify(request)
            if int(request.headers.get("content-length", 0)) > limit:
                raise too_large
        except (HTTPException, EnvmatrixError) as error:
            return await respond(request, error)(scope, receive, send_with_headers)
        return await self._app(scope, receive_within_limit, send_with_headers)


def _body_limit(scope: Scope) -> int:
    if scope["method"] == "PUT" and scope["path"].startswith("/api/v1/files/"):
        return files.MAX_BYTES
    if scope["path"] in _PUBLIC_PATHS:
        return _MAX_PUBLIC_BYTES
    return intake.MAX_RUN_BYTES
