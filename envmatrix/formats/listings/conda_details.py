"""Which file a conda package is, from the many ways in which conda's tools write that down."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from envmatrix.model.listing import CondaDetails

_SUBDIR = re.compile(
    r"(?:^|/)(noarch|(?:linux|osx|win|freebsd|zos|emscripten|wasi)"
    r"-(?:32|64|z|aarch64|arm\w+|ppc64\w*|s390x|riscv\d+|wasm32))$"
)
_ARCHIVE = re.compile(r"\.(?:conda|tar\.bz2)$")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@|(?<=/)t/[^/\s]+/(?=[^/\s])|\?.*")
# Any other channel is named by the last part of its address.
_LONG_NAME = re.compile(r"(?:^|/)(pkgs/(?:main|free|r|msys2|pro)|[^/]+/label/[^/]+)$")
_NO_CHANNEL = ("<unknown>", "<develop>", "<pip>", "pypi")
_MD5 = re.compile(r"[0-9a-f]{32}")
_SHA256 = re.compile(r"[0-9a-f]{64}")


def of_file(address: str) -> CondaDetails | None:
    """`https://HOST/lab/linux-64/six-1.16-py_0.conda#HASH`, or `lab/linux-64::six-1.16-py_0`."""
    address, _, fragment = address.partition("#")
    address = unquote(address.partition("?")[0])
    place, file_name = re.findall(r"(?s)(.*[/:]|)(.*)", address)[0]
    parts = _ARCHIVE.sub("", file_name).rsplit("-", 2)
    if len(parts) != 3 or not all(parts):
        return None
    name, version, build = parts
    details = CondaDetails(
        name=name.lower(),
        version=version,
        build=build,
        file_name=file_name if _ARCHIVE.search(file_name) else "",
    )
    digest = fragment.lower().removeprefix("sha256:")
    return with_hashes(with_channel(details, place.rstrip("/:")), md5=digest, sha256=digest)


def of_record(details: CondaDetails, record: Mapping[str, Any]) -> CondaDetails:
    """With what a record in `conda-meta/`, or a row of `conda list --json`, adds."""

    def text(key: str) -> str:
        value = record.get(key)
        return value if isinstance(value, str) else ""

    located = of_file(text("url"))
    if located and located.name == details.name and located.channel:
        details = located
    else:
        details = with_channel(details, text("base_url") or text("channel"))
    details = replace(
        details,
        subdir=details.subdir or text("subdir") or text("platform"),
        file_name=details.file_name or text("fn"),
    )
    return with_hashes(details, md5=text("md5"), sha256=text("sha256"))


def with_channel(details: CondaDetails, written: str) -> CondaDetails:
    """With a channel's name or its address, either of which may end in a subdir."""
    place = without_credentials(written).rstrip("/")
    subdir = _SUBDIR.search(place)
    if subdir:
        place = place[: subdir.start()]
    return replace(
        details,
        channel=channel_name(place),
        channel_address=place if _is_address(place) else "",
        subdir=subdir[1] if subdir else details.subdir,
    )


def with_hashes(details: CondaDetails, *, md5: str, sha256: str) -> CondaDetails:
    """With those of the two that have the form of their kind."""
    return replace(
        details,
        md5=md5.lower() if _MD5.fullmatch(md5.lower()) else details.md5,
        sha256=sha256.lower() if _SHA256.fullmatch(sha256.lower()) else details.sha256,
    )


def channel_name(written: str) -> str:
    """A channel's name, such as conda-forge, pkgs/main or nvidia/label/cuda-11.8.0."""
    place = without_credentials(written).rstrip("/")
    if not _is_address(place):
        return "" if place in _NO_CHANNEL else place
    path = re.sub(r"^\w+://[^/]*", "", place)
    long_name = _LONG_NAME.search(path)
    return long_name[1] if long_name else path.rpartition("/")[2]


def without_credentials(text: str) -> str:
    """An address, or a spec that starts with one, without its login, its token and its query."""
    return _CREDENTIALS.sub("", text) if "://" in text else text


def _is_address(place: str) -> bool:
    return "://" in place or place.startswith(("/", "~", "."))
