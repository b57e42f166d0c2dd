"""What a bisect says of failures that come and go, and of the releases that it passed over."""

import pytest
from support.frameworks import full

# Launch n of a stack fails if the n-th mark of its pattern, which repeats, is an x.
FAILS_BY_PATTERN = """if not hasattr(time, "mark"):
    note(STACK)
    launches = open("notes").read().split().count(STACK)
    pattern = PATTERNS[STACK]
    time.mark = pattern[(launches - 1) % len(pattern)]
assert time.mark != "x", "the data server is away"
"""
ENDS = ("--from", "py3.10,maths=1.2.4", "--to", "py3.10,maths=1.3.3", "--precision", "fp32")
PATCHES = ["py3.10,maths=1.2.5", "py3.10,maths=1.3.0", "py3.10,maths=1.3.1"]
SLOW_IN_1_3_0 = "import maths\nspend(0.02 * (maths.__version__ == '1.3.0'))"


def failing(workload, **patterns):
    return (*workload(FAILS_BY_PATTERN.replace("PATTERNS", repr(patterns))), "--steps", 30)


def test_a_flaky_workload_is_a_note_and_its_times_are_compared(cli, ends, workload):
    found = cli.json("bisect", *ends, *failing(workload, a="..x.", b="xx...."))
    assert found["verdict"] == "none"
    assert found["ruled_out"] < 1.2
    (note,) = [note for note in found["notes"] if note.startswith("work.py is flaky: ")]
    counts = [result["launches"] for result in found["results"] if result["precision"] == "fp16"]
    failed = sum(count["failed"] for count in counts)
    total = sum(count["total"] for count in counts)
    assert f"{failed} of {total} launches failed in fp16" in note
    assert note.endswith("the data server is away")


def test_a_failure_that_mostly_comes_is_a_finding_with_how_often(cli, ends, workload):
    found = cli.json("bisect", *ends, *failing(workload, a=".", b=".xxxxxxx"), "--no-causes")
    (finding,) = found["findings"]
    before = finding["launches"]["before"]
    after = finding["launches"]["after"]
    assert finding["kind"] == "fails"
    assert before["failed"] == 0
    assert 0 < after["failed"] < after["total"]
    assert f"fail ({after['failed']} of {after['total']} launches failed" in found["answer"]


def test_an_old_end_that_never_ran_is_inconclusive(cli, ends, workload):
    work = workload("if STACK == 'a':\n    import no_such_module")
    text = cli("bisect", *ends, *work, code=4).stdout
    assert text.startswith("Inconclusive: the old end never ran")
    assert "ModuleNotFoundError" in text


@pytest.fixture
def maths(index):
    for version in ("1.2.4", "1.2.5", "1.3.0", "1.3.1", "1.3.3"):
        index.add("maths", version)
    return index


def test_a_bad_patch_release_between_good_ends_is_found(cli, maths, workload):
    found = cli.json("bisect", *ENDS, *workload(SLOW_IN_1_3_0), "--no-causes")
    (finding,) = found["findings"]
    assert [finding[key]["name"] for key in ("before", "after", "until")] == PATCHES
    assert found["unmeasured"] == []


@pytest.mark.full
def test_the_all_clear_names_a_costly_patch_and_every_patch_measures_it(cli, maths, workload):
    (listed,) = [file for file in maths.projects["maths"] if "-1.3.0-" in file["filename"]]
    listed["size"] = 60_000_000
    found = cli.json("bisect", *ENDS, *workload(SLOW_IN_1_3_0))
    assert found["verdict"] == "none"
    assert found["unmeasured"] == [PATCHES[1]]
    assert found["answer"].endswith(f"would be missed: {PATCHES[1]}.")
    listed["size"] = len(maths.contents[listed["filename"]])
    found = cli.json("bisect", *ENDS, *workload(SLOW_IN_1_3_0), "--every-patch", "--no-causes")
    assert found["findings"][0]["after"]["name"] == PATCHES[1]
    assert found["unmeasured"] == []


# Release 1.1 brings the fault. 1.2 ends it with slower steps, and 1.3 ends it.
WITH_FAULT = """import maths
is_bad = maths.__version__ == "1.1"
spend(0.01 * (maths.__version__ == "1.2"))
"""
FAULTS = {
    "time": "assert not is_bad",
    "score": "return 2.0 if is_bad else 1.0",
    "startup": "spend(0 if hasattr(time, 'began') else 60 + 60 * is_bad)\ntime.began = True",
}


@pytest.mark.parametrize("metric", [full("time"), "score", full("startup")])
def test_a_remedy_whose_steps_are_slower_does_not_work(cli, index, workload, metric):
    for version in ("1.0", "1.1", "1.2", "1.3"):
        index.add("maths", version)
    ends = ("--from", "py3.10,maths=1.0", "--to", "py3.10,maths=1.1", "--precision", "fp32")
    work = workload(WITH_FAULT + FAULTS[metric])
    found = cli.json("bisect", *ends, *work, "--metric", metric)
    remedies = {r["stack"]["packages"]["maths"]: r for r in found["findings"][0]["remedies"]}
    assert remedies["1.3"]["works"]
    assert not remedies["1.2"]["works"]
    key = "ratio" if metric == "time" else "time_ratio"
    assert remedies["1.2"][key] == pytest.approx(2, rel=0.05)
