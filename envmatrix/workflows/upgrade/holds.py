"""From a finding to the holds that avoid it: which packages, and at which releases."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from packaging.version import Version

from envmatrix.analysis.judge import Criteria
from envmatrix.analysis.symptom import Symptom, narrowest_span, restated
from envmatrix.measure.session import Session
from envmatrix.measure.table import tabulate
from envmatrix.model.pin import Hold
from envmatrix.model.results import Cause, Finding
from envmatrix.model.upgrading import Held
from envmatrix.report import findings, layout
from envmatrix.workflows.bisect.components import ComponentSearch
from envmatrix.workflows.upgrade.allowed import AllowedLocks

_EXCEPTION = re.compile(r"\b[A-Z]\w*(?:Error|Exception)\b")


class HoldSearch:
    """This search finds the causes of one finding, and the last good release of each.

    A release is tried in the pinned stack, which works, so that no second fault can hide it.
    """

    def __init__(
        self,
        session: Session,
        criteria: Criteria,
        allowed: AllowedLocks,
        finding: Finding,
        earlier: Mapping[str, Hold],
    ) -> None:
        """`earlier` has the holds that were in force for the finding's stack, by component."""
        self._session = session
        self._criteria = criteria
        self._allowed = allowed
        self._finding = finding
        self._earlier = earlier
        upgrade = finding.upgrade
        self._pinned = session.pool.locks[upgrade.before].versions
        self._tried = session.pool.locks[upgrade.after].versions
        session.pool.build((upgrade.before, upgrade.after))
        self._components = ComponentSearch(session, criteria, upgrade)
        self._symptom = Symptom(session, criteria, upgrade)

    @property
    def hybrids_tried(self) -> int:
        return self._components.hybrids_tried

    def holds(self) -> Iterator[Held]:
        """Of causes that do harm only together, one is held, and the framework last."""
        with self._session.purpose("for the cause"):
            causes = self._components.causes(narrow=False)
        framework = self._allowed.framework
        held: set[str] = set()
        for cause in sorted(causes, key=lambda cause: cause.component == framework):
            name = self._package_for(cause.component)
            if name and not held & {name, *cause.only_with}:
                held.add(name)
                with self._session.purpose(f"for the last good {name}"):
                    finding = self._narrowed(replace(cause, component=name))
                yield Held(self._hold(finding), finding)

    def _package_for(self, component: str) -> str | None:
        """CUDA, and a package that went away or down, did so because the framework rose."""
        return next(filter(self._has_risen, (component, self._allowed.framework or "")), None)

    def _has_risen(self, name: str) -> bool:
        if name not in self._tried:
            return False
        return name not in self._pinned or Version(self._tried[name]) > Version(self._pinned[name])

    def _narrowed(self, cause: Cause) -> Finding:
        """The finding with this one cause, and between its two releases if they show it alone."""
        name = cause.component
        releases = [self._pinned.get(name), *self._untried(name)]
        partners = {n: self._tried[n] for n in cause.only_with if self._has_risen(n)}

        @cache
        def stack_at(position: int) -> int:
            release = releases[position]
            stack = self._stack(partners | {name: release} if position and release else partners)
            # The newest release may not run beside the pin's old packages, and no other could be
            # judged against it. The stack in which it was found to be bad then stands in.
            if position == len(releases) - 1 and not self._symptom.runs(stack):
                return self._finding.upgrade.after
            return stack

        good, bad = narrowest_span(self._symptom, len(releases), stack_at)
        cause = replace(cause, before=releases[good], after=releases[bad])
        finding = replace(self._finding, causes=(cause,), hybrids=self.hybrids_tried)
        ends = (stack_at(good), stack_at(bad))
        if not any(self._symptom.shares(ends, confirming=True) or ()):
            return finding
        alone = replace(finding, causes=(replace(cause, share=1.0),))
        return restated(alone, *ends, self._session.evidence, self._criteria)

    def _untried(self, name: str) -> list[str]:
        """The releases after the pinned one up to the one that was tried, less the known bad."""
        tried = self._tried[name]
        if name not in self._pinned:
            return [tried]
        skipped = self._earlier[name].skipped if name in self._earlier else ()
        releases = self._allowed.releases(name, self._pinned[name], tried)
        return [release for release in releases if release not in skipped]

    def _stack(self, releases: Mapping[str, str]) -> int:
        if not releases:
            return self._finding.upgrade.before
        name = named_with(self._allowed.pinned.name, releases)
        holds = self._earlier.values()
        return self._session.pool.add_lock(
            lambda: replace(self._allowed.with_releases(releases, holds), name=name)
        )

    def _hold(self, finding: Finding) -> Hold:
        (cause,) = finding.causes
        assert cause.after
        name = cause.component
        skipped = [v for v in self._untried(name) if Version(v) > Version(cause.before or "0")]
        bad = [cause.after, self._tried[name]]
        hold = self._described(finding, cause.after)
        if earlier := self._earlier.get(name):
            skipped += earlier.skipped
            bad.append(earlier.newest_bad)
            if Version(cause.before or "0") < Version(earlier.first_bad) < Version(cause.after):
                hold = replace(earlier, date=hold.date)
        return replace(
            hold,
            version=cause.before,
            newest_bad=max(bad, key=Version),
            skipped=tuple(sorted(skipped, key=Version)),
        )

    def _described(self, finding: Finding, release: str) -> Hold:
        """The hold of one bad release."""
        upgrade = finding.upgrade
        ratio = upgrade.ratio
        bounds: Sequence[float | None] = (None, None, None)
        if ratio and ratio.interval:
            bounds = [float(f"{number:.3g}") for number in (ratio.value, *ratio.interval)]
        return Hold(
            component=finding.causes[0].component,
            first_bad=release,
            newest_bad=release,
            skipped=(release,),
            date=datetime.date.today(),
            reason=self._reason(finding),
            kind=finding.kind,
            workload=upgrade.case.workload,
            precision=upgrade.case.precision,
            ratio=bounds[0],
            low=bounds[1],
            high=bounds[2],
            rounds=ratio.rounds if ratio else 0,
            failure=upgrade.failure.kind if upgrade.failure else None,
        )

    def _reason(self, finding: Finding) -> str:
        """Of an error, only its type is told, since its text may hold paths and secrets."""
        upgrade = finding.upgrade
        (cause,) = finding.causes
        subject = findings.blamed(cause)
        if cause.only_with:
            subject += f" and the newest {layout.listed(cause.only_with)}"
        elif upgrade == self._finding.upgrade and self.hybrids_tried:
            subject += ", among other new releases"
        table = tabulate(self._session, (upgrade.before, upgrade.after))
        text = f"With {subject}, {findings.change(upgrade, table)}"
        if upgrade.failure and (error := _EXCEPTION.search(upgrade.failure.reason)):
            text += f", with {error[0]}"
        return f"{text}."


def named_with(name: str, releases: Mapping[str, str | None]) -> str:
    """A stack's name that tells it from the others of the run."""
    words = [f"{n} {version}" if version else f"no {n}" for n, version in sorted(releases.items())]
    return f"{name} with {layout.listed(words)}"
