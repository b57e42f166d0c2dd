"""What the charts of a report hold, apart from how a browser draws them."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest
from support import results
from support import stored_results as made_up

from envmatrix.formats import run_records
from envmatrix.report import amount_charts, charts, documents, outline, page, verdict_chart
from envmatrix.report.axes import Axis


def record_of(result):
    return run_records.read(made_up.stored(documents.bisection(result)))


def drawn(result):
    return verdict_chart.of_bisection(record_of(result).result)


def marked(chart):
    return [(row.label, row.detail, row.tag) for row in chart.rows if row.tag]


def test_a_finding_is_marked_among_all_the_releases():
    chart = drawn(made_up.regression())
    assert [row.label for row in chart.rows] == made_up.RELEASES
    assert marked(chart) == [("tf2.10.1", "conv", "finding")]
    assert [guide.value for guide in chart.guides] == [1, 1.2]


def test_a_row_of_an_all_clear_shows_its_worst_workload_and_every_other():
    rows = drawn(made_up.all_clear()).rows
    assert rows[0].text == "base"
    for row in rows[1:]:
        *others, shown = row.points
        assert len(others) == 5
        assert shown.value > max(point.value for point in others)
        assert not row.tag


def test_the_threshold_of_a_fix_is_on_the_faster_side():
    chart = drawn(made_up.fix())
    assert marked(chart) == [("tf2.13.1", "", "fix")]
    assert (chart.guides[-1].value, chart.guides[-1].beyond) == (1 / 1.2, "below")


def test_a_release_that_fails_takes_one_row_and_the_next_says_what_it_is_held_against():
    chart = drawn(made_up.broken_import())
    assert marked(chart) == [("tf2.11.1", "6 workloads", "finding")]
    assert chart.rows[2].text == "starts to fail"
    assert chart.rows[3].detail.endswith("against tf2.10.1")


def test_a_failure_that_all_workloads_share_is_told_once():
    sections = outline.sections(record_of(made_up.broken_import()))
    (told,) = [section.title for section in sections if section.tag]
    assert told.startswith("dense, conv, depthwise")


def test_a_gradual_finding_names_the_release_that_it_starts_from():
    assert marked(drawn(made_up.gradual())) == [("tf2.14.1", "against tf2.9.3", "finding")]


def test_the_upgrade_that_a_finding_was_narrowed_from_says_so():
    result = made_up.searched(lambda number, _: 3 if number else 1, made_up.RELEASES[:3], ["dense"])
    (finding,) = result.verdict.findings
    wide = replace(finding.upgrade, after=2)
    chart = drawn(replace(result, verdict=replace(result.verdict, upgrades=(wide,))))
    assert marked(chart)[1] == ("tf2.11.1", "against tf2.9.3", "spans the finding")


def test_a_long_answer_has_only_its_first_sentence_as_a_headline():
    result = replace(made_up.all_clear(), unmeasured=("tf2.10.0",))
    first, rest = outline.headline(record_of(result).answer)
    assert first.endswith("slower in fp16.")
    assert rest == "Not measured, so a fault only there would be missed: tf2.10.0."


def test_what_is_undecided_is_not_drawn_as_cleared():
    assert {row.tag for row in drawn(made_up.noisy()).rows[1:]} == {"undecided"}


def test_a_score_has_no_threshold_to_draw():
    chart = drawn(made_up.of_metric("score", (0.92, 0.61)))
    assert [guide.value for guide in chart.guides] == [1]
    assert chart.rows[-1].text == "0.61"


def test_a_search_that_compared_nothing_has_no_picture():
    assert drawn(made_up.searched(lambda number, workload: None)) is None


def test_a_lone_stack_has_a_row_for_each_workload():
    times, gains = amount_charts.of_table(results.table(count=1))
    assert times.title == "tf2.9.0: ms a step"
    assert [row.label for row in gains.rows] == ["dense", "conv"]


def test_markdown_has_the_cpu_caveat_once_and_before_the_evidence():
    text = page.markdown(record_of(made_up.all_clear()))
    assert text.count("Measured on a CPU") == 1
    assert text.index("Measured on a CPU") < text.index("To reproduce it")


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("tf2.9,cuda=11.2 tf2.9,cuda=11.8", "tf2.9,cuda=11.2 tf2.9,cuda=11.8"),
        ("/scratch/vision/envs/older /scratch/vision/envs/newer", "…/older …/newer"),
        ("tf2.9,TF_USE_LEGACY_KERAS=1 tf2.19,TF_USE_LEGACY_KERAS=1", "tf2.9,… tf2.19,…"),
        (
            "tf2.9,XLA_FLAGS=--a,driver=535 tf2.9,XLA_FLAGS=--a,driver=580",
            "…,driver=535 …,driver=580",
        ),
        ("tf2.16.2,TF_USE_LEGACY_KERAS=1 tf2.16.2", "tf2.16.2,TF_USE_LEGACY_KERAS=1 tf2.16.2"),
    ],
)
def test_long_names_keep_what_tells_them_apart(names, labels):
    assert charts.short_names(names.split()) == labels.split()


@pytest.mark.parametrize("is_log", [True, False])
def test_any_axis_holds_its_values_and_has_ticks_in_order(is_log):
    chance = random.Random(1)
    for _ in range(500):
        low = 10 ** chance.uniform(-4, 5)
        high = low * (1 + chance.choice([0, 10 ** chance.uniform(-3, 6)]))
        values = [low, high] if is_log or chance.random() < 0.5 else [-low, high]
        axis = Axis.around(values, is_log=is_log)
        assert all(0 < axis.position(value) < 100 for value in values), values
        assert axis.ticks, values
        assert all(left.position < right.position for left, right in pairwise(axis.ticks)), values
        for tick in axis.ticks:
            assert axis.position(float(tick.label)) == pytest.approx(tick.position, abs=0.1), values
