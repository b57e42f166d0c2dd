"""The commands that run on the registry's own host: `serve`, `token`, `backup` and `restore`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from envmatrix.cli import options as shared
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import BadInput, Unavailable
from envmatrix.model import units

if TYPE_CHECKING:
    from envmatrix.server.database import Database
    from envmatrix.server.tokens import Token, TokenStore

_stored = shared.all_of(
    click.option(
        "--database",
        metavar="URL",
        envvar="ENVMATRIX_DATABASE",
        show_envvar=True,
        help="PostgreSQL, in place of SQLite.",
    ),
    click.option(
        "--data",
        type=shared.PATH,
        metavar="DIR",
        envvar="ENVMATRIX_DATA",
        show_envvar=True,
        help="For its files, and SQLite (default: under ENVMATRIX_HOME).",
    ),
)


def _database(options: shared.Options, migrated: bool = True) -> Database:
    from envmatrix.store.home import Home

    try:
        from envmatrix.server.database import Database

        opened = Database(
            options["database"], (options["data"] or Home.default().served).absolute()
        )
    except ModuleNotFoundError as error:
        hint = "in a clone of envmatrix, run: pip install '.[server]'"
        raise Unavailable(f"the server needs {error.name}", hint) from None
    if migrated:
        opened.migrate()
    return opened


def _tokens(options: shared.Options) -> TokenStore:
    database = _database(options)
    from envmatrix.server.tokens import TokenStore

    return TokenStore(database)


@click.command(short_help="Start the registry's server.")
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="0.0.0.0 is for other hosts too.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8470,
    show_default=True,
    metavar="N",
    help="0 is any free one.",
)
@click.option("--tls-cert", type=shared.PATH, metavar="FILE", help="Serve HTTPS with this chain.")
@click.option("--tls-key", type=shared.PATH, metavar="FILE", help="Its key, if that is apart.")
@click.option("--open", "is_open", is_flag=True, help="Let anyone read, with no token.")
@_stored
def serve(host: str, port: int, is_open: bool, **options: Any) -> None:
    """Serve the routes and the pages. The first start prints an admin's token, once.

    \b
    Example:
      envmatrix registry serve --database postgresql://envmatrix@db/envmatrix
    """
    if options["tls_key"] and not options["tls_cert"]:
        raise BadInput("--tls-key needs --tls-cert")
    database = _database(options)
    from envmatrix.server import app

    listening = app.ServerOptions(host, port, options["tls_cert"], options["tls_key"], is_open)
    with suppress(KeyboardInterrupt):  # which is how a server is stopped
        app.serve(database, listening, TERMINAL, TERMINAL.print)


@click.group(short_help="Create, list and revoke tokens, on the server's host.")
def token() -> None:
    """Give these the --database and --data that the server has.

    \b
    Example:
      envmatrix registry token create student --role writer
    """


@token.command(short_help="Print a new token, and nothing else.")
@click.argument("user")
@click.option(
    "--role", type=click.Choice(["reader", "writer", "admin"], case_sensitive=False), required=True
)
@click.option("--group", "groups", metavar="GROUP", multiple=True, help="Limit it to these groups.")
@shared.quantity("--expires", units.parse_duration, "TIME", "How long it lasts, such as 90d.")
@_stored
def create(
    user: str, role: Any, groups: tuple[str, ...], expires: float | None, **options: Any
) -> None:
    """Only its hash is kept, so it cannot be shown again. Give the server's --data and --database.

    \b
    Example:
      envmatrix registry token create student --role writer --group vision
    """
    tokens = _tokens(options)
    if not tokens.all():
        TERMINAL.notice(
            "This database is new. If a server is running, give its --data and --database."
        )
    TERMINAL.print(tokens.create(user, role, groups, expires))


@token.command("list", short_help="List the tokens, without their secrets.")
@_stored
@shared.as_json
def list_tokens(**options: Any) -> None:
    """Each with its number, user, role, groups and state.

    \b
    Example:
      envmatrix registry token list
    """
    _show(_tokens(options).all(), options)


@token.command(short_help="End a token, or all of a user's, at once.")
@click.argument("which", metavar="NUMBER|USER")
@_stored
@shared.as_json
def revoke(which: str, **options: Any) -> None:
    """The server needs no restart.

    \b
    Example:
      envmatrix registry token revoke student
    """
    _show(_tokens(options).revoke(which), options)


def _show(found: list[Token], options: shared.Options) -> None:
    from envmatrix.report import layout

    rows = [["", "user", "role", "groups", "state", "expires"]]
    for t in found:
        groups, expires = ",".join(t.caller.groups or ["all"]), (t.expires or "never")[:10]
        rows.append([str(t.id), t.caller.user, t.caller.role, groups, t.state, expires])
    shared.show_parts(options["as_json"], layout.columns(rows, left=6), tokens=found)


@click.command(short_help="Write the server's database and files to one file.")
@click.argument("file", type=shared.PATH)
@_stored
def backup(file: Path, **options: Any) -> None:
    """It is of one moment, even while the server runs.

    \b
    Example:
      envmatrix registry backup registry.tar
    """
    database = _database(options)
    from envmatrix.server import backup

    if not _tokens(options).all():
        raise BadInput(
            f"no server has used {database.folder}", "give the server's --data and --database"
        )
    backup.write(database, file)
    TERMINAL.print(f"Backed up {database.folder} to {file} ({units.size(file.stat().st_size)}).")


@click.command(short_help="Fill a new database from a backup.")
@click.argument("file", type=shared.PATH)
@_stored
def restore(file: Path, **options: Any) -> None:
    """A backup of either database restores into either, which is also how to move to PostgreSQL.

    \b
    Example:
      envmatrix registry restore registry.tar --data /srv/envmatrix
    """
    database = _database(options, migrated=False)
    from envmatrix.server import backup

    backup.restore(database, file)
    TERMINAL.print(f"Restored {file} into {database.folder}.")


COMMANDS = (serve, token, backup, restore)
