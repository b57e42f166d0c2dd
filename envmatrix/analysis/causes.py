"""Which components carry a change, found by measuring hybrids of two stacks.

A hybrid is the earlier stack with some components swapped for the later one's. Components are put
in an order in which every prefix meets the packages' requirements, and that chain is bisected.
Both halves are followed where both carry a part, which is how two causes come out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from envmatrix.analysis.symptom import Symptom

Swaps = frozenset[str]

_NOTHING: Swaps = frozenset()


@dataclass(frozen=True)
class Culprit:
    """Swapping `unit` into the hybrid `context` brings this share of the change."""

    unit: Swaps
    context: Swaps
    share: float
    partners: tuple[Swaps, ...] = ()  # other units, without which it does nothing


class CauseSearch:
    """A cause search measures hybrids until it knows which components carry a symptom."""

    def __init__(
        self,
        needs: Mapping[str, Iterable[str]],
        stack_of: Callable[[Swaps], int],
        symptom: Symptom,
        suspect: str | None = None,
    ) -> None:
        """`needs` has every component, with those that must be swapped if it is.

        `stack_of` gives the number of a hybrid, and `suspect` is the component to try first.
        """
        self._requires = {component: _reachable(component, needs) for component in needs}
        self._stack_of = stack_of
        self._symptom = symptom
        self._suspects = self._requires.get(suspect or "", _NOTHING)

    def culprits(self) -> list[Culprit]:
        found: list[Culprit] = []
        remaining = frozenset(self._requires)
        while remaining:
            located = list(self._between(_NOTHING, remaining))
            if not located:
                break
            units = {culprit.unit for culprit in located}
            for culprit in located:
                found += self._isolated(culprit, _NOTHING, units)
            # Where either of two causes is enough, the chain shows only the first.
            guilty = _union(culprit.unit for culprit in found)
            remaining = frozenset(c for c in remaining if not self._requires[c] & guilty)
            if remaining and not self._share(_NOTHING, remaining):
                break
        return _scaled(found)

    def _between(self, base: Swaps, swaps: Swaps) -> Iterator[Culprit]:
        """The culprits among the `swaps` that the hybrid `base` does not have yet."""
        units = {self._unit_of(component) for component in swaps - base}

        def place(unit: Swaps) -> tuple[bool, int, str]:
            return not unit <= self._suspects, len(self._requires[min(unit)]), min(unit)

        chain = sorted(units, key=place)
        # The framework is the likeliest cause, so the first cut is right after it.
        suspects = sum(unit <= self._suspects for unit in chain)
        return self._locate(base, chain, 1.0, cut=suspects if suspects < len(chain) else 0)

    def _unit_of(self, component: str) -> Swaps:
        """Components that require each other can only be swapped together."""
        required = self._requires[component]
        return frozenset(other for other in required if component in self._requires[other])

    def _locate(
        self, base: Swaps, chain: list[Swaps], share: float, *, cut: int = 0, tangled: bool = False
    ) -> Iterator[Culprit]:
        """`chain` is known to carry `share`. If `tangled`, its last unit is one that we tied."""
        if len(chain) < 2:
            yield from (Culprit(unit, base, share) for unit in chain)
            return
        cut = cut or len(chain) // 2
        middle = base | _union(chain[:cut])
        ends = (base, middle, base | _union(chain))
        shares = self._symptom.shares([self._stack_of(swaps) for swaps in ends])
        if shares is None:
            reordered = self._untangled(base, chain, cut, tangled=tangled)
            yield from self._locate(base, reordered, share, tangled=True)
            return
        if shares[0]:
            # If that half ends in a suspect, the next cut is right before it.
            next_cut = cut - 1 if chain[cut - 1] <= self._suspects else 0
            yield from self._locate(base, chain[:cut], shares[0], cut=next_cut)
        if shares[1]:
            yield from self._locate(middle, chain[cut:], shares[1], tangled=tangled)

    def _untangled(
        self, base: Swaps, chain: list[Swaps], cut: int, *, tangled: bool
    ) -> list[Swaps]:
        """A hybrid broke for another reason: move the swap that broke it to the end.

        Swaps that need each other without saying so gather there, and are judged together.
        """
        runs = 0  # the length of a prefix that runs, and of one that does not
        breaks = cut
        while breaks - runs > 1:
            middle = (runs + breaks) // 2
            if self._symptom.runs(self._stack_of(base | _union(chain[:middle]))):
                runs = middle
            else:
                breaks = middle
        moved = chain[runs] | (chain[-1] if tangled else _NOTHING)
        rest = [unit for unit in chain if not any(self._requires[c] & moved for c in unit)]
        return [*rest, _union(chain) - _union(rest)]

    def _isolated(self, culprit: Culprit, fixed: Swaps, known: set[Swaps]) -> list[Culprit]:
        """Try a culprit with only what it needs. If that does nothing, find its partners."""
        least = (
            fixed | _union(self._requires[component] for component in culprit.unit) - culprit.unit
        )
        share = self._share(least, least | culprit.unit)
        if share is None:  # it cannot run that bare; its neighbours in the chain are the proof
            return [culprit]
        if share >= culprit.share / 2:
            return [replace(culprit, context=least)]
        base = least | culprit.unit
        others: list[Culprit] = []
        for partner in self._between(base, culprit.context):
            if partner.unit not in known and least != culprit.context:
                others += self._isolated(partner, base, known | {partner.unit})
        if not others:
            # Unless it holds where it was found, nothing shows that it is to blame.
            held = self._share(culprit.context, culprit.context | culprit.unit)
            return [culprit] if held else []
        group = [
            replace(culprit, context=(others[0].context - culprit.unit) | others[0].unit),
            *others,
        ]
        return [
            replace(c, share=culprit.share, partners=tuple(o.unit for o in group if o is not c))
            for c in group
        ]

    def _share(self, before: Swaps, after: Swaps) -> float | None:
        stacks = [self._stack_of(before), self._stack_of(after)]
        shares = self._symptom.shares(stacks, confirming=True)
        return shares[0] if shares else None


def _reachable(component: str, needs: Mapping[str, Iterable[str]]) -> Swaps:
    found = {component}
    waiting = [component]
    while waiting:
        new = set(needs[waiting.pop()]) - found
        found |= new
        waiting += new
    return frozenset(found)


def _union(units: Iterable[Swaps]) -> Swaps:
    return _NOTHING.union(*units)


def _scaled(culprits: Sequence[Culprit]) -> list[Culprit]:
    """Shares are estimates. Those that add up to about the whole change are made to add up."""
    total = sum(culprit.share / (1 + len(culprit.partners)) for culprit in culprits)
    scale = total if 0.75 < total < 1.5 else 1.0
    scaled = (replace(c, share=round(min(c.share / scale, 1.0), 2)) for c in culprits)
    return sorted(scaled, key=lambda culprit: -culprit.share)
