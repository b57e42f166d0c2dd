"""What is done on the registry's own host: serving, tokens and backups.

The server's packages are an extra, so its modules are imported only once the database has opened.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from envmatrix.errors import BadInput, Unavailable
from envmatrix.model.progress import Progress
from envmatrix.options import DatabaseOptions, ServeOptions, TokenOptions
from envmatrix.store.home import Home

if TYPE_CHECKING:
    from envmatrix.server.database import Database
    from envmatrix.server.tokens import TokenStore


def serve(options: ServeOptions, progress: Progress, reveal: Callable[[str], None]) -> None:
    """Serve until interrupted. On the first start, `reveal` is given an admin's token."""
    database = _open_database(options)
    database.migrate(progress=progress)
    from envmatrix.server import app

    server = app.ServerOptions(
        host=options.host,
        port=options.port,
        certificate=options.tls_cert,
        key=options.tls_key,
        is_open=options.is_open,
    )
    app.serve(database, server, progress, reveal)


def open_tokens(options: DatabaseOptions) -> TokenStore:
    return _tokens(_open_database(options))


def create_token(options: TokenOptions, progress: Progress) -> str:
    tokens = open_tokens(options)
    if not tokens.all():
        progress.notice(
            "This database is new. If a server is running, give its --data and --database."
        )
    return tokens.create(options.user, options.role, options.groups, options.expires)


def back_up(options: DatabaseOptions, file: Path) -> Path:
    """The folder that was backed up."""
    database = _open_database(options)
    if not _tokens(database).all():
        raise BadInput(
            f"no server has used {database.folder}", "give the server's --data and --database"
        )
    from envmatrix.server import backup

    backup.write(database, file)
    return database.folder


def restore(options: DatabaseOptions, file: Path) -> Path:
    """The folder that was filled."""
    database = _open_database(options)
    from envmatrix.server import backup

    backup.restore(database, file)
    return database.folder


def _open_database(options: DatabaseOptions) -> Database:
    folder = options.data or Home.default().served
    try:
        from envmatrix.server.database import Database

        return Database(options.database, folder.absolute())
    except ModuleNotFoundError as error:
        hint = "in a clone of envmatrix, run: pip install '.[server]'"
        raise Unavailable(f"the server needs {error.name}", hint) from None


def _tokens(database: Database) -> TokenStore:
    from envmatrix.server.tokens import TokenStore

    database.migrate()
    return TokenStore(database)
