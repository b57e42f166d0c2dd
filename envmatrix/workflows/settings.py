"""The user's config file, with defaults for the options of a cluster."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from envmatrix.errors import BadInput, suggest
from envmatrix.model.choices import ExecutorName
from envmatrix.model.cluster import SlurmSettings
from envmatrix.stacks.text_files import read_text
from envmatrix.store import codec


@dataclass(frozen=True)
class Settings:
    format: Literal[1] = 1
    executor: ExecutorName = "local"
    slurm: SlurmSettings = field(default_factory=SlurmSettings)


def read() -> Settings:
    import platformdirs
    import tomli

    named = os.environ.get("ENVMATRIX_CONFIG")
    path = (
        Path(named).expanduser()
        if named
        else platformdirs.user_config_path("envmatrix") / "config.toml"
    )
    if not (named or path.exists()):
        return Settings()
    try:
        top = _known(tomli.loads(read_text(path)), Settings)
        if isinstance(top.get("executor"), str):
            top["executor"] = top["executor"].lower()
        if isinstance(top.get("slurm"), dict):
            own = _known(top["slurm"], SlurmSettings)
            # Slurm takes a bare number for both: minutes, and megabytes.
            top["slurm"] = own | {key: str(own[key]) for key in ("time", "mem") if key in own}
        found = codec.restore(Settings, top)
        if found.slurm.max_jobs < 1 or "\\x00" in repr(found):
            raise ValueError("max_jobs must be 1 or more, and no value may have a null character")
    except BadInput as error:
        raise error if str(path) in error.message else error.at(str(path)) from None
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"{path}: {error}", 'it is TOML, with lines like partition = "gpu"'
        ) from None
    return found


def _known(table: dict[str, Any], kind: type) -> dict[str, Any]:
    keys, found = [own.name for own in fields(kind)], {}
    for written, value in table.items():
        if (key := written.lower().replace("-", "_")) in found:
            raise BadInput(f"{written} is given twice")
        if key not in keys:
            is_misplaced = key in (own.name for own in fields(SlurmSettings))
            hint = "put it under [slurm]" if is_misplaced else suggest(key, keys)
            raise BadInput(f"unknown key {written!r}", hint)
        found[key] = value
    return found
