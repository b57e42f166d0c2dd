"""The registry's pages in a real browser, on what a lab's real commands have pushed."""

import os
import re
import shlex
import shutil
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest
from support import docs, lab_history
from support.browser import LAPTOP, PHONE, Tab
from support.cli import Cli
from support.indexes import LocalIndex
from support.lab_history import A100, DRIVER, DRIVERS, HOSTILE, OTHER_GPUS
from support.registries import LabRegistry
from support.warm_cli import WarmCli

pytestmark = pytest.mark.xdist_group("pages")


@pytest.fixture(scope="module")
def lab(request, tmp_path_factory, with_python, home, real_home, null_gpu):
    """A server with the lab's history, the index of its packages, and a member's `cli`."""
    folder = tmp_path_factory.mktemp("lab")
    with closing(LabRegistry("sqlite", folder, request)) as server, LocalIndex() as index:
        subprocess.run(["cp", "-al", with_python, home], check=True)
        author = WarmCli(home, tmp_path_factory.mktemp("author"))
        author.use_index(index.url)
        author.environ |= server.variables | {"SLURMD_NODENAME": f"null-gpu-{os.getpid()}"}
        try:
            lab_history.measure_and_share(author, index, null_gpu)
            lab_history.measure_on_other_gpus(author)
            lab_history.push_near_twins(author, index)
        finally:
            author.close()
            shutil.rmtree(home)
        member = WarmCli(folder / "member", folder)
        member.share_cache(real_home)  # a pin would take in what other tests have measured
        member.environ |= server.variables
        with closing(member):
            lab_history.push_tensorflow(member)
            reader = server.token_for("reader")
            yield SimpleNamespace(server=server, index=index, cli=member, token=reader)


@pytest.fixture(scope="module", params=[LAPTOP, PHONE], ids=["laptop", "phone"])
def tab(request, browser, lab):
    """A tab in which a reader has logged in."""
    with closing(Tab(browser, lab.server.address, request.param)) as opened:
        opened.open("/")
        opened.enter("token", lab.token)
        yield opened


def card(tab, gpu):
    """The selector of a GPU's card on the first page."""
    return f"#gpu-{tab.texts('.card h2').index(gpu) + 1}"


def search(tab, words):
    """The versions that a search lists, each with what matched."""
    tab.enter("q", words)
    found = tab.texts(".list td:first-child > a:first-child")
    return dict(zip(found, tab.texts(".list td.matched"), strict=True))


def differences(tab):
    columns = (tab.texts(f"#changes td:nth-child({number})") for number in (1, 2, 3))
    return list(zip(*columns, strict=True))


def test_a_newcomer_gets_from_an_empty_home_to_a_working_environment(tab, lab, tmp_path):
    tab.open("/")
    commands = [tab.copy(block) for block in tab.all(f"{card(tab, A100)} pre")]
    newcomer = Cli(tmp_path / "empty home", tmp_path)
    newcomer.use_index(lab.index.url)
    check = "python -c 'import kernels, sys; print(kernels.__version__, sys.prefix)'"
    done = newcomer.paste("\n".join([*commands, check]), stdin=f"{lab.token}\n")
    assert done.stdout.splitlines()[-1] == f"1.0 {tmp_path / '.venv'}"
    assert "flagged" not in done.stderr

    # The flag came of a bisect from a file, which the newcomer does not have.
    tab.follow("Flags", within="header")
    advice = tab.text("#flag-1 code")
    assert newcomer.python(advice, "import kernels; print(kernels.__version__)") == "1.0"
    shutil.rmtree(newcomer.home)


def test_the_first_page_gives_each_gpu_what_the_command_recommends(tab, lab):
    tab.open("/")
    assert tab.texts(".card h2") == sorted([A100, *OTHER_GPUS])
    registry = lab.server.open()
    for gpu in (A100, *OTHER_GPUS):
        best = registry.recommend(gpu, DRIVER).version
        assert tab.text(f"{card(tab, gpu)} .answer a") == best.reference
    advice = tab.text(card(tab, A100))
    assert "Use vision/baseline@1 stable" in advice
    assert re.search(rf"(2\.9|3\.0)\dx \(at least .*\) in 4 rounds, with driver {DRIVER}", advice)
    assert "vision/baseline@3, as kernels=2.0 is flagged" in advice


