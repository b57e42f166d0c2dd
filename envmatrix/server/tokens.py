"""Tokens. Each has 256 random bits, so a plain hash of it is safe to store."""

from __future__ import annotations

import datetime
import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, select

from envmatrix.errors import BadInput, NotFound
from envmatrix.host import machine
from envmatrix.model.choices import Role
from envmatrix.model.registry import Caller, Event
from envmatrix.registry import naming
from envmatrix.registry.rules import timestamp
from envmatrix.server.database import Database
from envmatrix.server.rows import from_json, insert_event, to_json
from envmatrix.server.tables import tokens

_MAX_SECONDS = 100 * 365 * 86400


@dataclass(frozen=True, kw_only=True)
class Token:
    """A token gives its holder a caller's rights. Its secret is kept only as a hash.

    This class is a format: its fields are the keys of the `record` in the table of tokens.
    """

    id: int
    caller: Caller
    created: str
    expires: str | None = None
    is_revoked: bool = False

    @property
    def state(self) -> str:
        if self.is_revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= timestamp() else "valid"


class TokenStore:
    """The store creates, finds and revokes the tokens in a server's database."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self, user: str, role: Role, groups: Sequence[str] = (), seconds: float | None = None
    ) -> str:
        """Returns the new token's secret. With no groups it is for all of them."""
        if groups and role == "admin":
            raise BadInput(
                "an admin is for the whole registry", "leave --group out, or make a writer"
            )
        limited_to = tuple(naming.word(group, "a group") for group in groups)
        caller = Caller(naming.word(user, "a user"), role, limited_to or None)
        expires = None
        if seconds:
            expires = timestamp(datetime.timedelta(seconds=min(seconds, _MAX_SECONDS)))
        draft = Token(id=0, caller=caller, created=timestamp(), expires=expires)
        secret = f"emx_{secrets.token_urlsafe(32)}"
        insert = tokens.insert().values(
            sha256=_hashed(secret), is_revoked=False, record=to_json(draft)
        )
        with self._database.writing() as connection:
            number = connection.scalar(insert.returning(tokens.c.id))
            insert_event(connection, _event("create token", f"{number}: {caller.user} as {role}"))
        return secret

    def find(self, secret: str) -> Token | None:
        found = self._where(tokens.c.sha256 == _hashed(secret))
        return found[0] if found else None

    def all(self) -> list[Token]:
        return self._where()

    def revoke(self, which: str) -> list[Token]:
        """Revoke one token by its number, or all of a user's."""
        if which.isdecimal():
            found = [token for token in self.all() if str(token.id) == which]
        else:
            found = [token for token in self.all() if token.caller.user == which.lower()]
        if not found:
            raise NotFound(
                f"no token has the number or user {which!r}", "see `envmatrix registry token list`"
            )
        with self._database.writing() as connection:
            for token in found:
                if token.is_revoked:
                    continue
                connection.execute(
                    tokens.update().where(tokens.c.id == token.id).values(is_revoked=True)
                )
                insert_event(connection, _event("revoke token", f"{token.id}: {token.caller.user}"))
        return [replace(token, is_revoked=True) for token in found]

    def _where(self, *conditions: ColumnElement[bool]) -> list[Token]:
        query = select(tokens).where(*conditions).order_by(tokens.c.id)
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return [
            replace(from_json(Token, row.record), id=row.id, is_revoked=row.is_revoked)
            for row in rows
        ]


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _event(action: str, subject: str) -> Event:
    return Event(timestamp(), f"{machine.user()} on the server's host", action, subject)
