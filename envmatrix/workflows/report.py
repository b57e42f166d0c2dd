"""Writing a run as a page for others to read."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from envmatrix.errors import BadInput
from envmatrix.report import page
from envmatrix.store import user_files
from envmatrix.store.home import Home
from envmatrix.workflows import past_runs

_RENDERERS = {
    ".html": page.html,
    ".htm": page.html,
    ".md": page.markdown,
    ".markdown": page.markdown,
}


@dataclass(frozen=True)
class WrittenReport:
    run: str
    file: Path


def write(name: str | None, file: Path | None) -> WrittenReport:
    """With no name it is the last run. The file's suffix tells the format."""
    run = past_runs.find(Home.default(), name)
    file = file or Path(f"envmatrix-{run.run}.html")
    render = _RENDERERS.get(file.suffix.lower())
    if not render or file.is_dir():
        raise BadInput(f"cannot tell the format of {file}", "name a FILE.html or a FILE.md")
    text = render(past_runs.record(run))
    user_files.save(file, text.encode(errors="replace"))
    return WrittenReport(run.run, file)


def markdown(name: str | None) -> str:
    run = past_runs.find(Home.default(), name)
    return page.markdown(past_runs.record(run))
