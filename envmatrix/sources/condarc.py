"""Reading the user's conda and mamba settings, from the files and variables that those read."""

from __future__ import annotations

import os
import re
import shutil
import typing
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from envmatrix.errors import BadInput
from envmatrix.sources.user_settings import config_home
from envmatrix.stacks.text_files import read_text


@dataclass(frozen=True, kw_only=True)
class CondaSettings:
    """These settings decide where conda finds a channel. The fields have conda's own names."""

    channels: list[str]
    default_channels: list[str]
    custom_channels: dict[str, str]
    custom_multichannels: dict[str, list[str]]
    mirrored_channels: dict[str, list[str]]
    proxy_servers: dict[str, str]
    channel_alias: str
    ssl_verify: str
    client_ssl_cert: str
    client_ssl_cert_key: str


_KINDS: dict[str, type] = {  # list, dict or str
    key: typing.get_origin(hint) or hint
    for key, hint in typing.get_type_hints(CondaSettings).items()
}
_ALIASES = {
    "channel": "channels",
    "verify_ssl": "ssl_verify",
    "client_cert": "client_ssl_cert",
    "client_cert_key": "client_ssl_cert_key",
}
_FINAL = re.compile(r"^(\w+):.*#!final\s*$", re.M)


def read() -> CondaSettings:
    """As conda merges: a later source's values win, and its lists come first, up to `#!final`."""
    merged = {key: kind() for key, kind in _KINDS.items()}
    closed: set[str] = set()
    sources = [_read_file(path) for path in _files()]
    sources += ((_variables(prefix), []) for prefix in ("CONDA", "MAMBA"))
    for values, final in sources:
        for key in values.keys() - closed:
            if _KINDS[key] is list:
                without_repeats = dict.fromkeys([*values[key], *merged[key]])
                merged[key] = list(without_repeats)
            elif _KINDS[key] is dict:
                merged[key] |= values[key]
            else:
                merged[key] = values[key]
        closed.update(final)
    return CondaSettings(**merged)


def _variables(prefix: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, kind in _KINDS.items():
        text = os.environ.get(f"{prefix}_{key.upper()}")
        if text and kind is list:
            found[key] = [name.strip() for name in text.split(",") if name.strip()]
        elif text and kind is str:
            found[key] = text
    return found


def _read_file(path: Path) -> tuple[dict[str, Any], list[str]]:
    """A file's settings, and the keys that it marks as final."""
    text = read_text(path)
    try:
        document = yaml.safe_load(text) or {}
        named = {_ALIASES.get(key, key): value for key, value in document.items()}
        values = {
            key: _checked(key, value)
            for key, value in named.items()
            if key in _KINDS and value is not None
        }
    except (yaml.YAMLError, TypeError, ValueError, AttributeError):
        raise BadInput(f"cannot read your conda settings in {path}") from None
    return values, [_ALIASES.get(key, key) for key in _FINAL.findall(text)]


def _checked(key: str, value: Any) -> Any:
    """A value with its variables expanded. Raises an error if it has the wrong shape."""
    if _KINDS[key] is list:
        return _texts(value)
    if key in ("mirrored_channels", "custom_multichannels"):
        return {name: _texts(channels or []) for name, channels in value.items()}
    if _KINDS[key] is dict:
        return {name: _text(text) for name, text in value.items() if text}
    return _text(value)


def _texts(values: object) -> list[str]:
    if not isinstance(values, list):
        raise TypeError
    return [_text(value) for value in values]


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        raise TypeError
    text = os.path.expandvars(str(value))
    urlsplit(text)  # raises at a malformed address
    return text


def _files() -> list[Path]:
    """The files on conda's and mamba's search path, least important first."""
    found: list[Path] = []
    for place in _search_path():
        if os.path.isdir(place):  # noqa: PTH112  (pathlib raises where it may not look)
            found += sorted(path for path in place.glob("*") if path.suffix in (".yml", ".yaml"))
        else:
            found.append(place)
    without_repeats = dict.fromkeys(found)
    return [path for path in without_repeats if os.access(path, os.R_OK) and path.is_file()]


def _search_path() -> Iterator[Path]:
    def inside(*folders: str | Path | None) -> Iterator[Path]:
        names = (".condarc", "condarc", "condarc.d", ".mambarc")
        return (Path(folder, name) for folder in folders if folder for name in names)

    home = Path.home()
    yield from inside("/etc/conda", "/var/lib/conda")
    yield from inside(_conda_root(), os.environ.get("MAMBA_ROOT_PREFIX"))
    yield from inside(config_home() / "conda", home / ".config/conda", home / ".conda")
    yield from (home / ".condarc", home / ".mambarc")
    yield from inside(os.environ.get("CONDA_PREFIX"))
    for variable in ("CONDARC", "MAMBARC"):
        if chosen := os.environ.get(variable):
            yield Path(chosen).expanduser()


def _conda_root() -> str | Path | None:
    """conda sets CONDA_ROOT only for itself, so a shell has just the path of the program."""
    if root := os.environ.get("CONDA_ROOT"):
        return root
    program = os.environ.get("CONDA_EXE") or shutil.which("conda")
    return Path(program).resolve().parent.parent if program else None
