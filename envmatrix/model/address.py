"""Where a package that no index serves comes from."""

from __future__ import annotations

import os
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass(frozen=True)
class Address:
    """This holds the parts of a requirement's address, such as `git+https://host/repo@commit`."""

    url: str
    _: KW_ONLY
    vcs: str | None = None
    commit: str | None = None
    subdirectory: str | None = None
    sha256: str | None = None

    @classmethod
    def parse(cls, location: str) -> Address:
        url, _, fragment = location.partition("#")
        details = dict(parse_qsl(fragment))
        vcs = commit = None
        if "+" in url.partition(":")[0]:
            vcs, _, url = url.partition("+")
            url, _, commit = url.rpartition("@")
        return cls(
            url=url,
            vcs=vcs,
            commit=commit,
            subdirectory=details.get("subdirectory"),
            sha256=details.get("sha256"),
        )

    def __str__(self) -> str:
        details = (("sha256", self.sha256), ("subdirectory", self.subdirectory))
        fragment = "&".join(f"{key}={value}" for key, value in details if value)
        url = f"{self.vcs}+{self.url}@{self.commit}" if self.vcs else self.url
        return f"{url}#{fragment}" if fragment else url

    @property
    def path(self) -> Path | None:
        """Its place on this machine, if that is where it is."""
        return Path(unquote(urlsplit(self.url).path)) if self.url.startswith("file:") else None

    @property
    def is_folder(self) -> bool:
        """Whether it is a local folder, which unlike a commit or an archive may change."""
        return bool(self.path and not self.vcs and os.path.isdir(self.path))  # noqa: PTH112
