"""Results go to stdout; progress and errors go to stderr."""

from __future__ import annotations

import json
import shutil
import sys
import time
from collections.abc import Callable
from typing import TypeVar

import click

from envmatrix.errors import EnvmatrixError
from envmatrix.model import units
from envmatrix.model.secrets import redact

T = TypeVar("T")

_QUIET_SECONDS = 20  # between status lines in a log, where they cannot be overwritten


class Terminal:
    """The command's `Progress`. It draws only when told to: animation would disturb a timing."""

    def __init__(self) -> None:
        self._has_status = False
        self._last_line = time.monotonic()

    def notice(self, text: str) -> None:
        """Wrap the text to a terminal's width. In a file it stays one line, for grep."""
        self._erase()
        text = redact(text)
        if sys.stderr.isatty():
            import textwrap

            text = textwrap.fill(
                text,
                shutil.get_terminal_size().columns,
                subsequent_indent="  ",
                break_long_words=False,
                break_on_hyphens=False,
            )
        click.echo(text, err=True)
        self._last_line = time.monotonic()

    def warning(self, text: str) -> None:
        self.notice(f"warning: {text}")

    def status(self, text: str, remaining: float | None = None) -> None:
        self._erase()
        if remaining and remaining >= 1:
            text += f"; about {units.duration(remaining)} left"
        if text and sys.stderr.isatty():
            click.echo(text[: shutil.get_terminal_size().columns - 1], err=True, nl=False)
            self._has_status = True
        elif text and time.monotonic() - self._last_line > _QUIET_SECONDS:
            self.notice(text)

    def show(
        self, result: T, as_json: bool, document: Callable[[T], object], text: Callable[[T], str]
    ) -> None:
        if as_json:
            self.print_json(document(result))
        else:
            self.print(text(result))

    def show_parts(self, as_json: bool, text: str, /, **parts: object) -> None:
        """Show a result whose JSON is just these values."""
        from envmatrix.report.registry import document

        self.show(parts, as_json, lambda _: document(**parts), lambda _: text)

    def print_json(self, document: object) -> None:
        self.print(json.dumps(document, indent=2))

    def print(self, text: str) -> None:
        self._erase()
        click.echo(redact(text))

    def fail(self, error: EnvmatrixError) -> int:
        self.notice(f"{click.style('error:', fg='red', bold=True)} {error.message}")
        if error.hint:
            self.notice(f"hint: {error.hint}")
        if error.log:
            self.notice(f"log: {error.log}")
        return error.exit_code

    def _erase(self) -> None:
        if self._has_status:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._has_status = False


TERMINAL = Terminal()