def test_the_first_page_shows_new_flags_and_what_an_upgrade_found(tab):
    tab.open("/")
    *flags, upgrade = tab.texts("#lately article")
    assert [flag.split()[0] for flag in flags] == ["#7", "#6", "#5", "#4", "#3"]
    assert flags[1].startswith("#6 tensorflow=2.12 It hangs on two GPUs It hits lab/tensorflow@1.")
    assert upgrade.startswith("vision/baseline@4 Moved: loader to 2.0. held codec at 1.0.")
    tab.follow("See what it found")
    assert tab.text("h1").startswith("Upgraded loader to 2.0. Held: codec at 1.0.")


@pytest.mark.parametrize("gpu", ["", A100], ids=["all", "A100"])
def test_the_grid_marks_flagged_and_failing_stacks_and_puts_them_last(tab, gpu):
    tab.open(f"/grid?gpu={gpu}")
    rows = tab.texts("tbody tr")
    assert rows[0].startswith("vision/baseline@1 stable")
    assert "recommended" in rows[0]
    (failing,) = (row for row in rows if row.startswith("vision/baseline@2"))
    assert "fails 1 of 2 failed" in failing
    (flagged,) = (row for row in rows if row.startswith("vision/baseline@3 flagged #1"))
    assert re.search(r"flagged (5\.9|6\.0)\dx", flagged)
    is_unfit = ["flagged" in row or "fails" in row for row in rows]
    assert is_unfit == sorted(is_unfit)
    assert not tab.all("td.unfit[style], td.unfit.recommended")


def test_the_grid_has_all_16_pairs_of_gpu_and_driver(tab):
    tab.open("/grid")
    assert tab.texts("thead th[colspan]") == [A100, *OTHER_GPUS]
    assert tab.texts("thead tr:last-child th") == [DRIVER, *DRIVERS * len(OTHER_GPUS)]
    assert len(tab.all("td.recommended")) == 16
    tab.follow(OTHER_GPUS[-1], within=".choices")
    assert tab.texts("thead tr:last-child th") == list(DRIVERS)


def test_an_environments_page_charts_its_versions_on_each_gpu(tab):
    def figures(chart):
        return [float(text.rstrip(" msx")) for text in tab.texts(f"{chart} .number")]

    tab.open("/stacks/vision/baseline@1")
    assert tab.texts(".trend summary :first-child") == [A100, *OTHER_GPUS]
    times, speedups = "#gpu-1 figure:first-child", "#gpu-1 figure:last-child"
    assert tab.texts(f"{times} .name") == ["@1", "@2 partly fails", "@3 flagged"]
    assert figures(times) == pytest.approx([10, 10, 20], rel=0.02)
    assert figures(speedups) == pytest.approx([3, 4, 6], rel=0.02)
    first, second, third = (dot.rect["x"] for dot in tab.all(f"{speedups} circle"))
    assert first < second < third
    tab.follow("attention.py")
    assert tab.texts("#gpu-1 .words") == ["@2 fails"]


def test_compare_gives_the_rows_of_diff(tab, lab):
    ends = ("registry:lab/tensorflow@2", "registry:lab/tensorflow@3")
    changes = lab.cli.json("diff", *ends)["changes"]
    tab.open("/stacks/lab/tensorflow@3")
    tab.enter("before", "2")
    assert len(changes) > 10
    assert differences(tab) == [
        (change["component"], change["before"] or "-", change["after"] or "-") for change in changes
    ]


@pytest.mark.parametrize(
    ("name", "component"),
    [("commit", "tool"), ("wheel", "rebuilt"), ("variable", "CUDA_VISIBLE_DEVICES")],
)
def test_near_twins_differ_by_one_row_and_only_the_flagged_one_is_marked(tab, name, component):
    tab.open(f"/stacks/twins/{name}@2")
    newer, older = tab.texts("#history td:first-child")
    assert re.fullmatch(rf"twins/{name}@2 flagged #\d", newer)
    assert older == f"twins/{name}@1"
    tab.follow("Compare", within="#history")
    assert tab.text("h1") == f"From {older} to {newer}"
    ((found, before, after),) = differences(tab)
    assert found == component
    assert before != after
    assert f"The {name} is bad" in tab.text(".flag")


def test_near_twins_share_no_evidence(tab):
    tab.open("/stacks/twins/variable@1")
    assert "Nobody has measured it yet" not in tab.text()
    tab.open("/stacks/twins/variable@2")
    assert "Nobody has measured it yet" in tab.text()


