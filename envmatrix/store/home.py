"""Where everything lives."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    cache: Path  # can be rebuilt
    state: Path  # cannot: locks and runs

    @classmethod
    def default(cls) -> Home:
        if chosen := os.environ.get("ENVMATRIX_HOME"):
            root = Path(chosen).expanduser().resolve()
            return cls(root / "cache", root / "state")
        import platformdirs

        return cls(
            platformdirs.user_cache_path("envmatrix").resolve(),
            platformdirs.user_state_path("envmatrix").resolve(),
        )

    @property
    def built(self) -> Path:
        return self.cache / "built"

    @property
    def uv(self) -> Path:
        return self.cache / "uv"

    @property
    def channels(self) -> Path:
        return self.cache / "channels"

    @property
    def archives(self) -> Path:
        return self.cache / "archives"

    @property
    def wheels(self) -> Path:
        return self.cache / "wheels"

    @property
    def cuda_cache(self) -> Path:
        return self.cache / "cuda-kernels"

    @property
    def scratch(self) -> Path:
        return self.cache / "scratch"

    @property
    def claims(self) -> Path:
        return self.state / "claims"

    @property
    def resolved(self) -> Path:
        return self.state / "resolved"

    @property
    def runs(self) -> Path:
        return self.state / "runs"

    @property
    def synced(self) -> Path:
        return self.state / "synced"

    @property
    def images(self) -> Path:
        return self.state / "images"

    @property
    def replaced(self) -> Path:
        return self.state / "replaced"

    @property
    def login(self) -> Path:
        return self.state / "login.json"

    @property
    def pulled(self) -> Path:
        return self.state / "pulled"

    @property
    def served(self) -> Path:
        return self.state / "registry"

    @property
    def hosts(self) -> Path:
        return self.state / "hosts"

    @property
    def spools(self) -> Path:
        return self.state / "slurm"

    @property
    def logs(self) -> Path:
        return self.state / "logs"
