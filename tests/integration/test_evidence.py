"""Evidence: from a run into a pin, and measured again."""

import shutil

import pytest
import tomli
from support import scripts
from support.frameworks import full

# fp32 takes 30 ms, and fp16 takes 10 unless something is amiss.
BODY = """
import lib
if precision == "fp32" or os.environ.get("AMISS") or lib.__version__ >= "2.0":
    spend(0.02)
"""


@pytest.fixture
def work(index, workload):
    index.add("lib", "1.0")
    index.add("lib", "2.0")
    return workload(BODY)


def test_the_last_good_stack_is_pinned_with_its_evidence(cli, index, work):
    assert "no bisect" in cli("pin", "--last-good", code=2).stderr
    assert (
        "pin --last-good"
        in cli("bisect", "--from", "py3.10,lib=1.0", "--to", "py3.10,lib=2.0", *work).stdout
    )
    pinned = cli.json("pin", "--last-good")
    (result,) = pinned["evidence"]["results"]
    assert pinned["stack"]["packages"] == {"lib": "1.0"}
    assert result["interval"][0] <= 3 == result["speedup"] <= result["interval"][1]
    text = (cli.folder / "envmatrix.lock").read_text()
    assert tomli.loads(text)["evidence"]["results"][0]["file"] == "work.py"
    checked = cli.json("check", "--workload", "dense")
    assert checked["verdict"] == "holds"
    assert "dense is not measured" in " ".join(checked["notes"])
    assert cli.json("check", "--stack", "py3.10,lib=2.0", code=1)["verdict"] == "lost"
    # A check that fails never becomes the evidence.
    assert "has gone for work.py" in cli("check", code=1, AMISS=1).stdout
    cli("pin", "--update")
    assert (cli.folder / "envmatrix.lock").read_text() == text
    index.add("lib", "3.0")
    assert cli.json("pin", "--update", "--with", "lib==3.0")["evidence"]["before_update"]
    cli("check", code=1)
    # The bisect measured this one, so it has evidence of its own, which is worse.
    (warning, *_) = cli.json("pin", "--update", "--with", "lib==2.0")["notes"]
    assert "work.py from 3x to 1x" in warning


def test_check_is_told_where_a_workload_file_has_moved(cli, work):
    cli("run", "py3.10,lib=1.0", *work)
    cli("pin", "py3.10,lib=1.0")
    (cli.folder / "moved").mkdir()
    (cli.folder / "work.py").rename(cli.folder / "moved" / "work.py")
    assert "--workload-file FILE" in cli("check", code=2).stderr
    for flag in ("--workload-file", "--workload"):
        assert cli.json("check", flag, "moved/work.py")["verdict"] == "holds"


def test_check_names_the_driver_and_declines_other_hardware(cli, work, standins):
    gpu = {"LD_LIBRARY_PATH": standins["nvml"]}
    cli("pin", "py3.10,lib=1.0")
    assert "no evidence" in cli("check", code=2).stderr
    cli("run", "envmatrix.lock", *work, **gpu)
    assert cli.json("pin", "--update")["evidence"]["host"]["driver"] == "535.104.05"
    said = cli("check", code=1, AMISS=1, STANDIN_DRIVER="580.65.06", **gpu).stdout
    assert "driver from 535.104.05 to 580.65.06" in " ".join(said.split())
    elsewhere = cli.json("check", code=3)
    assert (elsewhere["verdict"], elsewhere["run"]) == ("not-applicable", None)
    assert "Stand-in A100" in elsewhere["answer"]


def test_a_command_is_evidence_too_and_a_failure_is_a_fault(cli, index):
    script = (
        "import os, sys; print({'fp32': 30, 'fp16': 10}[sys.argv[1]], 'ms'); os.environ['WORKS']"
    )
    train = cli.write(
        "train.py", f"import os; os.environ['WORKS']\nfor _ in range(20): exec({script!r})"
    )
    cli("run", "py3.10", "--extract", r"(\d+) ms", "--", "python", train, "{precision}", WORKS=1)
    cli("pin", "py3.10")
    assert str(cli.folder) not in (cli.folder / "envmatrix.lock").read_text()
    (cli.folder / "below").mkdir()
    cli.folder /= "below"
    assert cli.json("check", "../envmatrix.lock", WORKS=1)["checks"][0]["speedup"] == pytest.approx(
        3
    )
    assert cli.json("check", "../envmatrix.lock", code=1)["checks"][0]["failure"]


