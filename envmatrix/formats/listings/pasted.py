"""Finding a listing among other lines: banners, prompts, or a message around it."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from envmatrix.errors import BadInput
from envmatrix.formats.listings import entries
from envmatrix.model.listing import Entry, Listing
from envmatrix.model.secrets import redact
from envmatrix.stacks.requirements import logical_lines

_FEWEST = 3  # lines of another shape that are more than a sentence's accident
_HEADER = re.compile(r"(?:package|name) version\b.*|@explicit", re.I)
_RULE = re.compile(r"[-─=.…_ :]*")
_OPTION = re.compile(r"(?:--(?!editable)[a-z][a-z-]+|-[cfir])(?:[ =].*)?", re.I)
_CONDA_FILE = re.compile(r"\S+\.(?:conda|tar\.bz2)(?:#\S*)?")
_CONDA_BANNER = re.compile(r"^ *# \$ conda create .*--file", re.M | re.I)
_BARE = "bare"  # a word alone, which is a package only among requirements
_FAMILIES = {"pip-list": "columns", "conda-list": "columns", _BARE: "requirements"}


@dataclass(frozen=True)
class _PackageLine:
    number: int
    text: str
    shape: str
    entry: Entry


@dataclass
class _Block:
    """Lines that name packages, with nothing but comments and blanks between them."""

    lines: list[_PackageLine] = field(default_factory=list)

    @property
    def shape(self) -> str:
        shapes = Counter(line.shape for line in self.lines if line.shape != _BARE)
        return shapes.most_common(1)[0][0] if shapes else _BARE

    @property
    def versions(self) -> dict[tuple[bool, str], str]:
        """By whether the package is conda's, and its name."""
        listed = (line.entry for line in self.lines)
        return {(entry.is_conda, entry.name): entry.version for entry in listed if entry.version}

    @property
    def span(self) -> str:
        return f"{self.lines[0].number} to {self.lines[-1].number}"


def find(text: str, label: str) -> Listing | None:
    runs, others, notes = [_Block()], [], []
    for number, raw in logical_lines(text):
        words = _plain(raw)
        if _RULE.fullmatch(words):
            continue
        if _OPTION.fullmatch(words):
            notes.append(not_followed(number, words))
        elif _HEADER.fullmatch(words):
            runs.append(_Block())
        elif line := _read(number, words):
            runs[-1].lines.append(line)
        else:
            others.append(number)
            runs.append(_Block())
    is_from_conda = _CONDA_BANNER.search(text) is not None
    runs = [_in_condas_terms(run, is_from_conda) for run in runs if run.lines]
    kept = _belonging(runs, label, has_prose=bool(others))
    if not kept:
        return None
    used = {line.number for line in kept}
    strays = [line for run in runs for line in run.lines if line.number not in used]
    if others:
        notes.append(f"Not read as packages: {_numbers(others)}.")
    if strays:
        shown = ", ".join(f"{line.text[:60]} (line {line.number})" for line in strays[:20])
        more = f", and {len(strays) - 20} more" if len(strays) > 20 else ""
        notes.append(f"Not taken as part of the listing: {redact(shown)}{more}.")
    shape = _Block(kept).shape
    found = _with_editables_named(text, [line.entry for line in kept])
    is_frozen = all((e.version or e.location) and not (e.marker or e.extras) for e in found)
    if _family(shape) == "requirements":
        shape = "pip-freeze" if is_frozen else "requirements"
    return Listing(shape, found, tuple(notes))


def not_followed(number: int, option: str) -> str:
    return (
        f"Line {number}, {redact(option)[:200]}, is not followed. Indexes come from your own pip "
        "or uv settings; pass further files after -r on the command line."
    )


def _plain(line: str) -> str:
    """Without what Markdown adds, and with single spaces."""
    if line.startswith("|"):
        line = line.replace("|", " ")
    return " ".join(re.sub(r"^[-*] ", "", line).strip("`").split()) or line


