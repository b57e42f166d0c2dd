"""HTML and Markdown reports of real runs."""

import getpass
import json
import re
from pathlib import Path

import pytest

HOSTILE = "<img src=x onerror=alert(1)>|[a](b)$x^{$"


@pytest.fixture
def bisected(cli, plain, workload):
    """A real run, with a secret, a home folder and markup in its stacks' names."""
    data = f"{Path.home()}/data:/scratch/{getpass.getuser()}/x:https://me:hunter2@example.org"
    shared = f"{plain},MY_TOKEN=hunter2,MY_DATA={data},MY_TEXT={HOSTILE}"
    work = workload("spend(0.02 * (STACK == 'b' and precision == 'fp16'))")
    return cli.json(
        "bisect", "--from", f"{shared},MY_STACK=a", "--to", f"{shared},MY_STACK=b", *work
    )


def test_the_page_stands_alone_and_shows_a_users_text_as_text(cli, bisected, browser):
    page = cli.folder / cli.json("report")["file"]
    assert page.name == f"envmatrix-{bisected['run']}.html"
    browser.get(page.as_uri())
    text = browser.find_element("tag name", "main").text
    assert text.count(HOSTILE) > 3
    for words in (
        "Regression in",
        "because of MY_STACK b",
        "envmatrix bisect --json --from",
        "What differs",
    ):
        assert words in text
    assert re.search(r"It is (2\.9|3\.0)\dx slower \(", text)
    assert not browser.find_elements("css selector", "img, script, link, a")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert len(browser.find_elements("tag name", "figure")) == 3
    (marked,) = browser.find_elements("css selector", "#verdict .row.bad")
    assert marked.text.startswith("…,MY_STACK=b")
    heat = [
        c.value_of_css_property("background-color")
        for c in browser.find_elements("css selector", "td[style]")
    ]
    assert heat[-1].startswith("rgba(222, 92, 60")
    assert browser.execute_script("return document.body.scrollWidth <= innerWidth")


def test_markdown_has_no_user_home_or_credential(cli, bisected):
    cli("report", bisected["run"][-4:], "-o", "bug.md")
    text = (cli.folder / "bug.md").read_text()
    assert text.startswith("**Regression in")
    assert "| MY_STACK | a | b | 100% |" in text
    assert "~/data:/scratch/user/x" in text
    for private in ("hunter2", f"{Path.home()}/", f"/{getpass.getuser()}/"):
        assert private not in text
    prose = re.sub(r"(?s)```.*?```", "", text)
    assert not re.search(r"(?<!\\)(<img|\[a\])", prose)


def test_a_report_says_what_a_cause_cannot_be_told_apart_from(cli, bisected):
    path = cli.home / "state" / "runs" / bisected["run"] / "result.json"
    path.write_text(path.read_text().replace('"with": []', '"with": ["node"]'))
    assert "MY_STACK cannot be told apart from node." in cli("report", "-o", "-").stdout


def test_a_run_that_kept_no_result_is_reported_from_its_rounds(cli, stacks, workload):
    found = cli.json("run", stacks[0], *workload("pass"), "--rounds", 2)
    (cli.home / "state" / "runs" / found["run"] / "result.json").unlink()
    text = cli("report", "-o", "-").stdout
    assert "Only its times are on record" in text
    assert re.search(r"\| work.py \| .* \| 10\.\d ms \(", text)


def test_a_matrix_of_many_stacks_is_a_heat_map_without_charts(cli, stacks, workload):
    found = cli.json("run", stacks[0], *workload("pass"), "--rounds", 1)
    path = cli.home / "state" / "runs" / found["run"] / "result.json"
    kept = json.loads(path.read_text())
    kept["results"] = [
        r | {"stack": f"s{n}", "speedup": n / 20, "speedup_interval": [n / 20, n / 20]}
        for n in range(1, 61)
        for r in kept["results"]
    ]
    path.write_text(json.dumps(kept))
    page = (cli.folder / cli.json("report")["file"]).read_text()
    assert (page.count("background: rgb("), page.count("<svg")) == (59, 0)


def test_what_cannot_be_reported_is_bad_input(cli, stacks, workload):
    assert "no run has finished" in cli("report", code=2).stderr
    cli("run", stacks[0], *workload("pass"), "--rounds", 1)
    assert "no run is named" in cli("report", "../x", code=2).stderr
    assert "FILE.md" in cli("report", "-o", "work.py", code=2).stderr
