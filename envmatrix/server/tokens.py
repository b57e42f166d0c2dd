"""Tokens. Each has 256 random bits, so a plain hash of it is safe to store."""

from __future__ import annotations

import datetime
import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy import select

from envmatrix.errors import BadInput, NotFound
from envmatrix.host import machine
from envmatrix.model.choices import Role
from envmatrix.model.registry import Caller, Event
from envmatrix.registry import naming
from envmatrix.registry.rules import now
from envmatrix.server.database import Database
from envmatrix.server.storage import dumped, note, restored
from envmatrix.server.tables import tokens

_CENTURY = 100 * 365 * 86400


@dataclass(frozen=True)
class Token:
    id: int
    caller: Caller
    created: str
    expires: str | None = None
    is_revoked: bool = False

    @property
    def state(self) -> str:
        if self.is_revoked:
            return "revoked"
        return "expired" if self.expires and self.expires <= now() else "valid"


class TokenStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self, user: str, role: Role, groups: Sequence[str] = (), seconds: float | None = None
    ) -> str:
        if groups and role == "admin":
            raise BadInput(
                "an admin is for the whole registry", "leave --group out, or make a writer"
            )
        limited = tuple(naming.word(group, "a group") for group in groups) or None
        caller = Caller(naming.word(user, "a user"), role, limited)
        expires = now(datetime.timedelta(seconds=min(seconds, _CENTURY))) if seconds else None
        secret = f"emx_{secrets.token_urlsafe(32)}"
        row = {"sha256": _hashed(secret), "record": dumped(Token(0, caller, now(), expires))}
        with self._database.writing() as connection:
            number = connection.scalar(
                tokens.insert().values(is_revoked=False, **row).returning(tokens.c.id)
            )
            note(connection, _event("create token", f"{number}: {caller.user} as {role}"))
        return secret

    def find(self, secret: str) -> Token | None:
        return next(iter(self.all(secret)), None)

    def all(self, secret: str | None = None) -> list[Token]:
        query = select(tokens).order_by(tokens.c.id)
        query = query if secret is None else query.where(tokens.c.sha256 == _hashed(secret))
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return [replace(restored(Token, r.record), id=r.id, is_revoked=r.is_revoked) for r in rows]

    def revoke(self, which: str) -> list[Token]:
        """One by its number, or all of a user's."""
        found = [
            t
            for t in self.all()
            if which.lower() == (str(t.id) if which.isdecimal() else t.caller.user)
        ]
        if not found:
            raise NotFound(
                f"no token has the number or user {which!r}", "see `registry token list`"
            )
        with self._database.writing() as connection:
            for token in (token for token in found if not token.is_revoked):
                connection.execute(
                    tokens.update().where(tokens.c.id == token.id).values(is_revoked=True)
                )
                note(connection, _event("revoke token", f"{token.id}: {token.caller.user}"))
        return [replace(token, is_revoked=True) for token in found]


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _event(action: str, subject: str) -> Event:
    return Event(now(), f"{machine.user()} on the server's host", action, subject)
