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
from envmatrix.registry.client import is_in_the_clear
from envmatrix.registry.files import FileStore
from envmatrix.server import api, error_responses, pages
from envmatrix.server.database import Database
from envmatrix.server.middleware import AccessMiddleware, Authenticator
from envmatrix.server.storage import DatabaseStorage
from envmatrix.server.tokens import TokenStore


@dataclass(frozen=True)
class ServerOptions:
    host: str
    port: int
    certificate: Path | None
    key: Path | None
    is_open: bool  # reading needs no token


def application(database: Database, is_open: bool) -> FastAPI:
    # FastAPI's own pages for the description would load scripts from elsewhere.
    app = FastAPI(title="envmatrix registry", version="1", docs_url=None, redoc_url=None)
    app.state.storage, app.state.files = (
        DatabaseStorage(database),
        FileStore(database.folder / "files"),
    )
    app.state.authenticator = Authenticator(TokenStore(database), is_open)
    app.add_middleware(AccessMiddleware, authenticator=app.state.authenticator)
    app.include_router(api.router)
    app.include_router(pages.router)
    for kind in error_responses.KINDS:
        app.add_exception_handler(kind, error_responses.refusal)

    @app.get("/health")
    def health() -> dict[str, str]:
        """503 if the database does not answer."""
        app.state.storage.events(0, 1)
        return {"status": "ok"}

    return app


def serve(
    database: Database, listening: ServerOptions, progress: Progress, reveal: Callable[[str], None]
) -> None:
    """`reveal` is given the first admin's token, which is never to be had again."""
    config = uvicorn.Config(
        application(database, listening.is_open),
        ssl_certfile=listening.certificate,
        ssl_keyfile=listening.key,
        log_level="warning",
        server_header=False,
        timeout_graceful_shutdown=10,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise BadInput(f"cannot use --tls-cert and --tls-key: {error}") from None
    try:
        family = socket.AF_INET6 if ":" in listening.host else socket.AF_INET
        listener = socket.create_server(
            (listening.host, listening.port), family=family, backlog=1024
        )
    except OSError as error:
        place = f"{listening.host}:{listening.port}"
        raise Unavailable(
            f"cannot listen on {place}: {error.strerror}", "try another --port"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host = f"[{listening.host}]" if ":" in listening.host else listening.host
    address = f"http{'s' * bool(listening.certificate)}://{host}:{listener.getsockname()[1]}"
    tokens = TokenStore(database)
    if not any(token.caller.role == "admin" for token in tokens.all()):
        progress.notice("The admin's token, shown only this once:")
        reveal(tokens.create("admin", "admin"))
    if is_in_the_clear(address):
        progress.warning("tokens will cross the network unencrypted; use --tls-cert, or a proxy")
    progress.notice(f"Serving {database.folder} at {address}")
    uvicorn.Server(config).run([listener])
