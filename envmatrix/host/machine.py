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
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return Host(
        cpu=model[1] if model else platform.machine(),
        cores=len(cores()),
        kernel=platform.release(),
        libc=platform.libc_ver()[1],
        gpu=gpu.name if gpu else None,
        driver=gpu.driver if gpu else None,
    )


def user() -> str:
    """The user's name. In a container there may be none, and then it is made of the id."""
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return f"uid{os.getuid()}"


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0))


def free_memory() -> int:
    """The bytes that are available, within the limit of our container or Slurm job."""
    import psutil

    limits = [int(psutil.virtual_memory().available)]
    with suppress(OSError):
        groups = re.findall(r"^\d+:(memory|):(.*)", Path("/proc/self/cgroup").read_text(), re.M)
        for controller, group in groups:  # only version 1 of cgroups names a controller
            name = "memory.limit_in_bytes" if controller else "memory.max"
            for folder in (Path(group), *Path(group).parents):
                limit = Path(f"/sys/fs/cgroup/{controller}{folder}/{name}")
                with suppress(OSError, ValueError):  # no such controller, or "max"
                    limits.append(int(limit.read_text()))
    return min(limits)
