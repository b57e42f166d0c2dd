"""`pin`, `sync`, `verify`, `check`, `diff`, `export` and `import`."""

from __future__ import annotations

import click

from envmatrix.cli import completion, flags
from envmatrix.cli.help import GroupedCommand
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import FAULT, INCONCLUSIVE, BadInput
from envmatrix.model.choices import ExportFormat


@click.command(cls=GroupedCommand, short_help="Save a stack as a file that rebuilds it exactly.")
@flags.stack("stack", metavar="[STACK]", required=False)
@click.option("--last-good", is_flag=True, help="Pin the last good stack of the last bisect.")
@click.option(
    "--update", is_flag=True, help="Change only what is asked in a pin, and take in its latest run."
)
@click.option(
    "--without",
    metavar="PACKAGE",
    multiple=True,
    help="With --update, take this package out, and what only it needed.",
    shell_complete=completion.packages,
)
@click.option(
    "--keep-env",
    metavar="NAME",
    multiple=True,
    help="Store this variable's value, from the stack or else from your shell.",
    shell_complete=completion.variables,
)
@flags.strict
@flags.output("Where to write it (default: envmatrix.lock).")
@flags.stack_options
@flags.as_json
def pin(as_json: bool, **given: object) -> None:
    """Write every file of a stack with its hash, and what was last measured in it.

    \b
    Examples:
      envmatrix pin current                   before an upgrade
      envmatrix pin --last-good               after a bisect
      envmatrix pin --update --with pillow    add one package
    """
    from envmatrix.options import PinOptions
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins.pin import pin

    result = pin(flags.filled(PinOptions, given), TERMINAL)
    TERMINAL.show(result, as_json, pin_documents.pinned, pins.pinned)


@click.command(short_help="Rebuild a pin exactly, or repair what was built from it.")
@flags.pin
@click.option(
    "--into",
    type=flags.PATH,
    metavar="DIR",
    help="Make an ordinary virtualenv or conda prefix there, which needs no envmatrix.",
)
@click.option(
    "--bundle",
    type=flags.PATH,
    metavar="FILE",
    help="Take every file from this bundle, and the pin too unless one is named.",
)
@flags.backend_options
@flags.as_json
def sync(as_json: bool, **given: object) -> None:
    """Install a pin's files, with their hashes checked and no resolving.

    Without --into, it goes to the folder that this pin was last synced into, or else to the cache.

    \b
    Example:
      envmatrix sync --into .venv
    """
    from envmatrix.options import SyncOptions
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins.sync import sync

    result = sync(flags.filled(SyncOptions, given), TERMINAL)
    TERMINAL.show(result, as_json, pin_documents.synced, pins.synced)


@click.command(short_help="Tell how an environment has drifted from its pin.")
@flags.pin
@click.option(
    "--env",
    "environment",
    type=flags.FILE,
    metavar="DIR",
    help="An environment's folder, or current (default: where the pin was synced).",
)
@flags.as_json
def verify(pin: str | None, environment: str | None, as_json: bool) -> int:
    """List the packages added, removed or changed, and the files edited. Exits 1 if there are any.

    \b
    Example:
      envmatrix verify --env .venv
    """
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins.verify import verify

    result = verify(pin, environment, TERMINAL)
    TERMINAL.show(result, as_json, pin_documents.verification, pins.verification)
    return FAULT if result.drift else 0


