"""Cutting a recording into the fragments that are worth replaying."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envmatrix.model.recording import (
    TENSOR,
    Fragment,
    Mode,
    RecordedCall,
    RecordedUpdate,
    Recording,
)

Counted = dict[Fragment, float]
"""Distinct fragments, the largest first, with how often a step does the work of each."""

_MOST_SHAPES = 5  # of the weights in an update, or its script would be too long


def chains(recording: Recording, mode: Mode, length: int) -> Counted:
    """Each run of so many calls in which one takes what the last gave.

    Runs of the same types do not overlap, so that no call's time is counted twice.
    """
    counts: Counter[Fragment] = Counter()
    used: dict[tuple[str, ...], set[int]] = defaultdict(set)
    for positions in _runs(recording.calls, length):
        calls = [recording.calls[position] for position in positions]
        taken = used[tuple(call.function for call in calls)]
        if taken.isdisjoint(positions):
            taken.update(positions)
            counts[_cut(recording, mode, calls)] += 1
    return _per_step(counts, recording)


def updates(recording: Recording, mode: Mode) -> Counted:
    """Each optimizer's step on plain weights of the recorded shapes, as far as those are dense."""
    counts: Counter[Fragment] = Counter()
    for update in recording.updates:
        weights = [recording.tensors[number] for number in update.dense]
        elements: Counter[tuple[int, ...]] = Counter()
        for weight in weights:
            elements[weight.shape] += weight.size
        largest = [shape for shape, _ in elements.most_common(_MOST_SHAPES)]
        if weights:
            # The others stay as small ones, since an optimizer also spends time on each weight.
            kept = [one if one.shape in largest else replace(one, shape=(8,)) for one in weights]
            counts[Fragment(mode=mode, tensors=tuple(kept), update=_bare(update))] += 1
    return _per_step(counts, recording)


def with_updates(recording: Recording, mode: Mode, *, only_sparse: bool) -> Counted:
    """Each call that has weights, followed by their update.

    A sparse gradient, such as an embedding's, comes only from the call itself.
    """
    counts: Counter[Fragment] = Counter()
    for update in recording.updates:
        updated = {*update.sparse} if only_sparse else {*update.sparse, *update.dense}
        for call in recording.calls:
            fragment = _cut(recording, mode, [call])
            if fragment.has_gradient and not updated.isdisjoint((*call.weights, *call.inputs)):
                counts[replace(fragment, update=_bare(update))] += 1
    return _per_step(counts, recording)


def _runs(calls: Sequence[RecordedCall], length: int) -> Iterator[tuple[int, ...]]:
    givers = {output.tensor: at for at, call in enumerate(calls) for output in call.outputs}

    def ending_at(position: int, length: int) -> Iterator[tuple[int, ...]]:
        if length == 1:
            yield (position,)
            return
        for giver in dict.fromkeys(givers[n] for n in calls[position].inputs if n in givers):
            yield from ((*run, position) for run in ending_at(giver, length - 1))

    for position in range(len(calls)):
        yield from ending_at(position, length)


def _cut(recording: Recording, mode: Mode, calls: Sequence[RecordedCall]) -> Fragment:
    """The tensors are numbered anew, so that the same work elsewhere gives an equal fragment."""
    numbers: dict[int, int] = {}

    def renumbered(number: int | str) -> int:
        return numbers.setdefault(int(number), len(numbers))

    own = tuple(
        replace(
            call,
            arguments=tuple(
                replace(one, code=TENSOR.sub(lambda found: f"${renumbered(found[1])}", one.code))
                for one in call.arguments
            ),
            outputs=tuple(replace(one, tensor=renumbered(one.tensor)) for one in call.outputs),
            weights=tuple(map(renumbered, call.weights)),
        )
        for call in calls
    )
    tensors = tuple(recording.tensors[number] for number in numbers)
    has_gradient = any(tensors[output.tensor].needs_gradient for output in own[-1].outputs)
    return Fragment(mode=mode, calls=own, tensors=tensors, has_gradient=has_gradient)


def _bare(update: RecordedUpdate) -> RecordedUpdate:
    return replace(update, dense=(), sparse=())


def _per_step(counts: Counter[Fragment], recording: Recording) -> Counted:
    def elements(fragment: Fragment) -> int:
        return counts[fragment] * sum(tensor.size for tensor in fragment.tensors)

    return {one: counts[one] / recording.steps for one in sorted(counts, key=elements)[::-1]}
