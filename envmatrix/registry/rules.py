"""The registry's rules, on any storage: who may do what, and what is accepted."""

from __future__ import annotations

import datetime
import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from envmatrix.errors import BadInput, Forbidden, NotFound
from envmatrix.formats.bundle import MEMBER
from envmatrix.formats.comparison import rows
from envmatrix.model.choices import Role
from envmatrix.model.lock import ImageLock, Lock
from envmatrix.model.pin import Change
from envmatrix.model.recorded_stack import fingerprint, stack_keys
from envmatrix.model.registry import (
    ROLES,
    Caller,
    Cleaned,
    Details,
    Event,
    EventPage,
    Flag,
    Flagging,
    FlagHits,
    Member,
    Move,
    Pulled,
    Push,
    Pushed,
    Recommendation,
    Run,
    RunPage,
    Version,
    VersionDiff,
    VersionPage,
)
from envmatrix.registry import intake, naming, tags
from envmatrix.registry.files import FileStore
from envmatrix.registry.finder import PAGE_SIZE, Finder
from envmatrix.registry.hazards import hazards
from envmatrix.registry.overview import Overview
from envmatrix.registry.storage import RunQuery, Storage

_MAX_RESULTS_SHOWN = 200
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
        self._finder = Finder(storage, caller.groups)
        self.overview = Overview(storage, caller.groups)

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
            stack=replace(intake.recorded(lock), name=name),
            note=naming.text(push.note, "the note"),
            minimum_driver=lock.gpu.minimum_driver if lock.gpu else None,
            images=tuple(images),
        )
        files_by_name = {file.name: file for file in push.files}
        results = list(intake.of_pin(pin))
        pushed = self._storage.add_version(draft, text, results, list(files_by_name.values()))
        return replace(pushed, version=self._finder.with_tags([pushed.version])[0])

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
        pulled = self.pull(reference)
        version = pulled.version
        history = self._finder.history(version.name, None)
        results = self._storage.results(self._caller.groups, stack_keys(version.stack))
        return Details(
            version=version,
            history=history.versions,
            history_next=history.next,
            flagged=history.flagged,
            moves=tuple(reversed(self._moves(version.name))),
            results=tuple(results[::-1][:_MAX_RESULTS_SHOWN]),
            flags=tuple(flag for flag in self.flags() if flag.hits(version.stack)),
            files=tuple(self._storage.members(version.name, version.number)),
            hazards=_hazards(pulled.pin),
        )

    def history(self, name: str, after: str | None = None) -> VersionPage:
        name = naming.name(name)
        self.pull(name)  # it must exist, and the caller must be allowed to read it
        return self._finder.history(name, after)

    def versions(
        self, search: str, *, latest: bool = False, after: str | None = None
    ) -> VersionPage:
        return self._finder.search(search, latest=latest, after=after)

    def compare(self, before: str, after: str) -> VersionDiff:
        old = self.pull(before)
        new = self.pull(after)
        changes = rows.between(intake.read_pin(old.pin), intake.read_pin(new.pin)).changes
        flagged = self._finder.flagged([old.version, new.version])
        ids = {id for own in flagged.values() for id in own}
        return VersionDiff(
            before=old.version,
            after=new.version,
            changes=tuple(map(_with_relative_paths, changes)),
            flags=tuple(flag for flag in self.flags() if flag.id in ids),
            flagged=flagged,
        )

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
            is_upgrade=record.pin_changes is not None,
        )
        return self._storage.add_run(run, text, intake.of_run(record, run.id))

    def runs(self, hardware: str | None, driver: str | None, after: str | None) -> RunPage:
        query = RunQuery(
            groups=self._caller.groups,
            hardware=naming.text(hardware or "", "the search"),
            driver=naming.text(driver or "", "the search"),
            skip=naming.position(after),
            limit=PAGE_SIZE + 1,
        )
        found = self._storage.runs(query)
        return RunPage(tuple(found[:PAGE_SIZE]), _following(query.skip, len(found)))

    def run(self, id: str) -> dict[str, Any]:
        found = self._storage.run(self.run_facts(id).id)
        assert found
        return dict(json.loads(found[1]))

    def run_facts(self, id: str) -> Run:
        found = self._storage.run_facts(naming.word(id, "a run's id"))
        if not found:
            raise NotFound(f"the registry has no run {id}")
        self._require("reader", found.group)
        return found

    def revision(self) -> int:
        """A number that every change raises."""
        return self._storage.revision()

    def recommend(self, hardware: str, driver: str | None) -> Recommendation:
        return self.overview.recommend(naming.text(hardware, "the hardware"), driver)

    def flag(self, flagging: Flagging) -> Flag:
        self._require("writer")
        version = None if "=" in flagging.target else self.pull(flagging.target).version
        target = version.reference if version else naming.release(flagging.target)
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
            hardware=self.run_facts(flagging.run).hardware if flagging.run else None,
            fingerprint=fingerprint(version.stack) if version else None,
            checksum=version.stack.checksum if version else None,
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
        return self._finder.flags()

    def flag_hits(self) -> tuple[FlagHits, ...]:
        return self._finder.flag_hits()

    def audit(self, after: str | None) -> EventPage:
        self._require("admin")
        skip = naming.position(after)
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

    def _moves(self, name: str) -> list[Move]:
        return self._storage.moves([name])[name]

    def _event(self, action: str, subject: str) -> Event:
        return Event(timestamp(), self._caller.user, action, subject)


def _hazards(pin: str) -> tuple[str, ...]:
    try:
        return tuple(map(intake.with_relative_paths, hazards(intake.read_pin(pin))))
    except BadInput as error:  # another release may have written it into a folder
        return (f"It could not be checked for what may run code, since {error.message}.",)


def _with_relative_paths(change: Change) -> Change:
    before = change.before and intake.with_relative_paths(change.before)
    after = change.after and intake.with_relative_paths(change.after)
    return replace(change, before=before, after=after)


def _following(skip: int, count: int) -> str | None:
    """The `next` of a page. Its query asked for one item more than a page, and got `count`."""
    return str(skip + PAGE_SIZE) if count > PAGE_SIZE else None
