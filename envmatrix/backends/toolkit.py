"""A folder of links that looks like a CUDA toolkit, made from wheels and conda packages."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from pathlib import Path


def assemble(folder: Path, site_packages: Path, prefixes: Sequence[Path]) -> None:
    # The toolkit's own libdevice comes first: an old release cannot read a newer one.
    roots = [*prefixes, *sorted((site_packages / "nvidia").glob("*"))]

    def found(*patterns: str) -> list[Path]:
        return [
            path for root in roots for pattern in patterns for path in sorted(root.glob(pattern))
        ]

    _link(folder / "lib", found("lib/*.so*"))
    _link(folder / "bin", found("bin/ptxas", "bin/nvlink"))
    _link(folder / "nvvm" / "libdevice", found("lib/libdevice*.bc", "nvvm/libdevice/*.bc"))
    # cuDNN 8.5 to 8.7 open NVRTC by its bare name, which the wheel lacks.
    nvrtc = next(iter(sorted(folder.glob("lib/libnvrtc.so*"))), None)
    if nvrtc and nvrtc.name != "libnvrtc.so":
        nvrtc.with_name("libnvrtc.so").symlink_to(nvrtc.name)


def _link(folder: Path, files: Iterable[Path]) -> None:
    folder.mkdir(parents=True)
    for file in files:
        if not (link := folder / file.name).is_symlink():
            link.symlink_to(os.path.relpath(file, folder))