def test_two_pins_are_the_ends_of_a_bisect(cli, work):
    cli("pin", "py3.10,lib=1.0", "-o", "old.lock")
    cli.write("new.txt", "lib==2.0\n")
    (finding,) = cli.json("bisect", "--from", "old.lock", "--to", "new.txt", *work)["findings"]
    assert [(c["component"], c["after"]) for c in finding["causes"]] == [("lib", "2.0")]
    assert (finding["before"]["name"], finding["after"]["name"]) == ("old.lock", "new.txt")


@pytest.mark.parametrize("words", [(), full(("--extract", "steps", "--", "python", "train.py"))])
def test_a_script_is_evidence_too(cli, index, words):
    as_file = scripts.write(cli, scripts.MIXED)
    cli("run", "py3.10", "--rounds", 2, *(words or as_file))
    cli("pin", "py3.10")
    assert str(cli.folder) not in (cli.folder / "envmatrix.lock").read_text()
    assert cli.json("check")["verdict"] == "holds"
    assert cli.json("check", code=1, AMISS=1)["verdict"] == "lost"


# From 2.0 on, every precision takes three times as long, so the speed-up is kept.
SLOWER_IN_BOTH = """
import lib
own = 0.02 if precision == "fp32" else 0.01
spend(own * (3 if lib.__version__ >= "2.0" else 1) - 0.01)
"""


def pin_format(cli):
    return tomli.loads((cli.folder / "envmatrix.lock").read_text())["format"]


def test_check_sees_an_update_that_is_slower_in_both_precisions(cli, work, workload, tmp_path):
    cli("run", "py3.10,lib=1.0", *workload(SLOWER_IN_BOTH))
    cli("pin", "py3.10,lib=1.0")
    assert pin_format(cli) == 1
    assert "carries no earlier stack" in " ".join(cli.json("check")["notes"])
    cli("pin", "--update", "--with", "lib==2.0")
    cli("pin", "--update")
    assert pin_format(cli) == 2

    clone = tmp_path / "clone"
    clone.mkdir()
    for name in ("envmatrix.lock", "work.py"):
        shutil.move(cli.folder / name, clone)
    cli.folder = clone
    shutil.rmtree(cli.home / "state")
    checked = cli.json("check", code=1)
    assert checked["verdict"] == "lost"
    assert checked["earlier"]["packages"] == {"lib": "1.0"}
    assert checked["checks"][0]["ratio"] == pytest.approx(3, rel=0.02)
    assert checked["causes"] == []

    cli("run", "envmatrix.lock", "--workload", "work.py")
    assert "earlier stack is left out" in " ".join(cli.json("pin", "--update")["notes"])
    assert pin_format(cli) == 1


def test_an_update_that_only_speeds_fp32_up_holds_on_any_processor(cli, work, workload):
    body = 'import lib\nspend(0.02 * (precision == "fp32" and lib.__version__ == "1.0"))'
    cli("run", "py3.10,lib=1.0", *workload(body))
    cli("pin", "py3.10,lib=1.0")
    cli("pin", "--update", "--with", "lib==2.0")
    assert "no worse than in the earlier stack" in cli.json("check")["answer"]
    text = (cli.folder / "envmatrix.lock").read_text()
    cli.write("envmatrix.lock", text.replace('cpu = "', 'cpu = "Another '))
    assert "only the two stacks were compared" in " ".join(cli.json("check")["notes"])


def test_a_workload_with_no_control_is_evidence(cli, index, work):
    cli("run", "py3.10,lib=1.0", "--rounds", 2, "--", "python", "-c", "import lib")
    evidence = cli.json("pin", "py3.10,lib=1.0")["evidence"]
    assert (evidence["precision"], evidence["results"][0]["speedup"]) == (None, None)
    assert pin_format(cli) == 2
    assert "still runs" in cli("check").stdout
    index.add("lib", "3.0", code="raise ValueError('no')")
    cli("pin", "--update", "--with", "lib==3.0")
    assert "starts to fail" in " ".join(cli("check", code=1).stdout.split())


def test_nothing_holds_if_the_earlier_stack_cannot_be_measured(cli, work, workload):
    body = 'import lib\nassert lib.__version__ != os.environ.get("BROKEN")'
    cli("run", "py3.10,lib=1.0", *workload(body), "--precision", "fp32", "--rounds", 2)
    cli("pin", "py3.10,lib=1.0")
    cli("pin", "--update", "--with", "lib==2.0")
    answer = cli.json("check", code=3, BROKEN="1.0")["answer"]
    assert "could not be measured in the earlier stack" in answer
