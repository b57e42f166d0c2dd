"""Real workers, on workloads that need no framework."""

import json
import signal
from itertools import groupby, pairwise
from pathlib import Path

import psutil
import pytest
from support.clock import notes
from support.host import CORES
from support.waiting import wait_for


@pytest.fixture
def gpu(cli, standins):
    cli.environ["LD_LIBRARY_PATH"] = str(standins["nvml"])
    cli.environ.pop("CUDA_VISIBLE_DEVICES", None)


def by_case(document):
    return {(r["stack"][-1], r["workload"], r["precision"]): r for r in document["results"]}


def test_run_gives_times_and_speed_ups_with_intervals(cli, workload, stacks):
    work = workload("spend(0.03 * (precision == 'fp32')); print('noise'); return 1.0")
    result = by_case(cli.json("run", *stacks[:2], *work))["b", "work.py", "fp16"]
    assert result["interval"][0] <= result["seconds"] == pytest.approx(0.01, rel=0.01)
    assert result["speedup"] == pytest.approx(4)
    assert (result["rounds"], result["device"], result["loss_finite"]) == (3, "cpu", True)
    text = cli("run", stacks[0], *work).stdout
    assert text.startswith("Measured 1 stack. fp16 runs at 4.00x the speed of fp32.")
    assert "noise" not in text
    assert [run["answer"] for run in cli.json("list")["runs"]].count("2 of 2 measured") == 1


def test_workers_take_turns_on_one_core_and_the_others_are_stopped(cli, workload, stacks):
    cli.prefix = ("taskset", "-c", ",".join(map(str, CORES)))
    work = workload("note(STACK, os.getpid(), len(os.sched_getaffinity(0)))")
    cli("run", *stacks, *work, "--rounds", 2, "--threads", 1, "--precision", "fp32")
    assert len({pid for _, pid, _ in notes(cli)}) == 6
    turns = [stack for stack, _ in groupby(row[0] for row in notes(cli))]
    assert len(set(pairwise(turns))) == 6
    assert len(turns) > 40
    assert {cores for *_, cores in notes(cli)[-30:]} == {"1"}

    (cli.folder / "notes").unlink()
    spy = """note(STACK, os.getpid())
other = [row.split()[1] for row in open('notes') if row[0] != STACK]
if len(os.sched_getaffinity(0)) == 1 and other:
    while open(f'/proc/{other[-1]}/stat').read().split()[2] != 'T':
        time.sleep(0.01)"""
    cli("run", *stacks[:2], *workload(spy), "--rounds", 1, "--threads", 1, "--timeout", "60s")


@pytest.mark.parametrize(
    ("fault", "kind", "reason"),
    [
        ("raise ValueError('no halves')", "error", "ValueError: no halves"),
        ("sys.exit(3)", "error", "SystemExit: 3"),
        ("os.kill(os.getpid(), signal.SIGSEGV)", "crash", "signal 11"),
        ("time.sleep(999)", "timeout", "no answer within 8 s"),
        ("return float('nan')", "numerics", "not finite"),
    ],
)
def test_a_failure_is_a_result_and_the_rest_go_on(cli, workload, stacks, fault, kind, reason):
    work = workload(f"if (STACK, precision) == ('a', 'fp16'):\n    {fault}")
    results = by_case(cli.json("run", *stacks[:2], *work, "--rounds", 1, "--timeout", "8s"))
    failure = results.pop(("a", "work.py", "fp16"))["failure"]
    assert (failure["kind"], reason in failure["reason"]) == (kind, True)
    assert Path(failure["log"]).exists()
    assert [bool(result["seconds"]) for result in results.values()] == [True] * 3


def test_a_workload_imports_from_its_folder_and_the_working_folder(cli, plain):
    cli.write("near/beside.py", "")
    cli.write("server.py", "MINE = True")
    cli.write("near/w.py", "import beside\nfrom server import MINE\nmake_step = lambda p: int")
    results = cli.json("run", plain, "--workload", "near/w.py", "--rounds", 1)["results"]
    assert [result["failure"] for result in results] == [None, None]