def _read(number: int, text: str) -> _PackageLine | None:
    readers: list[tuple[str, Callable[[str], Entry | None]]] = [
        ("pip-list", entries.pip_row),
        ("conda-list", entries.conda_row),
        ("requirements", entries.requirement),
    ]
    if _CONDA_FILE.fullmatch(text):
        readers = [("conda-explicit", entries.conda_file)]
    elif "=" in text and " " not in text:
        readers = [("requirements", entries.requirement), ("conda-export", entries.conda_spec)]
    for shape, reader in readers:
        if entry := reader(text):
            return _PackageLine(number, text, _BARE if entry == Entry(entry.name) else shape, entry)
    return None


def _in_condas_terms(run: _Block, is_from_conda: bool) -> _Block:
    """Among conda's lines, `mpi>=1` and `mpi 1.0` name conda's package, and not PyPI's."""
    shapes = Counter(line.shape for line in run.lines)
    pips_own = sum(line.shape == "requirements" and not line.entry.bounds for line in run.lines)
    if run.shape == "conda-list":
        shape, doubtful = "conda-list", "pip-list"
    elif shapes["conda-export"] > pips_own or (is_from_conda and run.shape == "requirements"):
        shape, doubtful = "conda-export", "requirements"
    else:
        return run

    def reread(line: _PackageLine) -> _PackageLine:
        entry = entries.conda_spec(line.text) if line.shape == doubtful else None
        return replace(line, shape=shape, entry=entry) if entry else line

    return _Block([reread(line) for line in run.lines])


def _family(shape: str) -> str:
    return _FAMILIES.get(shape, shape)


def _belonging(runs: list[_Block], label: str, has_prose: bool) -> list[_PackageLine]:
    """The lines of the longest run, and of those that go on from it."""
    main = max(runs, key=lambda run: (run.shape != _BARE, len(run.lines)), default=None)
    if not main:
        return []
    is_weak = main.shape == _BARE or (_family(main.shape) == "columns" and len(main.lines) < 2)
    if is_weak and has_prose:
        return []
    shape, known, kept = main.shape, main.versions, []
    for run in runs:
        own, its_shape = run.versions, run.shape
        shared = own.keys() & known if run is not main else set()
        is_long, differs = len(run.lines) >= _FEWEST, any(own[n] != known[n] for n in shared)
        if is_long and differs and its_shape == shape and len(shared) > len(own) / 2:
            raise BadInput(
                f"{label} holds two listings that disagree, on lines {main.span} and {run.span}",
                "save the one that you mean in a file of its own",
            )
        goes_on = its_shape == shape and _family(shape) != "columns" and not differs
        if run is main or goes_on or (is_long and its_shape != _BARE):
            kept += _trimmed(run, has_prose)
    return kept


def _trimmed(run: _Block, has_prose: bool) -> list[_PackageLine]:
    """A word alone at either end may be a title or a greeting, and must not be installed."""
    family = _family(run.shape)
    lines = [line for line in run.lines if _family(line.shape) == family]
    solid = [line.number for line in lines if line.shape != _BARE]
    if not solid or not all(line.entry.version or line.shape == _BARE for line in lines):
        return lines

    def is_doubtful(line: _PackageLine) -> bool:
        is_title = line is lines[0] and line.text.istitle()
        is_apart = has_prose and (line.text.istitle() or line.number < solid[0] - 1)
        return not solid[0] <= line.number <= solid[-1] and (is_title or is_apart)

    return [line for line in lines if not is_doubtful(line)]


def _with_editables_named(text: str, found: list[Entry]) -> tuple[Entry, ...]:
    """pip names an editable folder only in a comment above it."""
    comments = re.findall(r"^#.{0,80}?\(([\w.-]+)==\S+\)\s*\n-e (.+)", text, re.M)
    names = {
        location.strip(): entries.from_conda(name, None, "").name for name, location in comments
    }
    return tuple(replace(e, name=names[e.location]) if e.location in names else e for e in found)


def _numbers(numbers: Sequence[int]) -> str:
    spans = [str(a) if a == b else f"{a} to {b}" for a, b in _spans(numbers)]
    more = f", and {len(spans) - 20} more places" if len(spans) > 20 else ""
    return f"line{'s' * (len(numbers) > 1)} {', '.join(spans[:20])}{more}"


def _spans(numbers: Iterable[int]) -> Iterator[tuple[int, int]]:
    present = set(numbers)
    firsts = sorted(n for n in present if n - 1 not in present)
    return zip(firsts, sorted(n for n in present if n + 1 not in present), strict=True)
