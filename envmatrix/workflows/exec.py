"""Running a command or a shell inside a stack."""

from __future__ import annotations

import os
import shlex
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from uv import find_uv_bin

from envmatrix.backends.activation import activated
from envmatrix.backends.containers import launch
from envmatrix.errors import UNAVAILABLE, BadInput
from envmatrix.model.stack import Stack
from envmatrix.workflows.workspace import Workspace

# A start-up file that runs `conda init` or pyenv would put another Python first, so ours is put
# back after it. The values come by variable: none is ever part of the script.
_BASH_STARTUP = """[ -f ~/.bashrc ] && . ~/.bashrc
PATH="$ENVMATRIX_PATH:$PATH"
[ -n "$ENVMATRIX_LIBRARY_PATH" ] && export LD_LIBRARY_PATH="$ENVMATRIX_LIBRARY_PATH"
[ -n "$ENVMATRIX_PYTHONPATH" ] && export PYTHONPATH="$ENVMATRIX_PYTHONPATH" || unset PYTHONPATH
PS1='(${ENVMATRIX_STACK}) '"$PS1"
unset ENVMATRIX_PATH ENVMATRIX_LIBRARY_PATH ENVMATRIX_PYTHONPATH
"""
_ANY_SHELL = ("/bin/sh", "-c", "command -v bash >/dev/null && exec bash --norc || exec sh")


def enter(workspace: Workspace, stack: Stack, command: Sequence[str] | None) -> NoReturn:
    """Become the command, so that signals, the terminal and the exit code are its own."""
    lock = workspace.resolver.lock(stack)
    workspace.prefer_cpu_for(lock)
    device = workspace.device
    workspace.announce([lock])
    with workspace.backend.claim(lock, device) as claims:
        environment, own = workspace.backend.build(lock, device), {"ENVMATRIX_STACK": lock.name}
        workspace.progress.status("")
        if command is None:
            workspace.progress.notice(f"Entering {lock.name}; leave with `exit`")
        if environment.container:
            own |= {"CUDA_VISIBLE_DEVICES": workspace.gpu.selector} if workspace.gpu else {}
            command, environ = launch.invocation(
                environment, command or _ANY_SHELL, str(Path.cwd()), own, fault_code=UNAVAILABLE
            )
        else:
            environ = activated(environment, os.environ) | own | {"ENVMATRIX_UV": find_uv_bin()}
            command = command or _shell(environ)
        for descriptor in claims:  # the environment is safe from `gc` for as long as it runs
            os.set_inheritable(descriptor, True)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these; others do not
            signal.signal(number, signal.SIG_DFL)
        try:
            os.execvpe(command[0], list(command), environ)
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", error)
            raise BadInput(
                f"cannot run {shlex.quote(command[0])} in {lock.name}: {reason}"
            ) from None


def _shell(environ: dict[str, str]) -> list[str]:
    shell = environ.get("SHELL") or "/bin/sh"
    if Path(shell).name != "bash" or not os.isatty(0):
        return [shell]
    environ["ENVMATRIX_PATH"] = environ["PATH"].removesuffix(f":{os.environ.get('PATH', '')}")
    environ["ENVMATRIX_LIBRARY_PATH"] = environ.get("LD_LIBRARY_PATH", "")
    environ["ENVMATRIX_PYTHONPATH"] = environ.get("PYTHONPATH", "")
    script, writer = os.pipe()
    os.write(writer, _BASH_STARTUP.encode())
    os.close(writer)
    os.set_inheritable(script, True)
    return [shell, "--rcfile", f"/dev/fd/{script}"]