def test_bisect_names_the_upgrade_and_the_next_command(cli, workload, ends):
    work = workload("spend(0.02 * ((STACK, precision) == ('b', 'fp16')))")
    found = cli.json("bisect", *ends, *work)
    (finding,) = found["findings"]
    assert (found["format"], found["verdict"], found["device"]) == (1, "regression", "cpu")
    assert (finding["kind"], finding["precision"], finding["precision_specific"]) == (
        "slower",
        "fp16",
        True,
    )
    assert finding["ratio"] == pytest.approx(3, rel=0.02)
    assert (finding["remedies"], found["rounds"] < 10) == ([], True)  # nothing new is left to try
    assert finding["before"] == found["last_good"] == found["stacks"][0]
    text = " ".join(cli("bisect", *ends, *work).stdout.split())
    assert text.startswith(f"Regression in {ends[3]}: work.py in fp16 is ")
    assert text.endswith(f"envmatrix shell {ends[1]} envmatrix pin --last-good")
    assert cli.json("bisect", *ends, *work, "--find", "fix")["verdict"] == "none"


def test_no_regression_says_what_it_ruled_out_and_that_fp16_never_paid(cli, workload, ends):
    found = cli.json("bisect", *ends, *workload("spend(0.02 * (precision == 'fp16'))"))
    assert (found["verdict"], found["findings"]) == ("none", [])
    assert found["ruled_out"] < 1.2
    assert "no upgrade makes work.py more than" in found["answer"]
    assert any("slower than fp32 all along" in note for note in found["notes"])


def test_a_slowdown_that_fp32_shares_is_only_partly_specific(cli, workload, ends):
    work = workload("spend((STACK == 'b') * {'fp32': 0.01, 'fp16': 0.02}[precision])")
    said = " ".join(cli("bisect", *ends, *work, "--no-causes").stdout.split())
    assert "Only part of this is specific to fp16" in said


def test_a_spent_budget_is_inconclusive_and_nothing_running_is_exit_4(cli, workload, ends):
    found = cli.json("bisect", *ends, *workload("pass"), "--budget", "0.001s", code=3)
    assert (found["verdict"], found["rounds"]) == ("inconclusive", 1)
    assert "KeyError" in cli("bisect", *ends, *workload("{}[1]"), code=4).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_worker_outlives_envmatrix(cli, workload, stacks, number):
    hang = "if STACK == 'b': subprocess.Popen(['sleep', '999']); note('hung'); time.sleep(999)"
    running = cli.start("run", *stacks, *workload(hang))
    wait_for(lambda: notes(cli))
    children = psutil.Process(running.pid).children(recursive=True)
    assert len(children) >= 3
    running.send_signal(number)
    _, err = running.communicate()
    assert running.returncode == (-number if number == signal.SIGKILL else 130)
    assert "Traceback" not in err
    wait_for(lambda: all(not c.is_running() or c.status() == "zombie" for c in children), 20)


COMPANY = """note(os.getpid())
company = sum(os.path.exists(f'/proc/{pid}') for pid in set(open('notes').read().split())) - 1
"""


def test_a_slowdown_from_sharing_the_gpu_is_not_blamed(cli, gpu, workload, ends):
    found = cli.json("bisect", *ends, *workload(COMPANY + "spend(0.02 * company * (STACK == 'b'))"))
    assert (found["device"], found["gpu"]["driver"], found["verdict"]) == (
        "gpu",
        "535.104.05",
        "none",
    )
    assert any("not with each worker alone" in note for note in found["notes"])
    real = cli.json("bisect", *ends, *workload("spend(0.02 * (STACK == 'b'))"))
    assert real["verdict"] == "regression"


@pytest.mark.parametrize(
    ("setting", "most"), [({}, 2), ({"STANDIN_GIB": 12}, 1), ({"STANDIN_COMPUTE_MODE": 3}, 0)]
)
def test_only_as_many_workers_as_fit_share_a_gpu(cli, gpu, workload, stacks, setting, most):
    work = workload(COMPANY + "print('company', company, os.environ['CUDA_VISIBLE_DEVICES'])")
    found = cli.json("run", *stacks, *work, "--rounds", 1, CUDA_VISIBLE_DEVICES=1, **setting)
    logs = "".join(log.read_text() for log in cli.home.glob("state/runs/*/*.log"))
    assert max(logs.splitlines()) == f"company {most} GPU-stand-in-1"
    assert any("in groups" in note for note in found["notes"]) == (most < 2)


@pytest.mark.parametrize("error", ["MemoryError", "RuntimeError('cuDNN failed to start')"])
def test_running_out_of_memory_together_is_not_a_finding(cli, gpu, workload, ends, error):
    work = workload(COMPANY + f"if company and STACK == 'b': raise {error}")
    found = cli.json("bisect", *ends, *work)
    assert (found["verdict"], found["findings"]) == ("none", [])
    assert any("one after another" in note for note in found["notes"])


