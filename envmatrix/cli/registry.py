"""`registry`, and the commands of those who use one."""

from __future__ import annotations

import getpass
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from envmatrix.cli import options as shared
from envmatrix.cli import serving
from envmatrix.cli.request import Request
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import INCONCLUSIVE, BadInput

if TYPE_CHECKING:
    from envmatrix.registry.base import Registry


@click.group(short_help="Share pins, verdicts and warnings with the lab.")
def registry() -> None:
    """The lab's registry: a server, or a shared folder. Name it with `login`, or with
    ENVMATRIX_REGISTRY and ENVMATRIX_TOKEN.

    \b
    Examples:
      envmatrix registry push vision/baseline --with-files
      envmatrix sync registry:vision/baseline@stable --into .venv
    """


def _open() -> Registry:
    from envmatrix.registry import connection
    from envmatrix.store.home import Home

    return connection.required(Home.default()).open(TERMINAL)


def _run(help: str) -> Callable[[shared.F], shared.F]:
    return click.option("--run", metavar="[RUN]", is_flag=False, flag_value="", help=help)


@registry.command(short_help="Check a registry and a token, and remember them.")
@click.argument("address", metavar="URL|FOLDER")
@shared.as_json
def login(address: str, as_json: bool) -> None:
    """The token is read from ENVMATRIX_TOKEN or from stdin, so that it is in no shell's history.

    \b
    Example:
      envmatrix registry login https://registry.example.org
    """
    from envmatrix.registry import connection
    from envmatrix.store.home import Home

    token = os.environ.get("ENVMATRIX_TOKEN")
    if connection.connection(address, None).is_server and not token:
        token = getpass.getpass("Token: ") if sys.stdin.isatty() else sys.stdin.readline(999)
    place = connection.connection(address, token)
    caller = place.open(TERMINAL).whoami()
    connection.save(Home.default(), place)
    role = f" ({caller.role})" * place.is_server
    text = f"Logged in to {place.address} as {caller.user}{role}."
    shared.show_parts(as_json, text, registry=place.address, caller=caller)


@registry.command(short_help="Store a pin as the next version of GROUP/NAME, or a run.")
@click.argument("name", metavar="NAME")
@shared.pin
@click.option("--with-files", is_flag=True, help="Keep its wheels and conda packages there too.")
@click.option("-m", "--note", default="", metavar="TEXT", help="What this version is for.")
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Point this tag at it.")
@_run("Push a run or a verdict (default: the last). NAME may then be just a group.")
@shared.device
@shared.max_disk
@shared.as_json
def push(
    name: str, file: str | None, run: str | None, tags: tuple[str, ...], **options: Any
) -> None:
    """A version never changes, and the same content again is the same version. --with-files
    includes CUDA even if this host has no GPU, unless you pass --device cpu.

    \b
    Examples:
      envmatrix registry push vision/baseline --with-files --tag stable
      envmatrix registry push vision --run
    """
    from dataclasses import replace

    from envmatrix.registry import naming
    from envmatrix.report import layout
    from envmatrix.workflows import stacks
    from envmatrix.workflows.registry import sharing

    lab, pushed, kept, said = _open(), None, None, []
    words = [naming.tag(word) for word in tags]
    if run is None or "/" in name or file or tags or options["with_files"]:
        workspace = Request(options).workspace if options["with_files"] else None
        saved = stacks.pin_named(file, TERMINAL)
        pushed = sharing.push(lab, name, saved, options["note"], workspace)
        version = pushed.version
        for word in (word for word in words if word not in version.tags):
            lab.tag(version.name, word, version.number)
        pushed = replace(pushed, version=lab.pull(version.reference).version) if words else pushed
        verb = "is now" if pushed.is_new else "was already there, as"
        tagged = f", tagged {', '.join(words)}" * bool(words)
        files = ", with its files" * options["with_files"]
        said.append(f"{saved.label} {verb} registry:{version.reference}{tagged}{files}.")
    if run is not None:
        kept = sharing.push_run(lab, name.partition("/")[0], run or None)
        said.append(f"The run is kept as {kept.id}, under the {kept.hardware}: {kept.answer}")
    parts = {"version": pushed and pushed.version, "new": pushed and pushed.is_new, "run": kept}
    shared.show_parts(options["as_json"], "\n".join(map(layout.paragraph, said)), **parts)


