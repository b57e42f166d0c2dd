"""Commands as workloads."""

from pathlib import Path

import psutil
import pytest
from support.clock import notes

from envmatrix.probe.command import KerasProgress, Pattern

ENDLESS = """
import os, sys
from settings import PRECISION
with open("notes", "a") as file:
    print(os.environ["MY_STACK"], PRECISION, os.getpid(), repr(os.listdir(sys.argv[1])), file=file)
open(os.path.join(sys.argv[1], "checkpoint"), "w").close()
rate = 500 if (os.environ["MY_STACK"], PRECISION) == ("b", "fp16") else 1500
print("warm-up: 1 images/s\\nwarm-up: 2 images/s")
while True:
    print(f"loss 0.3, {rate + os.getpid() % 5:,} images/s")
"""


def test_an_endless_command_is_sampled_stopped_and_run_in_abba_order(cli, ends):
    cli.write("train.py", ENDLESS)
    cli.write("settings.py", "import os\nPRECISION = os.environ['ENVMATRIX_PRECISION']")
    command = ("--extract", r"([\d,]+) images/s", "--", "python", "train.py", "{tmp}")
    done = cli("bisect", *ends, "--no-causes", *command)
    assert done.stderr.startswith("The command will run at least 16 times")
    assert "train.py in fp16 is " in " ".join(done.stdout.split())
    runs = notes(cli)
    assert "".join(stack for stack, precision, *_ in runs[:8] if precision == "fp16") == "abba"
    assert {left for *_, left in runs} == {"[]"}
    assert not list(cli.home.rglob("checkpoint"))
    assert not any(psutil.pid_exists(int(pid)) for _, _, pid, _ in runs)
    (finding,) = cli.json("bisect", *ends, *command)["findings"]
    assert (finding["ratio"], finding["precision_specific"]) == (pytest.approx(3, rel=0.02), True)
    assert finding["causes"][0]["component"] == "MY_STACK"


def test_a_command_that_never_reads_the_precision_is_not_compared_with_fp32(cli, plain):
    found = cli.json(
        "run", plain, "--rounds", 2, "--", "python", "-c", "import time; time.sleep(0.2)"
    )
    (result,) = found["results"]
    assert (found["precision"], result["precision"], result["speedup"]) == (None, None, None)
    assert result["seconds"] > 0.2
    assert any("ran as it is" in note for note in found["notes"])
    given = cli.json("run", plain, "--rounds", 1, "--", "echo", "{precision}")
    assert [result["precision"] for result in given["results"]] == ["fp32", "fp16"]


@pytest.mark.parametrize(
    ("words", "kind", "reason"),
    [
        (["--", "python", "-c", "1 / 0"], "error", "ZeroDivisionError: division by zero"),
        (["--", "no-such-program"], "error", "cannot run no-such-program"),
        (["--extract", "(x)", "--", "echo"], "error", "found no number"),
        (["--timeout", "3s", "--", "sleep", "999"], "timeout", "no end within 3 s"),
    ],
)
def test_a_command_that_fails_is_a_result(cli, plain, words, kind, reason):
    (result,) = cli.json("run", plain, "--rounds", 1, *words, code=4)["results"]
    assert (result["failure"]["kind"], reason in result["failure"]["reason"]) == (kind, True)
    assert Path(result["failure"]["log"]).exists()


@pytest.mark.parametrize(
    ("pattern", "line", "seconds"),
    [
        (r"([\d.]+) images/s", "step 3: 250.0 images/s", 0.004),
        (r"images/sec: (\S+)", "10 images/sec: 1,250.0 +/- 0.1", 0.0008),
        (r"([\d.]+)it/s", "5/9 [00:01<00:01, 4.00it/s]", 0.25),
        (r"([\d.]+)s/it", "5/9 [00:01<00:01, 4.00s/it]", 4),
        (r"throughput=(\d+)", "loss=0.1 throughput=50", 0.02),
        (r"([\d.]+) samples per second", "20 samples per second", 0.05),
        (r"(\d+)ms/step", "3s 25ms/step - 100 images/s", 0.025),
        (r"took ([\d.e-]+)", "90 images/s, took 1.5e-2", 0.015),
        (r"time: \S+", "time: 850us", 0.00085),
        (r"time: (\S+)", "time: nan", None),
    ],
)
def test_a_number_is_a_time_or_a_rate_by_what_stands_next_to_it(pattern, line, seconds):
    assert Pattern(pattern).seconds(line, now=0) == pytest.approx(seconds)


@pytest.mark.parametrize(
    "bar",
    ["{}/100 [==>.......] - ETA: 3s - loss: 0.5", " {}/100 ━━━━━━━━ 3s 31ms/step - loss: 0.5"],
)
def test_keras_steps_are_timed_by_when_they_are_shown(bar):
    reader = KerasProgress()
    shown = [(1, 9.0), (3, 9.1), (6, 9.4), (100, 30.0), (1, 31.0), (2, 31.2)]
    found = [reader.seconds(bar.format(step), now) for step, now in shown]
    assert found == pytest.approx([None, 0.05, 0.1, None, None, 0.2])
    assert reader.seconds("100/100 - 2s - loss: 0.5 - 2s/epoch - 23ms/step", 40) == 0.023
