"""One run of a user's command, inside a worker so that it cannot outlive us."""

from __future__ import annotations

import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from envmatrix.model import units
from envmatrix.model.measurement import AS_IS, Case, Command, Measurement, RoundPlan, WorkerSpec
from envmatrix.rounds import runtime
from envmatrix.rounds.worker import WEEK, Worker, WorkerFailure


def run(plan: RoundPlan, seat: WorkerSpec, case: Case, command: Command) -> Measurement:
    scratch = Path(seat.log).with_suffix(".tmp")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    variables = runtime.worker_variables(plan.gpu, plan.threads) | {"PYTHONUNBUFFERED": "1"}
    if case.precision != AS_IS:
        variables["ENVMATRIX_PRECISION"] = case.precision
    arguments = [
        argument.replace("{precision}", case.precision).replace("{tmp}", str(scratch))
        for argument in command.arguments
    ]
    try:
        with closing(
            Worker(seat.environment, seat.log, plan.folder, variables, [scratch], arguments)
        ) as worker:
            # The framework is imported only to see that it has the GPU.
            framework = seat.framework if plan.gpu else None
            started = runtime.start(
                worker, framework, seat.environment, plan.gpu, log=seat.log, timeout=plan.timeout
            )
            reply = worker.ask(
                "command",
                WEEK,
                arguments=arguments,
                extract=command.extract,
                warmup=command.warmup,
                samples=command.samples,
                patience=seat.startup_timeout,
            )
    except WorkerFailure as error:
        failure = error.failure
        name, _, detail = failure.reason.partition(": ")
        if name == "TimeoutError":
            reason = f"{detail} within {units.duration(seat.startup_timeout)}; see --timeout"
            failure = replace(failure, kind="timeout", reason=reason)
        elif name == "CommandFailed":
            failure = replace(failure, reason=detail)
        return Measurement(seat.stack, case, failure=failure)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return Measurement(
        seat.stack,
        case,
        tuple(reply["seconds"]),
        runtime=started,
        is_rate=reply["is_rate"],
        peak_bytes=reply["peak_bytes"] if plan.metric == "memory" else None,
    )
