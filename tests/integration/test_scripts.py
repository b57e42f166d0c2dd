"""Unmodified scripts as workers, with a made-up framework and a made-up clock."""

import json

import psutil
import pytest
from support import scripts
from support.clock import notes
from support.frameworks import full
from support.waiting import wait_for

ONCE = ("--rounds", 1)
ENDLESS = "while True:\n    toy.update()"


def only_result(cli, stack, *words, code=0):
    found = cli.json("run", stack, *ONCE, *words, code=code)
    (result,) = found["results"]
    return result | {"notes": " ".join(found["notes"])}


def test_a_slower_script_is_found_with_its_cause_and_its_data_loading_counts(cli, ends):
    body = """
def batches():
    while True:
        toy.spend(0.02 if toy.STACK == "b" else 0)
        yield
if __name__ == "__main__":
    toy.note(os.getpid())
    for batch in batches():
        toy.update(0.01)
"""
    found = cli.json("bisect", *ends, *scripts.write(cli, body))
    (finding,) = found["findings"]
    assert finding["ratio"] == pytest.approx(3, rel=0.02)
    assert finding["causes"][0]["component"] == "MY_STACK"
    assert found["precision"] is None
    # A script that was killed keeps its number until init has collected it.
    wait_for(lambda: not any(psutil.pid_exists(int(pid)) for (pid,) in notes(cli)), 30)


def test_mixed_precision_is_imposed_only_when_it_is_asked_for(cli, plain):
    script = scripts.write(cli, f"toy.note(toy.precision())\n{ENDLESS}")
    assert "ran as it is, in float32" in only_result(cli, plain, *script)["notes"]
    assert notes(cli) == [["fp32"]]
    results = cli.json("run", plain, *ONCE, *script, "--precision", "fp16")["results"]
    assert [result["dtype"] for result in results] == ["float32", "float16"]
    assert sorted(notes(cli)[1:]) == [["fp16"], ["fp32"]]


def test_a_script_that_is_mixed_by_itself_gets_its_control(cli, plain):
    body = """
toy.own_precision = "bf16"
while True:
    toy.update(0.01 if toy.precision() == "bf16" else 0.02)
"""
    found = cli.json("run", plain, *ONCE, *scripts.write(cli, body))
    assert [result["precision"] for result in found["results"]] == ["fp32", "bf16"]
    assert found["results"][1]["speedup"] == pytest.approx(2, rel=0.02)
    assert len(list(cli.home.glob("**/runs/*/run.json"))) == 1


def test_a_script_that_the_control_breaks_is_measured_as_it_is(cli, plain):
    body = f"toy.own_precision = 'fp16'\nassert toy.precision() == 'fp16'\n{ENDLESS}"
    found = cli.json("run", plain, *ONCE, *scripts.write(cli, body))
    assert [result["dtype"] for result in found["results"]] == ["float16", "float16"]
    assert any("measured as it is, in float16" in note for note in found["notes"])


def test_a_script_that_reads_the_precision_sets_it_itself(cli, plain):
    scripts.write(cli, f"toy.note(sys.argv[1], toy.precision())\n{ENDLESS}")
    cli("run", plain, *ONCE, "--extract", "steps", "--", "python", "train.py", "{precision}")
    assert sorted(notes(cli)) == [["fp16", "fp32"], ["fp32", "fp32"]]


@pytest.mark.parametrize(
    "command",
    [
        full(("python", "-m", "train")),
        ("sh", "-c", "PYTHONPATH=. python train.py; touch evaluated"),
        ("timeout", "99", "python", "train.py"),
    ],
)
def test_the_loop_is_found_behind_a_launcher_which_goes_no_further(cli, plain, command):
    scripts.write(cli, "for step in range(40):\n    toy.update(0.03)")
    result = only_result(cli, plain, "--extract", "steps", "--", *command)
    assert result["seconds"] == pytest.approx(0.03, rel=0.02)
    assert not (cli.folder / "evaluated").exists()


@pytest.mark.parametrize(
    ("steps", "ending"),
    [
        (2, "open('result', 'w')"),
        full(5, "import pathlib; pathlib.Path('result').write_text('')"),
        (20, "toy.save('result')"),
        full(30, "os.system('touch result')"),
        (30, "input()"),
        full(30, "sys.exit()"),
        full(30, "os._exit(0)"),
    ],
)
def test_a_short_script_is_timed_and_stopped_before_it_saves(cli, plain, steps, ending):
    body = f"toy.update(5)\nfor step in range({steps - 1}):\n    toy.update(0.02)\n{ending}"
    result = only_result(cli, plain, *scripts.write(cli, body))
    assert result["seconds"] == pytest.approx(0.02, rel=0.02)
    assert f"ends after {steps} steps" in result["notes"]
    assert not (cli.folder / "result").exists()


def test_a_script_goes_on_past_its_checkpoints_which_are_not_saved(cli, plain):
    body = """
def train():
    for step in range(5):
        toy.update()
for epoch in range(8):
    train()
    toy.save("checkpoint")
    open("log", "a").write("epoch\\n")
"""
    assert "ends after 40 steps" in only_result(cli, plain, *scripts.write(cli, body))["notes"]
    assert not (cli.folder / "checkpoint").exists()


@pytest.mark.parametrize(
    "step",
    [
        "toy.update(0.01, optimizer=sys); toy.update(0.02, optimizer=os)",
        "toy.update(0.12, count=4)",
        "toy.predict(0.02); toy.update(0.01)",
        "toy.predict(0.03)",
    ],
)
def test_a_step_is_a_whole_turn_of_the_loop(cli, plain, step):
    result = only_result(cli, plain, *scripts.write(cli, f"for _ in range(400):\n    {step}"))
    assert result["seconds"] == pytest.approx(0.03, rel=0.02)
    assert ("timed by its model's calls" in result["notes"]) == ("update" not in step)


