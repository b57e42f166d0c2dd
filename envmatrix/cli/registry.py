"""`registry`, and the commands of those who use one."""

from __future__ import annotations

import getpass
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from envmatrix.cli import completion, flags, serving
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import INCONCLUSIVE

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
    from envmatrix.workflows.registry.access import open_registry

    return open_registry(TERMINAL)


def _ask_for_token() -> str:
    return getpass.getpass("Token: ") if sys.stdin.isatty() else sys.stdin.readline(999)


def _run(help: str) -> Callable[[flags.F], flags.F]:
    return click.option(
        "--run",
        metavar="[RUN]",
        is_flag=False,
        flag_value="",
        help=help,
        shell_complete=completion.runs,
    )


@registry.command(short_help="Check a registry and a token, and remember them.")
@click.argument("address", type=flags.FILE, metavar="URL|FOLDER")
@flags.as_json
def login(address: str, as_json: bool) -> None:
    """The token is read from ENVMATRIX_TOKEN or from stdin, so that it is in no shell's history.

    \b
    Example:
      envmatrix registry login https://registry.example.org
    """
    from envmatrix.report import sharing
    from envmatrix.workflows.registry.access import log_in

    result = log_in(address, _ask_for_token, TERMINAL)
    TERMINAL.show(result, as_json, sharing.logged_in_document, sharing.logged_in)


@registry.command(short_help="Store a pin as the next version of GROUP/NAME, or a run.")
@click.argument("name", metavar="NAME")
@flags.pin
@click.option("--with-files", is_flag=True, help="Keep its wheels and conda packages there too.")
@click.option("-m", "--note", default="", metavar="TEXT", help="What this version is for.")
@click.option("--tag", "tags", metavar="TAG", multiple=True, help="Point this tag at it.")
@_run("Push a run or a verdict (default: the last). NAME may then be just a group.")
@flags.device
@flags.max_disk
@flags.as_json
def push(as_json: bool, **given: object) -> None:
    """A version never changes, and the same content again is the same version. --with-files
    includes CUDA even if this host has no GPU, unless you pass --device cpu.

    \b
    Examples:
      envmatrix registry push vision/baseline --with-files --tag stable
      envmatrix registry push vision --run
    """
    from envmatrix.options import PushOptions
    from envmatrix.report import sharing
    from envmatrix.workflows.registry.sharing import push

    result = push(flags.filled(PushOptions, given), TERMINAL)
    TERMINAL.show(result, as_json, sharing.shared_document, sharing.shared)


@registry.command(short_help="Fetch a version's pin.")
@click.argument("reference", metavar="NAME[@VERSION]")
@flags.output("Where to write it (default: envmatrix.lock).")
@flags.as_json
def pull(reference: str, output: Path | None, as_json: bool) -> None:
    """Write a pin, and tell of anything in it that could run code. VERSION may be a tag.

    \b
    Example:
      envmatrix registry pull vision/baseline@stable
    """
    from envmatrix.report import sharing
    from envmatrix.workflows.registry.sharing import pull

    text = partial(sharing.pulled, is_default_file=not output)
    TERMINAL.show(pull(reference, output, TERMINAL), as_json, sharing.pulled_document, text)


@registry.command("list", short_help="List or search the versions, or the runs.")
@click.argument("words", metavar="[SEARCH]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every version, and not only the latest.")
@click.option(
    "--runs", is_flag=True, help="List runs instead. SEARCH is then part of a GPU's name."
)
@click.option("--driver", metavar="VERSION", help="Only the runs with this driver.")
@flags.as_json
def list_all(
    words: tuple[str, ...], everything: bool, runs: bool, driver: str | None, as_json: bool
) -> None:
    """A search finds every version that has all its terms, and says what matched. A term is a
    release, a package, a tag, a GPU, `flagged`, a version, or a word of a name, a user or a note.

    \b
    Examples:
      envmatrix registry list cudnn 8.1
      envmatrix registry list stable A100
    """
    from envmatrix.report import registry as reporting
    from envmatrix.workflows.registry import browsing

    search = " ".join(words)
    if runs or driver:
        found = browsing.runs(_open(), search, driver)
        TERMINAL.show_parts(as_json, reporting.runs(found), runs=found)
    else:
        page = browsing.versions(_open(), search, everything=everything)
        text = reporting.versions(page)
        TERMINAL.show_parts(
            as_json, text, versions=page.versions, matches=page.matches, flagged=page.flagged
        )


@registry.command(short_help="Show a version, with its evidence and its history.")
@click.argument("reference", metavar="NAME[@VERSION]")
@click.option("--all", "everything", is_flag=True, help="The whole history, and not the last 50.")
@flags.as_json
def show(reference: str, everything: bool, as_json: bool) -> None:
    """VERSION is a number or a tag, and by default the latest.

    \b
    Example:
      envmatrix registry show vision/baseline@3
    """
    from envmatrix.report import registry as reporting
    from envmatrix.workflows.registry import browsing

    found = browsing.details(_open(), reference, whole_history=everything)
    TERMINAL.show_parts(as_json, reporting.details(found), **vars(found))


