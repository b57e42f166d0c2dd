"""A reduction as text and as JSON, and the words for it that the bug report uses too."""

from __future__ import annotations

from pathlib import Path

from envmatrix import results
from envmatrix.model import units
from envmatrix.model.recording import Fragment
from envmatrix.model.reduction import Reduction, ReportedSide, Suspect
from envmatrix.model.results import Estimate
from envmatrix.report import documents, findings, layout
from envmatrix.stacks import catalogue

_WITHOUT_CALLS = {"import": "the import", "fit": "the loop of Model.fit"}


def render(result: Reduction) -> str:
    return layout.sections(
        layout.paragraph(answer(result)),
        "\n".join(f"    {line}".rstrip() for line in (result.script or "").splitlines()),
        layout.bullets([*_details(result), *result.notes]),
        layout.paragraph(
            f"Wrote {layout.listed(result.files)} to {result.folder}, "
            f"in {units.duration(result.seconds)}."
        ),
        _next_command(result),
    )


def answer(result: Reduction) -> str:
    if result.suspect:
        return f"Reduced to a verified script: {claim(result)}."
    if not result.workload_files:
        return "Not reduced: nothing smaller than the whole workload was found to show the change."
    outcome = "is verified" if result.is_verified else "is not verified as a plain script"
    return f"Nothing smaller was found, so the folder has the whole workload, which {outcome}."


def claim(result: Reduction) -> str:
    """What was found, as in `Dense is 3.10x slower in TensorFlow 2.16.2 than in ...`."""
    what = subject(result.suspect.fragment) if result.suspect else "a training step"
    what += layout.in_precision(result.change.precision) if what != "the import" else ""
    good, bad = labels(result)
    is_fix = result.change.is_fix
    if result.change.failure:
        return f"{what} fails in {bad}, and {'is fixed' if is_fix else 'works'} in {good}"
    ratio = result.change.ratio
    if result.verification and result.verification.ratio and result.is_verified:
        ratio = after_over_before(result)
    assert ratio
    factor = findings.factor(ratio, "time")
    before, after = (bad, good) if is_fix else (good, bad)
    return f"{what} is {factor.size} in {after} than in {before} ({factor.interval})"


def after_over_before(result: Reduction) -> Estimate | None:
    """The script's ratio, the way round that a finding has it."""
    ratio = result.verification.ratio if result.verification else None
    if not ratio or not result.change.is_fix:
        return ratio
    interval = (1 / ratio.interval[1], 1 / ratio.interval[0]) if ratio.interval else None
    return Estimate(1 / ratio.value, interval, ratio.rounds)


def subject(fragment: Fragment) -> str:
    if fragment.update and fragment.calls:
        return f"{fragment.update.name}'s update of {fragment.culprit}"
    if fragment.update:
        return f"the update of {fragment.culprit}"
    if fragment.calls:
        return fragment.blamed
    return _WITHOUT_CALLS.get(fragment.mode, "the call of a function that does nothing")


def labels(result: Reduction) -> tuple[str, str]:
    """Names for the good stack and the bad one that mean something to a stranger."""
    good = result.good
    bad = result.bad
    named = [cause.component for cause in result.change.causes]
    if good.lock.version == bad.lock.version:
        named = named or differing(result)[:3]
    return _label(good, named), _label(bad, named)


def differing(result: Reduction) -> list[str]:
    """The needed packages whose versions differ."""
    good = result.good.packages
    bad = result.bad.packages
    return [name for name in sorted({*good, *bad}) if good.get(name) != bad.get(name)]


def _label(side: ReportedSide, named: list[str]) -> str:
    assert side.lock.framework
    framework = catalogue.framework(side.lock.framework)
    others = [name for name in named if name in side.packages and name not in framework.aliases]
    versions = [f"{name} {side.packages[name]}" for name in others]
    title = f"{framework.title} {side.lock.version}"
    return f"{title} with {layout.listed(versions)}" if versions else title


def share(suspect: Suspect) -> str:
    """How much of the workload's change the culprit carries."""
    assert suspect.share
    calls = "Its one call" if suspect.occurrences == 1 else f"Its {suspect.occurrences} calls"
    verb = "carries" if suspect.occurrences == 1 else "carry"
    amount = "about all" if suspect.share > 0.95 else f"about {round(suspect.share, 1):.0%}"
    return f"{calls} in a step of the model {verb} {amount} of that model's change."


def _details(result: Reduction) -> list[str]:
    found = []
    if result.suspect and result.suspect.share:
        found.append(share(result.suspect))
    if result.verification and result.verification.failure:
        found.append(result.verification.failure.reason)
    if result.replays:
        found.append(
            f"The step has {layout.counted(result.calls, 'call')} of layers and ops, and "
            f"{layout.counted(result.replays, 'part')} of it had a replay."
        )
    if result.verification:
        launches = layout.counted(result.verification.launches, "time")
        found.append(f"It was run {launches} as a plain script in each stack.")
    return found


def _next_command(result: Reduction) -> str:
    if result.suspect or result.workload_files:
        return layout.paragraph(f"Next: read {Path(result.folder, 'report.md')}, and file it.")
    if result.change.workload.is_built_in:
        return ""
    command = layout.command(
        "envmatrix", "reduce", result.run, "-o", result.folder, "--whole-workload"
    )
    return f"Next, if your own code may be shown, to put it into the report:\n  {command}"


def document(result: Reduction) -> results.Reduced:
    suspect = result.suspect
    update = suspect.fragment.update if suspect else None
    verification = result.verification
    ratio = after_over_before(result)
    return {
        "format": 1,
        "answer": answer(result),
        "run": result.run,
        "folder": result.folder,
        "files": list(result.files),
        "verified": result.is_verified,
        "culprit": suspect.fragment.blamed if suspect else None,
        "optimizer": update.name if update else None,
        "share": suspect.share if suspect else None,
        "kind": result.change.kind,
        "good": documents.stack(result.good.lock.summary),
        "bad": documents.stack(result.bad.lock.summary),
        "ratio": documents.value(ratio),
        "interval": documents.interval(ratio),
        "failure": documents.failure(verification.failure if verification else None),
        "whole_workload": bool(result.workload_files),
        "seconds": round(result.seconds, 1),
        "notes": list(result.notes),
    }
