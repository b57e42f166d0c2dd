"""Every kind of report in a real Chromium, on a laptop's screen and a phone's, light and dark."""

import re
from contextlib import closing

import pytest
from support import stored_results
from support.browser import LAPTOP, PHONE, Tab

from envmatrix.formats import run_records
from envmatrix.report import page

KINDS = stored_results.every_kind()

# The words of a chart that leave the screen or touch others, and a table's squeezed columns.
CROWDING = """
const faults = [];
const box = one => one.getBoundingClientRect();
for (const scale of document.querySelectorAll('.scale')) {
    let edge = box(scale.parentElement).left;
    for (const text of scale.querySelectorAll('text')) {
        if (box(text).left < edge || box(text).right > innerWidth) faults.push(text.textContent);
        edge = box(text).right;
    }
}
for (const words of document.querySelectorAll('.words')) {
    if (words.scrollWidth > words.clientWidth) faults.push(words.textContent);
    if (box(words.nextElementSibling).width < 150) faults.push('a narrow plot');
}
for (const cell of document.querySelectorAll('td')) {
    if (cell.textContent.length > 30 && box(cell).width < 120) faults.push(cell.textContent);
}
return faults;
"""

# The colour of each text and each mark, with the backgrounds under it from the top down.
COLOURS = """
const found = new Set();
for (const one of document.querySelectorAll('main *')) {
    const hasText = [...one.childNodes].some(node => node.data?.trim());
    if (!hasText && !one.matches('circle')) continue;
    const style = getComputedStyle(one);
    const paint = {circle: style.stroke, text: style.fill};
    const colours = [paint[one.localName] ?? style.color];
    for (let under = one; under; under = under.parentElement) {
        const colour = getComputedStyle(under).backgroundColor;
        if (colour != 'rgba(0, 0, 0, 0)') colours.push(colour);
    }
    found.add(colours.join(';'));
}
return [...found];
"""


@pytest.fixture(scope="module", params=[LAPTOP, PHONE])
def tab(browser, request):
    with closing(Tab(browser, "file://", request.param)) as opened:
        yield opened


@pytest.fixture
def show(tab, tmp_path):
    def open_report(kind, theme="light"):
        file = tmp_path / f"{kind}.html"
        file.write_text(page.html(run_records.read(KINDS[kind])), encoding="utf-8")
        tab.prefer(theme)
        tab.open(str(file))
        tab.unfold()

    return open_report


def luminance(*layers):
    """That of some colours, the first on top, as WCAG defines it."""
    mixed = (255, 255, 255)
    for layer in reversed(layers):
        red, green, blue, alpha = (*map(float, re.findall(r"[\d.]+", layer)), 1)[:4]
        pairs = zip((red, green, blue), mixed, strict=True)
        mixed = [alpha * over + (1 - alpha) * under for over, under in pairs]
    shares = [value / 255 for value in mixed]
    red, green, blue = (s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares)
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue


def contrast(colour, *backgrounds):
    darker, lighter = sorted([luminance(colour), luminance(*backgrounds)])
    return (lighter + 0.05) / (darker + 0.05)


def middle(element):
    return element.rect["x"] + element.rect["width"] / 2


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_is_readable_and_a_search_opens_with_its_verdict(tab, show, kind):
    show(kind)
    assert tab.layout_faults() == []
    assert tab.browser.execute_script(CROWDING) == []
    if "verdict" in KINDS[kind]:
        first = tab.one("figure, table, pre, h2")
        assert first == tab.one("#verdict figure")
        assert first.rect["y"] < 600
        marked = tab.all("#verdict .row:is(.bad, .good)")
        assert bool(marked) == bool(KINDS[kind]["findings"])


def test_the_finding_alone_is_drawn_beyond_the_threshold(tab, show):
    show("regression")
    threshold = middle(tab.one("#verdict .limit"))
    beyond = [point for point in tab.all("#verdict circle") if middle(point) > threshold]
    assert beyond == [tab.one("#verdict .row.bad .point.bad circle")]
    assert tab.text("#verdict .row.bad").startswith("tf2.10.1 conv finding 1.7")
    assert tab.texts("#verdict .scale")[0] == "threshold 20%"


def test_an_all_clear_has_its_cpu_caveat_on_top_and_every_interval_within_the_threshold(tab, show):
    show("all_clear")
    assert tab.text(".caveat").startswith("Measured on a CPU")
    assert tab.one(".caveat").rect["y"] < tab.one("#verdict").rect["y"]
    ends = [line.rect["x"] + line.rect["width"] for line in tab.all("#verdict .interval")]
    assert len(ends) == 5
    assert middle(tab.one("#verdict .guide")) < max(ends) < middle(tab.one("#verdict .limit"))


def test_an_interval_that_is_cut_ends_in_an_arrow(tab, show):
    show("wide_interval")
    cut, whole = tab.all("#verdict .plot:has(.interval)")
    arrow = cut.find_element("css selector", ".cut")
    assert arrow.rect["width"] > 5
    assert arrow.rect["x"] + arrow.rect["width"] == pytest.approx(
        cut.rect["x"] + cut.rect["width"], abs=1
    )
    assert not whole.find_elements("css selector", ".cut")
    assert "3.00x (at least 1.10)" in tab.text("#verdict")
    assert "An arrow marks" in tab.text("#verdict")


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_page_and_its_charts_follow_the_readers_theme(tab, show, theme):
    for kind in ("upgrade", "noisy", "fix", "diagnosis"):
        show(kind, theme)
        paper = luminance(tab.one("body").value_of_css_property("background-color"))
        assert paper < 0.05 if theme == "dark" else paper > 0.9
        for colours in tab.browser.execute_script(COLOURS):
            assert contrast(*colours.split(";")) >= 4.5, (kind, colours)


def test_a_command_that_wraps_is_copied_as_it_was_typed(tab, show):
    show("first_bisect")
    assert tab.copy(tab.one("pre")).strip() == f"envmatrix {KINDS['first_bisect']['command']}"
