"""Taking the person and the machine out of a result, before it is shown to others."""

from __future__ import annotations

import platform
import re
from pathlib import Path
from typing import Any

from envmatrix.host import machine
from envmatrix.model.secrets import redact

_ANY_HOME = r"/(?:home|Users|mnt/c/Users)/[^/\s'\",]+"
_LOG = r"(?: Log:|; see) /.*?\.log\b"

_Replacements = list[tuple[str, str]]


def anonymous(document: Any) -> Any:
    """The same document, with `~` for a home folder, and no user, host, log or credential."""
    return _cleaned(document, _replacements())


def _replacements() -> _Replacements:
    homes = [re.escape(str(home)) for home in (Path.home().resolve(), Path.home()) if home.name]
    any_home = "|".join([*homes, _ANY_HOME])
    replacements = [(_LOG, ""), (rf"(?<![\w.-])(?:{any_home})(?![\w-])", "~")]
    # A name may be an ordinary word, so it goes only where it is part of a path or an address.
    user = re.escape(machine.user())
    replacements.append((rf"(?<=/){user}\b|\b{user}(?=@)", "user"))
    if host := re.escape(platform.node()):
        replacements.append((rf"(?<=[/@]){host}\b", "host"))
    return replacements


def _cleaned(value: object, replacements: _Replacements) -> object:
    if isinstance(value, dict):
        return {
            key: None if key == "log" else _cleaned(item, replacements)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_cleaned(item, replacements) for item in value]
    if isinstance(value, str):
        for pattern, replacement in replacements:
            value = re.sub(pattern, replacement, redact(value))
    return value
