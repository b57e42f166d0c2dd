"""What the long look shows: the mean step, the warm-up, and memory that is never given back."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from envmatrix.model.measurement import Block

Blocks = Sequence[Block]
TracedRounds = Mapping[int, Mapping[int, Blocks]]
"""The blocks of one case, by round and then by stack."""

_FIRST_STEPS = 16  # are taken while other workers start, so their times are not to be trusted
_STILL_WARMING = 1.15  # times the later steps
_LONGEST_WARM_UP = 2 / 3  # of the steps
_STALLED = 1.5  # times what a block takes in other rounds
_SMALLEST_LEAK = 3e6  # bytes over a whole trace; allocators alone move by some megabytes


class Growth(NamedTuple):
    """This is how many bytes a worker gains with each step."""

    host: float
    gpu: float

    @property
    def total(self) -> float:
        return self.host + self.gpu


def step_time(blocks: Blocks) -> float:
    return sum(block.seconds for block in blocks) / sum(block.steps for block in blocks)


def thirds(blocks: Blocks) -> list[Blocks]:
    """Three spans of about as many steps each, or fewer if there are too few blocks."""
    total = sum(block.steps for block in blocks)
    start = blocks[-1].end - total
    spans = defaultdict(list)
    for block in blocks:
        middle = block.end - start - block.steps / 2
        spans[int(3 * middle / total)].append(block)
    return list(spans.values())


def after_first_steps(blocks: Blocks) -> Blocks:
    return [block for block in blocks if block.end - block.steps >= _FIRST_STEPS]


def over_same_steps(rounds: TracedRounds) -> TracedRounds:
    """Within a round, each trace is cut to the shortest: a step time may depend on the step."""
    cut = {}
    for number, traces in rounds.items():
        length = min(map(len, traces.values()))
        cut[number] = {stack: blocks[:length] for stack, blocks in traces.items()}
    return cut


def without_machine_stalls(rounds: TracedRounds) -> TracedRounds:
    """A workload's own stalls come back at the same steps in every round. Others are clipped."""
    clipped: dict[int, dict[int, Blocks]] = {number: {} for number in rounds}
    for stack, traces in _by_stack(rounds).items():
        paces = _paces(traces)
        # A stall may fall on either side of a block's end.
        nearby = [_nearby_peaks(_shape(blocks, paces[n])) for n, blocks in traces.items()]
        usual = _low_medians(nearby)
        for number, blocks in traces.items():
            clipped[number][stack] = [
                _at_most(block, _STALLED * peak * paces[number])
                for block, peak in zip(blocks, usual, strict=False)
            ]
    return clipped


def warm_up_blocks(rounds: TracedRounds) -> int:
    """How many blocks it takes until every stack has come down to its later pace."""
    return max((_warm_up_blocks(traces) for traces in _by_stack(rounds).values()), default=0)


def after_warm_up(rounds: TracedRounds) -> TracedRounds:
    """The same steps are set apart in every stack. The last block always stays."""
    count = warm_up_blocks(rounds)
    return {
        number: {stack: blocks[count:] or blocks[-1:] for stack, blocks in traces.items()}
        for number, traces in rounds.items()
    }


def growth(blocks: Blocks) -> Growth | None:
    """The least growth of any third: a leak goes on, where a cache fills or a pool grows once."""
    later = after_first_steps(blocks)
    if not later or len(spans := thirds(later)) < 3:
        return None
    return Growth(
        host=min(_rate(span, lambda block: block.host_growth) for span in spans),
        gpu=min(_rate(span, lambda block: block.gpu_growth) for span in spans),
    )


def smallest_leak(steps: int) -> float:
    """The bytes a step under which a trace of so many steps cannot tell a leak from none."""
    return _SMALLEST_LEAK / steps


def _rate(span: Blocks, gained: Callable[[Block], int]) -> float:
    """The bytes a step, without the one block that gained most: pools grow by jumps."""
    kept = sorted(span, key=lambda block: gained(block) / block.steps)[:-1] or span
    return max(sum(map(gained, kept)) / sum(block.steps for block in kept), 0)


def _by_stack(rounds: TracedRounds) -> dict[int, dict[int, Blocks]]:
    found: dict[int, dict[int, Blocks]] = defaultdict(dict)
    for number, traces in rounds.items():
        for stack, blocks in traces.items():
            found[stack][number] = blocks
    return found


def _paces(traces: Mapping[int, Blocks]) -> dict[int, float]:
    """For each round of one stack, its median step over the blocks that all the rounds have."""
    shared = min(map(len, traces.values()))
    return {
        number: max(statistics.median(_shape(blocks[:shared], 1)), 1e-12)
        for number, blocks in traces.items()
    }


def _shape(blocks: Blocks, pace: float) -> list[float]:
    return [block.seconds / block.steps / pace for block in blocks]


def _nearby_peaks(shape: Sequence[float]) -> list[float]:
    return [max(shape[max(position - 1, 0) : position + 2]) for position in range(len(shape))]


def _low_medians(shapes: Sequence[Sequence[float]]) -> list[float]:
    return [
        statistics.median_low(shape[position] for shape in shapes if position < len(shape))
        for position in range(max(map(len, shapes)))
    ]


def _at_most(block: Block, step_seconds: float) -> Block:
    ceiling = step_seconds * block.steps
    return replace(block, seconds=ceiling) if block.seconds > ceiling else block


def _warm_up_blocks(traces: Mapping[int, Blocks]) -> int:
    paces = _paces(traces)
    usual = _low_medians([_shape(blocks, paces[number]) for number, blocks in traces.items()])
    longest = max(traces.values(), key=len)
    later_pace = statistics.fmean(usual[-len(thirds(longest)[-1]) :])
    count = len(longest) - len(after_first_steps(longest))
    while (
        count < len(longest)
        and longest[count].end <= _LONGEST_WARM_UP * longest[-1].end
        and usual[count] > _STILL_WARMING * later_pace
    ):
        count += 1
    return count
