"""The rules in `matrices/catalogue/log-messages.yaml`, as values."""

from __future__ import annotations

from functools import cache
from typing import Any

import yaml

from envmatrix.analysis.doctor.logs.rules import LinePattern, LogRule, LogRules
from envmatrix.stacks.catalogue import MATRICES


@cache
def log_rules() -> LogRules:
    data = yaml.safe_load((MATRICES / "catalogue" / "log-messages.yaml").read_bytes())
    return LogRules(
        rules=tuple(map(_rule, data["rules"] + data["harmless"])),
        facts=tuple(map(LinePattern.of, data["facts"])),
        frameworks={name: tuple(signs) for name, signs in data["frameworks"].items()},
    )


def _rule(row: dict[str, Any]) -> LogRule:
    return LogRule(
        patterns=tuple(map(LinePattern.of, row["patterns"])),
        meaning=row["meaning"],
        id=row.get("id"),
        effect=row.get("effect"),
        remedies=tuple(row.get("remedy", ())),
        unless=tuple(row.get("unless", ())),
        unless_gpu=row.get("unless_gpu", False),
        frameworks=tuple(row.get("frameworks", ())),
    )
