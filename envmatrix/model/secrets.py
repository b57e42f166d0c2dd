"""Keeping credentials out of logs and reports."""

from __future__ import annotations

import re

_SECRET_NAME = re.compile(r"TOKEN(?!IZER)|SECRET|PASSW|CREDENTIAL|AUTH|(^|_)KEY($|_)", re.I)
_IN_URL = re.compile(
    r"(?<=://)(?!git@)[^/\s\"]+(?=@)"  # user and password
    r"|(?<=/t/)[\w-]{8,}(?=/)"  # a conda channel's token
    r"|(?:(?<=[?&]token=)|(?<=signature=))[\w%.+/=-]+",
    re.I,
)
MASK = "****"


def redact(text: str) -> str:
    return _IN_URL.sub(MASK, text)


def shown_value(name: str, value: str) -> str:
    """A variable's value, as it may appear in a name or a report."""
    return MASK if _SECRET_NAME.search(name) else redact(value)


def redact_command(argument: str) -> str:
    """One argument of a command line, which may be a stack with variables."""
    return re.sub(
        r"([\w.-]+)=([^,]*)", lambda m: f"{m[1]}={shown_value(m[1], m[2])}", redact(argument)
    )
