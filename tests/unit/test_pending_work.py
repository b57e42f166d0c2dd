"""A step that only starts its work: each is waited for before its time is taken."""

import asyncio
import sys

import pytest

from envmatrix.probe.case import BuiltCase, CaseName
from envmatrix.probe.framework import FrameworkAdapter
from envmatrix.probe.pending import PendingWork
from envmatrix.probe.training import Unsupported

HEAD = """
import asyncio, concurrent.futures, queue, threading, time
done = []

def work():
    time.sleep(0.002)
    done.append(1)
    return 0.5
"""
QUEUE = """
def make_step(precision):
    waiting = queue.Queue({size})
    def consume():
        while waiting.get():
            work()
    threading.Thread(target=consume, daemon=True).start()
    return lambda: waiting.put(1)
"""
FUTURE = """
def make_step(precision):
    pool = concurrent.futures.ThreadPoolExecutor(2)
    return lambda: pool.submit(work)
"""
COROUTINE = """
def make_step(precision):
    async def step():
        await asyncio.sleep(0)
        return work()
    return step
"""
PREFETCH = """
def make_step(precision):
    batches = queue.Queue(4)
    def load():
        while True:
            batches.put(1)
    threading.Thread(target=load, daemon=True).start()
    return lambda: batches.get() and work()
"""


@pytest.fixture
def case_of(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", [])
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr("gc.freeze", lambda: None)

    def build(source):
        path = tmp_path / "work.py"
        path.write_text(HEAD + source)
        case = BuiltCase(FrameworkAdapter("cpu"), CaseName("work", "fp32"), str(path), None)
        case.take_first_step()
        return case

    yield build
    del sys.modules["workload_fp32"]


@pytest.mark.parametrize(
    "source", [QUEUE.format(size=8), QUEUE.format(size=0), FUTURE, COROUTINE, PREFETCH]
)
def test_the_work_of_every_step_is_done_when_its_time_is_taken(case_of, source):
    case = case_of(source)
    case.time(20)
    assert len(sys.modules["workload_fp32"].done) == case.steps == 21


@pytest.mark.parametrize("source", [FUTURE, COROUTINE])
def test_the_loss_is_what_the_work_gives(case_of, source):
    assert case_of(source).loss() == 0.5


def test_an_event_loop_serves_every_step_and_is_closed_after_the_last():
    async def running_loop():
        return asyncio.get_running_loop()

    step = PendingWork().tracked(running_loop)
    loop = step()
    assert step() is loop
    del step
    assert loop.is_closed()


def test_a_burst_ends_on_time_though_its_first_steps_promised_millions(case_of):
    case = case_of("def make_step(precision): return work")
    case.time(10**9, at_most=0.01)
    assert case.steps < 10


def test_a_generator_is_refused_since_calling_it_does_nothing(case_of):
    with pytest.raises(Unsupported, match="generator"):
        case_of("def make_step(precision):\n    def step(): yield work()\n    return step")
