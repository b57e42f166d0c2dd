"""Taking the secrets that a process was given out of whatever it says."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote

from envmatrix.model import secrets
from envmatrix.model.secrets import MASK

_SHORTEST = 4  # a shorter value is everywhere in any text
_SHORTEST_IN_A_WORD = 8  # a shorter value is masked only where it stands alone
_SHORTEST_OF_THE_HOST = 16  # user and environment names look random too, and are in every path
_NAMES_A_PLACE = re.compile(r".*_(PATH|FILE|DIR|HOME|SOCK)")


class Mask:
    """A mask replaces each secret, as it stands and as Python, JSON or an address quotes it."""

    def __init__(
        self,
        host: Mapping[str, str],
        own: Mapping[str, str] | None = None,
        command: Sequence[str] = (),
    ) -> None:
        """The process has the `host`'s variables, a stack's `own`, and a `command`'s arguments."""
        values = [*_host_secrets(host), *_stack_secrets(own or {}), *_command_secrets(command)]
        spellings = {
            text for value in values for part in _parts(value) for text in _spellings(part)
        }
        self._secrets = sorted(spellings, key=len, reverse=True)

    @property
    def longest(self) -> int:
        return len(self._secrets[0]) if self._secrets else 0

    def text(self, text: str) -> str:
        for secret in self._secrets:
            if len(secret) >= _SHORTEST_IN_A_WORD:
                text = text.replace(secret, MASK)
            elif secret in text:
                text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", MASK, text)
        return secrets.redact(text) if "://" in text or "?" in text else text

    def document(self, value: Any) -> Any:
        """The same JSON value, with every string in it masked but the keys."""
        if isinstance(value, dict):
            return {key: self.document(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.document(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


def _host_secrets(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        if _NAMES_A_PLACE.fullmatch(name) and secrets.has_local_path(value):
            continue
        is_long = len(value) >= _SHORTEST_OF_THE_HOST
        if secrets.is_credential(name, value) or (is_long and secrets.is_secret(name, value)):
            yield value


def _stack_secrets(variables: Mapping[str, str]) -> Iterator[str]:
    for name, value in variables.items():
        is_switch = secrets.suggests_secret(name) and not secrets.is_credential(name, value)
        if secrets.is_secret(name, value) and not is_switch:
            yield value


def _command_secrets(arguments: Sequence[str]) -> Iterator[str]:
    """What stands where the redacted command has its masks."""
    for word, shown in zip(arguments, secrets.redact_command(arguments), strict=True):
        if word != shown:
            pattern = "(.*?)".join(map(re.escape, shown.split(MASK)))
            found = re.fullmatch(pattern, word, re.S)
            yield from found.groups() if found else [word]
            yield from secrets.inner_credentials(word)  # a mask may cover more than the secret


def _parts(value: str) -> Iterator[str]:
    """A secret, and the pieces of it that an error may quote on their own."""
    value = value.strip()
    if len(value) >= _SHORTEST:
        yield value
    for credential in secrets.inner_credentials(value):
        yield from (text for text in (credential, unquote(credential)) if len(text) >= _SHORTEST)
    yield from (path for path in secrets.web_paths(value) if len(path) >= _SHORTEST_IN_A_WORD)
    lines = (line.strip() for line in value.splitlines())
    yield from (line for line in lines if len(line) >= _SHORTEST_OF_THE_HOST)


def _spellings(secret: str) -> set[str]:
    in_address = quote(secret, safe="", errors="surrogateescape")
    return {secret, repr(secret)[1:-1], json.dumps(secret)[1:-1], in_address}
