"""A reduction as the files of a bug report, for people who have neither envmatrix nor the model.

Nothing here may name the user's workload, stacks or paths, unless they have agreed to that.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from envmatrix.model import versions
from envmatrix.model.lock import Device
from envmatrix.model.reduction import Reduction, ReportedSide
from envmatrix.model.results import Estimate
from envmatrix.model.secrets import is_known_setting, is_private
from envmatrix.report import findings, intervals, layout, page, reduction
from envmatrix.report.anonymous import anonymous
from envmatrix.stacks import builds, catalogue

SIGNATURE = "Written by `envmatrix reduce`."
WORKLOAD_FOLDER = "workload"

_LONGEST_TRACEBACK = 120  # lines
_ALWAYS_SHOWN = ("keras", "tf-keras", "numpy")


def files(result: Reduction) -> dict[str, bytes]:
    good, bad = reduction.labels(result)
    texts = {"repro.py": result.script} if result.script else {}
    texts["good.txt"] = _requirements(result.good, good, "good", result.device)
    texts["bad.txt"] = _requirements(result.bad, bad, "bad", result.device)
    texts["report.md"] = markdown(result)
    return {name: text.encode(errors="replace") for name, text in texts.items()}


def _requirements(side: ReportedSide, label: str, name: str, device: Device) -> str:
    comments = [
        f"{label}, for Python {versions.series(side.lock.python)}",
        f"pip install --no-deps -r {name}.txt",
        *_beyond_pip(side, device),
    ]
    lines = [f"# {' '.join(comment.split())}" for comment in comments]
    lines += (f"{package}=={version}" for package, version in side.packages.items())
    return "".join(f"{line}\n" for line in lines)


def _beyond_pip(side: ReportedSide, device: Device) -> Iterator[str]:
    """What a list of requirements cannot say."""
    lock = side.lock
    cuda = [file for file in lock.files(device) if file not in lock.files("cpu")]
    if from_conda := [file.requirement for file in cuda if file.is_conda]:
        yield f"The GPU also needs these from conda-forge: {' '.join(from_conda)}"
    if cuda:
        yield "The CUDA libraries must be on LD_LIBRARY_PATH."
    if lock.conda_packages:
        yield "It was measured with conda's builds. These are the wheels of the same versions."
    if builds.local(lock.version):
        yield f"The build {lock.version} is on the framework's own index, which pip must be given."
    for source in lock.sources:
        if source.name in side.packages:
            yield f"{source.name} did not come from an index, and may differ from its release."


def markdown(result: Reduction) -> str:
    claim = reduction.claim(result)
    title = claim.partition(" (")[0]
    if not result.suspect or not result.suspect.fragment.calls or result.suspect.fragment.update:
        title = title[0].upper() + title[1:]
    blocks = [
        f"# {page.plain(title)}",
        *_behaviour(result),
        *_reproduction(result),
        *_outcome(result),
        *_versions(result),
        *_host(result),
        SIGNATURE,
    ]
    return layout.sections(*blocks) + "\n"


def _behaviour(result: Reduction) -> Iterator[str]:
    change = result.change
    good, bad = reduction.labels(result)
    yield "## What happens"
    what = "The script below" if result.is_verified else "A training step of a larger model"
    if change.failure:
        sentences = [f"{what} fails in {bad}. It runs in {good}."]
    else:
        sentences = [f"{what} takes longer in {bad} than in {good}."]
    if change.is_fix:
        sentences.append("The later of the two has the fix.")
    else:
        sentences.append("I expect both to behave alike.")
    if result.suspect:
        sentences.append("The script was cut down from a larger model.")
    if change.ratio:
        sentences.append(f"That model's step became {findings.factor(change.ratio, 'time')}.")
    if result.suspect and result.suspect.share:
        sentences.append(f"The part shown is {reduction.subject(result.suspect.fragment)}.")
        sentences.append(reduction.share(result.suspect))
    yield page.plain(" ".join(sentences))
    differing = reduction.differing(result)
    blamed = [findings.blamed(cause) for cause in change.causes if cause.component in differing]
    if blamed:
        yield page.plain(f"Swapping one package at a time points to {layout.listed(blamed)}.")


def _reproduction(result: Reduction) -> Iterator[str]:
    yield "## To reproduce"
    if result.script:
        yield page.fenced(result.script.rstrip(), "python")
    if result.workload_files:
        names = page.plain(layout.listed(result.workload_files))
        yield f"Nothing smaller was found to show it, so the whole workload is attached: {names}."
    elif not result.script:
        yield "No part of the model was found to show it by itself, so there is no script."
    if result.workload_files and not result.is_verified:
        yield "It was measured by envmatrix, and has not been seen to show it as a plain script."
    lines = []
    for name, side in (("good", result.good), ("bad", result.bad)):
        lines.append(f"python{versions.series(side.lock.python)} -m venv {name}")
        lines.append(f"{name}/bin/pip install --no-deps -r {name}.txt")
        if arguments := _arguments(result):
            lines.append(" ".join([*_variables(side, result), f"{name}/bin/python", arguments]))
    yield page.fenced("\n".join(lines))
    yield from _how_it_was_run(result)


def _variables(side: ReportedSide, result: Reduction) -> Iterator[str]:
    """A variable of the user's own is given only where it may be what makes the difference."""
    common = set(result.good.lock.variables) & set(result.bad.lock.variables)
    for name, value in side.lock.variables:
        may_matter = is_known_setting(name) or result.workload_files or (name, value) not in common
        if may_matter and not is_private(name, value):
            yield f"{name}={shlex.quote(value)}"


