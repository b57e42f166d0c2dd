"""Whether any host of a testbed can run a stack, which is asked before it is downloaded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from envmatrix.errors import Impossible
from envmatrix.measure.testbed import Testbed
from envmatrix.model import versions
from envmatrix.model.lock import Lock, ManagedLock
from envmatrix.model.measurement import Failure, Gpu
from envmatrix.model.stack import Stack, StackSummary
from envmatrix.stacks import catalogue, hardware, rules


def of_stack(testbed: Testbed, stack: Stack) -> Failure | None:
    """The host's limit that a stack's name alone shows, so that it need not even be resolved."""
    if not testbed.gpu or stack.origin or stack.overrides:
        return None
    try:
        summary = rules.summarise(stack)
    except Impossible:  # resolving it says so
        return None
    return _limit(testbed, summary, stack.driver)


def of_lock(testbed: Testbed, lock: Lock, driver: str | None) -> Failure | None:
    """The host's limit for a lock, on the hosts that have this `driver` if one is named."""
    return _limit(testbed, lock.summary, driver) if _is_catalogued(lock) else None


def minimum_cuda(locks: Iterable[Lock], gpu: Gpu | None) -> str | None:
    """The CUDA that a node's driver must support to run all of these."""
    if not gpu:
        return None
    needed = (hardware.minimum_cuda(lock.summary, gpu) for lock in locks if _is_catalogued(lock))
    return max(filter(None, needed), key=versions.numbers, default=None)


def _is_catalogued(lock: Lock) -> bool:
    """An environment or an image of the user's may have any build, and a driver library too."""
    own_names = catalogue.framework(lock.framework).aliases if lock.framework else ()
    is_own_build = any(source.name in own_names for source in lock.sources)
    return isinstance(lock, ManagedLock) and not is_own_build


def _limit(testbed: Testbed, stack: StackSummary, driver: str | None) -> Failure | None:
    gpu = testbed.gpu
    if not gpu:
        return None
    limit = hardware.limit(stack, gpu)
    if not testbed.is_cluster or not (limit or driver):
        return limit
    if limit and limit.kind == "architecture":  # all the nodes have the same GPU
        return limit
    sought = driver or catalogue.minimum_driver(stack.cuda or "")
    sites = testbed.executor.sites([sought] if sought else [])
    gpus = [site.gpu for site in sites if site.gpu and site.has_driver(driver)]
    gpus.sort(key=lambda own: versions.numbers(own.driver or ""))
    limits = [hardware.limit(stack, own) for own in gpus]
    newest = limits[-1] if limits else limit
    if not newest or None in limits:
        return None
    advice = "No node has a newer one; after an upgrade, run `envmatrix hosts --refresh`"
    return newest if driver else replace(newest, reason=f"{newest.reason}. {advice}")
