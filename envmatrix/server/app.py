"""The service, and running it."""

from __future__ import annotations

import socket
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from envmatrix.errors import BadInput, Unavailable
from envmatrix.model.progress import Progress
from envmatrix.registry.client import is_unencrypted
from envmatrix.server import api, error_responses, login, pages
from envmatrix.server.cache import PageCache
from envmatrix.server.database import Database
from envmatrix.server.middleware import AccessMiddleware, Authenticator
from envmatrix.server.storage import DatabaseStorage
from envmatrix.server.tokens import TokenStore


@dataclass(frozen=True, kw_only=True)
class ServerOptions:
    """The options say where the server listens, with which certificate, and who may read."""

    host: str
    port: int
    certificate: Path | None
    key: Path | None
    is_open: bool  # reading needs no token


def application(database: Database, *, is_open: bool) -> FastAPI:
    # FastAPI's own pages for the description would load scripts from elsewhere.
    app = FastAPI(title="envmatrix registry", version="1", docs_url=None, redoc_url=None)
    app.state.storage = DatabaseStorage(database)
    app.state.files = database.files
    app.state.cache = PageCache()
    app.state.authenticator = Authenticator(TokenStore(database), is_open=is_open)
    app.add_middleware(AccessMiddleware, authenticator=app.state.authenticator)
    app.include_router(api.router)
    app.include_router(login.router)
    app.include_router(pages.router)
    for kind in error_responses.HANDLED:
        app.add_exception_handler(kind, error_responses.respond)

    @app.get("/health")
    def health() -> dict[str, str]:
        """503 if the database does not answer."""
        app.state.storage.events(skip=0, limit=1)
        return {"status": "ok"}

    return app


def serve(
    database: Database, options: ServerOptions, progress: Progress, reveal: Callable[[str], None]
) -> None:
    """Run until stopped. If there is no admin yet, `reveal` is given a new token for one."""
    config = uvicorn.Config(
        application(database, is_open=options.is_open),
        ssl_certfile=options.certificate,
        ssl_keyfile=options.key,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=10,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise BadInput(f"cannot use --tls-cert and --tls-key: {error}") from None
    listener = _listen(options.host, options.port)
    scheme = "https" if options.certificate else "http"
    host = f"[{options.host}]" if ":" in options.host else options.host
    address = f"{scheme}://{host}:{listener.getsockname()[1]}"
    tokens = TokenStore(database)
    if not any(token.caller.role == "admin" for token in tokens.all()):
        progress.notice("The admin's token, shown only this once:")
        reveal(tokens.create("admin", "admin"))
    if is_unencrypted(address):
        progress.warning("tokens will cross the network unencrypted; use --tls-cert, or a proxy")
    progress.notice(f"Serving {database.folder} at {address}")
    uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise Unavailable(
            f"cannot listen on {host}:{port}: {error.strerror}", "try another --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
