"""Refusing the structured files that are not read, whose lines could pass for requirements."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

import tomli

from envmatrix.errors import BadInput
from envmatrix.formats.listings import data_files

EXPECTED = (
    "a pin, a lock file, a pyproject.toml, a bug report with its versions, or the output of "
    "`pip freeze`, `pip install`, `conda list` or `conda env export`"
)


@dataclass(frozen=True)
class _KnownFormat:
    """A format that is recognised only to tell the user what to give instead."""

    title: str
    syntax: str
    pattern: str  # tells it from other files of that syntax
    hint: str


_PIXI = "import the pixi.lock beside it, which `pixi lock` writes"
_FORMATS = (
    _KnownFormat(
        "a conda recipe",
        "YAML",
        r"^requirements: *\n(?:.*\n){0,50}? +(?:host|run): *$",
        "install its package, and import the output of `conda list`",
    ),
    _KnownFormat(
        "a Pipfile",
        "TOML",
        r"^ *\[(?:dev-)?packages\]",
        "import the Pipfile.lock beside it, which `pipenv lock` writes",
    ),
    _KnownFormat("a pixi manifest", "TOML", r"^ *\[tool\.pixi\b|^ *channels *= *\[", _PIXI),
    _KnownFormat(
        "a pyproject.toml without a [project] table",
        "TOML",
        r"^ *\[build-system\]",
        "import the project's requirements file, or the output of `uv pip compile setup.py`",
    ),
    _KnownFormat(
        "a setup.cfg",
        "INI",
        r"^ *\[options[.\]]|^ *install_requires *=",
        "import the output of `uv pip compile setup.cfg`",
    ),
    _KnownFormat(
        "an Apptainer definition",
        "container",
        r"^ *bootstrap:",
        "build it, and import the output of `apptainer exec IMAGE.sif pip freeze`",
    ),
    _KnownFormat(
        "a Dockerfile",
        "container",
        r"^ *FROM \S",
        "build it, and use `envmatrix pin docker:IMAGE`",
    ),
)
_TITLES = {
    "JSON": "a JSON document",
    "XML": "an XML or HTML document",
    "TOML": "a TOML document",
    "INI": "a configuration file",
    "YAML": "a YAML document",
}

_JSON = re.compile(r'\{\s*["}]|\[[\[\s]*["{]|\[[\[\s]*-?\d[\d.]*\s*,')
_XML = re.compile(
    r"(?:<!--.*?-->\s*)?<(?:\?xml|!doctype|(?P<root>[\w:-]+)[\s/>].*>\Z)", re.I | re.S
)
_PASTING_TAGS = ("blockquote", "code", "details", "div", "p", "pre", "summary")
_CONTAINER = re.compile(
    r"(?:ARG .*\n)*FROM (?:--\S+ )*\S+(?: AS \S+)? *(?:\Z|\n *(?:ADD|ARG|CMD|COPY|ENTRYPOINT|ENV"
    r"|EXPOSE|FROM|LABEL|MAINTAINER|RUN|SHELL|USER|VOLUME|WORKDIR)\s)|bootstrap: *\S+ *\nfrom:",
    re.I,
)
_SECTION = re.compile(r"(?:[\w-]+ = .*\n)*\[.+\] *\n *(?:\[.+\] *$|[\w.\"-]+ *=(?!=))", re.M)
_KEY = re.compile(r"""(?P<lead>[ \t]*(?:- +)?)["']?(?P<key>[\w.$-]+)["']? *:(?:\s|$)""")
_YAML_MARKUP = re.compile(r"\s|-(?:\s|$)|---|\.\.\.|%YAML|\{%|[\]}]")
_ENVIRONMENT_KEYS = {"name", "channels", "dependencies", "pip", "prefix"}


def refuse(text: str, label: str) -> None:
    """Raise an error that names the file's format, unless it may be a listing."""
    if data_files.JSON_ROWS.match(text):
        raise _unknown(label, "JSON")
    if data_files.TOML_PACKAGES.search(text):
        raise _unknown(label, "TOML")
    body = _body(text)
    syntax = _syntax(body, label)
    for known in _FORMATS:
        # A damaged TOML file is told only by its sections, as an INI file is.
        fits = known.syntax == syntax or {known.syntax, syntax} == {"TOML", "INI"}
        if fits and re.search(known.pattern, body, re.M | re.I):
            raise BadInput(f"{label} is {known.title}, which envmatrix does not read", known.hint)
    if syntax and not (syntax == "YAML" and _is_conda_environment(body)):
        raise _unknown(label, syntax)


def _unknown(label: str, syntax: str) -> BadInput:
    """The error for a document of which only the syntax is known."""
    return BadInput(
        f"{label} is {_TITLES[syntax]} of a kind that envmatrix does not read", f"give {EXPECTED}"
    )


def _body(text: str) -> str:
    """The text without blank lines, comments, Markdown's fences, and a common indentation."""
    lines = (line.rstrip() for line in text.split("\n"))
    kept = (line for line in lines if line and not line.lstrip().startswith(("#", ";", "```")))
    return textwrap.dedent("\n".join(kept))


def _syntax(body: str, label: str) -> str | None:
    if _JSON.match(body):
        return "JSON"
    xml = _XML.match(body)
    if xml and (xml["root"] or "").lower() not in _PASTING_TAGS:
        return "XML"
    if _CONTAINER.match(body):
        return "container"
    if _is_toml(body):
        return "TOML"
    if _SECTION.match(body) and "[/" not in body:  # a forum's [code] is closed by [/code]
        return "INI"
    return "YAML" if _is_yaml(body, label) else None


def _is_toml(body: str) -> bool:
    try:
        values = tomli.loads(body).values()
    except (ValueError, RecursionError):
        return False
    # conda's `numpy=1.26` is valid TOML too.
    return not all(isinstance(value, int | float) for value in values)


def _is_yaml(body: str, label: str) -> bool:
    """YAML is told by its lines, since a template or a file that is cut short does not parse."""
    lines = body.split("\n")
    if not all(_KEY.match(line) or _YAML_MARKUP.match(line) for line in lines):
        return False
    if Path(label).suffix.lower() in (".yaml", ".yml") and body:
        return True
    if all(_KEY.match(line) and line[0].isalnum() for line in lines):
        return False  # a report of versions has only such lines
    # "Environment:" above a list is how a message starts, and not how a document does.
    return any(key["lead"] or not key["key"][0].isupper() for key in _keys(body))


def _keys(body: str) -> list[re.Match[str]]:
    matches = map(_KEY.match, body.split("\n"))
    return [match for match in matches if match]


def _is_conda_environment(body: str) -> bool:
    keys = _keys(body.lower())
    names = {key["key"] for key in keys}
    if "dependencies" not in names:
        return False
    if names <= _ENVIRONMENT_KEYS:  # whatever pasting did to its indentation
        return not any("-" in key["lead"] and key["key"] != "pip" for key in keys)
    top = {key["key"] for key in keys if not key["lead"]}
    has_python = re.search(r"[-\[,] *['\"]?(?:\S+::)?(?:python|pip)(?![\w-])", body, re.I)
    return "dependencies" in top and bool(has_python or top & {"channels", "variables"})
