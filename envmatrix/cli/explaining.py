"""`doctor` and `report`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from envmatrix.cli import options as shared
from envmatrix.cli.request import Request
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import FAULT, UNAVAILABLE, BadInput


@click.command(cls=shared.Measuring, short_help="Find out why mixed precision is slow here.")
@shared.stack("name", metavar="[STACK]", required=False)
@click.option(
    "--log", type=shared.PATH, metavar="FILE", help="Only explain a saved log; - is stdin."
)
@click.option(
    "--steps",
    type=click.IntRange(1, 10_000_000),
    metavar="N",
    help="Follow the loss and its scale for this many steps.",
)
@shared.training
@shared.building
@shared.as_json
def doctor(name: str | None, log: Path | None, steps: int | None, **options: Any) -> int:
    """Check a stack (default: current) and, if you give one, a workload or an unmodified Keras
    script. Lists each finding with its evidence and a remedy, and exits 1 if any is a fault.

    \b
    Examples:
      envmatrix doctor
      envmatrix doctor tf2.15 --workload model.py --steps 5000
      envmatrix doctor -- python train.py
      envmatrix doctor --log slurm-1234.out
    """
    from envmatrix.report import diagnosis, documents
    from envmatrix.workflows.doctor import diagnose

    has_work = options["workloads"] or options["command"]
    if log and (name or has_work or steps):
        raise BadInput("--log only reads a file", "leave the stack and the workload out")
    if steps and not has_work:
        raise BadInput("--steps needs a workload", "add --workload FILE, or a script after --")
    if log:
        result = diagnose.explain_log(Path("/dev/stdin") if str(log) == "-" else log)
    else:
        request = Request(options)
        stack, method = request.stack(name or "current"), request.method(standard=False)
        with request.measuring() as workspace:
            result = diagnose.doctor(workspace, stack, method, steps, request.line)
    TERMINAL.show(result, options["as_json"], documents.diagnosis, diagnosis.render)
    return FAULT if result.faults else UNAVAILABLE if result.obstacle else 0


@click.command(short_help="Write a run, a bisect or a diagnosis as one page.")
@click.argument("run", metavar="[RUN]", required=False)
@shared.output("FILE.html (default: envmatrix-RUN.html), FILE.md, or - for Markdown on stdout.")
@shared.as_json
def report(run: str | None, output: Path | None, as_json: bool) -> None:
    """Write the last run, or one that `envmatrix list` names, as a self-contained page or as
    Markdown for a bug report. User names, home folders and credentials are left out.

    \b
    Example:
      envmatrix report -o bug.md
    """
    from envmatrix.report import documents
    from envmatrix.store.home import Home
    from envmatrix.workflows import report

    if str(output) == "-":
        TERMINAL.print(report.text(Home.default(), run, "md").rstrip())
        return
    TERMINAL.show(
        report.write(Home.default(), run, output),
        as_json,
        lambda done: documents.HEAD | {"run": done[0], "file": str(done[1])},
        lambda done: f"Wrote run {done[0]} to {done[1]}.",
    )


COMMANDS = (doctor, report)
