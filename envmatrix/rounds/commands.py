"""One run of a user's command, inside a worker so that it cannot outlive us."""

from __future__ import annotations

import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from envmatrix.model import units
from envmatrix.model.measurement import AS_IS, Command, Failure, Measurement, RoundPlan, WorkerSpec
from envmatrix.rounds import protocol, runtime
from envmatrix.rounds.worker import NO_TIMEOUT, Worker, WorkerFailure


def run_command(plan: RoundPlan, spec: WorkerSpec, command: Command) -> Measurement:
    """Measure the one case that `spec` has."""
    (case,) = spec.cases
    scratch = Path(spec.log).with_suffix(".tmp")
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    variables = runtime.worker_variables(plan.gpu, plan.threads) | {"PYTHONUNBUFFERED": "1"}
    if case.precision != AS_IS:
        variables["ENVMATRIX_PRECISION"] = case.precision
    arguments = tuple(
        argument.replace("{precision}", case.precision).replace("{tmp}", str(scratch))
        for argument in command.arguments
    )
    request = protocol.RunCommand(
        arguments=arguments,
        extract=command.extract,
        warmup=command.warmup,
        samples=command.samples,
        timeout=spec.startup_timeout,
    )
    try:
        worker = Worker(
            spec.environment,
            log=spec.log,
            folder=plan.folder,
            variables=variables,
            shared=[scratch],
            user_command=arguments,
        )
        with closing(worker):
            # The framework is imported only to see that it has the GPU.
            framework = spec.framework if plan.gpu else None
            started = runtime.start(worker, framework, plan.gpu, timeout=plan.timeout)
            reply = worker.ask(request, NO_TIMEOUT)
    except WorkerFailure as error:
        return Measurement(spec.stack, case, failure=_as_failure(error, request.timeout))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return Measurement(
        spec.stack,
        case,
        seconds=reply.seconds,
        runtime=started,
        is_rate=reply.is_rate,
        peak_bytes=reply.peak_bytes if plan.metric == "memory" else None,
    )


def _as_failure(error: WorkerFailure, timeout: float) -> Failure:
    if error.exception == protocol.TIMED_OUT:
        reason = f"{error.detail} within {units.duration(timeout)}; see --timeout"
        return replace(error.failure, kind="timeout", reason=reason)
    if error.exception == protocol.COMMAND_FAILED:
        return replace(error.failure, reason=error.detail)
    return error.failure
