"""The user's config file, with defaults for the options of a cluster."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

import platformdirs
import tomli

from envmatrix.errors import BadInput, suggest
from envmatrix.keywords import flag_of
from envmatrix.model.choices import ExecutorName
from envmatrix.model.cluster import SlurmSettings
from envmatrix.options import ExecutorOptions
from envmatrix.stacks.text_files import read_text
from envmatrix.store import codec


@dataclass(frozen=True)
class Settings:
    """The fields of this class and of `SlurmSettings` are the keys of the config file."""

    format: Literal[1] = 1
    executor: ExecutorName = "local"
    slurm: SlurmSettings = field(default_factory=SlurmSettings)


def slurm(options: ExecutorOptions) -> SlurmSettings | None:
    """What to ask of Slurm: the options, over the config file. None means this host."""
    saved = read()
    names = (setting.name for setting in fields(SlurmSettings))
    given = {name: getattr(options, name) for name in names if getattr(options, name)}
    if (options.executor or saved.executor) == "local":
        if given:
            raise BadInput(f"{flag_of(next(iter(given)))} is for Slurm", "add --executor slurm")
        return None
    given["sbatch"] = saved.slurm.sbatch + options.sbatch
    return replace(saved.slurm, **given)


def read() -> Settings:
    if named := os.environ.get("ENVMATRIX_CONFIG"):
        path = Path(named).expanduser()
    else:
        path = platformdirs.user_config_path("envmatrix") / "config.toml"
        if not path.exists():
            return Settings()
    try:
        return _parsed(read_text(path))
    except BadInput as error:
        raise error if str(path) in error.message else error.at(str(path)) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{path}: {error}", 'it is TOML, with lines like partition = "gpu"'
        ) from None


def _parsed(text: str) -> Settings:
    table = _with_known_keys(tomli.loads(text), Settings)
    if isinstance(table.get("executor"), str):
        table["executor"] = table["executor"].lower()
    if isinstance(table.get("slurm"), dict):
        table["slurm"] = _with_known_keys(table["slurm"], SlurmSettings)
        # Slurm takes a bare number for both: minutes, and megabytes.
        for key in table["slurm"].keys() & {"time", "mem"}:
            table["slurm"][key] = str(table["slurm"][key])
    settings = codec.restore(Settings, table)
    if settings.slurm.max_jobs < 1 or "\\x00" in repr(settings):
        raise ValueError("max_jobs must be 1 or more, and no value may have a null character")
    return settings


def _with_known_keys(table: dict[str, Any], kind: type) -> dict[str, Any]:
    """The table, with each key spelled as the field of the dataclass `kind` that it names."""
    known = [setting.name for setting in fields(kind)]
    found = {}
    for written, value in table.items():
        key = written.lower().replace("-", "_")
        if key in found:
            raise BadInput(f"{written} is given twice")
        if key not in known:
            is_misplaced = key in (setting.name for setting in fields(SlurmSettings))
            hint = "put it under [slurm]" if is_misplaced else suggest(key, known)
            raise BadInput(f"unknown key {written!r}", hint)
        found[key] = value
    return found