@registry.command(short_help="Fetch a version's pin.")
@click.argument("reference", metavar="NAME[@VERSION]")
@shared.output("Where to write it (default: envmatrix.lock).")
@shared.as_json
def pull(reference: str, output: Path | None, as_json: bool) -> None:
    """Write a pin, and tell of anything in it that could run code. VERSION may be a tag.

    \b
    Example:
      envmatrix registry pull vision/baseline@stable
    """
    import shlex

    from envmatrix.model.pin import DEFAULT_PIN
    from envmatrix.registry import intake
    from envmatrix.registry.hazards import hazards
    from envmatrix.report import layout
    from envmatrix.workflows.registry import sharing

    pulled, kept = sharing.pull(_open(), reference, file := output or Path(DEFAULT_PIN))
    warnings = list(hazards(intake.read_pin(pulled.pin, file.absolute().parent)))
    text = layout.sections(
        f"Wrote {pulled.version.reference} to {file}.",
        "\n".join(layout.paragraph(warning, "warning: ", "  ") for warning in warnings),
        layout.paragraph(f"The pin that was there is kept as {kept}") * bool(kept),
        "Next, to build it:\n  envmatrix sync" + f" {shlex.quote(str(file))}" * bool(output),
    )
    parts = {"file": str(file), "replaced": kept and str(kept), "warnings": warnings}
    shared.show_parts(as_json, text, version=pulled.version, **parts)


@registry.command("list", short_help="List or search the versions, or the runs.")
@click.argument("words", metavar="[SEARCH]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every version, and not only the latest.")
@click.option(
    "--runs", is_flag=True, help="List runs instead. SEARCH is then part of a GPU's name."
)
@click.option("--driver", metavar="VERSION", help="Only the runs with this driver.")
@shared.as_json
def list_all(
    words: tuple[str, ...], everything: bool, runs: bool, driver: str | None, as_json: bool
) -> None:
    """A search finds every version that has all its words: in its name, user, note or packages.

    \b
    Example:
      envmatrix registry list cudnn=8.1
    """
    from envmatrix.report import registry as reporting
    from envmatrix.workflows.registry.sharing import pages

    lab, search = _open(), " ".join(words)
    if runs or driver:
        kept = [r for page in pages(lambda at: lab.runs(search, driver, at)) for r in page.runs]
        kept = list(dict.fromkeys(kept))  # a push between two pages shifts them
        return shared.show_parts(as_json, reporting.runs(kept), runs=kept)
    paged = pages(lambda after: lab.versions(search, not (everything or search), after))
    found = [version for page in paged for version in page.versions]
    return shared.show_parts(as_json, reporting.versions(found), versions=found)


@registry.command(short_help="Show a version, with its evidence and its history.")
@click.argument("reference", metavar="NAME[@VERSION]")
@shared.as_json
def show(reference: str, as_json: bool) -> None:
    """VERSION is a number or a tag, and by default the latest.

    \b
    Example:
      envmatrix registry show vision/baseline@3
    """
    from envmatrix.report import registry as reporting

    found = _open().show(reference)
    shared.show_parts(as_json, reporting.details(found), **vars(found))


@registry.command(short_help="Point a tag, such as stable, at a version.")
@click.argument("reference", metavar="NAME[@VERSION]")
@click.argument("word", metavar="TAG")
@click.option("--undo", is_flag=True, help="Take back its last move. This can be repeated.")
@click.option("--remove", is_flag=True, help="Point it at nothing.")
@shared.as_json
def tag(reference: str, word: str, undo: bool, remove: bool, as_json: bool) -> None:
    """Every move is recorded, and `show` lists them.

    \b
    Examples:
      envmatrix registry tag vision/baseline@3 stable
      envmatrix registry tag vision/baseline stable --undo
    """
    from envmatrix.registry import naming
    from envmatrix.report import registry as reporting

    if undo and remove:
        raise BadInput("give --undo or --remove, not both")
    lab, name = _open(), naming.reference(reference)[0]
    if undo:
        move = lab.undo(name, word)
    else:
        move = lab.tag(name, word, None if remove else lab.pull(reference).version.number)
    shared.show_parts(as_json, reporting.moved(name, move), name=name, move=move)


