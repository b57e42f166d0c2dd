"""Sharing an upgrade: the pin under the tag `next`, its run, and flags on what it held."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from envmatrix.errors import Forbidden
from envmatrix.model import versions
from envmatrix.model.pin import Hold
from envmatrix.model.progress import Progress
from envmatrix.model.registry import Flagging
from envmatrix.model.upgrading import NEXT_TAG, Upgraded
from envmatrix.options import PushOptions
from envmatrix.registry import naming
from envmatrix.workflows.registry import sharing
from envmatrix.workflows.registry.access import open_registry


class Publisher:
    """A publisher is made before anything is measured, so that a wrong name or token costs none."""

    def __init__(self, name: str, progress: Progress) -> None:
        self._name = naming.name(name)
        self._progress = progress
        self._registry = open_registry(progress)
        caller = self._registry.whoami()
        group = self._name.partition("/")[0]
        if caller.role == "reader" or group not in (caller.groups or (group,)):
            raise Forbidden(
                f"{caller.user} may not push to {group}", "ask the registry's admin for a token"
            )

    def publish(self, result: Upgraded) -> Upgraded:
        """An old hold is flagged only with a new version, so that a withdrawn flag stays so."""
        run = result.measured.table.run if result.measured else None
        options = PushOptions(name=self._name, pin=result.file, tags=(NEXT_TAG,), run=run)
        shared = sharing.push(options, self._progress)
        assert shared.pin
        pushed = shared.pin.pushed
        use = f"registry:{pushed.version.reference}"
        standing = {flag.target for flag in self._registry.flags()}
        raised = []
        for held in result.held:
            if not (held.finding or pushed.is_new):
                continue
            evidence = shared.run.id if shared.run and held.finding else None
            raised += [
                self._registry.flag(Flagging(target, reason, use, evidence))
                for target, reason in _bad_releases(held.hold)
                if target not in standing
            ]
        return replace(result, shared=shared, flags=tuple(raised))


def _bad_releases(hold: Hold) -> Iterator[tuple[str, str]]:
    """Only the releases that were measured are flagged. Each comes with the reason."""
    reasons = {hold.newest_bad: f"It is no fix for {hold.first_bad}. {hold.reason}"}
    for release, reason in sorted((reasons | {hold.first_bad: hold.reason}).items()):
        yield f"{hold.component}={versions.exact(release)}", reason[: naming.MAX_TEXT]
