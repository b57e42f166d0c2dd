"""`pin`, `sync`, `verify`, `check`, `diff`, `export` and `import`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from envmatrix.cli import options as shared
from envmatrix.cli.request import Request
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import FAULT, INCONCLUSIVE, BadInput

if TYPE_CHECKING:
    from envmatrix.model.pin import Pinned, Synced


@click.command(short_help="Save a stack as a file that rebuilds it exactly.")
@shared.stack("name", metavar="[STACK]", required=False)
@click.option("--last-good", is_flag=True, help="Pin the last good stack of the last bisect.")
@click.option(
    "--update", is_flag=True, help="Change only what is asked in a pin, and take in its latest run."
)
@click.option(
    "--keep-env",
    metavar="NAME",
    multiple=True,
    help="Store this variable's value, from the stack or else from your shell.",
)
@shared.output("Where to write it (default: envmatrix.lock).")
@shared.building
@shared.as_json
def pin(**options: Any) -> None:
    """Write every file of a stack with its hash, and what was last measured in it.

    \b
    Examples:
      envmatrix pin current                   before an upgrade
      envmatrix pin --last-good               after a bisect
      envmatrix pin --update --with pillow    add one package
    """
    from envmatrix.report import pin_documents, pins

    TERMINAL.show(pinned(Request(options)), options["as_json"], pin_documents.pinned, pins.pinned)


def pinned(request: Request) -> Pinned:
    from envmatrix.model.pin import DEFAULT_PIN
    from envmatrix.workflows.pins import pin as pinning
    from envmatrix.workflows.pins.sync import read_pin
    from envmatrix.workflows.stacks import pin_named

    name, update, output = (request.options[key] for key in ("name", "update", "output"))
    file, keep_env = output or Path(DEFAULT_PIN), request.options["keep_env"]
    if request.options["last_good"]:
        if name or update or request.dependencies:
            raise BadInput(
                "--last-good pins a stack as it was measured",
                "pin it, then change it with --update",
            )
        return pinning.pin_last_good(request.workspace, file, keep_env)
    if not (name or update):
        raise BadInput("no stack was named", "name one, such as current, or pass --last-good")
    if not name:
        read_pin(pin_named(str(output or ""), request.progress))
    stack = request.stack(name or str(file))
    if update:
        if not stack.saved:
            raise BadInput(f"--update changes a pin, and {name} is none", "leave --update out")
        file = file if output or stack.saved.is_pulled else Path(stack.saved.path)
    return pinning.pin(request.workspace, stack, file, update, keep_env)


@click.command(short_help="Rebuild a pin exactly, or repair what was built from it.")
@shared.pin
@click.option(
    "--into",
    type=shared.PATH,
    metavar="DIR",
    help="Make an ordinary virtualenv there, which needs no envmatrix.",
)
@click.option(
    "--bundle",
    type=shared.PATH,
    metavar="FILE",
    help="Take every file from this bundle, and the pin too unless one is named.",
)
@shared.placing
@shared.as_json
def sync(**options: Any) -> None:
    """Install a pin's files, with their hashes checked and no resolving.

    Without --into, it goes to the folder that this pin was last synced into, or else to the cache.

    \b
    Example:
      envmatrix sync --into .venv
    """
    from envmatrix.report import pin_documents, pins

    TERMINAL.show(synced(Request(options)), options["as_json"], pin_documents.synced, pins.synced)


def synced(request: Request) -> Synced:
    from envmatrix.workflows.pins.sync import sync
    from envmatrix.workflows.stacks import pin_named

    file, into, bundle = (request.options[key] for key in ("file", "into", "bundle"))
    saved = None if bundle and not file else pin_named(file, request.progress)
    return sync(request.workspace, saved, into, bundle)


@click.command(short_help="Tell how an environment has drifted from its pin.")
@shared.pin
@click.option(
    "--env",
    "environment",
    type=click.Path(readable=False),
    metavar="DIR",
    help="An environment's folder, or current (default: where the pin was synced).",
)
@shared.as_json
def verify(file: str | None, environment: str | None, as_json: bool) -> int:
    """List the packages added, removed or changed, and the files edited. Exits 1 if there are any.

    \b
    Example:
      envmatrix verify --env .venv
    """
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins.sync import verify
    from envmatrix.workflows.stacks import pin_named

    result = verify(Request({}).workspace, pin_named(file, TERMINAL), environment)
    TERMINAL.show(result, as_json, pin_documents.verification, pins.verification)
    return FAULT if result.drift else 0


@click.command(short_help="Tell whether a pin is still as fast as its evidence says.")
@shared.pin
@shared.stack("--stack", "other", help="Hold this stack to the pin's evidence.")
@click.option(
    "--workload-file",
    "files",
    type=shared.PATH,
    metavar="FILE",
    multiple=True,
    help="Where a workload file of the evidence is now.",
)
# Released, so it stays. It is not shown, since in other commands it chooses what to measure.
@click.option("--workload", "files", type=shared.PATH, multiple=True, hidden=True)
@shared.threshold
@shared.executing
@shared.placing
@shared.as_json
def check(file: str | None, other: str | None, files: tuple[Path, ...], **options: Any) -> int:
    """Measure a pin's evidence again. Exits 1 if the mixed-precision speed-up has gone, and 3 if
    that cannot be told, as on other hardware.

    \b
    Example:
      envmatrix check
    """
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins.check import check
    from envmatrix.workflows.stacks import pin_named

    request, saved = Request(options), pin_named(file, TERMINAL)
    stack = request.stack(other, "--stack") if other else None
    limits = (options["threshold"], options["timeout"])
    with request.measuring() as workspace:
        result = check(workspace, saved, stack, files, *limits, request.line)
    TERMINAL.show(result, options["as_json"], pin_documents.checked, pins.checked)
    return {"holds": 0, "lost": FAULT}.get(result.verdict, INCONCLUSIVE)


@click.command(short_help="Compare two stacks, with what matters for speed first.")
@shared.stack("names", metavar="STACK STACK", nargs=2)
@shared.as_json
def diff(names: tuple[str, str], as_json: bool) -> None:
    """List what differs between two stacks. No environment is built.

    \b
    Example:
      envmatrix diff old-freeze.txt current
    """
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins.diff import diff

    request = Request({})
    result = diff(request.workspace, *map(request.stack, names))
    TERMINAL.show(result, as_json, pin_documents.comparison, pins.comparison)


@click.command(short_help="Write a stack for pip, uv, conda, Lmod or Docker, or as a bundle.")
@shared.stack("name")
@click.option(
    "--format",
    "form",
    type=click.Choice(
        ["pylock", "requirements", "conda", "module", "dockerfile", "bundle"], case_sensitive=False
    ),
    required=True,
)
@shared.output("Where to write it (default: stdout, envmatrix-image/ or envmatrix-bundle.tar).")
@click.option("--into", type=shared.PATH, metavar="DIR", help="For a module: where to install.")
@shared.building
@shared.as_json
def export(name: str, form: str, output: Path | None, into: Path | None, **options: Any) -> None:
    """Write a stack in another tool's form, or as a bundle that holds every file.

    CUDA is included even if this host has no GPU, unless you pass --device cpu.

    \b
    Example:
      envmatrix export envmatrix.lock --format bundle -o lab.tar
    """
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins import export

    request = Request(options)
    stack, workspace = request.stack(name), request.workspace
    usual = {"bundle": Path("envmatrix-bundle.tar"), "dockerfile": Path("envmatrix-image")}
    if output := output or usual.get(form):
        result = export.to_file(workspace, stack, form, output, into)
        TERMINAL.show(result, options["as_json"], pin_documents.exported, pins.exported)
    elif options["as_json"]:
        raise BadInput("--json reports on a file that was written", "name one with -o")
    else:
        TERMINAL.print(export.text(workspace, stack, form, Path.cwd(), into).rstrip("\n"))


@click.command("import", short_help="Read an old pip or conda listing, and pin it.")
@click.argument("name", metavar="FILE", type=click.Path(readable=False))
@shared.output("Look its packages up, and write a pin.")
@click.option("--revisions", is_flag=True, help="List a conda environment's earlier states.")
@shared.building
@shared.as_json
def import_listing(name: str, output: Path | None, revisions: bool, **options: Any) -> None:
    """Say what a listing holds, offline: pip freeze or list, requirements, conda list or export, a
    lock file, or any of them pasted in a message. FILE may be - for stdin, or an environment.

    \b
    Examples:
      envmatrix import old-freeze.txt -o envmatrix.lock
      envmatrix import ~/miniconda3/envs/vision --revisions
    """
    from dataclasses import replace

    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins import imports

    if revisions and output:
        raise BadInput("--revisions only lists", f"pin one with `envmatrix pin {name}@rev1`")
    if revisions:
        TERMINAL.show(
            imports.revisions(name), options["as_json"], pin_documents.revisions, pins.revisions
        )
        return
    request = Request(options)
    stack = request.stack("/dev/stdin" if name == "-" else name)
    result = imports.describe(stack)
    if output:
        from envmatrix.workflows.pins.pin import pin

        result = replace(result, pinned=pin(request.workspace, stack, output))
    TERMINAL.show(result, options["as_json"], pin_documents.imported, pins.imported)


COMMANDS = (pin, sync, verify, check, diff, export, import_listing)
