"""From a command's options to the values that a workflow takes."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from envmatrix.cli.terminal import TERMINAL
from envmatrix.errors import BadInput
from envmatrix.model.progress import Progress
from envmatrix.model.secrets import redact_command

if TYPE_CHECKING:
    from envmatrix.executors.slurm.executor import SlurmExecutor
    from envmatrix.measure.benchmark_options import BenchmarkOptions
    from envmatrix.model.image import ContainerOptions
    from envmatrix.model.stack import Dependencies, Stack
    from envmatrix.workflows.workspace import Workspace


class Request:
    """One command, from the command line or from the Python API."""

    def __init__(
        self, options: dict[str, Any], progress: Progress = TERMINAL, words: Sequence[str] = ()
    ) -> None:
        self.options, self.progress = options, progress
        self.line = shlex.join(redact_command(words or sys.argv[1:]))

    def stack(self, name: str, option: str | None = None) -> Stack:
        from envmatrix.workflows import stacks

        return stacks.named(name, self.dependencies, self.progress, option)

    def stacks(self) -> list[Stack]:
        from envmatrix.workflows import stacks

        options = self.options
        return stacks.chosen(options["names"], options["matrix"], self.dependencies, self.progress)

    @cached_property
    def dependencies(self) -> Dependencies:
        from envmatrix.stacks.requirements import gather

        packages, files, folders = (
            self.options.get(key, ()) for key in ("packages", "requirements", "editable")
        )
        return gather(packages, files, folders, self.progress)

    @property
    def dependency_flags(self) -> list[str]:
        """What the user added to every stack, as they gave it, for a command that we suggest."""
        options = self.options
        flags = {"packages": "--with", "requirements": "-r", "editable": "-e"}
        flags |= {"mounts": "--mount", "passed": "--pass-env"}
        pairs = [(flag, value) for key, flag in flags.items() for value in options[key]]
        if options["backend"] != "venv":
            pairs += [("--backend", options["backend"]), ("--base", options["base"])]
        return [word for flag, value in pairs if value for word in (flag, str(value))]

    @cached_property
    def workspace(self) -> Workspace:
        from envmatrix.workflows.workspace import Workspace

        options = self.options
        return Workspace(
            self.progress,
            options.get("device", "cpu"),
            options.get("max_disk"),
            options.get("refresh", False),
            options.get("backend", "venv"),
            self._imaging(),
        )

    @contextmanager
    def measuring(self) -> Iterator[Workspace]:
        with self.cluster() as self.workspace.cluster:
            yield self.workspace

    @contextmanager
    def cluster(self) -> Iterator[SlurmExecutor | None]:
        from dataclasses import replace

        from envmatrix.workflows import settings

        options, saved = self.options, settings.read()
        given = {key: options[key] for key in vars(saved.slurm) if options[key]}
        if (options["executor"] or saved.executor) == "local":
            if given:
                flag = next(iter(given)).replace("_", "-")
                raise BadInput(f"--{flag} is for Slurm", "add --executor slurm")
            yield None
            return
        from envmatrix.executors.slurm.executor import connected, no_docker

        if self.workspace.backend_name == "docker":
            raise no_docker()
        chosen = replace(saved.slurm, **given | {"sbatch": saved.slurm.sbatch + options["sbatch"]})
        with connected(chosen, self.workspace.build_cache, self.line, self.progress) as executor:
            yield executor

    def method(self, standard: bool = True) -> BenchmarkOptions:
        """With no workload named, it is of the `standard` benchmark, or of nothing."""
        from envmatrix.measure import workloads
        from envmatrix.measure.benchmark_options import BenchmarkOptions
        from envmatrix.model.measurement import AS_IS, Command

        options = self.options
        precision = options["precision"]
        if not options["command"]:
            if options.get("extract"):
                raise BadInput("--extract needs a command", "add one, as in -- python train.py")
            chosen = (
                workloads.chosen(options["workloads"]) if standard or options["workloads"] else ()
            )
        elif options["workloads"]:
            raise BadInput("give --workload or a command, not both")
        else:
            if options["batch_size"]:
                raise BadInput("--batch-size cannot reach into a command", "pass it as an argument")
            reading = {
                key: options[key] for key in ("extract", "warmup", "samples") if key in options
            }
            command = Command(options["command"], **reading)
            chosen = (workloads.of_command(command),)
            precision = precision if workloads.reads_precision(command) else AS_IS
        limits = (options["threads"], options["timeout"])
        return BenchmarkOptions(
            chosen, precision, *limits, options.get("metric", "time"), options["batch_size"]
        )

    def _imaging(self) -> ContainerOptions:
        from envmatrix.model.image import REFERENCE, ContainerOptions, Mount, hides_the_image

        options = self.options
        base, mounts = options.get("base"), []
        if base and not (REFERENCE.fullmatch(base) or (base.isprintable() and Path(base).exists())):
            raise BadInput(
                "--base is not an image's name", "write it like ubuntu:22.04, with no password"
            )
        for text in options.get("mounts", ()):
            path = Path(re.sub(":r[ow]$", "", text)).expanduser().absolute()
            if not path.exists():
                raise BadInput(f"--mount: there is no {path}", "write it like /data or /data:ro")
            mounts.append(Mount(os.path.normpath(path), writable=not text.endswith(":ro")))
            if hides_the_image(mounts[-1].path):
                raise BadInput(
                    f"--mount: {path} would hide the image's own", "name a folder below it"
                )
        for name in options.get("passed", ()):
            if name not in os.environ:
                raise BadInput(
                    f"--pass-env: {name.partition('=')[0]} is not one of your variables",
                    "export it first, or give it in the stack, as in tf2.14,MY_NAME=1",
                )
        return ContainerOptions(base, tuple(mounts), options.get("passed", ()))
