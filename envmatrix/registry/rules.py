"""The registry's rules, on any storage: who may do what, and what is accepted."""

from __future__ import annotations

import datetime
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from envmatrix.errors import BadInput, Forbidden, NotFound
from envmatrix.formats.bundle import MEMBER
from envmatrix.model.choices import Role
from envmatrix.model.lock import ImageLock
from envmatrix.model.registry import (
    ROLES,
    Caller,
    Cleaned,
    Details,
    Event,
    EventPage,
    Flag,
    Flagging,
    Move,
    Pulled,
    Push,
    Pushed,
    Recommendation,
    Run,
    RunPage,
    Tally,
    Version,
    VersionPage,
    fingerprint,
)
from envmatrix.registry import intake, naming, recommendation, tags
from envmatrix.registry.files import FileStore
from envmatrix.registry.storage import Storage, VersionQuery
from envmatrix.stacks.names import canonical

PAGE = 50

_MOST_FILES = 5000


def now(later: datetime.timedelta = datetime.timedelta()) -> str:
    return f"{datetime.datetime.now(datetime.timezone.utc) + later:%Y-%m-%dT%H:%M:%SZ}"


class RegistryRules:
    """A Registry, for one caller."""

    def __init__(self, storage: Storage, files: FileStore, caller: Caller) -> None:
        self._storage, self._files, self._caller = storage, files, caller

    def whoami(self) -> Caller:
        return self._caller

    def push(self, name: str, push: Push) -> Pushed:
        name = self._allowed("writer", naming.name(name))
        text = push.pin.removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n")
        pin = intake.read_pushed_pin(text)
        if len(push.files) > _MOST_FILES:
            raise BadInput(f"the push is over the limit of {_MOST_FILES} files")
        lock = pin.lock
        locked = {file.filename: file.sha256 for file in (*lock.all_files("gpu"), *lock.packages)}
        for file in push.files:
            # A wheel that was built from a source has its hash in its name, as in a bundle.
            is_own = file.name.startswith(("built/", "tools/")) and f"/{file.sha256}/" in file.name
            if not (
                MEMBER.fullmatch(file.name) and (is_own or locked.get(file.name) == file.sha256)
            ):
                raise BadInput(f"the pin has no file {file.name[:200]!r} with that hash")
            if self._files.size(file.sha256) != file.size:
                raise BadInput(f"{file.name} has not been uploaded", "push again")
        images = [image for _, image in lock.pushed]
        if isinstance(lock, ImageLock):
            images.append(lock.image.reference)
        draft = Version(
            name,
            0,
            intake.content(text),
            self._caller.user,
            now(),
            replace(intake.recorded(lock.summary), name=name),
            naming.text(push.note, "the note"),
            lock.gpu.minimum_driver if lock.gpu else None,
            tuple(images),
        )
        files = list({file.name: file for file in push.files}.values())
        pushed = self._storage.add_version(draft, text, [*intake.of_pin(pin)], files)
        return replace(pushed, version=self._tagged([pushed.version])[0])

    def pull(self, reference: str) -> Pulled:
        name, which = naming.reference(reference)
        self._allowed("reader", name)
        current = tags.current(self._storage.moves([name])[name])
        is_number = which.isdecimal() and len(which) < 10
        is_known = is_number or which == naming.LATEST or which in current
        found = is_known and self._storage.pin(
            name, int(which) if is_number else current.get(which)
        )
        if found:
            return Pulled(tags.on(found[0], current), found[1])
        if not (latest := self._storage.pin(name, None)):
            raise NotFound(
                f"the registry has no {name}", "`envmatrix registry list` shows its names"
            )
        known = ", ".join([f"1 to {latest[0].number}", *current])
        raise NotFound(f"{name} has no version {which}", f"it has {known}")

    def show(self, reference: str) -> Details:
        version, storage, groups = self.pull(reference).version, self._storage, self._caller.groups
        return Details(
            version,
            self._tagged(storage.versions(VersionQuery(None, PAGE, version.name))),
            tuple(reversed(storage.moves([version.name])[version.name][-PAGE:])),
            tuple(storage.results(groups, fingerprint(version.stack), 4 * PAGE)),
            tuple(flag for flag in self.flags() if flag.hits(version.stack)),
            tuple(storage.members(version.name, version.number)),
        )

    def versions(self, search: str, latest: bool, after: str | None) -> VersionPage:
        name, number = naming.reference(after) if after else ("", "0")
        query = VersionQuery(
            self._caller.groups,
            PAGE + 1,
            needles=naming.needles(search),
            latest=latest,
            after=(name, _position(number)) if after else None,
        )
        found = self._storage.versions(query)
        following = found[PAGE - 1].reference if len(found) > PAGE else None
        return VersionPage(self._tagged(found[:PAGE]), following)

    def tag(self, name: str, tag: str, number: int | None) -> Move:
        name, tag = self._allowed("writer", naming.name(name)), naming.tag(tag)
        self.pull(f"{name}@{tag if number is None else number}")
        return self._storage.add_move(name, lambda _: Move(tag, number, self._caller.user, now()))

    def undo(self, name: str, tag: str) -> Move:
        name, tag = self._allowed("writer", naming.name(name)), naming.tag(tag)
        self.pull(name)

        def decide(moves: list[Move]) -> Move:
            if not (places := tags.places(moves).get(tag)):
                raise BadInput(f"{name} has no move of {tag} left to undo")
            return Move(tag, [None, *places][-2], self._caller.user, now(), is_undo=True)

        return self._storage.add_move(name, decide)

    def has_file(self, sha256: str) -> bool:
        self._allowed("writer")
        return self._files.size(sha256) is not None

    def add_file(self, sha256: str, source: IO[bytes]) -> None:
        self._allowed("writer")
        if self._files.add(sha256, source):
            self._storage.note(Event(now(), self._caller.user, "upload", sha256))

    @contextmanager
    def file(self, reference: str, sha256: str) -> Iterator[IO[bytes]]:
        with self.path(reference, sha256).open("rb") as source:
            yield source

    def path(self, reference: str, sha256: str) -> Path:
        """A file is had only through a version that the caller may read."""
        version, path = self.pull(reference).version, self._files.path(sha256)
        members = self._storage.members(version.name, version.number)
        if not (any(member.sha256 == sha256 for member in members) and path.is_file()):
            raise NotFound(f"{version.reference} has no file {sha256}")
        return path

    def add_run(self, group: str, document: dict[str, Any]) -> Run:
        group = self._allowed("writer", naming.word(group, "a group"))
        record, text = intake.read_run(document)
        assert record.host
        run = Run(
            hashlib.sha256(f"{group} {text}".encode()).hexdigest()[:16],
            group,
            self._caller.user,
            now(),
            naming.text(record.answer[: naming.MOST_TEXT], "the answer"),
            naming.text(record.host.hardware, "the hardware"),
            naming.text(record.host.driver or "", "the driver") or None,
            record.verdict and naming.word(record.verdict, "a verdict"),
        )
        return self._storage.add_run(run, text, [*intake.of_run(record, run.id)])

    def runs(self, hardware: str | None, driver: str | None, after: str | None) -> RunPage:
        hardware, driver = (text and naming.text(text, "the search") for text in (hardware, driver))
        skip = _position(after)
        found = self._storage.runs(self._caller.groups, hardware, driver, skip, PAGE + 1)
        return RunPage(tuple(found[:PAGE]), str(skip + PAGE) if len(found) > PAGE else None)

    def run(self, id: str) -> dict[str, Any]:
        return dict(json.loads(self._run(id)[1]))

    def tallies(self) -> list[Tally]:
        return self._storage.tallies(self._caller.groups, None)

    def with_fingerprint(self, stack: str) -> tuple[Version, ...]:
        return self._tagged(
            self._storage.versions(VersionQuery(self._caller.groups, PAGE, fingerprint=stack))
        )

    def recommend(self, hardware: str, driver: str | None) -> Recommendation:
        groups = self._caller.groups
        pinned = self._storage.pinned(groups)
        tallies = self._storage.tallies(groups, naming.text(hardware, "the hardware"))
        known = [tally for tally in tallies if tally.fingerprint in pinned]
        return recommendation.recommend(known, driver, self.with_fingerprint, self.flags())

    def flag(self, flagging: Flagging) -> Flag:
        self._allowed("writer")
        component, equals, release = flagging.target.partition("=")
        stack = None
        if equals:
            if not re.fullmatch(r"[0-9][\w.!+]{0,63}", release := release.lstrip("="), re.A):
                raise BadInput(f"{release[:80]!r} is not a version", "write it like keras=3.6.0")
            target = f"{canonical(naming.word(component, 'a component'))}={release}"
        else:
            version = self.pull(flagging.target).version
            target, stack = version.reference, fingerprint(version.stack)
        if not (reason := naming.text(flagging.reason, "the reason")):
            raise BadInput("a flag needs a reason")
        use = flagging.use and naming.text(flagging.use, "what to use")
        hardware = self._run(flagging.run)[0].hardware if flagging.run else None
        user = self._caller.user
        return self._storage.add_flag(
            Flag(0, target, reason, user, now(), use, flagging.run, hardware, stack)
        )

    def withdraw(self, id: int) -> Flag:
        self._allowed("writer")
        if not (flag := next((flag for flag in self.flags() if flag.id == id), None)):
            raise NotFound(f"there is no flag {id}", "`envmatrix registry flag --list` shows them")
        if flag.user != self._caller.user and self._caller.role != "admin":
            raise Forbidden(f"only {flag.user} or an admin may withdraw flag {id}")
        event = Event(now(), self._caller.user, "withdraw flag", f"{id}: {flag.target}")
        self._storage.withdraw(flag, event)
        return flag

    def flags(self) -> tuple[Flag, ...]:
        """A release's flag is for the whole lab, and a version's for those who may read it."""
        return tuple(f for f in self._storage.flags() if not f.fingerprint or self._sees(f.target))

    def audit(self, after: str | None) -> EventPage:
        self._allowed("admin")
        found = self._storage.events(skip := _position(after), PAGE + 1)
        return EventPage(tuple(found[:PAGE]), str(skip + PAGE) if len(found) > PAGE else None)

    def clean(self) -> Cleaned:
        self._allowed("admin")
        cleaned = self._files.clean(self._storage.referenced())
        if cleaned.files:
            self._storage.note(Event(now(), self._caller.user, "clean", f"{cleaned.files} files"))
        return cleaned

    def _run(self, id: str) -> tuple[Run, str]:
        if not (found := self._storage.run(naming.word(id, "a run's id"))):
            raise NotFound(f"the registry has no run {id}")
        self._allowed("reader", found[0].group)
        return found

    def _allowed(self, role: Role, name: str = "") -> str:
        caller = self._caller
        if ROLES.index(caller.role) < ROLES.index(role):
            raise Forbidden(
                f"this needs the role {role}, and {caller.user} has {caller.role}",
                "ask an admin for a token",
            )
        if (name or role == "admin") and not self._sees(name):
            raise Forbidden(
                f"the token of {caller.user} is only for {', '.join(caller.groups or ())}"
            )
        return name

    def _sees(self, name: str) -> bool:
        return self._caller.groups is None or name.partition("/")[0] in self._caller.groups

    def _tagged(self, found: Sequence[Version]) -> tuple[Version, ...]:
        moves = self._storage.moves({version.name for version in found})
        return tuple(tags.on(version, tags.current(moves[version.name])) for version in found)


def _position(after: str | None) -> int:
    if not re.fullmatch("[0-9]{1,9}", after or "0"):
        raise BadInput("`after` must be the `next` of an earlier page")
    return int(after or 0)
