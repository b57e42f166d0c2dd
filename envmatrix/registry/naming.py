"""Names and references. A name ends up in paths and addresses, so it has one shape."""

from __future__ import annotations

import re

from envmatrix.errors import BadInput
from envmatrix.model import components
from envmatrix.stacks.names import canonical

LATEST = "latest"
MAX_TEXT = 2000

_WORD = r"[a-z0-9][a-z0-9._-]{0,63}"
_WORD_HINT = "use letters, digits, dots and dashes, up to 64"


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


def position(after: str | None) -> int:
    if not re.fullmatch("[0-9]{1,9}", after or "0"):
        raise BadInput("`after` must be the `next` of an earlier page")
    return int(after or 0)


def release(target: str) -> str:
    """Check a target such as TF==2.12, and give it in its normal form: tensorflow=2.12."""
    component, _, version = target.partition("=")
    version = version.lstrip("= ").removesuffix(".*")
    if not re.fullmatch(r"[0-9][\w.!+]{0,63}", version, re.A):
        raise BadInput(f"{version[:80]!r} is not a version", "write it like keras=3.6.0")
    return f"{canonical(word(components.meant(component), 'a component'))}={version}"
