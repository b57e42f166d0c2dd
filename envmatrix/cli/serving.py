"""The commands that run on the registry's own host: `serve`, `token`, `backup` and `restore`."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from envmatrix.cli import flags
from envmatrix.cli.terminal import TERMINAL
from envmatrix.model import defaults, units
from envmatrix.model.choices import Role

if TYPE_CHECKING:
    from envmatrix.server.tokens import Token

_database_options = flags.all_of(
    click.option(
        "--database",
        metavar="URL",
        envvar="ENVMATRIX_DATABASE",
        show_envvar=True,
        help="PostgreSQL, in place of SQLite.",
    ),
    click.option(
        "--data",
        type=flags.PATH,
        metavar="DIR",
        envvar="ENVMATRIX_DATA",
        show_envvar=True,
        help="For its files, and SQLite (default: under ENVMATRIX_HOME).",
    ),
)


@click.command(short_help="Start the registry's server.")
@flags.with_default("--host", defaults.HOST, "0.0.0.0 is for other hosts too.", metavar="ADDRESS")
@flags.with_default("--port", defaults.PORT, "0 is any free one.", metavar="N")
@click.option("--tls-cert", type=flags.PATH, metavar="FILE", help="Serve HTTPS with this chain.")
@click.option("--tls-key", type=flags.PATH, metavar="FILE", help="Its key, if that is apart.")
@click.option("--open", "is_open", is_flag=True, help="Let anyone read, with no token.")
@_database_options
def serve(**given: object) -> None:
    """Serve the routes and the pages. The first start prints an admin's token, once.

    \b
    Example:
      envmatrix registry serve --database postgresql://envmatrix@db/envmatrix
    """
    from envmatrix.options import ServeOptions
    from envmatrix.workflows.registry import hosting

    options = flags.filled(ServeOptions, given)
    with suppress(KeyboardInterrupt):  # which is how a server is stopped
        hosting.serve(options, TERMINAL, reveal=TERMINAL.print)


@click.group(short_help="Create, list and revoke tokens, on the server's host.")
def token() -> None:
    """Give these the --database and --data that the server has.

    \b
    Example:
      envmatrix registry token create student --role writer
    """


@token.command(short_help="Print a new token, and nothing else.")
@click.argument("user")
@click.option("--role", type=flags.one_of(Role), required=True)
@click.option("--group", "groups", metavar="GROUP", multiple=True, help="Limit it to these groups.")
@click.option("--expires", metavar="TIME", help="How long it lasts, such as 90d.")
@_database_options
@flags.as_json
def create(as_json: bool, **given: object) -> None:
    """Only its hash is kept, so it cannot be shown again. Give the server's --data and --database.

    \b
    Example:
      envmatrix registry token create student --role writer --group vision
    """
    from envmatrix.options import TokenOptions
    from envmatrix.workflows.registry import hosting

    secret = hosting.create_token(flags.filled(TokenOptions, given), TERMINAL)
    TERMINAL.show_parts(as_json, secret, token=secret)


@token.command("list", short_help="List the tokens, without their secrets.")
@_database_options
@flags.as_json
def list_tokens(as_json: bool, **given: object) -> None:
    """Each with its number, user, role, groups and state.

    \b
    Example:
      envmatrix registry token list
    """
    from envmatrix.options import DatabaseOptions
    from envmatrix.workflows.registry import hosting

    found = hosting.open_tokens(flags.filled(DatabaseOptions, given)).all()
    _show(found, as_json)


@token.command(short_help="End a token, or all of a user's, at once.")
@click.argument("which", metavar="NUMBER|USER")
@_database_options
@flags.as_json
def revoke(which: str, as_json: bool, **given: object) -> None:
    """The server needs no restart.

    \b
    Example:
      envmatrix registry token revoke student
    """
    from envmatrix.options import DatabaseOptions
    from envmatrix.workflows.registry import hosting

    revoked = hosting.open_tokens(flags.filled(DatabaseOptions, given)).revoke(which)
    _show(revoked, as_json)


def _show(found: list[Token], as_json: bool) -> None:
    from envmatrix.report import layout

    rows = [["", "user", "role", "groups", "state", "expires"]]
    for token in found:
        caller = token.caller
        groups = ",".join(caller.groups or ["all"])
        expires = token.expires[:10] if token.expires else "never"
        rows.append([str(token.id), caller.user, caller.role, groups, token.state, expires])
    TERMINAL.show_parts(as_json, layout.columns(rows, left=6), tokens=found)


@click.command(short_help="Write the server's database and files to one file.")
@click.argument("file", type=flags.PATH)
@_database_options
@flags.as_json
def backup(file: Path, as_json: bool, **given: object) -> None:
    """It is of one moment, even while the server runs.

    \b
    Example:
      envmatrix registry backup registry.tar
    """
    from envmatrix.options import DatabaseOptions
    from envmatrix.workflows.registry import hosting

    folder = hosting.back_up(flags.filled(DatabaseOptions, given), file)
    size = file.stat().st_size
    text = f"Backed up {folder} to {file} ({units.size(size)})."
    TERMINAL.show_parts(as_json, text, file=str(file), folder=str(folder), size=size)


@click.command(short_help="Fill a new database from a backup.")
@click.argument("file", type=flags.PATH)
@_database_options
@flags.as_json
def restore(file: Path, as_json: bool, **given: object) -> None:
    """A backup of either database restores into either, which is also how to move to PostgreSQL.

    \b
    Example:
      envmatrix registry restore registry.tar --data /srv/envmatrix
    """
    from envmatrix.options import DatabaseOptions
    from envmatrix.workflows.registry import hosting

    folder = hosting.restore(flags.filled(DatabaseOptions, given), file)
    text = f"Restored {file} into {folder}."
    TERMINAL.show_parts(as_json, text, file=str(file), folder=str(folder))


COMMANDS = (serve, token, backup, restore)
