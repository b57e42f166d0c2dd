"""The registry tells stacks apart as `diff` does, in comparisons, flags, evidence and advice."""

from pathlib import Path

import pytest
from support.registries import KINDS, from_git, in_process, pin, push, references, run, run_of

from envmatrix.formats import pins
from envmatrix.formats.comparison import rows
from envmatrix.model.registry import Flagging, Push

NCCL = """[cuda_files.nvidia-nccl-cu12]
version = "{}"
file = "nvidia_nccl_cu12-2-py3-none-any.whl"
sha256 = "3333333333333333333333333333333333333333333333333333333333333333"
"""
ARCHIVE = '[sources.tool]\nversion = "1.0"\nurl = "https://example.org/tool-{}.zip"'
PAIRS = {
    "commit": ("tool", {"more": from_git("a" * 40)}, {"more": from_git("b" * 40)}),
    "subdirectory": (
        "tool",
        {"more": from_git("c" * 40)},
        {"more": from_git("c" * 40) + '\nsubdirectory = "fast"'},
    ),
    "address": ("tool", {"more": ARCHIVE.format(1)}, {"more": ARCHIVE.format(2)}),
    "hash": ("lib", {}, {"sha256": "2" * 64}),
    "variable": ("CUDA_VISIBLE_DEVICES", {}, {"more": '[env]\nCUDA_VISIBLE_DEVICES = ""'}),
    "wheel": ("nvidia-nccl-cu12", {"more": NCCL.format("2.16.5")}, {"more": NCCL.format("2.19.3")}),
}


@pytest.fixture(params=KINDS)
def registry(request, tmp_path):
    with in_process(request.param, tmp_path / "lab", request) as opened:
        yield opened


def speedups(registry, reference):
    return [result.speedup for result in registry.show(reference).results]


def test_two_versions_that_diff_tells_apart_share_no_flag_and_no_evidence(registry):
    for minor, (kind, (component, *ends)) in enumerate(PAIRS.items()):
        texts = [pin(f"2.{minor}.0", **end) for end in ends]
        first, second = (registry.push(f"lab/{kind}", Push(text)).version for text in texts)
        copy = registry.push(f"other/{kind}", Push(texts[0])).version
        flag = registry.flag(Flagging(first.reference, "It is slow"))
        registry.add_run("lab", run_of(second, "T4", 2.0))

        compared = registry.compare(first.reference, second.reference)
        locally = rows.between(*(pins.loads(text, "pin", Path("/")) for text in texts))
        assert compared.changes == locally.changes, kind
        assert [change.component for change in compared.changes] == [component]
        assert compared.flagged == {first.reference: (flag.id,)}, kind
        assert registry.flag_hits()[-1].versions == (first.reference, copy.reference)
        assert speedups(registry, first.reference) == [], kind
        assert speedups(registry, second.reference) == [2.0], kind


def test_a_local_source_is_named_as_in_its_pin(registry):
    for folder in ("a", "b"):
        push(registry, "lab/own", more=f'[sources.own]\nversion = "1"\npath = "{folder}"')
    (change,) = registry.compare("lab/own@1", "lab/own@2").changes
    assert (change.before, change.after) == ("1 (./a)", "1 (./b)")
    assert "from './b'" in registry.show("lab/own").hazards[0]


def test_a_flag_hits_a_release_by_any_of_its_names(registry):
    push(registry, "lab/a", version="2.12.1", more=NCCL.format("2.16.5"))
    push(registry, "lab/b", version="2.1.0", more=NCCL.format("2.19.3"))
    expected = {
        "nvidia-nccl-cu12=2.16.5": ("lab/a@1",),
        "NVIDIA_NCCL_CU12==2.19": ("lab/b@1",),
        "nccl=2": ("lab/a@1", "lab/b@1"),
        "tf=2.12": ("lab/a@1",),
        "TF=2.1": ("lab/b@1",),
        "py=3.10": ("lab/a@1", "lab/b@1"),
        "lib=1.0.0": ("lab/a@1", "lab/b@1"),
        "nccl=2.1": (),
        "pytorch=2.1": (),
    }
    for target, hit in expected.items():
        flag = registry.flag(Flagging(target, "Bad"))
        assert registry.flag_hits()[-1].versions == hit, target
        assert tuple(r for r in ("lab/a@1", "lab/b@1") if flag in registry.show(r).flags) == hit
        assert tuple(references(registry, f"flag={flag.id}")) == hit


