"""Versions under labels, as issue templates, `transformers env` and JAX's report give them.

A label is a word of a person's, so it becomes a package only if the catalogue knows that project.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from envmatrix.formats.listings.conda_names import framework_of, is_known_project
from envmatrix.formats.listings.notes import Notes
from envmatrix.model import versions
from envmatrix.model.listing import Entry, Listing
from envmatrix.stacks import catalogue
from envmatrix.stacks.names import canonical

_COMPONENTS = ("python", "cuda", "cudnn")
_LONGEST = 300  # of a line's characters, only so many can hold a label and its version
_MOST_UNKNOWN = 20  # in a note

_MARKUP = re.compile(r"^[\s#*+•-]+|^\d\.\s|[*`\\]|</?\w+ ?/?>")
_LABEL = r"(?P<label>[A-Za-z][\w./ -]{0,50}?)(?: ?\([^()]*\)){0,2}"
_FIELD = re.compile(rf"{_LABEL}\?? ?(?:(?:[:\uff1a]|(?<=ersion) ?=+) ?(?P<value>.*))?")
_HAS_LABEL = re.compile(rf"{_LABEL}\?? ?:")
_PHRASE = re.compile(
    r"(?P<label>[A-Za-z][\w-]*?(?: version)?)(?: is | ?)v?(?P<value>\d+\.\S+)", re.I
)
_VERSION_WORDS = re.compile(r"^what | are you using$|\.__version__$|^version of |[ _]versions?\b")
_VERSION = re.compile(
    r"(?<!\d)(?<!\d\.)\d{1,4}(?:\.\d{1,9}){1,3}(?:[.-]?(?:(?:a|b|rc|post)\d+|dev\d*))*(?:\+[a-z\d.]*\w)?"
)
# TensorFlow's template asks for `git describe` and then the version.
_DESCRIBED = re.compile(r"v?\d[\w.-]{1,30}-g[0-9a-f]{7,40}(?=\W+\d+\.\d)")
_BUILT_WITH = "cuda used to build pytorch"


@dataclass(frozen=True)
class Field:
    """A field is a name with a version, and the lines that say so."""

    name: str
    version: str
    lines: tuple[int, ...]  # counted from 0; none for `numpy 1.26.4`, which is a listing's row too
    says_version: bool  # whether its label has that word


def fields(lines: Sequence[str]) -> list[Field]:
    plain = [
        (number, " ".join(_MARKUP.sub("", line[:_LONGEST]).split()))
        for number, line in enumerate(lines)
        if line.strip() and not line.lstrip().startswith("```")
    ]
    found: list[Field] = []
    for here, below in zip(plain, [*plain[1:], (0, "")], strict=False):
        # In a requirements file, `# numpy: 1.26` is a comment.
        is_comment = lines[here[0]].lstrip().startswith("# ")
        found += (f for f in _fields_at(here, below) if not is_comment or len(f.lines) > 1)
    # Beside the CUDA inside PyTorch, collect_env gives the host's, which PyTorch does not load.
    if any(line.lower().startswith(_BUILT_WITH) for _, line in plain):
        return [f for f in found if f.name not in ("cuda", "cudnn") or not f.says_version]
    return found


def listing(found: Sequence[Field]) -> Listing | None:
    """What the fields say, unless they are too few to make a text a report of versions."""
    known = [field for field in found if field.name in _COMPONENTS or _is_package(field.name)]
    has_python = any(field.name == "python" for field in known)
    if not any(_makes_a_report(field, has_python=has_python) for field in known):
        return None
    notes = Notes()
    first: dict[str, str] = {}
    for field in sorted(known, key=lambda field: not field.lines):  # labels before phrases
        taken = first.setdefault(field.name, field.version)
        if versions.is_dotted(taken) and f"{field.version}.".startswith(f"{taken}."):
            first[field.name] = field.version  # the same, in full
        elif not versions.matches(field.version, taken):
            notes.add("Given twice", f"{field.name} {taken} is taken and not {field.version}")
    unknown = [f"{field.name} {field.version}" for field in found if _may_be_package(field)]
    if unknown:
        notes.add(
            "Left out, as their labels are not known to be projects on PyPI; "
            "add any that is with --with NAME==VERSION",
            *unknown[:_MOST_UNKNOWN],
        )
    return Listing(
        "version-report",
        tuple(_entry(name, version) for name, version in first.items() if name not in _COMPONENTS),
        notes=notes.lines(),
        components=tuple((name, first[name]) for name in _COMPONENTS if name in first),
    )


def _makes_a_report(field: Field, *, has_python: bool) -> bool:
    if field.says_version:
        return field.name not in ("cuda", "cudnn")
    return bool(framework_of(field.name) and (field.lines or has_python))


def _is_package(name: str) -> bool:
    return is_known_project(name) and not catalogue.listing_names().programs.fullmatch(name)


def _may_be_package(field: Field) -> bool:
    """Whether a field that was not taken is worth a note. `loss: 0.25` is not."""
    names = catalogue.listing_names()
    words = field.name.split("-")
    if _is_package(field.name) or any(word in (*_COMPONENTS, "version") for word in words):
        return False
    if any(names.system.fullmatch(word) or names.programs.fullmatch(word) for word in words):
        return False
    return field.says_version or (len(words) < 4 and len(versions.numbers(field.version)) == 3)


def _entry(name: str, version: str) -> Entry:
    """People write 2.9 for any 2.9.x."""
    is_series = versions.is_dotted(version) and len(versions.numbers(version)) == 2
    return Entry(name, version, bounds=f"=={version}.*" if is_series else "")


def _fields_at(here: tuple[int, str], below: tuple[int, str]) -> Iterator[Field]:
    """The fields that start on a line. Each of the two is a line's number and its text."""
    number, line = here
    if phrases := _phrases(line):
        yield from phrases
        return
    labelled = _FIELD.fullmatch(line)
    if not labelled:
        return
    label = labelled["label"].lower()
    value = labelled["value"]
    if label == "name" and value and below[1].lower().startswith("version:"):  # `pip show`
        yield from _named(f"{value.lower()} version", below[1], (number, below[0]))
    elif label == _BUILT_WITH and value and versions.is_dotted(value):
        yield Field("cuda", value, (number,), says_version=False)
    elif value:
        yield from _named(label, value, (number,))
    elif _VERSION_WORDS.search(label):  # its answer may be below it
        answered = _named(label, below[1], (number, below[0]))
        if not _HAS_LABEL.match(below[1]):
            yield from answered
        elif value is None:  # a heading, under which `cuDNN: 8.1` is still the answer
            yield from (f for f in answered if f.name in _COMPONENTS or framework_of(f.name))


