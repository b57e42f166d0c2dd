"""A selftest as JSON, as the report to send back, and as text. None of them names the user."""

from __future__ import annotations

import importlib.metadata
import os
import platform
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from envmatrix import results
from envmatrix.model import units
from envmatrix.model.masking import Mask
from envmatrix.model.measurement import Gpu
from envmatrix.model.secrets import MASK, is_credential
from envmatrix.model.selftest import Selftest, TrialResult
from envmatrix.report import documents, layout
from envmatrix.report.anonymous import anonymous

_Entry = Mapping[str, Any]

_SHORTEST_HOST_NAME = 5  # a shorter one may be an ordinary word
_LOADED = ("framework", "cuda", "cudnn", "foreign")
_FIGURES = ("seconds", "speedup", "peak_bytes", "warmup_seconds", "device", "dtype", "rounds")


def document(result: Selftest) -> results.Selftest:
    found: results.Selftest = {
        "format": 1,
        "answer": _answer(result),
        "ok": len(result.with_outcome("passed")) == len(result.trials),
        "envmatrix": importlib.metadata.version("envmatrix"),
        "stack": result.stack,
        "python": result.python,
        "frameworks": dict(result.frameworks),
        "device": "gpu" if result.gpu else "cpu",
        "gpu": _gpu(result.gpu) if result.gpu else None,
        "host": documents.host(result.host),
        "env": {n: MASK if is_credential(n, value) else value for n, value in result.variables},
        "seconds": result.seconds,
        "notes": list(result.notes),
        "trials": [_trial(trial) for trial in result.trials],
    }
    cleaned: results.Selftest = anonymous(Mask(os.environ).document(found))
    return cleaned


def markdown(result: Selftest) -> str:
    whole: _Entry = document(result)
    rows = ["| Trial | What it tries | Result | Seconds |", "|-|-|-|-|"]
    for trial in whole["trials"]:
        cells = (trial["name"], trial["title"], trial["outcome"], f"{trial['seconds']:.0f}")
        rows.append(f"| {' | '.join(cells)} |")
    facts = ("envmatrix", "stack", "python", "frameworks", "gpu", "host", "env")
    troubled_first = sorted(whole["trials"], key=lambda trial: trial["outcome"] == "passed")
    sections = layout.sections(
        "# envmatrix selftest",
        whole["answer"],
        "\n".join(f"- {note}" for note in whole["notes"]),
        "\n".join(rows),
        "\n".join(f"- {fact}: `{_in_a_line(whole[fact])}`" for fact in facts),
        *map(_section, troubled_first),
    )
    return f"{sections}\n"


def render(result: Selftest, file: Path) -> str:
    whole = document(result)
    troubled = [trial for trial in whole["trials"] if trial["outcome"] != "passed"]
    rows = [[t["name"], t["outcome"], f"{t['seconds']:.0f} s"] for t in whole["trials"]]
    again = ["envmatrix", "selftest", result.stack]
    for trial in troubled:
        again += ["--only", trial["name"]]
    return layout.sections(
        layout.paragraph(whole["answer"]),
        layout.columns(rows, left=2),
        *(f"{trial['name']}:\n{layout.bullets(trial['problems'])}" for trial in troubled),
        layout.bullets(whole["notes"]),
        f"To try those again:\n  {layout.command(*again)}" if troubled else "",
        layout.paragraph(
            f"Wrote {file}, to send back. It has no user names, home folders or credentials."
        ),
    )


def _answer(result: Selftest) -> str:
    where = layout.with_driver(result.gpu.name, result.gpu.driver) if result.gpu else "CPU"
    passed = len(result.with_outcome("passed"))
    text = (
        f"{passed} of {layout.counted(len(result.trials), 'trial')} passed on the {where}, "
        f"in {units.duration(result.seconds)}."
    )
    if failed := result.with_outcome("failed"):
        text += f" Failed: {layout.listed([trial.name for trial in failed])}."
    if unfinished := result.with_outcome("unfinished"):
        names = layout.listed([trial.name for trial in unfinished])
        text += f" Unfinished, and in need of a larger --budget: {names}."
    return text


def _gpu(gpu: Gpu) -> results.TriedGpu:
    """Without its selector, which may be a serial number."""
    return {
        "name": gpu.name,
        "capability": gpu.capability,
        "free_memory": gpu.free_memory,
        "driver": gpu.driver,
        "exclusive": gpu.exclusive,
        "total_memory": gpu.total_memory,
        "cuda": gpu.cuda,
        "kind": "MIG instance" if gpu.selector.startswith("MIG-") else "card",
    }


def _trial(trial: TrialResult) -> results.Trial:
    printed = dict(trial.document or {})
    if "hosts" in printed:
        printed["hosts"] = [host | {"name": "host"} for host in printed["hosts"]]
    return {
        "name": trial.name,
        "title": trial.title,
        "command": trial.command,
        "outcome": trial.outcome,
        "problems": list(trial.problems),
        "seconds": trial.seconds,
        "exit_code": trial.exit_code,
        "output": {title: _without_host_name(text) for title, text in trial.logs if text},
        "result": printed or None,
    }


def _without_host_name(log: str) -> str:
    """TensorFlow logs it as a word of its own, where `anonymous` would leave it."""
    name = platform.node()
    if len(name) < _SHORTEST_HOST_NAME:
        return re.sub(rf"(?<=host: ){re.escape(name)}\b|(?<=hostname: )\S+", "host", log)
    return re.sub(rf"\b{re.escape(name)}\b", "host", log)


def _section(trial: _Entry) -> str:
    printed = trial["result"] or {}
    ending = "" if trial["exit_code"] is None else f"\n# exit code {trial['exit_code']}"
    return layout.sections(
        f"## {trial['name']}: {trial['outcome']}",
        _fenced(f"$ {trial['command']}{ending}"),
        "\n".join(f"- **{problem}**" for problem in trial["problems"]),
        printed.get("answer", ""),
        "\n".join(f"- {line}" for line in dict.fromkeys(_observed(printed))),
        *(f"From {title}:\n\n{_fenced(text)}" for title, text in trial["output"].items()),
    )


def _observed(printed: _Entry) -> Iterator[str]:
    """What a command's document says, a line for each thing."""
    yield from printed.get("notes", ())
    for finding in printed.get("findings", ()):
        if "id" in finding:
            yield f"{finding['severity']} {finding['id']}: {finding['evidence']}"
    not_run: dict[str, list[str]] = defaultdict(list)
    for check in printed.get("not_run", ()):
        not_run[check["reason"]].append(check["id"])
    for reason, checks in not_run.items():
        yield f"not checked, as {reason}: {', '.join(checks)}"
    for result in printed.get("results", ()):
        figures = {key: result.get(key) for key in _FIGURES}
        yield f"{result['workload']} {result['precision'] or 'as it is'}: {_in_a_line(figures)}"
        if result["loaded"]:
            yield f"loaded: {_in_a_line({key: result['loaded'][key] for key in _LOADED})}"


def _in_a_line(value: object) -> str:
    if isinstance(value, dict):
        known = {key: item for key, item in value.items() if item not in (None, [])}
        return ", ".join(f"{key}={_in_a_line(item)}" for key, item in known.items()) or "none"
    if value is None:
        return "none"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _fenced(text: str) -> str:
    return f"````\n{text}\n````"
