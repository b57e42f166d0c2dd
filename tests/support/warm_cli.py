"""Running many commands in a row, without importing envmatrix anew for each."""

import gc
import importlib
import json
import os
import subprocess
import sys
from tempfile import TemporaryFile

from support.cli import Cli
from support.paths import ROOT, TESTS

_SLOW_IMPORTS = (
    "envmatrix.registry.client",
    "envmatrix.workflows.registry.sharing",
    "envmatrix.workflows.upgrade.workflow",
    "scipy.special",
)


class WarmCli(Cli):
    """Each command is the real one, in a process of its own, forked from one that has the imports.

    That process starts with the first command, so the library path must be set by then.
    """

    _parent = None

    def __call__(self, *arguments, code=0, **variables):
        if not self._parent:
            self._parent = subprocess.Popen(
                [sys.executable, "-m", __name__],
                env=self.environ | {"PYTHONPATH": f"{TESTS}:{ROOT / 'scripts'}"},
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
        asked = [list(map(str, arguments)), self.environ | variables]
        print(json.dumps(asked), file=self._parent.stdin, flush=True)
        exit_code, out, err = json.loads(self._parent.stdout.readline())
        assert "Traceback" not in err, err
        assert exit_code == code, out + err
        return subprocess.CompletedProcess(arguments, code, out, err)

    def close(self):
        if self._parent:
            self._parent.communicate()


def _serve():
    from envmatrix.cli import main

    for name in _SLOW_IMPORTS:
        importlib.import_module(name)
    gc.freeze()  # or each command would copy these objects, only to collect them as it exits
    for line in sys.stdin:
        arguments, environ = json.loads(line)
        with TemporaryFile("w+") as out, TemporaryFile("w+") as err:
            if not (child := os.fork()):
                os.dup2(out.fileno(), sys.stdout.fileno())
                os.dup2(err.fileno(), sys.stderr.fileno())
                os.environ.clear()
                os.environ.update(environ)
                sys.argv[1:] = arguments
                main()  # it exits
            exit_code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            out.seek(0)
            err.seek(0)
            print(json.dumps([exit_code, out.read(), err.read()]), flush=True)


if __name__ == "__main__":
    _serve()
