"""A folder of links that looks like a CUDA toolkit, made from wheels and conda packages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

_BARE_NVRTC = "libnvrtc.so"
_TARGET = re.compile(r"(\.\./)+(\.conda/cuda-|lib/[^/]+/site-packages/nvidia/)")


def assemble(folder: Path, site_packages: Path, prefixes: Sequence[Path]) -> None:
    """Link to NVIDIA's wheels in `site_packages`, and to the `prefixes` of conda packages."""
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
    if nvrtc and nvrtc.name != _BARE_NVRTC:
        nvrtc.with_name(_BARE_NVRTC).symlink_to(nvrtc.name)


def links(folder: Path) -> list[Path]:
    """The links that `assemble` made in a folder, where a user may have added files and links."""

    def is_ours(link: Path) -> bool:
        target = link.readlink()
        if link.name == _BARE_NVRTC and target.name.startswith(_BARE_NVRTC):
            return not target.is_absolute()
        return target.name == link.name and bool(_TARGET.match(str(target)))

    paths = (
        path for place in ("lib", "bin", "nvvm/libdevice") for path in folder.glob(f"{place}/*")
    )
    return [path for path in paths if path.is_symlink() and is_ours(path)]


def _link(folder: Path, files: Iterable[Path]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if not os.path.lexists(link := folder / file.name):
            link.symlink_to(os.path.relpath(file, folder))
