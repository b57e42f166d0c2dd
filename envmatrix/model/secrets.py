"""Keeping credentials out of logs and reports."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise

_SECRET_NAME = re.compile(r"TOKEN(?!IZER)|SECRET|PASSW|CREDENTIAL|AUTH|(^|[_-])KEY($|[_-])", re.I)
_IN_URL = re.compile(
    r"(?<=://)(?!git@)[^/\s\"]+(?=@)"  # user and password
    r"|(?<=/t/)[\w-]{8,}(?=/)"  # a conda channel's token
    r"|(?:(?<=[?&]token=)|(?<=signature=))[\w%.+/=-]+",
    re.I,
)
_SETTING = re.compile(r"(?<![\w.-])([\w.-]+)=([^,]*)")
_LOCAL_PATH = re.compile(r"""(?:^|[=:,\s"'])(?:/(?!/)|~/)|file:/""")
MASK = "****"


def redact(text: str) -> str:
    return _IN_URL.sub(MASK, text)


def shown_value(name: str, value: str) -> str:
    """A variable's value, as it may appear in a name or a report."""
    return MASK if _SECRET_NAME.search(name) else redact(value)


def is_private(name: str, value: str) -> bool:
    """A variable with a secret or a local path, which no pin or image may hold."""
    return MASK in shown_value(name, value) or _LOCAL_PATH.search(value) is not None


def redact_command(arguments: Sequence[str]) -> list[str]:
    """A command line, where a secret may be a stack's variable or the value of an option."""
    return [
        MASK
        if earlier.startswith("-") and "=" not in earlier and _SECRET_NAME.search(earlier)
        else _SETTING.sub(
            lambda found: f"{found[1]}={shown_value(found[1], found[2])}", redact(word)
        )
        for earlier, word in pairwise(["", *arguments])
    ]
