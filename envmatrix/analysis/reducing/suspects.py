"""Which fragments of a step carry its change: single calls first, and then chains of them."""

from __future__ import annotations

import difflib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from envmatrix.analysis.reducing import fragments
from envmatrix.analysis.reducing.fragments import Counted
from envmatrix.analysis.reducing.replayer import Replayer, StepTimes
from envmatrix.model.measurement import Failure
from envmatrix.model.recording import Fragment, Mode, Recording
from envmatrix.model.reduction import Suspect

SEARCH_SHARE = 0.6
"""The search may take this share of the budget. Shrinking and verifying take the rest."""

_MOST = 0.5  # a fragment that carries this share of a change ends the search
# A machine's speed drifts between the timing of the step and the replays. So this share will do
# for a fragment that has the second share of all the loss that the replays show.
_NEARLY_MOST = 1 / 3
_UNRIVALLED = 0.75
_LEAST = 0.2  # one that carries less is not blamed, even if no other carries more
_ENOUGH = 0.6  # of the loss of a chain, for a shorter one to take its place
_NOISE = 1.1  # two processes of one stack may differ by this ratio
_LONGEST_CHAIN = 3
_ALIKE = 0.7  # two messages with this much in common tell of the same error


def of_failure(recording: Recording, failure: Failure, replayer: Replayer) -> Iterator[Suspect]:
    """The fragments that fail as the workload did, and run in the good stack."""
    for mode in _modes(recording):
        stages = _stages(recording, mode)
        stages.insert(1, fragments.with_updates(recording, mode, only_sparse=False))
        for fragment in dict.fromkeys(one for stage in stages for one in stage):
            if replayer.spent > SEARCH_SHARE:
                return
            found = replayer.failure(fragment)
            if found and is_same_failure(found, failure):
                yield Suspect(fragment=fragment, error=found)


def is_same_failure(found: Failure, sought: Failure) -> bool:
    """A message may have a layer's name or a shape in it, so it need only be much alike."""
    if "crash" in (found.kind, sought.kind):
        return found.kind == sought.kind
    exception, _, message = found.signature[1].partition(": ")
    # A command's reason is its last line, in which the exception may have its module before it.
    _, is_named, sought_message = sought.signature[1].partition(exception)
    matcher = difflib.SequenceMatcher(None, message, sought_message.removeprefix(": "), False)
    return bool(is_named) and matcher.ratio() >= _ALIKE


def of_slowdown(
    recording: Recording, seconds: float, threshold: float, replayer: Replayer
) -> Iterator[Suspect]:
    """The fragments that carry most of the `seconds` that a step lost, and then lesser ones."""
    lesser = []
    for mode in _modes(recording):
        scales = _Scales(replayer, mode, seconds, threshold)
        for stage in _stages(recording, mode):
            for suspect in scales.suspects(stage):
                assert suspect.share
                has_no_rival = suspect.share >= _UNRIVALLED * scales.explained
                if suspect.share >= (_NEARLY_MOST if has_no_rival else _MOST):
                    yield _without_bystanders(suspect, replayer)
                elif len(suspect.fragment.calls) <= 1:
                    lesser.append(suspect)
    yield from sorted(lesser, key=lambda suspect: -(suspect.share or 0))


def _without_bystanders(suspect: Suspect, replayer: Replayer) -> Suspect:
    """A chain may only have had more luck than the one call in it that is to blame."""
    chain = suspect.fragment
    whole = replayer.times(chain, carefully=True) if len(chain.calls) > 1 else None
    if not (whole and suspect.share and whole.loss > 0):
        return suspect
    shorter = (replace(chain, calls=calls) for calls in (chain.calls[:-1], chain.calls[1:]))
    timed = {one: times for one in shorter if (times := replayer.times(one, carefully=True))}
    if not timed:
        return suspect
    best = max(timed, key=lambda one: timed[one].loss)
    kept = min(timed[best].loss / whole.loss, 1.0)
    # Unlike the seconds, the ratio does not move with the machine's speed between two replays.
    is_as_slow = timed[best].ratio * _NOISE >= whole.ratio
    if kept < (_LEAST if is_as_slow else _ENOUGH):
        return suspect
    return _without_bystanders(
        replace(suspect, fragment=best, share=suspect.share * kept), replayer
    )