@click.command(
    cls=GroupedCommand, short_help="Tell whether a pin is still as fast as its evidence says."
)
@flags.pin
@flags.stack("--stack", help="Hold this stack to the pin's evidence.")
@click.option(
    "--workload-file",
    "workload_files",
    type=flags.PATH,
    metavar="FILE",
    multiple=True,
    help="Where a workload file of the evidence is now.",
)
# Released, so it stays. It is not shown, since in other commands it chooses what to measure.
@click.option("--workload", "workload_files", type=flags.PATH, multiple=True, hidden=True)
@flags.threshold
@flags.timeout
@flags.executor_options
@flags.backend_options
@flags.as_json
def check(as_json: bool, **given: object) -> int:
    """Measure a pin's evidence again, beside the stack from before its update if it carries one.
    Exits 1 if it is worse than that, or if its mixed-precision speed-up has gone, and 3 if that
    cannot be told.

    \b
    Example:
      envmatrix check
    """
    from envmatrix.options import CheckOptions
    from envmatrix.report import checks, pin_documents
    from envmatrix.workflows.pins.check import check

    result = check(flags.filled(CheckOptions, given), TERMINAL, flags.command_line())
    TERMINAL.show(result, as_json, pin_documents.checked, checks.render)
    return {"holds": 0, "lost": FAULT}.get(result.verdict, INCONCLUSIVE)


@click.command(short_help="Compare two stacks, with what matters for speed first.")
@flags.stack("names", metavar="STACK STACK", nargs=2)
@flags.as_json
def diff(names: tuple[str, str], as_json: bool) -> None:
    """List what differs between two stacks. No environment is built.

    \b
    Example:
      envmatrix diff old-freeze.txt current
    """
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins.diff import diff

    first, second = names
    result = diff(first, second, TERMINAL)
    TERMINAL.show(result, as_json, pin_documents.comparison, pins.comparison)


@click.command(
    cls=GroupedCommand,
    short_help="Write a stack for pip, uv, conda, Lmod or Docker, or as a bundle.",
)
@flags.stack("stack")
@click.option("--format", type=flags.one_of(ExportFormat), required=True)
@flags.output("Where to write it (default: stdout, envmatrix-image/ or envmatrix-bundle.tar).")
@click.option("--into", type=flags.PATH, metavar="DIR", help="For a module: where to install.")
@flags.stack_options
@flags.as_json
def export(as_json: bool, **given: object) -> None:
    """Write a stack in another tool's form, or as a bundle that holds every file.

    CUDA is included even if this host has no GPU, unless you pass --device cpu.

    \b
    Example:
      envmatrix export envmatrix.lock --format bundle -o lab.tar
    """
    from envmatrix.options import ExportOptions
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins import export

    options = flags.filled(ExportOptions, given)
    if options.file:
        result = export.to_file(options, options.file, TERMINAL)
        TERMINAL.show(result, as_json, pin_documents.exported, pins.exported)
    elif as_json:
        raise BadInput("--json reports on a file that was written", "name one with -o")
    else:
        TERMINAL.print(export.to_text(options, TERMINAL).rstrip("\n"))


@click.command(
    "import", cls=GroupedCommand, short_help="Read an old pip or conda listing, and pin it."
)
@click.argument("file", type=flags.FILE)
@flags.output("Look its packages up, and write a pin.")
@click.option("--revisions", is_flag=True, help="List a conda environment's earlier states.")
@flags.strict
@flags.stack_options
@flags.as_json
def import_listing(as_json: bool, **given: object) -> None:
    """Say what a listing holds, offline: what pip, uv or conda printed, requirements, a lock
    file, a pyproject.toml or a bug report. FILE may be - for stdin, or an environment.

    \b
    Examples:
      envmatrix import old-freeze.txt -o envmatrix.lock
      envmatrix import 'uv.lock[gpu]' -o envmatrix.lock
      envmatrix import ~/miniconda3/envs/vision --revisions
    """
    from envmatrix.options import ImportOptions
    from envmatrix.report import pin_documents, pins
    from envmatrix.workflows.pins import imports

    options = flags.filled(ImportOptions, given)
    if options.revisions:
        history = imports.revisions(options.file)
        TERMINAL.show(history, as_json, pin_documents.revisions, pins.revisions)
    else:
        result = imports.import_listing(options, TERMINAL)
        TERMINAL.show(
            result, as_json, pin_documents.imported, lambda r: pins.imported(r, options.as_flags())
        )


COMMANDS = (pin, sync, verify, check, diff, export, import_listing)
