"""One folder for each run: its rounds as they are made, its logs and its result."""

from __future__ import annotations

import dataclasses
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

from envmatrix.model.measurement import Round
from envmatrix.model.results import PastRun
from envmatrix.model.stack import StackSummary
from envmatrix.store import records
from envmatrix.store.home import Home


@dataclass(frozen=True)
class RunFolder:
    path: Path
    command: str

    @classmethod
    def start(cls, home: Home, command: str) -> RunFolder:
        run = cls(home.runs / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}", command)
        records.write(run.path / "run.json", {"command": command, "answer": None})
        return run

    def log(self, stack: int, name: str) -> Path:
        return self.path / f"{stack}-{re.sub(r'[^A-Za-z0-9.]+', '-', name)[:60]}.log"

    def add_stack(self, number: int, stack: StackSummary) -> None:
        # Its name has the variables, with secrets masked.
        record = dataclasses.asdict(dataclasses.replace(stack, variables=()))
        records.write(self.path / "stacks" / f"{number}.json", record)

    def add_round(self, number: int, measured: Round) -> None:
        records.write(self.path / "rounds" / f"{number}.json", dataclasses.asdict(measured))

    def finish(self, answer: str) -> None:
        records.write(self.path / "run.json", {"command": self.command, "answer": answer})


def past_runs(home: Home) -> list[PastRun]:
    return [
        PastRun(path.parent.name, record["command"], record["answer"], str(path.parent))
        for path in sorted(home.runs.glob("*/run.json"))
        if (record := records.read(path))
    ]
