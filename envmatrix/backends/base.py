"""What every backend offers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from envmatrix.model.lock import Cost, Device, Environment, Lock


class Backend(Protocol):
    def cost(self, locks: Sequence[Lock], device: Device) -> Cost:
        """What building these would download and occupy, given what is built."""

    def claim(self, lock: Lock, device: Device) -> AbstractContextManager[list[int]]:
        """Keep an environment from eviction. Gives the descriptors that hold the claim."""

    def prefetch(self, locks: Sequence[Lock], device: Device) -> None:
        """Download for several builds at once, if that is quicker."""

    def build(self, lock: Lock, device: Device, again: Collection[str] = ()) -> Environment:
        """Build a claimed environment, unless it is whole and no package is wanted `again`."""

    def packages(self, lock: Lock, device: Device) -> list[str]:
        """Folders with the records of a claimed lock's packages, in the order that Python looks."""
