"""Completion, in real shells."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support.host import unavailable

TAB = {
    "bash": "source <(envmatrix completion bash); COMP_WORDS=(envmatrix $T);"
    'COMP_CWORD=$(wc -w <<< $T); _envmatrix_completion envmatrix; echo "${COMPREPLY[*]}"',
    "zsh": "compdef() { :; }; compadd() { print -l -- ${(P)@[-1]}; };"
    "_describe() { print -l -- ${${(P)3}%%:*}; }; source <(envmatrix completion zsh);"
    "words=(envmatrix ${=T}); CURRENT=$#words; _envmatrix_completion",
    "fish": 'envmatrix completion fish | source; complete -C "envmatrix $T" | cut -f 1',
}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("bis", "bisect"),
        ("bisect --from tf2.14.", "tf2.14.0 tf2.14.1"),
        ("bisect --from tf2.9 --prec", "--precision"),
        ("run tf2.9 --workload res", "resnet-50 resnet-110 resize.py"),
        ("run --matrix keras", "keras-2 keras-3"),
        ("registry token cr", "create"),
    ],
)
@pytest.mark.parametrize("shell", TAB)
def test_tab_completes_in_a_real_shell(cli, shell, typed, offered):
    if not shutil.which(shell):
        unavailable(f"{shell} is not installed")
    cli.write("resize.py", "")
    environ = cli.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    command = [shell, "-c", TAB[shell]]
    said = subprocess.check_output(command, cwd=cli.folder, env=environ | {"T": typed}, text=True)
    assert sorted(said.split()) == sorted(offered.split())
