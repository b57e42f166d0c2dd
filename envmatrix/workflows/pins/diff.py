"""Comparing two stacks."""

from __future__ import annotations

from envmatrix.formats import saved
from envmatrix.formats.comparison import rows, sides
from envmatrix.locking.resolver import Resolver
from envmatrix.model.listing import Listing
from envmatrix.model.lock import ExistingLock
from envmatrix.model.pin import Comparison, Pin
from envmatrix.model.progress import Progress
from envmatrix.model.stack import Stack
from envmatrix.options import StackOptions
from envmatrix.workflows.setup.stacks import StackReader
from envmatrix.workflows.setup.toolchain import Toolchain


def diff(first: str, second: str, progress: Progress) -> Comparison:
    options = StackOptions()
    resolver = Toolchain.of(options, progress).resolver
    reader = StackReader(options, progress)
    stacks = [reader.named(first), reader.named(second)]
    return rows.compare(*(_side(resolver, stack) for stack in stacks))


def _side(resolver: Resolver, stack: Stack) -> sides.Side:
    found = saved.read(stack.saved) if stack.saved else None
    if isinstance(found, Listing) and stack == Stack(saved=stack.saved):
        return sides.of_listing(found, stack.name)
    lock = resolver.lock(stack)
    if isinstance(lock, ExistingLock):
        from envmatrix.locking import capture

        with_conda = capture.listing(lock, keeps_conda=True)
        return sides.of_existing(lock, capture.listing(lock), with_conda)
    return sides.of_lock(lock, found.from_host if isinstance(found, Pin) else ())