def _modes(recording: Recording) -> list[Mode]:
    """Keras chooses by itself whether to compile, and two releases may choose differently."""
    may_differ = recording.is_compiled_model and recording.mode != "eager"
    return [recording.mode, "keras-default"] if may_differ else [recording.mode]


def _stages(recording: Recording, mode: Mode) -> list[Counted]:
    """The fragments in groups, from the simplest to the longest."""
    singles = fragments.chains(recording, mode, 1)
    singles |= fragments.updates(recording, mode)
    singles |= fragments.with_updates(recording, mode, only_sparse=True)
    loops: Counted = {Fragment(mode=mode): 1}
    if recording.fit_batches:
        loops[Fragment(mode="fit")] = recording.fit_batches / recording.steps
    longer = [fragments.chains(recording, mode, n) for n in range(2, _LONGEST_CHAIN + 1)]
    return [singles, loops, *longer]


@dataclass(frozen=True)
class _Weight:
    """A weight is what a fragment's replay says of the seconds that a step lost to it."""

    fragment: Fragment
    count: float
    times: StepTimes
    seconds: float


class _Scales:
    """The scales weigh each type of layer or op against a step's whole change."""

    def __init__(self, replayer: Replayer, mode: Mode, seconds: float, threshold: float) -> None:
        self.explained = 0.0  # the share that all the fragments of the last stage carry
        self._replayer = replayer
        self._mode = mode
        self._seconds = seconds
        self._threshold = threshold
        self._times: dict[Fragment, StepTimes | None] = {}

    def suspects(self, stage: Counted) -> Iterator[Suspect]:
        """The heaviest first. Each is weighed again with care, so no lucky burst is blamed."""
        groups = defaultdict(list)
        for fragment, count in stage.items():
            if self._replayer.spent > SEARCH_SHARE:
                break
            if weight := self._weighed(fragment, count):
                groups[fragment.culprit, bool(fragment.update)].append(weight)
        ranked = sorted(groups.values(), key=self._share, reverse=True)
        confirmed = [self._again(group) for group in ranked if self._share(group) >= _LEAST]
        others = ranked[len(confirmed) :]
        self.explained = sum(map(self._share, (*confirmed, *others)))
        for group in sorted(confirmed, key=self._share, reverse=True):
            clear = [weight for weight in group if weight.times.ratio > 1 + self._threshold]
            if clear and self._share(group) >= _LEAST:
                yield Suspect(
                    fragment=max(clear, key=lambda weight: weight.seconds).fragment,
                    share=min(self._share(group), 1.0),
                    occurrences=max(round(sum(weight.count for weight in group)), 1),
                )

    def _share(self, group: list[_Weight]) -> float:
        return sum(weight.seconds for weight in group) / self._seconds

    def _again(self, group: list[_Weight]) -> list[_Weight]:
        heaviest = max(group, key=lambda weight: weight.seconds)
        self._times[heaviest.fragment] = self._replayer.times(heaviest.fragment, carefully=True)
        weights = (self._weighed(weight.fragment, weight.count) for weight in group)
        return [weight for weight in weights if weight]

    def _weighed(self, fragment: Fragment, count: float) -> _Weight | None:
        times = self._timed(fragment)
        if not times or times.ratio < _NOISE:
            return None
        lost = times.loss - self._loss_without(fragment)
        return _Weight(fragment, count, times, lost * count) if lost > 0 else None

    def _loss_without(self, fragment: Fragment) -> float:
        """What is lost by the step around a fragment, or by a call without its update."""
        if fragment.calls and fragment.update:
            times = self._timed(replace(fragment, update=None))
        elif fragment.calls or fragment.update:
            times = self._timed(Fragment(mode=self._mode))
        else:
            return 0.0
        return max(times.loss, 0.0) if times else 0.0

    def _timed(self, fragment: Fragment) -> StepTimes | None:
        if fragment not in self._times:
            self._times[fragment] = self._replayer.times(fragment)
        return self._times[fragment]
