"""Names, references and searches. A name ends up in paths and addresses, so it has one shape."""

from __future__ import annotations

import re

from envmatrix.errors import BadInput
from envmatrix.model import versions
from envmatrix.model.registry import Version

LATEST = "latest"
MAX_TEXT = 2000

_WORD = r"[a-z0-9][a-z0-9._-]{0,63}"
_WORD_HINT = "use letters, digits, dots and dashes, up to 64"
_MAX_TERMS = 10


def word(text: str, what: str) -> str:
    """Check a group, a tag, a user or an id, and give it in lower case."""
    if not (text.isascii() and re.fullmatch(_WORD, text.lower())):
        raise BadInput(f"{text[:80]!r} cannot be {what}", _WORD_HINT)
    return text.lower()


def name(text: str) -> str:
    """Check a name of the form group/stack, and give it in lower case."""
    if not (text.isascii() and re.fullmatch(f"{_WORD}/{_WORD}", text.lower())):
        raise BadInput(
            f"{text[:140]!r} is not a name", f"write it like vision/baseline; {_WORD_HINT}"
        )
    return text.lower()


def tag(text: str) -> str:
    if text.isdecimal() or text.lower() == LATEST:
        raise BadInput(f"{text[:80]} already names a version", "choose a word, such as stable")
    return word(text, "a tag")


def reference(text: str) -> tuple[str, str]:
    """Split vision/baseline@3 into its name and its number, its tag or `latest`."""
    head, at, version = re.sub("(?i)^registry:", "", text).partition("@")
    if not at:
        return name(head), LATEST
    return name(head), word(version, "a version or a tag")


def sha256(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", text):
        raise BadInput(f"{text[:80]!r} is not a SHA-256 hash")
    return text


def text(given: str, what: str) -> str:
    """Check free text, and give it as one line that is safe on a terminal."""
    line = " ".join(given.split())
    if len(line) > MAX_TEXT or not line.isprintable():
        raise BadInput(f"{what} has control characters, or is over the limit of {MAX_TEXT}")
    return line


def search_text(version: Version) -> str:
    """The text in which a search looks for its terms. The server stores it, so it cannot change.

    Each release ends in a dot, so that 8.1 is found in 8.1.0 and not in 8.10.
    """
    parts = (
        f"{name.replace('_', '-')}={found}." for name, found in version.stack.components.items()
    )
    words = (version.name, version.user, version.note, f"content={version.content}.", *parts)
    return f" {' '.join(words)}".lower().replace("\0", "")


def search_terms(search: str) -> tuple[str, ...]:
    """What a version's `search_text` must contain to fit a search.

    `cudnn=8.1`, `cuDNN 8.1` and `tf2.14` look for a release. Any other word is plain text.
    """
    joined = re.sub(r" ?==? ?|(?<=[a-z]) (?=\d+\.\d)", "=", text(search, "the search").lower())
    found = []
    for term in joined.split():
        term = re.sub(r"^(tf|torch|jax|py)(?=\d+\.)", r"\1=", term)
        component, equals, version = term.partition("=")
        component = {"tf": "tensorflow", "py": "python"}.get(component, component)
        is_release = equals and (versions.is_dotted(version) or component == "content")
        found.append(f" {component.replace('_', '-')}={version}." if is_release else term)
    if len(found) > _MAX_TERMS:
        raise BadInput(f"the search is over the limit of {_MAX_TERMS} words")
    return tuple(found)
