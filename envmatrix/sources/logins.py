"""Credentials for an index that are not in its settings, from the places where uv finds them."""

from __future__ import annotations

import base64
import json
import subprocess
from contextlib import suppress
from urllib.parse import quote, urlsplit

from uv import find_uv_bin

from envmatrix.host import processes
from envmatrix.sources.settings import IndexEntry

_SECONDS = 30  # a keyring may have to fetch a token


def basic(user: str, password: str) -> str:
    """The value of an Authorization header."""
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def stored(entry: IndexEntry, keyring: str) -> str | None:
    """The Authorization header from `uv auth login`, or from the keyring if uv is to use it."""
    header = _from_uv(entry)
    if header is not None or keyring != "subprocess":
        return header
    return _from_keyring(entry)


def _from_uv(entry: IndexEntry) -> str | None:
    user, _ = entry.login
    address = entry.address
    if user:
        address = address.replace("://", f"://{quote(user, safe='')}@", 1)
    helper = [find_uv_bin(), "--no-config", "auth", "helper", "--protocol=bazel", "get"]
    with suppress(ValueError, LookupError):
        answer = json.loads(_output(helper, json.dumps({"uri": address})))
        return str(answer["headers"]["Authorization"][0])
    return None


def _from_keyring(entry: IndexEntry) -> str | None:
    user, _ = entry.login
    for service in (entry.address, urlsplit(entry.address).netloc):
        if user:
            if password := _output(["keyring", "get", service, user]).strip():
                return basic(user, password)
        elif entry.authenticate == "always":
            lines = _output(["keyring", "get", service, "--mode", "creds"]).splitlines()
            if len(lines) == 2:
                return basic(*lines)
    return None


def _output(command: list[str], stdin: str = "") -> str:
    """What a program prints, or nothing if it is missing or fails."""
    try:
        done = processes.run(command, stdin=stdin, timeout=_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return "" if done.returncode else done.stdout
