"""`bisect` and `run`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from envmatrix.cli import options as shared
from envmatrix.cli.request import Request
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import INCONCLUSIVE, UNAVAILABLE, BadInput
from envmatrix.model import units

if TYPE_CHECKING:
    from envmatrix.model.results import Bisection, Table


@click.command(
    cls=shared.Measuring, short_help="Find the release at which training got slower, or broke."
)
@shared.stack("--from", "first", help="The older end of the range.")
@shared.stack("--to", "last", help="The newer end.")
@shared.matrix
@click.option(
    "--find",
    type=click.Choice(["regression", "fix"], case_sensitive=False),
    default="regression",
    show_default=True,
    help="A fix is a step that is faster, or starts to work.",
)
@shared.threshold
@shared.quantity(
    "--budget",
    units.parse_duration,
    "TIME",
    "Start no round after this much measuring.",
    default="10m",
)
@click.option(
    "--no-causes", is_flag=True, help="Stop at the release: no patches, causes or remedies."
)
@shared.measuring
@shared.building
@shared.as_json
def bisect(**options: Any) -> int:
    """Measure every release from one stack to another, and name each step that is slower or
    starts to fail, the component that caused it, and a remedy that was tried.

    \b
    Examples:
      envmatrix bisect --from tf2.9 --to tf2.14
      envmatrix bisect --from tf2.9 --to current --workload model.py
      envmatrix bisect --from tf2.9 --to tf2.14 --extract keras -- python fit.py
    """
    from envmatrix.report import documents, verdict

    result, flags = bisected(request := Request(options)), request.dependency_flags
    TERMINAL.show(
        result, options["as_json"], documents.bisection, lambda r: verdict.render(r, flags)
    )
    if result.verdict.answer != "inconclusive":
        return 0
    return INCONCLUSIVE if result.verdict.undecided or result.is_cut_short else UNAVAILABLE


def bisected(request: Request) -> Bisection:
    from envmatrix.workflows import stacks
    from envmatrix.workflows.bisect import release_range
    from envmatrix.workflows.bisect.workflow import Goal, bisect

    options, method = request.options, request.method()
    start = None if options["first"] is None else request.stack(options["first"], "--from")
    stop = None if options["last"] is None else request.stack(options["last"], "--to")
    goal = Goal(options["find"], options["threshold"], options["budget"], not options["no_causes"])
    with request.measuring() as workspace:
        if options["matrix"]:
            matrix = stacks.of_matrix(options["matrix"], request.dependencies, request.progress)
            path = release_range.through(matrix, start, stop)
        elif start and stop:
            path = release_range.between(workspace.resolver, start, stop)
        else:
            raise BadInput("a bisect needs two ends", "give --from and --to, or --matrix FILE")
        return bisect(workspace, path, method, goal, request.line)


@click.command(
    cls=shared.Measuring, short_help="Benchmark stacks: step time, and speed-up over fp32."
)
@shared.stack("names", metavar="[STACK]...", nargs=-1)
@shared.matrix
@click.option(
    "--rounds",
    type=click.IntRange(1, 1000),
    default=3,
    metavar="N",
    show_default=True,
    help="More rounds give narrower intervals.",
)
@shared.measuring
@shared.building
@shared.as_json
def run(**options: Any) -> int:
    """Time training steps in each stack, at fp32 and at a lower precision.

    \b
    Example:
      envmatrix run tf2.14 tf2.17 --workload conv --workload model.py

    \b
    A workload file defines one of these:
      def make_step(precision): ...  returns a function that takes one step
      def model(): ...               returns a Keras model or a torch Module;
                                     dataset() may give its (x, y) batches
    """
    from envmatrix.report import documents, table

    result = measured(Request(options))
    TERMINAL.show(result, options["as_json"], documents.table, table.render)
    return UNAVAILABLE if result.unmeasured else 0


def measured(request: Request) -> Table:
    from envmatrix.workflows.run import run

    stacks, method = request.stacks(), request.method()
    with request.measuring() as workspace:
        return run(workspace, stacks, method, request.options["rounds"], request.line)


@click.command(short_help="List the GPUs and drivers, here or on a cluster.")
@click.option("--refresh", is_flag=True, help="Look at the nodes that are remembered, too.")
@shared.quantity("--wait", units.parse_duration, "TIME", "For the queue.", default="10m")
@shared.clustering
@shared.as_json
def hosts(refresh: bool, wait: float, **options: Any) -> None:
    """On a cluster, a job of a second looks at each node, and what it finds is remembered.

    \b
    Example:
      envmatrix hosts --executor slurm --partition gpu
    """
    from envmatrix.model.cluster import Hosts
    from envmatrix.report import hosts as reporting

    request = Request(options | {"device": "auto"})
    with request.cluster() as cluster:
        result = (
            cluster.survey(wait, refresh=refresh)
            if cluster
            else Hosts((request.workspace.site,), {})
        )
    TERMINAL.show(result, options["as_json"], reporting.document, reporting.render)


COMMANDS = (bisect, run, hosts)