def _phrases(line: str) -> list[Field]:
    """The fields of a line that has nothing else, such as `Python 3.9, TensorFlow 2.6`."""
    pieces = [_PHRASE.fullmatch(piece.strip()) for piece in re.split(r"[,;]| and ", line)]
    if not all(pieces):
        return []
    found = (_named(p["label"].lower(), p["value"], ()) for p in pieces if p)
    return [field for named in found for field in named if _is_stack_part(field)]


def _is_stack_part(field: Field) -> bool:
    """Any other `name 1.0` is left to the reader of `pip list`."""
    return field.says_version or field.name in _COMPONENTS or bool(framework_of(field.name))


def _named(label: str, value: str, lines: tuple[int, ...]) -> Iterator[Field]:
    """The fields of a label, which may have two names, as `CUDA/cuDNN version` does."""
    says_version = _VERSION_WORDS.search(label) is not None
    aliases = catalogue.listing_names().labels
    words = _VERSION_WORDS.sub("", label).split("/")
    names = [canonical(word.strip().replace(" ", "-")) for word in words]
    names = [aliases.get(name, name) for name in names]
    value = _DESCRIBED.sub("", value.lower())
    for name, answer in zip(names, _answers(names, value), strict=False):
        if version := _version(name, answer, may_have_words=says_version):
            yield Field(name, version, lines, says_version)


def _answers(names: Sequence[str], value: str) -> list[str]:
    """Each name's part of a value: `11.2 / 8.1`, or `cuDNN 8.1 and CUDA 11.2`."""
    if len(names) == 1:
        return [value]
    value = re.sub(r"-cu\d\d\b", "", value)  # as in nvidia-cudnn-cu11
    by_name = [
        re.search(rf"(?<!\+){re.escape(name)}(?:toolkit)?(?![a-z])(.*)", value) for name in names
    ]
    if not any(by_name):
        return re.split(r"[/,;&]| and |(?<=\d) (?=v?\d)", value)
    answers = [found[1] if found else "" for found in by_name]
    before_names = value[: min(found.start() for found in by_name if found)]
    return [answers[0] or before_names, *answers[1:]]  # `11.2, cuDNN 8.1` does not name the first


def _version(name: str, answer: str, *, may_have_words: bool) -> str | None:
    """The version that an answer starts with, after a few words such as `tf-nightly-gpu`."""
    found = _VERSION.search(answer)
    if not found:
        return None
    words = re.findall(r"[a-z]+|\d+", answer[: found.start()].removesuffix("v"))
    system = catalogue.listing_names().system
    is_about_another = any(
        word != name and (word in _COMPONENTS or system.fullmatch(word)) for word in words
    )
    if is_about_another or len(words) > (4 if may_have_words else 0):
        return None
    if name in _COMPONENTS:
        numbers = versions.numbers(found[0])
        if name == "python":
            return ".".join(map(str, numbers[:3])) if numbers[0] == 3 else None
        return ".".join(map(str, numbers))
    try:
        return str(Version(found[0]))
    except InvalidVersion:
        return None
