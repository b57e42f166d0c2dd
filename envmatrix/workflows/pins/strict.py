"""`--strict`: no pin is better than one that lacks something."""

from __future__ import annotations

from pathlib import Path

from envmatrix.errors import NotKept
from envmatrix.formats import pins
from envmatrix.locking.resolver import Resolver
from envmatrix.model.address import Address
from envmatrix.model.progress import Progress
from envmatrix.model.stack import Stack


def check_all_kept(resolver: Resolver, stack: Stack, pin: Path, progress: Progress) -> None:
    """Raise an error if the `pin` of a stack would lack anything that its listing names."""
    recovered = resolver.recovered(stack)
    if not recovered:
        return
    from envmatrix.locking.recovery.losses import losses

    listing, resolution = recovered
    lost = [*losses(listing, resolution.lock)]
    for source in resolution.lock.sources:
        path = Address.parse(source.location).path
        if path and not pins.relative(path, pin.absolute().parent):
            lost.append(f"{source.name} (outside the pin's project)")
    if not lost:
        return
    for notice in resolution.notices:
        progress.notice(notice)
    could_keep_more = any(entry.is_conda for entry in listing.entries) and not listing.keeps_conda
    raise NotKept(
        f"no pin is written, as these of {stack.name} cannot be kept: {', '.join(lost)}",
        "add --conda to keep conda's packages"
        if could_keep_more
        else "leave --strict out to take what can be had",
    )
