"""Taking the person and the machine out of a result, before it is shown to others."""

from __future__ import annotations

import platform
import re
from pathlib import Path
from typing import Any

from envmatrix.host import machine
from envmatrix.model.secrets import redact

_ANY_HOME = r"/(?:home|Users|mnt/c/Users)/[^/\s'\",]+"
_LOG = re.compile(r"(?: Log:|; see) /.*?\.log\b")


def anonymous(document: Any) -> Any:
    """The same document, with `~` for a home folder, and no user, host, log or credential."""
    homes = [re.escape(str(home)) for home in (Path.home().resolve(), Path.home()) if home.name]
    rules = [(_LOG.pattern, ""), (rf"(?<![\w.-])(?:{'|'.join([*homes, _ANY_HOME])})(?![\w-])", "~")]
    # A name may be an ordinary word, so it goes only where it is part of a path or an address.
    user = re.escape(machine.user())
    rules.append((rf"(?<=/){user}\b|\b{user}(?=@)", "user"))
    if host := re.escape(platform.node()):
        rules.append((rf"(?<=[/@]){host}\b", "host"))

    def cleaned(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: None if key == "log" else cleaned(item) for key, item in value.items()}
        if isinstance(value, list):
            return [*map(cleaned, value)]
        for pattern, replacement in rules if isinstance(value, str) else ():
            value = re.sub(pattern, replacement, redact(value))
        return value

    return cleaned(document)
