"""`upgrade`."""

from __future__ import annotations

import click

from envmatrix.cli import completion, flags
from envmatrix.cli.measuring import undecided_code
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import FAULT
from envmatrix.model import defaults


@click.command(
    cls=flags.MeasuringCommand, short_help="Move a pin to the newest releases that are no worse."
)
@click.argument("names", metavar="[PACKAGE]...", nargs=-1, shell_complete=completion.packages)
@click.option("--pin", type=flags.FILE, metavar="FILE", help="The pin (default: envmatrix.lock).")
@click.option("--dry-run", is_flag=True, help="Measure, but leave the pin as it is.")
@click.option(
    "--push",
    metavar="GROUP/NAME",
    help="Push the result to the registry under the tag `next`, and flag what was held.",
)
@flags.threshold_or_spread
@flags.budget(defaults.UPGRADE_BUDGET)
@flags.metric_options
@flags.workload_options
@flags.backend_options
@flags.as_json
def upgrade(as_json: bool, **given: object) -> int:
    """Measure the newest releases beside the pinned ones, on the pin's own workloads or those
    given. Whatever makes them worse is held at its last good release, and all the rest is taken.
    Exits 1 if anything is held.

    \b
    Examples:
      envmatrix upgrade
      envmatrix upgrade keras --workload train.py
      envmatrix upgrade --push vision/baseline -- pytest
    """
    from envmatrix.options import UpgradeOptions
    from envmatrix.report import upgrade as reporting
    from envmatrix.report import upgrade_documents
    from envmatrix.workflows.upgrade import workflow

    result = workflow.upgrade(flags.filled(UpgradeOptions, given), TERMINAL, flags.command_line())
    TERMINAL.show(result, as_json, upgrade_documents.upgraded, reporting.render)
    if result.measured and result.outcome == "inconclusive":
        return undecided_code(result.measured, is_open=bool(result.unexplained))
    return FAULT if result.held else 0


COMMANDS = (upgrade,)
