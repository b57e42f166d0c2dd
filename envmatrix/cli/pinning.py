"""`pin`, `sync`, `verify`, `check`, `diff`, `export` and `import`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from envmatrix.cli import options as shared
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import FAULT, INCONCLUSIVE, BadInput

_pin = click.argument("file", metavar="[PIN]", required=False)


@click.command(short_help="Save a stack as a file that rebuilds it exactly.")
@click.argument("name", metavar="[STACK]", required=False)
@click.option("--last-good", is_flag=True, help="Pin the last good stack of the last bisect.")
@click.option(
    "--update", is_flag=True, help="Change only what is asked in a pin, and take in its latest run."
)
@shared.output("Where to write it (default: envmatrix.lock).")
@shared.building
@shared.as_json
def pin(
    name: str | None, last_good: bool, update: bool, output: Path | None, **options: Any
) -> None:
    """Write every file of a stack with its hash, and what was last measured in it.

    \b
    Examples:
      envmatrix pin current                   before an upgrade
      envmatrix pin --last-good               after a bisect
      envmatrix pin --update --with pillow    add one package
    """
    from envmatrix.model.pin import DEFAULT_PIN
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows import pin as pinning
    from envmatrix.workflows.stacks import named, pin_named
    from envmatrix.workflows.sync import read_pin

    dependencies, workspace = shared.dependencies(options), shared.workspace(options)
    file = output or Path(DEFAULT_PIN)
    if last_good and (name or update or dependencies):
        raise BadInput(
            "--last-good pins a stack as it was measured", "pin it, then change it with --update"
        )
    if last_good:
        result = pinning.pin_last_good(workspace, file)
    elif update:
        if not name:
            read_pin(pin_named(str(output or ""), TERMINAL))
        stack = named(name or str(file), dependencies, TERMINAL)
        if not stack.saved:
            raise BadInput(f"--update changes a pin, and {name} is none", "leave --update out")
        file = file if output or stack.saved.is_pulled else Path(stack.saved.path)
        result = pinning.pin(workspace, stack, file, update=True)
    elif name:
        result = pinning.pin(workspace, named(name, dependencies, TERMINAL), file)
    else:
        raise BadInput("no stack was named", "name one, such as current, or pass --last-good")
    TERMINAL.show(result, options["as_json"], pin_documents.pinned, pins.pinned)


@click.command(short_help="Rebuild a pin exactly, or repair what was built from it.")
@_pin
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
def sync(file: str | None, into: Path | None, bundle: Path | None, **options: Any) -> None:
    """Install a pin's files, with their hashes checked and no resolving.

    Without --into, it goes to the folder that this pin was last synced into, or else to the cache.

    \b
    Example:
      envmatrix sync --into .venv
    """
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.stacks import pin_named
    from envmatrix.workflows.sync import sync

    saved = None if bundle and not file else pin_named(file, TERMINAL)
    result = sync(shared.workspace(options), saved, into, bundle)
    TERMINAL.show(result, options["as_json"], pin_documents.synced, pins.synced)


@click.command(short_help="Tell how an environment has drifted from its pin.")
@_pin
@click.option(
    "--env",
    "environment",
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
    from envmatrix.workflows.stacks import pin_named
    from envmatrix.workflows.sync import verify

    result = verify(shared.workspace({}), pin_named(file, TERMINAL), environment)
    TERMINAL.show(result, as_json, pin_documents.verification, pins.verification)
    return FAULT if result.drift else 0


@click.command(short_help="Tell whether a pin is still as fast as its evidence says.")
@_pin
@click.option("--stack", "other", metavar="STACK", help="Hold this stack to the pin's evidence.")
@click.option(
    "--workload",
    "files",
    type=shared.PATH,
    metavar="FILE",
    multiple=True,
    help="Where a workload file of the evidence is now.",
)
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
    from envmatrix.model.stack import Dependencies
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.check import check
    from envmatrix.workflows.stacks import named, pin_named

    saved = pin_named(file, TERMINAL)
    stack = named(other, Dependencies(), TERMINAL, "--stack") if other else None
    limits = (options["threshold"], options["timeout"])
    with shared.measuring_in(options) as workspace:
        result = check(workspace, saved, stack, files, *limits, shared.command_line())
    TERMINAL.show(result, options["as_json"], pin_documents.checked, pins.checked)
    return {"holds": 0, "lost": FAULT}.get(result.verdict, INCONCLUSIVE)


@click.command(short_help="Compare two stacks, with what matters for speed first.")
@click.argument("names", metavar="STACK STACK", nargs=2)
@shared.as_json
def diff(names: tuple[str, str], as_json: bool) -> None:
    """List what differs between two stacks. No environment is built.

    \b
    Example:
      envmatrix diff old-freeze.txt current
    """
    from envmatrix.model.stack import Dependencies
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.diff import diff
    from envmatrix.workflows.stacks import named

    first, second = (named(name, Dependencies(), TERMINAL) for name in names)
    result = diff(shared.workspace({}), first, second)
    TERMINAL.show(result, as_json, pin_documents.comparison, pins.comparison)


@click.command(short_help="Write a stack for pip, uv, conda, Lmod or Docker, or as a bundle.")
@click.argument("name", metavar="STACK")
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
    from envmatrix.workflows import export
    from envmatrix.workflows.stacks import named

    stack, workspace = (
        named(name, shared.dependencies(options), TERMINAL),
        shared.workspace(options),
    )
    usual = {"bundle": Path("envmatrix-bundle.tar"), "dockerfile": Path("envmatrix-image")}
    if output := output or usual.get(form):
        result = export.to_file(workspace, stack, form, output, into)
        TERMINAL.show(result, options["as_json"], pin_documents.exported, pins.exported)
    elif options["as_json"]:
        raise BadInput("--json reports on a file that was written", "name one with -o")
    else:
        TERMINAL.print(export.text(workspace, stack, form, Path.cwd(), into).rstrip("\n"))


@click.command("import", short_help="Read an old pip or conda listing, and pin it.")
@click.argument("name", metavar="FILE")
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
    from envmatrix.workflows import imports, stacks

    if revisions and output:
        raise BadInput("--revisions only lists", f"pin one with `envmatrix pin {name}@rev1`")
    if revisions:
        TERMINAL.show(
            imports.revisions(name), options["as_json"], pin_documents.revisions, pins.revisions
        )
        return
    stack = stacks.named(
        "/dev/stdin" if name == "-" else name, shared.dependencies(options), TERMINAL
    )
    result = imports.describe(stack)
    if output:
        from envmatrix.workflows.pin import pin

        result = replace(result, pinned=pin(shared.workspace(options), stack, output))
    TERMINAL.show(result, options["as_json"], pin_documents.imported, pins.imported)


COMMANDS = (pin, sync, verify, check, diff, export, import_listing)
