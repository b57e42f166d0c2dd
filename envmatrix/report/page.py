"""A report as one self-contained HTML page, or as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from envmatrix.model.record import RunRecord
from envmatrix.report import layout, outline


@cache
def templates() -> Environment:
    return Environment(
        loader=PackageLoader("envmatrix.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def content(record: RunRecord) -> dict[str, object]:
    """What `report.html.j2` needs."""
    from envmatrix.report.charts import charts  # matplotlib is slow to import

    return {
        "record": record,
        "setting": outline.setting(record),
        "sections": list(outline.sections(record)),
        "charts": charts(record.table),
    }


def html(record: RunRecord) -> str:
    return templates().get_template("standalone.html.j2").render(content(record))


def markdown(record: RunRecord) -> str:
    blocks = [
        f"**{_plain(record.answer)}**",
        _plain(outline.setting(record)),
        "To reproduce it:",
        _fenced(f"envmatrix {record.command}"),
    ]
    for section in outline.sections(record):
        if not section.has_charts:
            blocks += _section(section)
    return layout.sections(*blocks) + "\n"


def _fenced(command: str) -> str:
    """The fence is longer than any backticks in the command."""
    longest = max(map(len, re.findall("`+", command)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}sh\n{command}\n{fence}"


def _section(section: outline.Section) -> Iterator[str]:
    heading = f"### {_plain(section.title)}"
    if section.tag:
        heading += f" ({_plain(section.tag)})"
    yield heading
    yield from map(_plain, section.paragraphs)
    if grid := section.grid:
        rows = [_row([str(cell) for cell in row]) for row in grid.rows]
        table = "\n".join([_row(grid.head), "|-" * len(grid.head) + "|", *rows])
        if section.is_detail:
            table = f"<details><summary>{len(rows)} rows</summary>\n\n{table}\n\n</details>"
        yield table
    if section.bullets:
        yield "\n".join(f"- {_plain(bullet)}" for bullet in section.bullets)


def _row(texts: Sequence[str]) -> str:
    return f"| {' | '.join(map(_plain, texts))} |"


def _plain(text: str) -> str:
    """A user's text must not become a link, a tag or a further cell."""
    return re.sub(r"[\\`*\[\]<>|~&]|(?<!\w)_|_(?!\w)|^[#+=]", r"\\\g<0>", " ".join(text.split()))
