"""A report as one self-contained HTML page, or as Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from envmatrix.model.record import Record
from envmatrix.report import outline


@cache
def templates() -> Environment:
    return Environment(
        loader=PackageLoader("envmatrix.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def content(record: Record) -> dict[str, object]:
    """What `report.html.j2` needs."""
    from envmatrix.report.charts import charts

    return {
        "record": record,
        "setting": outline.setting(record),
        "sections": list(outline.sections(record)),
        "charts": charts(record),
    }


def html(record: Record) -> str:
    return templates().get_template("standalone.html.j2").render(content(record))


def markdown(record: Record) -> str:
    command = f"envmatrix {record.command}"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    parts = [f"**{_plain(record.answer)}**", _plain(outline.setting(record))]
    parts += [f"To reproduce it:\n\n{fence}sh\n{command}\n{fence}"]
    parts += ["\n\n".join(_section(s)) for s in outline.sections(record) if not s.has_charts]
    return "\n\n".join(filter(None, parts)) + "\n"


def _section(section: outline.Section) -> Iterator[str]:
    yield f"### {_plain(section.title)}" + f" ({_plain(section.tag or '')})" * bool(section.tag)
    yield from map(_plain, section.paragraphs)
    if grid := section.grid:
        rows = [_row([cell.text for cell in row]) for row in grid.rows]
        table = "\n".join([_row(grid.head), "|-" * len(grid.head) + "|", *rows])
        folded = f"<details><summary>{len(rows)} rows</summary>\n\n{table}\n\n</details>"
        yield folded if section.is_detail else table
    if section.bullets:
        yield "\n".join(f"- {_plain(bullet)}" for bullet in section.bullets)


def _row(texts: Sequence[str]) -> str:
    return f"| {' | '.join(map(_plain, texts))} |"


def _plain(text: str) -> str:
    """A user's text must not become a link, a tag or a further cell."""
    return re.sub(r"[\\`*\[\]<>|~&]|(?<!\w)_|_(?!\w)|^[#+=]", r"\\\g<0>", " ".join(text.split()))
