"""`doctor` and `report`."""

from __future__ import annotations

from pathlib import Path

import click

from envmatrix.cli import flags
from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import FAULT, UNAVAILABLE


@click.command(cls=flags.MeasuringCommand, short_help="Find out why mixed precision is slow here.")
@flags.stack("stack", metavar="[STACK]", required=False)
@click.option(
    "--log", type=flags.PATH, metavar="FILE", help="Only explain a saved log; - is stdin."
)
@click.option("--steps", metavar="N", help="Follow the loss and its scale for this many steps.")
@flags.training_options
@flags.as_json
def doctor(as_json: bool, **given: object) -> int:
    """Check a stack (default: current) and, if you give one, a workload or an unmodified script
    or notebook. Lists each finding with its evidence and a remedy, and exits 1 if any is a fault.

    \b
    Examples:
      envmatrix doctor
      envmatrix doctor tf2.15 --workload model.py --steps 5000
      envmatrix doctor --workload train.py
      envmatrix doctor -- python train.py --batch-size 64
      envmatrix doctor --log slurm-1234.out
    """
    from envmatrix.options import DoctorOptions
    from envmatrix.report import diagnosis, documents
    from envmatrix.workflows.doctor.workflow import doctor

    result = doctor(flags.filled(DoctorOptions, given), TERMINAL, flags.command_line())
    TERMINAL.show(result, as_json, documents.diagnosis, diagnosis.render)
    if result.faults:
        return FAULT
    return UNAVAILABLE if result.obstacle else 0


@click.command(short_help="Write a run, a bisect or a diagnosis as one page.")
@click.argument("run", metavar="[RUN]", required=False)
@flags.output("FILE.html (default: envmatrix-RUN.html), FILE.md, or - for Markdown on stdout.")
@flags.as_json
def report(run: str | None, output: Path | None, as_json: bool) -> None:
    """Write the last run, or one that `envmatrix list` names, as a self-contained page or as
    Markdown for a bug report. User names, home folders and credentials are left out.

    \b
    Example:
      envmatrix report -o bug.md
    """
    from envmatrix.report import documents
    from envmatrix.workflows import report

    if str(output) == "-":
        TERMINAL.print(report.markdown(run).rstrip())
        return
    written = report.write(run, output)
    if as_json:
        TERMINAL.print_json(documents.HEAD | {"run": written.run, "file": str(written.file)})
    else:
        TERMINAL.print(f"Wrote run {written.run} to {written.file}.")


COMMANDS = (doctor, report)
