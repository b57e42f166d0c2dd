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
from envmatrix.model.lock import ImageLock, Lock
from envmatrix.model.registry import (
    ROLES,
    Caller,
    Cleaned,
    Details,
    Event,
    EventPage,
    Flag,
    Flagging,
    Member,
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
from envmatrix.registry.storage import RunQuery, Storage, VersionQuery
from envmatrix.stacks.names import canonical

PAGE_SIZE = 50

_MAX_FILES = 5000


def timestamp(later: datetime.timedelta = datetime.timedelta()) -> str:
    """The time in UTC, as a registry stores it. Such texts sort by time."""
    return f"{datetime.datetime.now(datetime.timezone.utc) + later:%Y-%m-%dT%H:%M:%SZ}"


class RegistryRules:
    """The rules make a `Registry` of a storage, for one caller, whose rights each method checks."""

    def __init__(self, storage: Storage, files: FileStore, caller: Caller) -> None:
        self._storage = storage
        self._files = files
        self._caller = caller

    def whoami(self) -> Caller:
        return self._caller

    def push(self, name: str, push: Push) -> Pushed:
        name = naming.name(name)
        self._require("writer", name)
        text = push.pin.removeprefix("\N{BYTE ORDER MARK}").replace("\r\n", "\n")
        pin = intake.read_pushed_pin(text)
        lock = pin.lock
        self._check_files(push.files, lock)
        images = [image for _, image in lock.pushed]
        if isinstance(lock, ImageLock):
            images.append(lock.image.reference)
        draft = Version(
            name=name,
            number=0,
            content=intake.content(text),
            user=self._caller.user,
            time=timestamp(),
            stack=replace(intake.recorded(lock.summary), name=name),
            note=naming.text(push.note, "the note"),
            minimum_driver=lock.gpu.minimum_driver if lock.gpu else None,
            images=tuple(images),
        )
        files_by_name = {file.name: file for file in push.files}
        results = list(intake.of_pin(pin))
        pushed = self._storage.add_version(draft, text, results, list(files_by_name.values()))
        return replace(pushed, version=self._with_tags([pushed.version])[0])

    def pull(self, reference: str) -> Pulled:
        name, wanted = naming.reference(reference)
        self._require("reader", name)
        current_tags = tags.current(self._moves(name))
        found = None
        if wanted.isdecimal() and len(wanted) < 10:  # a longer number would overflow a database
            found = self._storage.pin(name, int(wanted))
        elif wanted in current_tags:
            found = self._storage.pin(name, current_tags[wanted])
        elif wanted == naming.LATEST:
            found = self._storage.pin(name, None)
        if found:
            return replace(found, version=tags.attach(found.version, current_tags))
        latest = self._storage.pin(name, None)
        if not latest:
            raise NotFound(
                f"the registry has no {name}", "`envmatrix registry list` shows its names"
            )
        known = ", ".join([f"1 to {latest.version.number}", *current_tags])
        raise NotFound(f"{name} has no version {wanted}", f"it has {known}")

    def show(self, reference: str) -> Details:
        version = self.pull(reference).version
        history = self._storage.versions(
            VersionQuery(groups=None, limit=PAGE_SIZE, name=version.name)
        )
        results = self._storage.results(
            self._caller.groups, fingerprint(version.stack), limit=4 * PAGE_SIZE
        )
        return Details(
            version=version,
            history=self._with_tags(history),
            moves=tuple(reversed(self._moves(version.name)[-PAGE_SIZE:])),
            results=tuple(results),
            flags=tuple(flag for flag in self.flags() if flag.hits(version.stack)),
            files=tuple(self._storage.members(version.name, version.number)),
        )

    def versions(
        self, search: str, *, latest: bool = False, after: str | None = None
    ) -> VersionPage:
        last_shown = None
        if after:
            name, number = naming.reference(after)
            last_shown = (name, _position(number))
        query = VersionQuery(
            groups=self._caller.groups,
            limit=PAGE_SIZE + 1,  # one more tells whether a page follows
            terms=naming.search_terms(search),
            latest=latest,
            after=last_shown,
        )
        found = self._storage.versions(query)
        page = found[:PAGE_SIZE]
        following = page[-1].reference if len(found) > PAGE_SIZE else None
        return VersionPage(self._with_tags(page), following)

    def tag(self, name: str, tag: str, number: int | None) -> Move:
        name = naming.name(name)
        self._require("writer", name)
        tag = naming.tag(tag)
        self.pull(f"{name}@{tag if number is None else number}")  # it must exist
        return self._storage.add_move(
            name, lambda _: Move(tag, number, self._caller.user, timestamp())
        )

    def undo(self, name: str, tag: str) -> Move:
        name = naming.name(name)
        self._require("writer", name)
        tag = naming.tag(tag)
        self.pull(name)  # it must exist

        def move_back(moves: list[Move]) -> Move:
            history = tags.histories(moves).get(tag)
            if not history:
                raise BadInput(f"{name} has no move of {tag} left to undo")
            previous = history[-2] if len(history) > 1 else None
            return Move(tag, previous, self._caller.user, timestamp(), is_undo=True)

        return self._storage.add_move(name, move_back)

    def has_file(self, sha256: str) -> bool:
        self._require("writer")
        return self._files.size(sha256) is not None

    def add_file(self, sha256: str, source: IO[bytes]) -> None:
        self._require("writer")
        if self._files.add(sha256, source):
            self._storage.add_event(self._event("upload", sha256))

    @contextmanager
    def file(self, reference: str, sha256: str) -> Iterator[IO[bytes]]:
        with self.file_path(reference, sha256).open("rb") as source:
            yield source

    def file_path(self, reference: str, sha256: str) -> Path:
        """A file can be reached only through a version that the caller may read."""
        version = self.pull(reference).version
        path = self._files.path(sha256)
        members = self._storage.members(version.name, version.number)
        if not (any(member.sha256 == sha256 for member in members) and path.is_file()):
            raise NotFound(f"{version.reference} has no file {sha256}")
        return path

    def add_run(self, group: str, document: dict[str, Any]) -> Run:
        group = naming.word(group, "a group")
        self._require("writer", group)
        record, text = intake.read_run(document)
        assert record.host
        run = Run(
            id=hashlib.sha256(f"{group} {text}".encode()).hexdigest()[:16],
            group=group,
            user=self._caller.user,
            time=timestamp(),
            answer=naming.text(record.answer[: naming.MAX_TEXT], "the answer"),
            hardware=naming.text(record.host.hardware, "the hardware"),
            driver=naming.text(record.host.driver or "", "the driver") or None,
            verdict=naming.word(record.verdict, "a verdict") if record.verdict else None,
        )
        return self._storage.add_run(run, text, list(intake.of_run(record, run.id)))

    def runs(self, hardware: str | None, driver: str | None, after: str | None) -> RunPage:
        query = RunQuery(
            groups=self._caller.groups,
            hardware=naming.text(hardware or "", "the search"),
            driver=naming.text(driver or "", "the search"),
            skip=_position(after),
            limit=PAGE_SIZE + 1,
        )
        found = self._storage.runs(query)
        return RunPage(tuple(found[:PAGE_SIZE]), _following(query.skip, len(found)))

    def run(self, id: str) -> dict[str, Any]:
        _, document = self._run(id)
        return dict(json.loads(document))

    def tallies(self) -> list[Tally]:
        return self._storage.tallies(self._caller.groups, None)

    def with_fingerprint(self, fingerprint: str) -> tuple[Version, ...]:
        """The versions, under any name, that pin one and the same stack."""
        query = VersionQuery(groups=self._caller.groups, limit=PAGE_SIZE, fingerprint=fingerprint)
        return self._with_tags(self._storage.versions(query))

    def recommend(self, hardware: str, driver: str | None) -> Recommendation:
        groups = self._caller.groups
        pinned = self._storage.pinned_fingerprints(groups)
        tallies = self._storage.tallies(groups, naming.text(hardware, "the hardware"))
        known = [tally for tally in tallies if tally.fingerprint in pinned]
        return recommendation.recommend(known, driver, self.with_fingerprint, self.flags())

    def flag(self, flagging: Flagging) -> Flag:
        self._require("writer")
        if "=" in flagging.target:
            target = _flagged_release(flagging.target)
            flagged_stack = None
        else:
            version = self.pull(flagging.target).version
            target = version.reference
            flagged_stack = fingerprint(version.stack)
        reason = naming.text(flagging.reason, "the reason")
        if not reason:
            raise BadInput("a flag needs a reason")
        draft = Flag(
            id=0,
            target=target,
            reason=reason,
            user=self._caller.user,
            time=timestamp(),
            use=None if flagging.use is None else naming.text(flagging.use, "what to use"),
            run=flagging.run,
            hardware=self._run(flagging.run)[0].hardware if flagging.run else None,
            fingerprint=flagged_stack,
        )
        return self._storage.add_flag(draft)

    def withdraw(self, id: int) -> Flag:
        self._require("writer")
        flag = next((flag for flag in self.flags() if flag.id == id), None)
        if not flag:
            raise NotFound(f"there is no flag {id}", "`envmatrix registry flag --list` shows them")
        if flag.user != self._caller.user and self._caller.role != "admin":
            raise Forbidden(f"only {flag.user} or an admin may withdraw flag {id}")
        self._storage.withdraw(flag, self._event("withdraw flag", f"{id}: {flag.target}"))
        return flag

    def flags(self) -> tuple[Flag, ...]:
        """A release's flag is for the whole lab, and a version's for those who may read it."""
        flags = self._storage.flags()
        return tuple(flag for flag in flags if not flag.fingerprint or self._may_see(flag.target))

    def audit(self, after: str | None) -> EventPage:
        self._require("admin")
        skip = _position(after)
        found = self._storage.events(skip, PAGE_SIZE + 1)
        return EventPage(tuple(found[:PAGE_SIZE]), _following(skip, len(found)))

    def clean(self) -> Cleaned:
        self._require("admin")
        cleaned = self._files.clean(self._storage.referenced_hashes())
        if cleaned.files:
            self._storage.add_event(self._event("clean", f"{cleaned.files} files"))
        return cleaned

    def _require(self, role: Role, name: str = "") -> None:
        """Raise unless the caller has this role, and belongs to the group of `name`, if given."""
        caller = self._caller
        if ROLES.index(caller.role) < ROLES.index(role):
            raise Forbidden(
                f"this needs the role {role}, and {caller.user} has {caller.role}",
                "ask an admin for a token",
            )
        # What an admin does concerns every group.
        if (name or role == "admin") and not self._may_see(name):
            raise Forbidden(
                f"the token of {caller.user} is only for {', '.join(caller.groups or ())}"
            )

    def _may_see(self, name: str) -> bool:
        return self._caller.groups is None or name.partition("/")[0] in self._caller.groups

    def _check_files(self, files: Sequence[Member], lock: Lock) -> None:
        """A push may name only the files of its pin, and only once they are uploaded."""
        if len(files) > _MAX_FILES:
            raise BadInput(f"the push is over the limit of {_MAX_FILES} files")
        locked = {file.filename: file.sha256 for file in (*lock.all_files("gpu"), *lock.packages)}
        for file in files:
            is_locked = locked.get(file.name) == file.sha256
            # A wheel that was built from a source has its hash in its name, as in a bundle.
            is_built = (
                file.name.startswith(("built/", "tools/")) and f"/{file.sha256}/" in file.name
            )
            if not MEMBER.fullmatch(file.name) or not (is_locked or is_built):
                raise BadInput(f"the pin has no file {file.name[:200]!r} with that hash")
            if self._files.size(file.sha256) != file.size:
                raise BadInput(f"{file.name} has not been uploaded", "push again")

    def _run(self, id: str) -> tuple[Run, str]:
        found = self._storage.run(naming.word(id, "a run's id"))
        if not found:
            raise NotFound(f"the registry has no run {id}")
        self._require("reader", found[0].group)
        return found

    def _moves(self, name: str) -> list[Move]:
        return self._storage.moves([name])[name]

    def _with_tags(self, found: Sequence[Version]) -> tuple[Version, ...]:
        moves = self._storage.moves({version.name for version in found})
        return tuple(tags.attach(version, tags.current(moves[version.name])) for version in found)

    def _event(self, action: str, subject: str) -> Event:
        return Event(timestamp(), self._caller.user, action, subject)


def _flagged_release(target: str) -> str:
    """Check a target such as Keras==3.6.0, and give it in its normal form: keras=3.6.0."""
    component, _, release = target.partition("=")
    release = release.lstrip("=")
    if not re.fullmatch(r"[0-9][\w.!+]{0,63}", release, re.A):
        raise BadInput(f"{release[:80]!r} is not a version", "write it like keras=3.6.0")
    return f"{canonical(naming.word(component, 'a component'))}={release}"


def _position(after: str | None) -> int:
    if not re.fullmatch("[0-9]{1,9}", after or "0"):
        raise BadInput("`after` must be the `next` of an earlier page")
    return int(after or 0)


def _following(skip: int, count: int) -> str | None:
    """The `next` of a page. Its query asked for one item more than a page, and got `count`."""
    return str(skip + PAGE_SIZE) if count > PAGE_SIZE else None
