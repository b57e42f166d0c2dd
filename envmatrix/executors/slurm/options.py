"""The options for sbatch that matter to Slurm's other commands too."""

from __future__ import annotations

import os
import re

from envmatrix.errors import BadInput
from envmatrix.model.cluster import SlurmSettings

_CLUSTERS = re.compile(r"(?:--clusters?[= ]|-M ?)(.+)")
_RESERVATION = re.compile(r"--rese[a-z]*[= ](.+)")  # sbatch takes any clear abbreviation


def cluster(settings: SlurmSettings) -> str | None:
    """The cluster that sbatch would send a job to, or None for the login node's own."""
    name = _value(settings, _CLUSTERS, "SLURM_CLUSTERS", "SBATCH_CLUSTERS")
    if name and ("," in name or name.lower() == "all"):
        raise BadInput(
            f"one command's jobs must all go to one cluster, and Slurm is set to use {name!r}",
            "name one, as in --sbatch=--clusters=NAME",
        )
    return name


def reservations(settings: SlurmSettings) -> list[str]:
    """The reservations that a job may run in."""
    names = _value(settings, _RESERVATION, "SBATCH_RESERVATION")
    return names.split(",") if names else []


def _value(settings: SlurmSettings, option: re.Pattern[str], *variables: str) -> str | None:
    """An option's value as sbatch sees it: the last one given, or else the first variable set."""
    for word in reversed(settings.sbatch):
        if found := option.fullmatch(word):
            return found[1]
    for variable in variables:
        if value := os.environ.get(variable):
            return value
    return None
