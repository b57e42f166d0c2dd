"""Rules that the tests themselves keep to."""

import ast
import socket
import subprocess
import sys

import pytest
from support.host import unavailable
from support.indexes import LocalIndex
from support.paths import TESTS


def imported_names(path):
    """Each part of each dotted name that a file imports."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module:
            yield from node.module.split(".")
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                yield from alias.name.split(".")


def test_nothing_imports_a_test_module_or_a_conftest():
    forbidden = {"conftest", *(path.stem for path in TESTS.rglob("test_*.py"))}
    found = [
        f"{path.relative_to(TESTS)} imports {name}"
        for path in TESTS.rglob("*.py")
        for name in imported_names(path)
        if name in forbidden
    ]
    assert found == []


def test_only_the_host_module_skips():
    """A skip of a test's own would pass unseen in CI."""
    skipping = {
        str(path.relative_to(TESTS))
        for path in TESTS.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Attribute) and node.attr in ("skip", "skipif", "importorskip")
    }
    assert skipping == {"support/host.py"}


@pytest.mark.parametrize(("ci", "outcome"), [("true", "Failed"), ("", "Skipped")])
def test_what_is_unavailable_fails_in_ci_and_is_skipped_elsewhere(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(BaseException, match="no root") as raised:
        unavailable("no root")
    assert raised.typename == outcome


def test_a_connection_from_a_unit_test_is_refused_and_noted(tripwire):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        address = server.getsockname()
        with pytest.raises(ConnectionRefusedError):
            client.connect(address)
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(address)
    assert tripwire.attempts == [address, "127.0.0.1"]
    tripwire.attempts.clear()


def test_a_request_from_a_unit_tests_subprocess_is_refused_and_noted(tripwire):
    with LocalIndex() as index:
        code = f"import urllib.request; urllib.request.urlopen('{index.url}')"
        done = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert done.returncode == 1
    assert index.requests == []
    assert tripwire.attempts == [f"GET {index.url} HTTP/1.1"]
    tripwire.attempts.clear()