def test_no_copy_displaces_the_stable_version(registry):
    stable = push(registry, "vision/base").version
    registry.tag("vision/base", "stable", 1)
    for number in range(51):  # more than a page, and all before it by name
        push(registry, f"copy/c{number}")
    registry.tag("copy/c50", "next", 1)
    push(registry, "copy/rebuilt", sha256="2" * 64)
    registry.add_run("lab", run("2.10.1", "T4", 2.0))  # with no checksum, it counts for both
    assert registry.recommend("T4", "535.1").version.reference == stable.reference
    rows = {stack.reference for stack in registry.overview.measured()}
    assert rows == {stable.reference, "copy/rebuilt@1"}


def test_a_stack_that_fails_in_any_way_is_passed_over(registry):
    failure = {"kind": "error", "reason": "ValueError"}
    good = {"stack": "tf2.9.0", "workload": "own", "seconds": 1.0}
    failing = {
        "in-fp32": {"precision": "fp32", "failure": failure},
        "as-it-is": {"failure": failure},
        "at-times": {
            "precision": "fp16",
            "seconds": 1.0,
            "failure": failure,
            "launches": {"failed": 3, "total": 9},
        },
    }
    for minor, (name, result) in enumerate(failing.items()):
        version = push(registry, f"lab/{name}", version=f"2.{minor}.0").version
        document = run_of(version, "T4", 3.0, rounds=50)
        document["results"] += [
            {"stack": f"tf2.{minor}.0", "workload": "own"} | result,
            good | {"precision": result.get("precision")},
        ]
        registry.add_run("lab", document)
    sound = push(registry, "lab/sound", version="2.8.0").version
    document = run_of(sound, "T4", 1.5)
    document["results"].append({"stack": "tf2.8.0", "workload": "typo", "failure": failure})
    registry.add_run("lab", document)
    best = registry.recommend("T4", "535.1")
    assert best.version.name == "lab/sound"
    assert best.passed_over == {f"lab/{name}@1": "a workload failed in it" for name in failing}


def test_the_overview_marks_a_flagged_stack_that_nobody_pinned(registry):
    for minor, speedup in ((9, 2.0), (10, 2.5)):
        version = push(registry, "lab/base", version=f"2.{minor}.0").version
        registry.add_run("lab", run_of(version, "A100", speedup, driver=f"5{minor}0.1"))
    registry.add_run("lab", run("2.11.0", "A100", 9.0, rounds=99))
    assert [stack.flags for stack in registry.overview.measured()] == [(), (), ()]
    flag = registry.flag(Flagging("tf=2.11", "NaNs"))
    marked = {stack.reference: stack.flags for stack in registry.overview.measured()}
    assert marked == {"lab/base@1": (), "lab/base@2": (), None: (flag,)}
    advice = registry.overview.recommendations()
    assert {one.drivers: one.recommendation.version.number for one in advice} == {
        ("535.1", "5100.1"): 2,
        ("590.1",): 1,
    }
    (trend,) = registry.overview.trends("lab/base")
    points = [(point.number, point.result.speedup, point.result.seconds) for point in trend.points]
    assert points == [(1, 2.0, 0.01), (2, 2.5, 0.01)]


def test_what_an_upgrade_found_is_among_the_recent_changes(registry):
    push(registry, "lab/base", version="2.9.0")
    version = push(registry, "lab/base").version
    document = run_of(version, "T4", 2.0)
    held = {"component": "lib", "before": "1.0", "after": "2.0", "reason": "It is slower."}
    found = {"stack": document["stacks"][0], "moved": [], "held": [held]}
    pushed = registry.add_run("lab", document | found)
    registry.add_run("lab", run("2.9.0", "T4", 2.0))
    (upgrade,) = registry.overview.recent().upgrades
    assert upgrade.run == pushed
    assert upgrade.reference == "lab/base@2"
    assert [release.first_bad for release in upgrade.held] == ["2.0"]
