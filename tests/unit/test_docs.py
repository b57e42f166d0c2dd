"""Every command in the docs parses, every link leads somewhere, and the sample files are read."""

import re
import shlex

import pytest
from support.docs import PAGES, TUTORIAL, blocks, parse, transcript
from support.paths import ROOT

from envmatrix.workflows.setup import settings


def commands(page):
    """Those in blocks and those in running text, less the synopses."""
    kinds = "sh|console|yaml|text|crontab|"
    lines = [line for block in blocks(page, kinds) for line in block.splitlines()]
    lines += re.findall(r"`(envmatrix [^`\n]*)`", page.read_text())
    for line in lines:
        for found in re.findall(r"(?<![\w/-])envmatrix ([a-z][^&|>#]*)", line.partition("#")[0]):
            if not re.search(r"\[--|\.\.\.|FORMAT", found):
                yield found


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_command_parses_and_each_link_leads_somewhere(page):
    for line in commands(page):
        parse(shlex.split(line))
    for target, anchor in re.findall(r"\]\(([^):#]*)#?([\w-]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        titles = re.findall(r"^#+ (.*)", linked.read_text(), re.M) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
        ]


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    for page in pages:
        assert f"](docs/{page.name})" in readme.read_text()


def test_the_readme_shows_the_bisect_that_the_tutorial_runs():
    ((command, shown),) = transcript(ROOT / "README.md")
    in_tutorial = dict(transcript(TUTORIAL))[command]
    for line in shown.splitlines():
        assert line in in_tutorial.splitlines()


def test_each_file_and_name_on_the_architecture_page_exists():
    text = (ROOT / "docs" / "architecture.md").read_text()
    package = ROOT / "envmatrix"
    paths = re.findall(r"`([\w/]+/|[\w/]+\.(?:py|yaml))`", text)
    assert len(paths) > 40
    for path in paths:
        assert (package / path).exists() or (ROOT / path).exists(), path
    for name, path in re.findall(r"`(\w+)` in `([\w/]+\.py)`", text):
        assert re.search(rf"^(class )?{name}\b", (package / path).read_text(), re.M), name


def test_the_config_file_and_the_matrix_are_read(cli, monkeypatch):
    (config,) = blocks(ROOT / "docs" / "slurm.md", "toml")
    monkeypatch.setenv("ENVMATRIX_CONFIG", str(cli.write("config.toml", config)))
    assert settings.read().slurm.max_jobs == 8
    (matrix,) = blocks(ROOT / "docs" / "stacks.md", "yaml")
    assert cli.json("matrix", cli.write("lab.yaml", matrix))["stacks"]
