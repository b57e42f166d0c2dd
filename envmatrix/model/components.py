"""How flags and searches name a component and its release.

A server stores the texts that are made here, so changing one takes a migration.
"""

from __future__ import annotations

import re

from envmatrix.model import versions

_ALIASES = {"tf": "tensorflow", "pytorch": "torch", "py": "python"}
_CUDA_SUFFIXES = ("", "-cu11", "-cu12", "-cu13")
_LEADING_NUMBERS = re.compile(r"^[0-9]+(\.[0-9]+)*")


def normal(name: str) -> str:
    """A name in lower case, with dashes between its words."""
    return name.lower().replace("_", "-").replace(".", "-")


def meant(typed: str) -> str:
    """The component that a user means: TF is tensorflow, and conda-forge::ffmpeg is ffmpeg."""
    name = normal(typed.strip().removeprefix("env.").rpartition("::")[2])
    return _ALIASES.get(name, name)


def long_names(component: str) -> list[str]:
    """The packages that a name stands for: nccl is also nvidia-nccl-cu12."""
    return [
        f"{prefix}{component}{suffix}" for prefix in ("", "nvidia-") for suffix in _CUDA_SUFFIXES
    ]


def short_names(package: str) -> set[str]:
    """The names that stand for a package, which is the reverse of `long_names`."""
    stems = {package.removesuffix(suffix) for suffix in _CUDA_SUFFIXES}
    return stems | {stem.removeprefix("nvidia-") for stem in stems}


def release_key(version: str) -> str:
    """A version as a text that starts with the `wanted_key` of all that it answers to."""
    numbers = "".join(f"{number}." for number in versions.numbers(versions.exact(version)))
    return f"{numbers}{_LEADING_NUMBERS.sub('', version).lower()};"


def wanted_key(wanted: str) -> str:
    """8.1 asks for 8.1.0 and 8.1.1rc0, and not for 8.10. With letters, it asks for one release."""
    if not versions.is_dotted(wanted):
        return release_key(wanted)
    return "".join(f"{number}." for number in versions.numbers(wanted))
