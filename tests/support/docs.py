"""The pages of the docs, their code blocks, and parsing a command without running it."""

import re

import click

from envmatrix.cli import envmatrix
from support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs" / "tutorial.md"


def blocks(page, kind):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)
    return [text for language, text in found if re.fullmatch(kind, language)]


def parse(words):
    command = envmatrix
    context = click.Context(envmatrix)
    while isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    command.make_context(None, words, context)


def transcript(page):
    """Each command of a page's `console` blocks, with the output that is shown under it."""
    text = "".join(blocks(page, "console"))
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M)
