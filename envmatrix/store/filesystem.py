"""What a folder's file system can do. A cluster's may lack hard links, or locks across nodes."""

from __future__ import annotations

import errno
import os
import re
from contextlib import suppress
from pathlib import Path

NO_LINKS = (errno.EPERM, errno.EXDEV, errno.ENOSYS, errno.EOPNOTSUPP)
"""How link() fails where there are no hard links."""

NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
"""How flock() fails where there are no locks."""

# A lock may bind only its own node on these, and their mount options do not tell.
_LOCAL_TYPES = {"beegfs", "gpfs", "fuse.sshfs"}
# The options that say so for Lustre, NFS and SMB.
_LOCAL_OPTIONS = {"localflock", "nolock", "local_lock=flock", "local_lock=all", "nobrl"}


def has_hard_links(folder: Path) -> bool:
    """Whether a file can be linked from one subfolder into another. It is found out by trying."""
    import tempfile

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".links-", dir=folder) as scratch:
        first = Path(scratch, "first")
        second = Path(scratch, "below", "second")
        first.touch()
        second.parent.mkdir()
        try:
            os.link(first, second)
        except OSError as error:
            if error.errno not in NO_LINKS:
                raise
            return False
        return not second.is_symlink()  # BeeGFS can be set to make one in its place


def has_local_locks(folder: Path) -> bool:
    """Whether other hosts may share the folder, and not see the locks that this one takes."""
    with suppress(FileNotFoundError):
        table = os.fsdecode(Path("/proc/self/mounts").read_bytes())
        kind, options = mount_of(folder.resolve(), table)
        return kind in _LOCAL_TYPES or not _LOCAL_OPTIONS.isdisjoint(options)
    return False


def mount_of(path: Path, table: str) -> tuple[str, list[str]]:
    """The type and the options of the mount that holds a path, from the kernel's mount table."""
    found: tuple[str, list[str]] = ("", [])
    depth = 0
    for line in table.split("\n"):
        fields = line.split(" ")
        if len(fields) < 4:
            continue
        _, escaped_point, kind, options = fields[:4]
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped_point))
        # Of two mounts at one place, such as autofs and what it has mounted, the later is on top.
        if path.is_relative_to(point) and len(point.parts) >= depth:
            found = (kind, options.split(","))
            depth = len(point.parts)
    return found
