"""What was done in the registry, as text and as JSON."""

from __future__ import annotations

import shlex

from envmatrix.model import units
from envmatrix.model.registry import Cleaned, Flag
from envmatrix.model.sharing import LoggedIn, PulledPin, Shared, SharedPin
from envmatrix.report import layout
from envmatrix.report.registry import document


def logged_in(result: LoggedIn) -> str:
    who = result.caller.user
    if result.is_server:
        who += f" ({result.caller.role})"
    return f"Logged in to {result.address} as {who}."


def logged_in_document(result: LoggedIn) -> object:
    return document(registry=result.address, caller=result.caller)


def shared(result: Shared) -> str:
    lines = []
    if result.pin:
        lines.append(_shared_pin(result.pin))
    if run := result.run:
        lines.append(f"The run is kept as {run.id}, under the {run.hardware}: {run.answer}")
    return "\n".join(map(layout.paragraph, lines))


def shared_document(result: Shared) -> object:
    if not result.pin:
        return document(version=None, new=None, run=result.run)
    pushed = result.pin.pushed
    return document(version=pushed.version, new=pushed.is_new, run=result.run)


def _shared_pin(pin: SharedPin) -> str:
    verb = "is now" if pin.pushed.is_new else "was already there, as"
    text = f"{pin.label} {verb} registry:{pin.pushed.version.reference}"
    if pin.tags:
        text += f", tagged {', '.join(pin.tags)}"
    if pin.with_files:
        text += ", with its files"
    return f"{text}."


def pulled(result: PulledPin, *, is_default_file: bool) -> str:
    sections = [
        f"Wrote {result.version.reference} to {result.file}.",
        "\n".join(layout.paragraph(hazard, "warning: ", "  ") for hazard in result.hazards),
    ]
    if result.replaced:
        sections.append(layout.paragraph(f"The pin that was there is kept as {result.replaced}"))
    command = "envmatrix sync"
    if not is_default_file:
        command += f" {shlex.quote(str(result.file))}"
    return layout.sections(*sections, f"Next, to build it:\n  {command}")


def pulled_document(result: PulledPin) -> object:
    return document(
        version=result.version,
        file=str(result.file),
        replaced=str(result.replaced) if result.replaced else None,
        warnings=result.hazards,
    )


def withdrawn(flag: Flag) -> str:
    return f"{flag.target} is no longer flagged by {flag.user}."


def cleaned(result: Cleaned) -> str:
    return f"Removed {layout.counted(result.files, 'file')}, and freed {units.size(result.size)}."