def _arguments(result: Reduction) -> str | None:
    if result.script:
        return "repro.py"
    is_one_file = result.workload_files and result.change.workload.path
    return shlex.quote(result.workload_files[0]) if is_one_file else None


def _how_it_was_run(result: Reduction) -> Iterator[str]:
    workload = result.change.workload
    precision = result.change.precision
    if workload.is_built_in and not result.script:
        yield f"It shows in envmatrix's built-in workload `{workload.name}`, in {precision}."
    if result.workload_files and workload.command and not workload.path:
        yield f"In `{WORKLOAD_FOLDER}/`, the command is:"
        yield page.fenced(anonymous(shlex.join(workload.command.arguments)))
    if result.workload_files and workload.script and workload.script.imposed(precision):
        yield f"The script does not ask for {precision} itself: envmatrix imposed that on it."


def _outcome(result: Reduction) -> Iterator[str]:
    verification = result.verification
    if not verification or not verification.is_shown:
        return
    good, bad = reduction.labels(result)
    launches = layout.counted(verification.launches, "time")
    if verification.failure:
        yield "## Traceback"
        yield page.plain(f"It was run {launches} in each stack, and failed each time in {bad}:")
        yield page.fenced(_shortened(anonymous(verification.traceback or "It crashed.")), "text")
        return
    yield "## Times"
    yield _table(
        ["", "Figure", "95% interval"],
        _figures(f"{good}, ms per step", verification.good_seconds, 1000),
        _figures(f"{bad}, ms per step", verification.bad_seconds, 1000),
        _figures("The second over the first", verification.ratio, 1),
    )
    yield (
        f"The script was run {launches} in each stack, in turns, each time in a new process. "
        "The figures are geometric means over those runs."
    )


def _figures(name: str, estimate: Estimate | None, scale: float) -> list[str]:
    assert estimate
    assert estimate.interval
    return [
        name,
        layout.figure(estimate.value * scale),
        intervals.of_amount(estimate.interval, scale),
    ]


def _shortened(traceback: str) -> str:
    lines = traceback.splitlines()
    if len(lines) > _LONGEST_TRACEBACK:
        half = _LONGEST_TRACEBACK // 2
        lines[half:-half] = [f"[{len(lines) - 2 * half} lines are left out]"]
    return "\n".join(lines)


def _versions(result: Reduction) -> Iterator[str]:
    sides = (result.good, result.bad)
    assert result.good.lock.framework
    framework = catalogue.framework(result.good.lock.framework)
    rows = [[framework.title, *(side.lock.version or "" for side in sides)]]
    if any(side.commit for side in sides):
        rows.append(["Its source commit", *(_commit(side.commit) for side in sides)])
    rows.append(["Python", *(side.lock.python for side in sides)])
    if result.device == "gpu":
        rows.append(["CUDA", *(side.lock.summary.cuda or "not known" for side in sides)])
        rows.append(["cuDNN", *(side.lock.summary.cudnn or "not known" for side in sides)])
    causes = (cause.component for cause in result.change.causes)
    shown = dict.fromkeys((*_ALWAYS_SHOWN, *causes))
    for name in shown:
        if name not in framework.aliases and any(name in side.packages for side in sides):
            rows.append([name, *(side.packages.get(name, "absent") for side in sides)])
    yield "## Versions"
    yield _table(["", "good.txt", "bad.txt"], *rows)
    if any(side.lock.conda_packages for side in sides):
        yield "It was measured with conda's builds, and the files name wheels of those versions."
    tabled = (*shown, *framework.aliases)
    others = [name for name in reduction.differing(result) if name not in tabled]
    if others:
        yield page.plain(f"The two files also differ in {layout.listed(others)}.")
    else:
        yield "All other packages in the two files are the same."


def _commit(described: str | None) -> str:
    """TensorFlow has what `git describe` prints, which ends in the commit."""
    found = re.search(r"-g([0-9a-f]+)$", described or "")
    return f"{found[1]} ({described})" if found else described or "not known"


def _host(result: Reduction) -> Iterator[str]:
    host = result.host
    facts = [
        f"Linux {host.kernel} on x86-64, glibc {host.libc}",
        f"CPU: {host.cpu}, {layout.counted(host.cores, 'core')} in use",
        f"GPU: {layout.with_driver(host.gpu, host.driver) if host.gpu else 'none was used'}",
    ]
    yield "## Host"
    yield "\n".join(f"- {page.plain(fact)}" for fact in facts)


def _table(head: list[str], *rows: list[str]) -> str:
    return "\n".join([page.row(head), "|-" * len(head) + "|", *map(page.row, rows)])
