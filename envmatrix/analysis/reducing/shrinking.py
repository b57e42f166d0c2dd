"""Making a fragment smaller and plainer, for as long as it shows its change."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from envmatrix.analysis.reducing.replayer import Replayer
from envmatrix.analysis.reducing.suspects import is_same_failure
from envmatrix.model.measurement import Failure
from envmatrix.model.recording import Argument, Fragment, TensorSpec

_Move = Callable[[Fragment], Fragment]
"""A move returns the same fragment if it can do no more."""

_SHRINK_SHARE = 0.8  # of the budget
_KEPT = 0.75  # of the logarithm of the ratio
_SHORTEST_STEP = 0.001  # in the slower stack. Below that, the cost of a call is what is timed.
_SMALLEST_SIZE = 4  # a smaller number in a call is as likely to be an axis or a stride
_SIZE = re.compile(
    r"units|filters|size|\w+_(dim|features|channels|shape|size)|(num_)?embeddings|height|width"
)
_NOT_A_SIZE = re.compile(r"(kernel|pool)_size|strides?|dilation\w*|padding\w*|num_(heads|layers)")
_NUMBER = re.compile(r'(?<![\w.$"-])\d+(?![\w.])')


def while_slower(fragment: Fragment, threshold: float, replayer: Replayer) -> Fragment:
    whole = replayer.times(fragment, carefully=True)
    if not whole:
        return fragment
    least_ratio = max(whole.ratio**_KEPT, min(1 + 2 * threshold, whole.ratio))
    least_seconds = min(_SHORTEST_STEP, whole.bad * _KEPT)

    def holds(smaller: Fragment) -> bool:
        times = replayer.times(smaller)
        return times is not None and times.ratio >= least_ratio and times.bad >= least_seconds

    return _shrunk(fragment, holds, replayer, (_without_gradient, _as_plain_graph))


def while_failing(fragment: Fragment, failure: Failure, replayer: Replayer) -> Fragment:
    def holds(smaller: Fragment) -> bool:
        found = replayer.failure(smaller)
        return found is not None and is_same_failure(found, failure)

    return _shrunk(fragment, holds, replayer, (_without_gradient, _eager))


def _shrunk(
    fragment: Fragment,
    holds: Callable[[Fragment], bool],
    replayer: Replayer,
    simplifications: tuple[_Move, ...],
) -> Fragment:
    def tried(move: _Move) -> bool:
        nonlocal fragment
        smaller = move(fragment)
        if smaller == fragment or replayer.spent > _SHRINK_SHARE or not holds(smaller):
            return False
        fragment = smaller
        return True

    for move in (*simplifications, *_omissions(fragment)):
        tried(move)
    while tried(_with_half_the_batch):
        pass
    # The largest size is halved each time, so that the shapes keep their proportions.
    stuck: set[int] = set()
    while sizes := _sizes(fragment) - stuck:
        size = max(sizes)
        if not tried(_resizing(size, size // 2)):
            stuck.add(size)
    return fragment


def _without_gradient(fragment: Fragment) -> Fragment:
    return fragment if fragment.update else replace(fragment, has_gradient=False)


def _as_plain_graph(fragment: Fragment) -> Fragment:
    return replace(fragment, mode="graph") if fragment.mode == "keras-default" else fragment


def _eager(fragment: Fragment) -> Fragment:
    return fragment if fragment.mode == "fit" else replace(fragment, mode="eager")


def _omissions(fragment: Fragment) -> Iterator[_Move]:
    """A move for each setting that can be left to its default."""
    settings = [one for call in fragment.calls for one in (*call.settings, *call.arguments)]
    settings += fragment.update.settings if fragment.update else ()
    for setting in dict.fromkeys(settings):
        if setting.is_optional:
            yield _omitting(setting)


def _omitting(setting: Argument) -> _Move:
    def others(settings: tuple[Argument, ...]) -> tuple[Argument, ...]:
        return tuple(one for one in settings if one != setting)

    def move(fragment: Fragment) -> Fragment:
        update = fragment.update
        calls = (
            replace(call, settings=others(call.settings), arguments=others(call.arguments))
            for call in fragment.calls
        )
        return replace(
            fragment,
            calls=tuple(calls),
            update=replace(update, settings=others(update.settings)) if update else None,
        )

    return move


def _given(fragment: Fragment) -> list[int]:
    """The tensors whose shapes a script states. Those of the others follow from them."""
    return fragment.inputs if fragment.calls else list(range(len(fragment.tensors)))


def _with_half_the_batch(fragment: Fragment) -> Fragment:
    """The batch is taken to be the first axis of the first input, and of all that are as long."""
    given = {number: fragment.tensors[number] for number in fragment.inputs}
    batches = {n: one.shape[0] for n, one in given.items() if one.shape and not one.is_weight}
    batch = next(iter(batches.values()), 0)
    if batch <= 2:
        return fragment
    tensors = (
        replace(one, shape=(batch // 2, *one.shape[1:])) if batches.get(number) == batch else one
        for number, one in enumerate(fragment.tensors)
    )
    return replace(fragment, tensors=tuple(tensors))


def _sizes(fragment: Fragment) -> set[int]:
    found = {size for number in _given(fragment) for size in fragment.tensors[number].shape}
    for call in fragment.calls:
        for argument in (*call.settings, *call.arguments):
            if _SIZE.fullmatch(argument.name or "") and _may_hold_sizes(argument):
                found.update(map(int, _NUMBER.findall(argument.code)))
    return {size for size in found if size >= 2 * _SMALLEST_SIZE}


def _may_hold_sizes(argument: Argument) -> bool:
    return not _NOT_A_SIZE.fullmatch(argument.name or "")


def _resizing(size: int, smaller: int) -> _Move:
    """Sizes that are equal stay equal, since a layer's width must fit its input's."""

    def resized(number: int) -> int:
        return smaller if number == size else number

    def in_tensor(tensor: TensorSpec) -> TensorSpec:
        limit = resized(tensor.limit) if tensor.limit else None
        return replace(tensor, shape=tuple(map(resized, tensor.shape)), limit=limit)

    def in_arguments(arguments: tuple[Argument, ...]) -> tuple[Argument, ...]:
        return tuple(
            replace(one, code=_NUMBER.sub(lambda found: str(resized(int(found[0]))), one.code))
            if _may_hold_sizes(one)
            else one
            for one in arguments
        )

    def move(fragment: Fragment) -> Fragment:
        calls = (
            replace(one, settings=in_arguments(one.settings), arguments=in_arguments(one.arguments))
            for one in fragment.calls
        )
        tensors = tuple(map(in_tensor, fragment.tensors))
        return replace(fragment, calls=tuple(calls), tensors=tensors)

    return move
