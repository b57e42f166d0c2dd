"""Builds of a release that have a local version, such as PyTorch's 2.3.1+cpu and 2.3.1+cu118.

The catalogue describes PyPI's builds. A local version may name another CUDA, or none.
"""

from __future__ import annotations

import re
from dataclasses import replace

from envmatrix.model import versions
from envmatrix.model.stack import Release
from envmatrix.stacks import catalogue

_WITHOUT_CUDA = re.compile(r"cpu|rocm|xpu")
_WITH_CUDA = re.compile(r"cu(\d\d)(\d)(?!\d)")


def public(version: str) -> str:
    """The version without its local part: 2.3.1 for 2.3.1+cpu."""
    return version.partition("+")[0]


def local(version: str | None) -> str:
    """The local part of a version: "cpu" for 2.3.1+cpu, and "" for 2.3.1."""
    return (version or "").partition("+")[2]


def lacks_cuda(version: str | None) -> bool:
    """Whether a local version names a build that cannot use CUDA, as 2.3.1+cpu does."""
    return _WITHOUT_CUDA.match(local(version)) is not None


def own_cuda(version: str | None) -> str | None:
    """The CUDA that a local version names: 11.8 for 2.3.1+cu118."""
    named = _WITH_CUDA.match(local(version))
    return f"{named[1]}.{named[2]}" if named else None


def of_release(release: Release, build: str) -> Release:
    """A release in the build with that local version. With none, it is the release itself."""
    if not build:
        return release
    release = replace(release, version=f"{release.version}+{build}")
    if lacks_cuda(release.version):
        return replace(release, cuda=None, cudnn=None, cuda_wheels=())
    cuda = own_cuda(release.version)
    is_other_cuda = cuda and not versions.matches(cuda, release.cuda or "")
    if is_other_cuda and catalogue.framework(release.framework).brings_cuda:
        return replace(release, cuda=cuda, cudnn=None, cuda_wheels=())
    return release
