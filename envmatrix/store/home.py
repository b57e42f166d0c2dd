"""Where everything lives."""

from __future__ import annotations

import os
import stat
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path


@dataclass(frozen=True)
class Home:
    cache: Path  # can be rebuilt
    state: Path  # cannot: locks and runs

    @classmethod
    def default(cls) -> Home:
        if chosen := os.environ.get("ENVMATRIX_HOME"):
            root = Path(chosen).expanduser().resolve()
            if mode := _shared_mode(root):
                for folder in ("cache", "state"):
                    _make_shared(root / folder, mode)
            return cls((root / "cache").resolve(), root / "state")
        import platformdirs

        return cls(
            platformdirs.user_cache_path("envmatrix").resolve(),
            platformdirs.user_state_path("envmatrix").resolve(),
        )

    @cached_property
    def _own(self) -> Path:
        """In a shared home, one user's last run or login must not be another's."""
        with suppress(OSError):
            if _shared_mode(self.state.parent) and self.state.stat().st_uid != os.getuid():
                return self.state / "users" / str(os.getuid())
        return self.state

    @property
    def built(self) -> Path:
        return self.cache / "built"

    @property
    def uv(self) -> Path:
        return self.cache / "uv"

    @property
    def channels(self) -> Path:
        return self.cache / "channels"

    @property
    def archives(self) -> Path:
        return self.cache / "archives"

    @property
    def wheels(self) -> Path:
        return self.cache / "wheels"

    @property
    def cuda_cache(self) -> Path:
        return self.cache / "cuda-kernels"

    @property
    def scratch(self) -> Path:
        return self.cache / "scratch"

    @property
    def claims(self) -> Path:
        return self.state / "claims"

    @property
    def leases(self) -> Path:
        return self.state / "leases"

    @property
    def resolved(self) -> Path:
        return self.state / "resolved"

    @property
    def runs(self) -> Path:
        return self._own / "runs"

    @property
    def synced(self) -> Path:
        return self._own / "synced"

    @property
    def images(self) -> Path:
        return self._own / "images"

    @property
    def replaced(self) -> Path:
        return self._own / "replaced"

    @property
    def login(self) -> Path:
        return self._own / "login.json"

    @property
    def pulled(self) -> Path:
        return self._own / "pulled"

    @property
    def served(self) -> Path:
        return self.state / "registry"

    @property
    def hosts(self) -> Path:
        return self.state / "hosts"

    @property
    def spools(self) -> Path:
        return self._own / "slurm"

    @property
    def logs(self) -> Path:
        return self._own / "logs"


def _shared_mode(root: Path) -> int:
    """Its permissions, if others may write to it. A sticky folder, such as /tmp, is not shared."""
    with suppress(OSError):
        mode = root.stat().st_mode
        if sys.platform == "linux" and mode & 0o022 and not mode & stat.S_ISVTX:
            return mode & 0o777
    return 0


def _make_shared(folder: Path, mode: int) -> None:
    """A default ACL takes the place of each user's umask, for all that is made below it."""
    classes = ((0x01, mode >> 6), (0x04, mode >> 3 & 7), (0x20, mode & 7))  # user, group, others
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry, -1) for entry in classes)
    with suppress(OSError):  # it is there already, or the file system has no such ACLs
        folder.mkdir()
        with suppress(PermissionError):
            os.chown(folder, -1, folder.parent.stat().st_gid)
        folder.chmod(mode | stat.S_ISGID)
        os.setxattr(folder, "system.posix_acl_default", acl)
