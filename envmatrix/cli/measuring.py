"""`bisect`, `run` and `hosts`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from envmatrix.cli import flags
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import INCONCLUSIVE, UNAVAILABLE
from envmatrix.model import defaults
from envmatrix.model.choices import Direction

if TYPE_CHECKING:
    from envmatrix.model.results import Bisection


@click.command(
    cls=flags.MeasuringCommand,
    short_help="Find the release at which training got slower, or broke.",
)
@flags.stack("--from", "first", help="The older end of the range.")
@flags.stack("--to", "last", help="The newer end.")
@flags.with_default(
    "--find",
    defaults.FIND,
    "A fix is an upgrade that is faster, or starts to work.",
    type=flags.one_of(Direction),
)
@flags.threshold_or_spread
@flags.budget(defaults.BUDGET)
@click.option(
    "--no-causes", is_flag=True, help="Stop at the release: no patches, causes or remedies."
)
@click.option(
    "--every-patch", is_flag=True, help="Measure every release in the range, whatever it takes."
)
@flags.measuring_options
@flags.as_json
def bisect(as_json: bool, **given: object) -> int:
    """Measure every release from one stack to another, and name each upgrade that is slower or
    starts to fail, the component that caused it, and a remedy that was tried.

    \b
    Examples:
      envmatrix bisect --from tf2.9 --to tf2.14
      envmatrix bisect --from tf2.9 --to current --workload train.py
      envmatrix bisect --from tf2.9 --to tf2.14 --extract steps -- sh train.sh
    """
    from envmatrix.options import BisectOptions
    from envmatrix.report import documents, verdict
    from envmatrix.workflows.bisect import workflow

    options = flags.filled(BisectOptions, given)
    result = workflow.bisect(options, TERMINAL, flags.command_line())
    TERMINAL.show(
        result, as_json, documents.bisection, lambda r: verdict.render(r, options.as_flags())
    )
    return undecided_code(result) if result.verdict.answer == "inconclusive" else 0


def undecided_code(result: Bisection, *, is_open: bool = False) -> int:
    """More time may settle what is inconclusive, but not what cannot run."""
    if result.verdict.without_baseline:
        return UNAVAILABLE
    is_open = is_open or result.is_cut_short or bool(result.verdict.undecided)
    return INCONCLUSIVE if is_open else UNAVAILABLE


@click.command(
    cls=flags.MeasuringCommand, short_help="Benchmark stacks: step time, and speed-up over fp32."
)
@flags.stack("stacks", metavar="[STACK]...", nargs=-1)
@flags.with_default(
    "--rounds", defaults.ROUNDS, "More rounds give narrower intervals.", metavar="N"
)
@flags.measuring_options
@flags.as_json
def run(as_json: bool, **given: object) -> int:
    """Time training steps in each stack, at fp32 and at a lower precision.

    \b
    Example:
      envmatrix run tf2.14 tf2.17 --workload conv --workload train.py

    \b
    A script or a notebook runs as it is. A workload file defines one of these:
      def make_step(precision): ...  returns a function that takes one step
      def model(): ...               returns a Keras model or a torch Module;
                                     dataset() may give its (x, y) batches
    """
    from envmatrix.options import RunOptions
    from envmatrix.report import documents, table
    from envmatrix.workflows.run import run

    result = run(flags.filled(RunOptions, given), TERMINAL, flags.command_line())
    TERMINAL.show(result, as_json, documents.table, table.render)
    return UNAVAILABLE if result.unmeasured else 0


@click.command(short_help="List the GPUs and drivers, here or on a cluster.")
@click.option("--refresh", is_flag=True, help="Look at the nodes that are remembered, too.")
@flags.with_default("--wait", defaults.WAIT, "For the queue.", metavar="TIME")
@flags.executor_options
@flags.as_json
def hosts(as_json: bool, **given: object) -> None:
    """On a cluster, a job of a second looks at each node, and what it finds is remembered.

    \b
    Example:
      envmatrix hosts --executor slurm --partition gpu
    """
    from envmatrix.options import HostsOptions
    from envmatrix.report import hosts as reporting
    from envmatrix.workflows.hosts import hosts

    result = hosts(flags.filled(HostsOptions, given), TERMINAL, flags.command_line())
    TERMINAL.show(result, as_json, reporting.document, reporting.render)


COMMANDS = (bisect, run, hosts)
