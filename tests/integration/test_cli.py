"""How the command refuses bad input, and how it shows errors."""

import os
import pty
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bisect --from tf2.14 --to tf2.9", "hint: use --from tf2.9 --to tf2.14"),
        ("bisect --from tf2.9@2024-02-01 --to tf2.9@2023-02-01", "reversed"),
        ("bisect --from tf2.9 --to tf2.16.0", "error: --to: there is no TensorFlow 2.16.0"),
        ("bisect --from tf2.9", "needs two ends"),
        ("bisect --from tf2.9 --to tf2.14 --threshold 1.5", "--threshold: cannot read"),
        ("bisect --from tf2.9 --to tf2.14 --budget 0s", "above zero"),
        ("bisect --matrix cuda-11 --from tf2.9", "has no stack like tf2.9"),
        ("run tf2.12,cudnn=8.1", "tf2.12,cudnn=8.1: cuDNN 8.1 is too old"),
        ("run tf2.9 --workload dens", "did you mean dense?"),
        ("run tf2.9 --workload missing.py", "cannot read missing.py"),
        ("run tf2.9 --workload broken.py", "broken.py:2:"),
        ("run tf2.9 --workload empty.py", "neither make_step"),
        ("run py3.10", "no framework"),
        ("run", "no stack"),
        ("bisect tf2.9 tf2.14", "stacks go after --from"),
        ("doctor python empty.py", "a command goes after --"),
        ("doctor -- empty.py", "-- python empty.py"),
        ("sync vision/base@stable", "registry:vision/base@stable"),
        ("registry login 127.0.0.1:8470", "https://"),
        ("build tf2.9 -e .", "not a Python project"),
        ("build tf2.9 -r missing.txt", "cannot read missing.txt"),
        ("build empty.py", "is code, not a stack"),
        ("build .", "no bin/python"),
        ("matrix cuda11", "did you mean cuda-11?"),
    ],
)
def test_bad_input_is_exit_2_before_anything_is_downloaded(cli, arguments, message):
    cli.write("broken.py", "\ndef make_step(:\n")
    cli.write("empty.py", "")
    done = cli(*arguments.split(), code=2)
    assert message in done.stderr
    assert done.stdout == ""
    assert not (cli.home / "cache").exists()


def test_an_end_that_lacks_the_framework_is_refused_at_once(cli, plain):
    assert "has no tensorflow" in cli("bisect", "--from", "tf2.15", "--to", plain, code=2).stderr


def test_errors_wrap_in_a_terminal_and_stay_one_line_in_a_file(cli):
    piped = cli("registry", "list", code=2).stderr
    assert max(map(len, piped.splitlines())) > 80
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "envmatrix", "registry", "list"]
    subprocess.run(command, env=cli.environ | {"COLUMNS": "80"}, stderr=theirs)
    shown = os.read(ours, 9999).decode()
    assert max(map(len, shown.splitlines())) <= 80
    assert shown.split()[1:] == piped.split()[1:]


def test_a_home_that_cannot_be_written_is_exit_4(cli):
    blocked = cli.write("file", "")
    assert "ENVMATRIX_HOME" in cli("build", "tf2.9", code=4, ENVMATRIX_HOME=blocked).stderr
