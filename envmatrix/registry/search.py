"""Reading a search. Each of its terms selects versions, and can say what it matched in one."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from envmatrix.errors import BadInput
from envmatrix.model import components, versions
from envmatrix.model.registry import Flag, Version
from envmatrix.model.stack import PREFIXES
from envmatrix.registry import conditions, naming
from envmatrix.registry.conditions import AllOf, Condition, MeasuredOn

_MAX_WORDS = 20
_MAIN = (*PREFIXES, "cuda", "cudnn", "python")
_RELEASE = re.compile(r"v?([0-9][\w.!+]*?)(?:\.[x*])?")
_COMMIT = re.compile("[0-9a-f]{7,64}")
_COMMIT_LENGTH = 12  # as much of one as an origin has


class Known(Protocol):
    """What the registry holds decides what a word means. It is asked only if a word needs it."""

    def has_component(self, component: str) -> bool: ...

    def flags(self) -> Sequence[Flag]: ...

    def hardware(self) -> Collection[str]: ...


@dataclass(frozen=True)
class Hit:
    """A hit is a version that a search selected, with the GPUs of the search that it ran on."""

    version: Version
    hardware: Collection[str]


@dataclass(frozen=True)
class TermMeaning:
    """A term has one or more meanings, and a version must fit one of them."""

    condition: Condition
    explain: Callable[[Hit], Sequence[str]]  # empty if the version does not fit


class VersionSearch:
    """A search finds the versions that fit all its terms."""

    def __init__(self, text: str, known: Known) -> None:
        self._known = known
        self.wants_latest = False
        self.wants_hardware = False
        self._terms = [list(self._meanings(term)) for term in self._joined(_words(text))]

    @property
    def condition(self) -> Condition:
        return AllOf(tuple(conditions.any_of(m.condition for m in term) for term in self._terms))

    def matches(self, hit: Hit) -> tuple[str, ...]:
        found = (text for term in self._terms for meaning in term for text in meaning.explain(hit))
        return tuple(dict.fromkeys(found))

    def _joined(self, words: list[str]) -> Iterator[str]:
        """`cudnn 9` is one term, and `resnet 50` is two, unless some version has such a package."""
        while words:
            word, *words = words
            has_release = words and _RELEASE.fullmatch(words[0])
            if has_release and (word == "flag" or self._is_component(word)):
                word += f"={words.pop(0)}"
            yield word

    def _is_component(self, word: str) -> bool:
        component = components.meant(word)
        return component in (*_MAIN, "keras") or self._known.has_component(component)

    def _meanings(self, term: str) -> Iterator[TermMeaning]:
        key, equals, value = term.partition("=")
        if flag := re.fullmatch("flag[=:]([0-9]{1,9})", term):
            yield from (_flagged(one) for one in self._known.flags() if one.id == int(flag[1]))
        elif term == "flagged":
            yield from map(_flagged, self._known.flags())
        elif equals and key in ("content", "checksum"):
            yield TermMeaning(conditions.has_hash(key, value), lambda _: [key])
        elif equals and key == "tag":
            yield _tagged(value)
        elif equals:
            yield from self._setting(term, key, value)
        elif reference := re.fullmatch(r"([\w.-]+/)?([\w.-]+)@([\w.-]+)", term):
            yield self._version(*term.split("@"))
            if not reference[1]:  # it may as well be a mail address
                yield _phrase(term)
        else:
            yield from self._word(term)

    def _setting(self, term: str, key: str, value: str) -> Iterator[TermMeaning]:
        release = _RELEASE.fullmatch(value)
        yield _has(components.meant(key), release[1] if release else value)
        if not self._is_component(key):  # a note may say batch=64
            yield _phrase(term)

    def _version(self, name: str, which: str) -> TermMeaning:
        parts = [conditions.has_fact("name", name)]
        if which == naming.LATEST:
            self.wants_latest = True
        else:
            parts.append(conditions.has_fact("number" if which.isdecimal() else "tag", which))

        def explain(hit: Hit) -> list[str]:
            version = hit.version
            is_named = f"/{version.name}".endswith(f"/{name}")
            is_chosen = which in (naming.LATEST, str(version.number), *version.tags)
            return [f"{version.name}@{which}"] if is_named and is_chosen else []

        return TermMeaning(AllOf(tuple(parts)), explain)

    def _word(self, word: str) -> Iterator[TermMeaning]:
        yield _tagged(word)
        if release := self._glued_release(word):
            yield _has(*release)
            if "." in word:  # keras3 may be a name too, but tf2.15 is only a release
                return
        yield _phrase(word)
        yield _family(components.meant(word))
        if versions.is_dotted(word) and "." in word:
            yield from (_has(component, word) for component in _MAIN)
        if _COMMIT.fullmatch(word):
            yield _commit(word[:_COMMIT_LENGTH])
        needle = conditions.has_phrase(word).needle
        models = tuple(name for name in self._known.hardware() if needle in conditions.spaced(name))
        if models:
            self.wants_hardware = True
            yield TermMeaning(
                MeasuredOn(models),
                lambda hit: [f"measured on {name}" for name in models if name in hit.hardware],
            )

    def _glued_release(self, word: str) -> tuple[str, str] | None:
        """The two parts of cudnn8.6 or keras-3. A package such as urllib3 has only one."""
        for boundary in list(re.finditer(r"(?<=[a-z])-?(?=[0-9])", word))[:3]:
            name = word[: boundary.start()]
            release = _RELEASE.fullmatch(word[boundary.end() :])
            if release and self._is_component(name) and not self._is_component(word):
                return components.meant(name), release[1]
        return None


def _words(search: str) -> list[str]:
    text = naming.text(search, "the search").lower()
    if bound := re.search(r"([\w.-]+) ?(?:[<>]=?|[~!]=) ?([0-9][0-9.]*)", text):
        raise BadInput(
            f"a search cannot have a range, such as {bound[0]}",
            f"name a release or a series: {bound[1]}={bound[2]}",
        )
    text = re.sub(r" ==? ?|==? (?=[0-9])|==", "=", text)
    text = re.sub(r",(?= |$|[\w.-]+=)", " ", text)  # a stack's name has commas between its parts
    words = [word.removeprefix("registry:") for word in text.split()]
    if len(words) > _MAX_WORDS:
        raise BadInput(f"the search is over the limit of {_MAX_WORDS} words")
    return list(filter(None, words))


def _has(component: str, wanted: str) -> TermMeaning:
    condition = conditions.has_setting(component, wanted)
    return TermMeaning(condition, lambda hit: hit.version.stack.matching(component, wanted))


def _family(component: str) -> TermMeaning:
    def is_related(name: str) -> bool:
        return f"{name}-".startswith(f"{component}-")

    def explain(hit: Hit) -> list[str]:
        stack = hit.version.stack
        if own := [f"{name} {version}" for name, version in stack.releases(component)]:
            return own
        return [
            f"{name}={stack.env[name]}" if name in stack.env else f"{name} {version}"
            for name, version in stack.components.items()
            if component in name.lower().replace("_", "-")
            and any(map(is_related, components.short_names(components.normal(name))))
        ]

    return TermMeaning(conditions.has_family(component), explain)


def _tagged(tag: str) -> TermMeaning:
    condition = conditions.has_fact("tag", tag)
    return TermMeaning(condition, lambda hit: [f"tag {tag}"] if tag in hit.version.tags else [])


def _flagged(flag: Flag) -> TermMeaning:
    condition = conditions.is_hit_by(flag)
    return TermMeaning(
        condition, lambda hit: [f"flag {flag.id}"] if flag.hits(hit.version.stack) else []
    )


def _commit(start: str) -> TermMeaning:
    def explain(hit: Hit) -> list[str]:
        return [
            f"{name} ({origin})"
            for name, origin in hit.version.stack.origins.items()
            if (conditions.commit(origin) or "").startswith(start)
        ]

    return TermMeaning(conditions.has_hash("commit", start), explain)


def _phrase(text: str) -> TermMeaning:
    phrase = conditions.has_phrase(text)

    def explain(hit: Hit) -> list[str]:
        version = hit.version
        fields = {"name": version.name, "user": version.user, "note": version.note}
        return [key for key, value in fields.items() if phrase.needle in conditions.spaced(value)]

    return TermMeaning(phrase, explain)
