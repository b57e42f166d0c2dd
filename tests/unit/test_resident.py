"""Peak memory is what a process holds, and not the files that it has mapped."""

import subprocess
import sys

import pytest

from envmatrix.probe import resident

SIZE = 80_000_000
HEAD = f"import mmap, os, sys\nSIZE = {SIZE}\n"
MAP = """
file = open("library", "rb")
mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
sum(mapped[::4096])
assert int(open("/proc/self/status").read().partition("VmRSS:")[2].split()[0]) * 1024 > SIZE
"""
HOLD = "held = b'x' * SIZE\n"
SPIKE = "b'x' * SIZE\n"
FORK = """
done, doing = os.pipe()
if not os.fork():
    {}
    os.write(doing, b"!")
    sys.stdin.read()
    os._exit(0)
os.read(done, 1)
"""
WAIT = "print(flush=True)\nsys.stdin.read()\n"
ALONE = [(MAP, 0), (HOLD, SIZE), (MAP + HOLD, SIZE), (MAP + SPIKE, SIZE)]
WITH_CHILD = [
    (HOLD + FORK.format("pass"), SIZE),
    (HOLD + FORK.format("own = b'y' * SIZE"), 2 * SIZE),
]


@pytest.fixture(autouse=True)
def library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "library").write_bytes(b"x" * SIZE)


def own_peak(code):
    tail = "from envmatrix.probe import resident\nprint(resident.own_peak())"
    head = "import envmatrix.probe.resident\n"
    return int(subprocess.check_output([sys.executable, "-c", HEAD + head + code + tail]))


def family_peak(code):
    command = [sys.executable, "-c", HEAD + code + WAIT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        peak = resident.FamilyPeak(process.pid)
        peak.sample()
    return peak.bytes


@pytest.mark.parametrize(("code", "added"), ALONE)
def test_a_workers_peak_has_what_it_allocates_and_not_what_it_maps(code, added):
    assert own_peak(code) - own_peak("") == pytest.approx(added, abs=SIZE / 20)


@pytest.mark.parametrize(("code", "added"), ALONE + WITH_CHILD)
def test_a_commands_peak_has_its_children_and_each_page_once(code, added):
    assert family_peak(code) - family_peak("") == pytest.approx(added, abs=SIZE / 20)