@registry.command(short_help="Point a tag, such as stable, at a version.")
@click.argument("reference", metavar="NAME[@VERSION]")
@click.argument("tag")
@click.option("--undo", is_flag=True, help="Take back its last move. This can be repeated.")
@click.option("--remove", is_flag=True, help="Point it at nothing.")
@flags.as_json
def tag(as_json: bool, **given: object) -> None:
    """Every move is recorded, and `show` lists them.

    \b
    Examples:
      envmatrix registry tag vision/baseline@3 stable
      envmatrix registry tag vision/baseline stable --undo
    """
    from envmatrix.options import TagOptions
    from envmatrix.report import registry as reporting
    from envmatrix.workflows.registry.sharing import tag

    name, move = tag(flags.filled(TagOptions, given), TERMINAL)
    TERMINAL.show_parts(as_json, reporting.moved(name, move), name=name, move=move)


@registry.command(short_help="Warn the lab off a version, or off a component's release.")
@click.argument("target", required=False)
@_run("The bisect that is its evidence (default: the last).")
@click.option("--reason", metavar="TEXT", help="Say why, in place of a verdict.")
@flags.stack("--use", help="What to use instead (default: the verdict's remedy).")
@click.option("--group", metavar="GROUP", help="Where the verdict is kept.")
@click.option("--list", "listing", is_flag=True, help="Only list the flags, and what they hit.")
@click.option("--withdraw", type=click.IntRange(1, 10**9), metavar="ID", help="Take a flag back.")
@flags.as_json
def flag(listing: bool, withdraw: int | None, as_json: bool, **given: object) -> None:
    """Whoever then builds or syncs it is warned, and told what to use. TARGET is a version such as
    vision/baseline@3 or a release such as keras=3.6.0; by default, the last bisect's cause.

    \b
    Example:
      envmatrix registry flag keras=3.6.0
    """
    from envmatrix.options import FlagOptions
    from envmatrix.report import registry as reporting
    from envmatrix.report import sharing
    from envmatrix.workflows.registry import flagging

    if listing:
        found = _open().flag_hits()
        listed = [hits.flag for hits in found]
        TERMINAL.show_parts(as_json, reporting.flags(found), flags=listed, hits=found)
    elif withdraw:
        withdrawn = _open().withdraw(withdraw)
        TERMINAL.show_parts(as_json, sharing.withdrawn(withdrawn), flag=withdrawn)
    else:
        made = flagging.flag(_open(), flags.filled(FlagOptions, given), TERMINAL)
        TERMINAL.show_parts(as_json, reporting.flags([made]), **vars(made))


@registry.command(short_help="Name the best-evidenced stack for this host's GPU.")
@click.option("--gpu", metavar="NAME", help="Another GPU's whole name, as the grid shows it.")
@click.option("--driver", metavar="VERSION", help="Its driver.")
@flags.as_json
def recommend(gpu: str | None, driver: str | None, as_json: bool) -> int:
    """Passes over what is flagged, has failed there or needs a newer driver. Exits 3 if nothing
    is left.

    \b
    Example:
      envmatrix registry recommend
    """
    from envmatrix.report import registry as reporting
    from envmatrix.workflows.registry import browsing

    result = browsing.recommend(gpu, driver, TERMINAL)
    found = result.recommendation
    text = reporting.recommendation(found, result.hardware)
    TERMINAL.show_parts(
        as_json, text, hardware=result.hardware, driver=result.driver, **vars(found)
    )
    return 0 if found.version else INCONCLUSIVE


@registry.command(short_help="List every change, the latest first. For an admin.")
@click.option(
    "--last", type=click.IntRange(1), default=50, metavar="N", show_default=True, help="How many."
)
@flags.as_json
def audit(last: int, as_json: bool) -> None:
    """Who changed what, and when.

    \b
    Example:
      envmatrix registry audit --last 1000
    """
    from envmatrix.report import registry as reporting
    from envmatrix.workflows.registry import browsing

    found = browsing.events(_open(), last)
    TERMINAL.show_parts(as_json, reporting.events(found), events=found)


@registry.command(short_help="Remove the files that no version names. For an admin.")
@flags.as_json
def clean(as_json: bool) -> None:
    """Pushes that were cut off leave such files. Those of the last day stay, as their push may
    still be going on.

    \b
    Example:
      envmatrix registry clean
    """
    from envmatrix.report import sharing

    cleaned = _open().clean()
    TERMINAL.show_parts(as_json, sharing.cleaned(cleaned), **vars(cleaned))


for command in serving.COMMANDS:
    registry.add_command(command)
