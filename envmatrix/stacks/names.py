"""Stack names: `tf2.10.1@2024-07-01,keras=3.4.1`, `py3.9,pandas=1.3.0`, `current`, or a path."""

from __future__ import annotations

import datetime
import os
import re
import shutil
from dataclasses import replace
from functools import reduce
from pathlib import Path

from packaging.version import InvalidVersion, Version

from envmatrix.errors import BadInput, suggest
from envmatrix.model import versions
from envmatrix.model.image import REFERENCE
from envmatrix.model.secrets import MASK
from envmatrix.model.stack import (
    NIGHTLY,
    PREFIXES,
    REGISTRY,
    Existing,
    Saved,
    Stack,
    looks_like_variable,
)
from envmatrix.stacks import builds, catalogue

COMPONENTS = ("python", "cuda", "cudnn", "driver")
MAX_LENGTH = 4096

_FRAMEWORKS = {word: name for name, short in PREFIXES.items() for word in (name, short)}
_FRAMEWORKS["pytorch"] = "torch"
_HEAD = re.compile(
    r"(?P<word>[a-z]+)(?:-|={1,2}| )?"
    r"(?P<version>nightly|[0-9][0-9a-z.]{0,40}(?:\+[0-9a-z.]{1,40})?)"
)
_DATED = re.compile(r"(?P<rest>.*)@(?P<date>[0-9][0-9./-]*)", re.S)
_REVISION = re.compile(r"(?P<path>.+)@rev(?P<number>[0-9]{1,9})", re.I | re.S)
_FORMS = "name a release such as tf2.14 or tf2.17.1,keras=3.4.1, or current, a folder or a file"


def parse_stack(text: str) -> Stack:
    if len(text) > MAX_LENGTH:
        raise BadInput(f"a stack's name is over the limit of {MAX_LENGTH} characters")
    if "\0" in text:
        raise BadInput("a stack's name has a null character")
    if text.lower().startswith("docker:"):  # its digest may look like a date
        head, *settings = (part.strip() for part in text.split(","))
        return _fixed(reduce(_apply, settings, _of_image(head)))
    # A path may have commas and at signs of its own.
    if re.search("[,@]", text) and (found := _at_path(text)):
        return found
    parts, date = list[str](), None
    for part in text.split(","):
        dated = _DATED.fullmatch(part.strip())
        is_version = not parts and part.strip().lower().startswith(REGISTRY)
        if dated and not is_version and not _is_variable(part.partition("=")[0].strip()):
            if date:
                raise BadInput(f"{text!r} has two dates")
            part, date = dated["rest"], _parse_date(dated["date"])
        parts.append(part.strip())
    return _fixed(reduce(_apply, parts[1:], replace(_parse_head(parts[0]), date=date)))


def _of_image(head: str) -> Stack:
    reference = head.partition(":")[2].removeprefix("//")
    if not REFERENCE.fullmatch(reference):
        raise BadInput(f"cannot read the image {head[:200]!r}", "write it like docker:NAME:TAG")
    return Stack(existing=Existing(f"docker:{reference}", "", reference))


def _fixed(stack: Stack) -> Stack:
    if stack.existing and (stack.date or stack.python or stack.cuda or stack.cudnn):
        raise BadInput(
            f"{stack.existing.label} is used in place, so its date, Python and CUDA are fixed",
            "name a release instead, such as tf2.14,cudnn=8.9",
        )
    return stack


def _parse_head(head: str) -> Stack:
    if head.lower() == "current":
        return Stack(existing=_current())
    found = _HEAD.fullmatch(head.lower())
    if found and found["word"] in _FRAMEWORKS:
        framework = _FRAMEWORKS[found["word"]]
        return Stack(framework, release_version(framework, found["version"]))
    if head.lower().startswith(REGISTRY):  # it gets its file once it is fetched
        return Stack(saved=Saved(head.lower(), ""))
    if found and found["word"] in ("py", "python"):
        return Stack(python=component_version("python", found["version"]))
    if stack := _at_path(head):
        return stack
    if "/" in head or re.search(r"\.(lock|txt|ya?ml|toml|json)$", head):
        raise BadInput(f"there is no file or folder {head[:200]}")
    if found and versions.is_dotted(found["version"]) and len(found["word"]) > 1:
        words = [f"{word}{found['version']}" for word in (*PREFIXES.values(), "py")]
        raise BadInput(f"unknown stack {head!r}", suggest(head, words))
    hint = f"did you mean tf{head}?" if versions.is_dotted(head) else _FORMS
    raise BadInput(f"unknown stack {head!r}", hint)


def _at_path(text: str) -> Stack | None:
    """It uses os.path, since pathlib raises on a name that is too long."""
    path = os.path.expanduser(text)  # noqa: PTH111
    if os.path.isdir(path):  # noqa: PTH112
        return Stack(existing=_in_folder(path))
    if os.path.exists(path):  # noqa: PTH110
        return Stack(saved=Saved(text, path))
    revision = _REVISION.fullmatch(path)
    if revision and (revision["path"].lower() == "current" or os.path.exists(revision["path"])):  # noqa: PTH110
        return Stack(saved=Saved(text, history_of(revision["path"]), int(revision["number"])))
    return None