def test_compare_runs_from_older_to_newer_and_takes_short_references(tab):
    tab.open("/stacks/vision/baseline@1")
    tab.follow("Compare", within="#history")
    assert tab.texts("h1 > a:not(.tag)") == ["vision/baseline@1", "vision/baseline@4"]
    assert differences(tab) == [("loader", "1.0", "2.0")]
    for typed in ("4", "next", "Baseline@4"):
        tab.follow("vision/baseline@1")
        tab.enter("before", typed)
        assert differences(tab) == [("loader", "1.0", "2.0")], typed
    tab.follow("vision/baseline@1")
    tab.enter("before", "9")
    assert "vision/baseline has no version 9 It has 1 to 4" in tab.text()


def test_a_flag_gives_its_id_and_links_to_the_versions_that_it_hits(tab):
    def hits(target):
        (flag,) = (one for one in tab.all(".flag") if f": {target}\n" in one.text)
        return [link.text for link in flag.find_elements("css selector", "p:last-child a")]

    tab.open("/flags")
    assert hits("kernels=2.0") == ["vision/baseline@3"]
    assert hits("tensorflow=2.12") == ["lab/tensorflow@1"]
    assert hits("nvidia-nccl-cu12=2.16.5") == ["lab/tensorflow@2"]
    assert "It hits no version" in tab.text("#flag-2")
    tab.follow("vision/baseline@3", within="#flag-1")
    assert tab.text(".flag").startswith("Flag #1: kernels=2.0")
    assert "vision/baseline@3 flagged #1" in tab.texts("#history td:first-child")
    tab.follow("All versions that it hits")
    assert tab.texts(".list td:first-child") == ["vision/baseline@3 flagged #1"]
    tab.follow("flagged #1")
    tab.follow("See the verdict", within=":target")
    assert "because of kernels 2.0" in tab.text("h1")


def test_a_search_is_exact_and_says_what_matched(tab):
    expected = {
        "cudnn 9": {"lab/tensorflow@4": "cudnn 9."},
        "keras 3": {"lab/tensorflow@4": "keras 3."},
        "cudnn8.6": {"lab/tensorflow@1": "cudnn 8.6."},
        "stable": {"vision/baseline@1": "tag stable"},
        "flagged vision": {"vision/baseline@3": "flag 1"},
        "vision/baseline@1": {"vision/baseline@1": "vision/baseline@1"},
        "A100 nlp": {"nlp/copy@1": A100},
        "A100 lab/": {},
    }
    tab.open("/")
    for words, versions in expected.items():
        found = search(tab, words)
        assert list(found) == list(versions), words
        for reference, matched in versions.items():
            assert matched in found[reference]


def test_a_pin_that_can_run_code_says_so_beside_its_command(tab):
    tab.open("/stacks/twins/commit@1")
    assert "This pin can run code" in tab.text("#use .caveat")
    assert "It builds tool from" in tab.text("#use .caveat")
    assert tab.text("#use .caveat + pre").startswith("envmatrix sync registry:twins/commit@1")
    tab.open("/stacks/twins/wheel@1")
    assert not tab.all("#use .caveat")


def test_every_page_fits_the_screen_in_both_themes_and_shows_text_as_text(tab, lab):
    runs = lab.server.open().runs(None, None, None).runs
    paths = [
        *("/", "/stacks", "/stacks?q=vision", "/grid", "/runs", "/flags", "/nowhere"),
        *("/stacks/vision/baseline@1", "/stacks/lab/tensorflow@2", "/stacks/twins/commit"),
        *(f"/diff?before=1&after={name}" for name in ("lab/tensorflow", "twins/wheel")),
        *(f"/runs/{run.id}" for run in runs if run.verdict),
    ]
    for path in paths:
        tab.open(path)
        tab.unfold()
        assert tab.layout_faults() == [], path
        assert not tab.all("script, img, link:not([rel=icon])"), path
        assert tab.browser.execute_script("return performance.getEntriesByType('resource')") == []
        for block in tab.texts("pre"):
            for command in block.split(" && "):
                if command.startswith("envmatrix "):
                    docs.parse(shlex.split(command)[1:])
        assert tab.brightness() > 0.9
        tab.prefer("dark")
        assert tab.brightness() < 0.2
        tab.prefer("light")
    tab.open("/stacks/vision/baseline@1")
    assert tab.text().count(HOSTILE) == 2  # its note, at the top and in the history
    tab.follow("Stacks", within="header")
    assert search(tab, f'">{HOSTILE}') == {}
    assert not tab.all("script, form b")