@pytest.mark.parametrize(
    ("fault", "kind", "reason"),
    [
        ("raise ValueError('bad batch')", "error", "ValueError: bad batch"),
        ("sys.exit('diverged')", "error", "it exited with status 1: diverged"),
        ("os.abort()", "crash", "it was killed by signal 6"),
        ("toy.update(loss=float('nan'), count=99)", "numerics", "the loss is not finite"),
    ],
)
@pytest.mark.parametrize("at", [full(0), 5])
def test_a_script_that_fails_is_a_result(cli, plain, fault, kind, reason, at):
    body = f"for step in range(999):\n    if step >= {at}: {fault}\n    else: toy.update()"
    failure = only_result(cli, plain, *scripts.write(cli, body), code=4)["failure"]
    assert (failure["kind"], failure["reason"]) == (kind, reason)


@pytest.mark.parametrize(
    ("body", "reason"),
    [("print(1)", "it ended without a training step"), full("time.sleep(999)", "no framework")],
)
def test_a_bisect_says_at_once_that_there_is_no_loop(cli, ends, body, reason):
    script = scripts.write(cli, f"toy.note(1)\n{body}")
    done = cli("bisect", *ends, *script, "--timeout", "10s", code=2)
    said = " ".join(done.stderr.split())
    assert "no training loop was found in train.py" in said
    assert reason in said
    assert "-- python train.py" in said
    assert len(notes(cli)) == 2


def test_loaders_and_the_other_precision_are_stopped_while_a_script_takes_its_turn(cli, plain):
    body = """
import multiprocessing, pathlib
loader = multiprocessing.Process(target=time.sleep, args=[999], daemon=True)
loader.start()
pathlib.Path(f"{toy.precision()}.pids").write_text(f"{os.getpid()} {loader.pid}")
other = pathlib.Path("fp32.pids" if toy.precision() == "fp16" else "fp16.pids")

def states():
    stats = [pathlib.Path(f"/proc/{pid}/stat").read_text() for pid in other.read_text().split()]
    return [stat.split()[2] for stat in stats]

for step in range(999):
    toy.update()
    if step == 40:
        for attempt in range(500):  # a signal takes a moment to arrive
            if states() != ["T", "T"]:
                time.sleep(0.01)
        toy.note(*states())
"""
    cli("run", plain, *ONCE, *scripts.write(cli, body), "--precision", "fp16")
    assert notes(cli) == [["T", "T"], ["T", "T"]]


@pytest.mark.full
def test_a_script_that_distributes_runs_alone(cli, ends):
    script = scripts.write(cli, f"toy.distribute()\n{ENDLESS}")
    found = cli.json("run", ends[1], ends[3], *ONCE, *script)
    assert any("it ran alone" in note for note in found["notes"])


def test_a_notebook_runs_in_its_own_folder(cli, plain):
    scripts.write(cli, "")
    (cli.folder / "work").mkdir()
    (cli.folder / "toy.py").rename(cli.folder / "work" / "toy.py")
    sources = ["!touch shell\n%env PAUSE=0.04\nimport os, toy", "%%time\nwhile True:\n"]
    sources[1] += "    toy.update(float(os.environ['PAUSE']))"
    cells = [{"cell_type": "code", "source": source} for source in sources]
    cli.write("work/train.ipynb", json.dumps({"cells": cells}))
    result = only_result(cli, plain, "--workload", "work/train.ipynb")
    assert result["seconds"] == pytest.approx(0.04, rel=0.02)
    assert not list(cli.folder.rglob("shell"))


def test_a_script_that_misses_the_checkpoint_that_was_skipped_has_not_failed(cli, plain):
    body = """
for fold in range(5):
    for step in range(30):
        toy.update()
    toy.save("best")
    open("best").read()
"""
    result = only_result(cli, plain, *scripts.write(cli, body))
    assert result["seconds"] == pytest.approx(0.01, rel=0.02)
    assert "after a skipped save" in result["notes"]


@pytest.mark.full
def test_a_faster_stack_is_not_blamed_for_reaching_a_slower_loop(cli, ends):
    body = """
for step in range(120):
    toy.update(0.002 if toy.STACK == "a" else 0.0005)
toy.new_model()
while True:
    toy.update(0.1)
"""
    assert cli.json("bisect", *ends, *scripts.write(cli, body))["findings"] == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("metric", "body"),
    [
        ("startup", f"time.sleep(3 if toy.STACK == 'b' else 0)\n{ENDLESS}"),
        (
            "leak",
            f"kept = []\n{ENDLESS}\n    if toy.STACK == 'b': kept.append(os.urandom(1<<19))",
        ),
    ],
)
def test_a_script_is_judged_by_other_metrics(cli, ends, metric, body):
    script = scripts.write(cli, body)
    found = cli.json("bisect", *ends, *script, "--metric", metric, "--no-causes")
    assert [finding["kind"] for finding in found["findings"]] == [metric]


def test_a_loop_that_is_known_to_be_short_gets_several_turns(cli, plain):
    """So a pause that comes once, as when the validation is traced, is not taken for the pace."""
    body = """
toy.will_take(100)
for step in range(100):
    toy.update(1 if step == 25 else 0.0001)
"""
    cli("run", plain, *ONCE, *scripts.write(cli, body))
    (stored,) = cli.home.rglob("rounds/*.json")
    turns = json.loads(stored.read_text())["measurements"][0]["seconds"]
    assert sorted(turns)[:4] == pytest.approx([0.0001] * 4, rel=0.02)