def test_a_driver_that_this_host_lacks_is_not_measured(cli, gpu, workload, plain):
    both = (f"{plain},driver=535", f"{plain},driver=580")
    results = cli.json("run", *both, *workload("pass"), "--rounds", 1, code=4)["results"]
    assert results[0]["loaded"]["driver"] == "535.104.05"
    assert results[-1]["failure"]["reason"] == "it needs driver 580, and this host has 535.104.05"


def test_a_broken_driver_is_never_a_quiet_cpu_run(cli, gpu, workload, plain):
    assert "reboot" in cli("run", plain, *workload("pass"), STANDIN_INIT_ERROR=18, code=4).stderr
    hidden = cli(
        "run", plain, *workload("pass"), "--device", "gpu", CUDA_VISIBLE_DEVICES="", code=4
    )
    assert "no NVIDIA GPU" in hidden.stderr


def test_a_secret_variable_reaches_the_worker_and_no_file(cli, workload, plain):
    work = workload("assert len(os.environ['HF_TOKEN']) == 6")
    done = cli("run", f"{plain},HF_TOKEN=s3cr3t", *work, "--rounds", 1, "--json")
    assert json.loads(done.stdout)["results"][0]["failure"] is None
    written = "".join(path.read_text() for path in cli.home.rglob("*") if path.is_file())
    assert "s3cr3t" not in done.stdout + done.stderr + written


def test_peak_memory_can_regress(cli, workload, ends):
    work = workload("bytearray(b'x') * (90_000_000 if (STACK, precision) == ('b', 'fp16') else 1)")
    found = cli.json("bisect", *ends, *work, "--metric", "memory", "--no-causes")
    (finding,) = found["findings"]
    assert (finding["kind"], finding["precision_specific"], finding["causes"]) == (
        "memory",
        True,
        [],
    )
    peaks = [result["peak_bytes"] for result in found["results"]]
    assert peaks[3] - peaks[1] == pytest.approx(90e6, rel=0.05)


def test_a_loss_that_leaves_the_controls_is_a_finding(cli, workload, ends):
    work = workload("return {'a': 1.01, 'b': 3.0}[STACK] if precision == 'fp16' else 1.0")
    (finding,) = cli.json("bisect", *ends, *work)["findings"]
    assert (finding["kind"], finding["causes"][0]["component"]) == ("numerics", "MY_STACK")
    assert "200% away" in finding["failure"]["reason"]
    always = workload("return 3.0 if precision == 'fp16' else 1.0")
    assert cli.json("bisect", *ends, *always)["verdict"] == "none"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_resumes_and_a_finished_run_is_never_reused(cli, workload, plain, number):
    pause = "len(set(open('notes'))) == 3 and os.path.exists('pause') and time.sleep(999)"
    command = ("run", plain, *workload(f"note(os.getpid())\n{pause}"), "--rounds", 4)
    cli.write("pause", "")
    first = cli.start(*command)
    wait_for(lambda: len({pid for (pid,) in notes(cli)}) == 3)
    first.send_signal(number)
    first.communicate()
    (cli.folder / "pause").unlink()
    resumed = cli.json(*command)
    assert (resumed["rounds"], len({pid for (pid,) in notes(cli)})) == (4, 5)
    assert cli.json(*command)["run"] != resumed["run"]
    assert len({pid for (pid,) in notes(cli)}) == 9


def test_a_run_is_not_resumed_once_its_workload_has_changed(cli, workload, plain):
    first = cli.start("run", plain, *workload("note('in'); time.sleep(999)"))
    wait_for(lambda: notes(cli))
    first.kill()
    first.communicate()
    cli("run", plain, *workload("pass"))
    assert sorted(str(run["answer"]) for run in cli.json("list")["runs"]) == [
        "1 of 1 measured",
        "None",
    ]


def test_two_runs_on_one_device_take_turns(cli, workload, stacks):
    work = workload("note(STACK)\nwhile not os.path.exists('go'): time.sleep(0.01)")
    first = cli.start("run", stacks[0], *work, "--rounds", 1)
    wait_for(lambda: notes(cli))
    second = cli.start("run", stacks[1], *work, "--rounds", 1)
    assert "Waiting for another envmatrix" in second.stderr.readline()
    cli.write("go", "")
    assert [bool(process.communicate()[0]) for process in (first, second)] == [True, True]
    assert [stack for (stack,), _ in groupby(notes(cli))] == ["a", "b"]
