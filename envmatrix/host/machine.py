"""The platform, cores and memory that this process may use."""

from __future__ import annotations

import getpass
import os
import platform
import re
from contextlib import suppress
from pathlib import Path

from envmatrix.errors import Unavailable
from envmatrix.model.measurement import Gpu, Host


def require_linux() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Unavailable(
            f"this command needs Linux on x86-64, not {platform.system()} on {platform.machine()}",
            "on Windows, use WSL2; `envmatrix matrix` works anywhere",
        )


def describe(gpu: Gpu | None) -> Host:
    """What may change the speed of a stack, and nothing that tells which machine this is."""
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return Host(
        model[1] if model else platform.machine(),
        len(cores()),
        platform.release(),
        platform.libc_ver()[1],
        gpu.name if gpu else None,
        gpu.driver if gpu else None,
    )


def user() -> str:
    """In a container, a user may have no name."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid{os.getuid()}"


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def free_memory() -> int:
    """What is available, within the limit of our container or Slurm job."""
    import psutil

    limits = [int(psutil.virtual_memory().available)]
    with suppress(OSError):
        groups = re.findall(r"^\d+:(memory|):(.*)", Path("/proc/self/cgroup").read_text(), re.M)
        for version_1, group in groups:
            name = "memory.limit_in_bytes" if version_1 else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                with suppress(OSError, ValueError):  # no such controller, or "max"
                    limits.append(
                        int(Path(f"/sys/fs/cgroup/{version_1}{folder}/{name}").read_text())
                    )
    return min(limits)