@registry.command(short_help="Warn the lab off a version, or off a component's release.")
@click.argument("target", required=False)
@_run("The bisect that is its evidence (default: the last).")
@click.option("--reason", metavar="TEXT", help="Say why, in place of a verdict.")
@click.option(
    "--use", metavar="STACK", help="What to use instead (default: the verdict's way out)."
)
@click.option("--group", metavar="GROUP", help="Where the verdict is kept.")
@click.option("--list", "listing", is_flag=True, help="Only list the flags.")
@click.option("--withdraw", type=click.IntRange(1, 10**9), metavar="ID", help="Take a flag back.")
@shared.as_json
def flag(
    target: str | None, listing: bool, withdraw: int | None, as_json: bool, **why: Any
) -> None:
    """Whoever then builds or syncs it is warned, and told what to use. TARGET is a version such as
    vision/baseline@3 or a release such as keras=3.6.0; by default, the last bisect's cause.

    \b
    Example:
      envmatrix registry flag keras=3.6.0
    """
    from envmatrix.report import registry as reporting
    from envmatrix.workflows.registry import sharing

    lab = _open()
    if listing:
        shared.show_parts(as_json, reporting.flags(found := lab.flags()), flags=found)
    elif withdraw:
        gone = lab.withdraw(withdraw)
        shared.show_parts(as_json, f"{gone.target} is no longer flagged by {gone.user}.", flag=gone)
    else:
        made = sharing.flag(lab, target, **why)
        shared.show_parts(as_json, reporting.flags([made]), flag=made)


@registry.command(short_help="Name the best-evidenced stack for this host's GPU.")
@click.option("--gpu", metavar="NAME", help="Another GPU's whole name, as the grid shows it.")
@click.option("--driver", metavar="VERSION", help="Its driver.")
@shared.as_json
def recommend(gpu: str | None, driver: str | None, as_json: bool) -> int:
    """Passes over what is flagged, has failed there or needs a newer driver. Exits 3 if nothing
    is left.

    \b
    Example:
      envmatrix registry recommend
    """
    from envmatrix.host import machine
    from envmatrix.host.gpu import find_gpu
    from envmatrix.report import registry as reporting

    if not gpu:
        machine.require_linux()
        host = machine.describe(find_gpu())
        gpu, driver = host.hardware, driver or host.driver
    found = _open().recommend(gpu, driver)
    text = reporting.recommendation(found, gpu)
    shared.show_parts(as_json, text, hardware=gpu, driver=driver, **vars(found))
    return 0 if found.version else INCONCLUSIVE


@registry.command(short_help="List every change, the latest first. For an admin.")
@click.option(
    "--last", type=click.IntRange(1), default=50, metavar="N", show_default=True, help="How many."
)
@shared.as_json
def audit(last: int, as_json: bool) -> None:
    """Who changed what, and when.

    \b
    Example:
      envmatrix registry audit --last 1000
    """
    from itertools import islice

    from envmatrix.report import registry as reporting
    from envmatrix.workflows.registry.sharing import pages

    events = (event for page in pages(_open().audit) for event in page.events)
    found = list(islice(events, min(last, sys.maxsize)))
    shared.show_parts(as_json, reporting.events(found), events=found)


@registry.command(short_help="Remove the files that no version names. For an admin.")
@shared.as_json
def clean(as_json: bool) -> None:
    """Pushes that were cut off leave such files. Those of the last day stay, as their push may
    still be going on.

    \b
    Example:
      envmatrix registry clean
    """
    from envmatrix.model import units

    done = _open().clean()
    text = f"Removed {done.files} file{'s' * (done.files != 1)}, and freed {units.size(done.size)}."
    shared.show_parts(as_json, text, **vars(done))


for command in serving.COMMANDS:
    registry.add_command(command)