def history_of(place: str) -> str:
    """The history of a conda environment, whose Python may no longer work."""
    folder = Path(_current().python).parent.parent if place.lower() == "current" else Path(place)
    path = folder if os.path.isfile(folder) else folder / "conda-meta" / "history"  # noqa: PTH113
    if not os.path.isfile(path):  # noqa: PTH113
        raise BadInput(
            f"{place} has no conda-meta/history, which only a conda environment keeps",
            "if you know when it last worked, name its release and that day: tf2.9@2022-08-01",
        )
    return str(path)


def release_version(framework: str, text: str) -> str:
    """Check a framework's version against the catalogue, as far as it can tell."""
    if text == NIGHTLY:
        return text
    known = catalogue.framework(framework)
    short = PREFIXES[framework]
    try:
        version = str(Version(text))
    except InvalidVersion:
        raise BadInput(
            f"{text!r} is not a {known.title} version", "write it like 2.14 or 2.14.1"
        ) from None
    if len(versions.numbers(version)) < 2:
        example = versions.series(known.releases[-1].version)
        raise BadInput(f"{short}{text} could be many releases", f"name one: {short}{example}")
    public = builds.public(version)
    if known.matching(public) or known.is_beyond(public):
        return version
    raise unknown_release(framework, public)


def unknown_release(framework: str, version: str) -> BadInput:
    known = catalogue.framework(framework)
    short = PREFIXES[framework]
    row = [
        r.version for r in known.releases if versions.matches(versions.series(version), r.version)
    ]
    if row:
        hint = f"its releases are {', '.join(row)}; {short}{versions.series(version)} is the newest"
    else:
        first, last = (versions.series(r.version) for r in (known.releases[0], known.releases[-1]))
        hint = f"the known releases run from {short}{first} to {short}{last}"
    return BadInput(f"there is no {known.title} {version}", hint)


def component_version(component: str, text: str) -> str:
    if not versions.is_dotted(text):
        raise BadInput(f"{text!r} is not a {component} version", "use numbers and dots only")
    if component == "python" and (len(numbers := versions.numbers(text)) < 2 or numbers < (3, 7)):
        raise BadInput(f"cannot use Python {text}", "name a Python from 3.7 on, such as 3.10")
    return text


def variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise BadInput(f"{name!r} cannot name a variable", "use letters, digits and underscores")
    return name


def canonical(package: str) -> str:
    # `packaging.utils` has this too, but importing it costs every `exec` 30 ms.
    return re.sub(r"[-_.]+", "-", package).lower()


def _is_variable(key: str) -> bool:
    is_pythons = re.fullmatch("PYTHON[A-Z]{4,}", key) is not None  # such as PYTHONHASHSEED
    return key.startswith("env.") or is_pythons or looks_like_variable(key)


def _apply(stack: Stack, setting: str) -> Stack:
    key, equals, value = (word.strip() for word in setting.partition("="))
    if not (key and equals):
        raise BadInput(f"cannot read the override {setting!r}", "write it like keras=3.4.1")
    if _is_variable(key):
        name = variable_name(key.removeprefix("env."))
        _only_once(name, dict(stack.variables).get(name))
        if MASK in value:
            raise BadInput(
                f"{MASK} is not the value of {name}: envmatrix prints it in place of a secret",
                f'give the real one, as in {key}="${name}"',
            )
        return replace(stack, variables=tuple(sorted([*stack.variables, (name, value)])))
    key, value = canonical(key), value.removeprefix("=").strip()
    if key in COMPONENTS:
        _only_once(key, getattr(stack, key))
        return replace(stack, **{key: component_version(key, value)})  # type: ignore[arg-type]
    # The other frameworks may be plain packages of a stack, as in tf2.14,torch=2.1.
    if key in _FRAMEWORKS and _FRAMEWORKS[key] in ("tensorflow", stack.framework):
        _only_once(key, stack.version or stack.origin)
        framework = _FRAMEWORKS[key]
        return replace(stack, framework=framework, version=release_version(framework, value))
    try:
        Version(value)
    except InvalidVersion:
        key = ""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?", key):
        raise BadInput(
            f"cannot read the override {setting!r}",
            "write a package like keras=3.4.1, a range with --with, and a variable as env.NAME=1",
        )
    _only_once(key, dict(stack.overrides).get(key))
    return replace(stack, overrides=tuple(sorted([*stack.overrides, (key, value)])))


def _only_once(key: str, earlier: object) -> None:
    if earlier is not None:
        raise BadInput(f"{key} is given twice", "keep one of them")


def _parse_date(text: str) -> datetime.date:
    try:
        return datetime.datetime.strptime(text, "%Y-%m-%d").date()
    except ValueError:
        raise BadInput(f"{text!r} is not a date", "write it like 2024-07-01") from None


def _current() -> Existing:
    # Not our own interpreter: envmatrix may be installed apart from the user's work.
    python = shutil.which("python") or shutil.which("python3")
    if active := os.environ.get("VIRTUAL_ENV"):
        python = shutil.which("python", path=Path(active, "bin")) or python
    if not python:
        raise BadInput("`current` needs a python on PATH", "activate it, or name its folder")
    return Existing("current", str(Path(python).absolute()))


def _in_folder(folder: str) -> Existing:
    python = Path(folder, "bin", "python").absolute()
    if not python.exists():
        raise BadInput(
            f"{folder} is not a working virtualenv or conda environment: it has no bin/python",
            "name the folder that holds bin/, or add a project to a stack with -e",
        )
    return Existing(folder, str(python))
