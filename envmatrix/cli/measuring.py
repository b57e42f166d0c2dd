"""`bisect` and `run`."""

from __future__ import annotations

from typing import Any

import click

from envmatrix.cli import options as shared
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import INCONCLUSIVE, UNAVAILABLE, BadInput
from envmatrix.model import units


@click.command(
    cls=shared.Measuring, short_help="Find the release at which training got slower, or broke."
)
@click.option("--from", "first", metavar="STACK", help="The older end of the range.")
@click.option("--to", "last", metavar="STACK", help="The newer end.")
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
def bisect(first: str | None, last: str | None, matrix: str | None, **options: Any) -> int:
    """Measure every release from one stack to another, and name each step that is slower or
    starts to fail, the component that caused it, and a remedy that was tried.

    \b
    Examples:
      envmatrix bisect --from tf2.9 --to tf2.14
      envmatrix bisect --from tf2.9 --to current --workload model.py
      envmatrix bisect --from tf2.9 --to tf2.14 --extract keras -- python fit.py
    """
    from envmatrix.report import documents, verdict
    from envmatrix.workflows import route, stacks
    from envmatrix.workflows.bisect import Goal, bisect

    dependencies, method = shared.dependencies(options), shared.method(options)
    start = None if first is None else stacks.named(first, dependencies, TERMINAL, "--from")
    stop = None if last is None else stacks.named(last, dependencies, TERMINAL, "--to")
    goal = Goal(options["find"], options["threshold"], options["budget"], not options["no_causes"])
    with shared.measuring_in(options) as workspace:
        if matrix:
            path = route.through(stacks.of_matrix(matrix, dependencies, TERMINAL), start, stop)
        elif start and stop:
            path = route.between(workspace.resolver, start, stop)
        else:
            raise BadInput("a bisect needs two ends", "give --from and --to, or --matrix FILE")
        result = bisect(workspace, path, method, goal, shared.command_line())
    flags = shared.dependency_flags(options)
    TERMINAL.show(
        result, options["as_json"], documents.bisection, lambda r: verdict.render(r, flags)
    )
    if result.verdict.answer != "inconclusive":
        return 0
    return INCONCLUSIVE if result.verdict.undecided or result.is_cut_short else UNAVAILABLE


@click.command(
    cls=shared.Measuring, short_help="Benchmark stacks: step time, and speed-up over fp32."
)
@click.argument("names", metavar="[STACK]...", nargs=-1)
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
def run(names: tuple[str, ...], matrix: str | None, rounds: int, **options: Any) -> int:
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
    from envmatrix.workflows import stacks
    from envmatrix.workflows.run import run

    chosen = stacks.chosen(names, matrix, shared.dependencies(options), TERMINAL)
    method = shared.method(options)
    with shared.measuring_in(options) as workspace:
        result = run(workspace, chosen, method, rounds, shared.command_line())
    TERMINAL.show(result, options["as_json"], documents.table, table.render)
    return UNAVAILABLE if result.unmeasured else 0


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

    workspace = shared.workspace({"device": "auto"})
    with shared.cluster(options, workspace) as cluster:
        result = cluster.survey(wait, refresh) if cluster else Hosts((workspace.site,), {})
    TERMINAL.show(result, options["as_json"], reporting.document, reporting.render)


COMMANDS = (bisect, run, hosts)
