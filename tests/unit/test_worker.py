"""A worker in this very Python, and the protocol that it speaks."""

import dataclasses
import inspect
import sys
from contextlib import closing

import pytest

from envmatrix.model.lock import Environment
from envmatrix.model.measurement import Case
from envmatrix.probe.server import Server
from envmatrix.rounds import protocol
from envmatrix.rounds.worker import Worker, WorkerFailure

REQUESTS = protocol.WorkerRequest.__subclasses__()
CASE = Case("work", "fp32")


@pytest.fixture
def worker(tmp_path):
    environment = Environment(
        python=sys.executable, device="cpu", cuda_cache=str(tmp_path), managed=False
    )
    log = str(tmp_path / "log")
    with closing(Worker(environment, log=log, folder=str(tmp_path), variables={})) as started:
        yield started


def build(worker, tmp_path, source):
    (tmp_path / "work.py").write_text(source)
    worker.ask(protocol.BuildCase(case=CASE, path=str(tmp_path / "work.py"), batch_size=None), 60)


def test_the_server_has_a_method_for_each_request_and_no_other():
    methods = [name for name in vars(Server) if not name.startswith("_")]
    assert sorted(request.method for request in REQUESTS) == sorted(methods)


@pytest.mark.parametrize("request_type", REQUESTS)
def test_a_requests_fields_are_its_methods_parameters(request_type):
    parameters = inspect.signature(getattr(Server(), request_type.method)).parameters
    assert [field.name for field in dataclasses.fields(request_type)] == list(parameters)


def test_a_reply_is_a_typed_value(worker, tmp_path):
    build(worker, tmp_path, "def make_step(precision): return lambda: 0.5")
    reply = worker.ask(protocol.WarmUp(CASE), 60)
    assert reply.losses[:2] == (0.5, 0.5)
    assert reply.loss_finite is True


def test_an_exception_is_told_by_its_name_and_the_worker_lives_on(worker, tmp_path):
    with pytest.raises(WorkerFailure) as raised:
        build(worker, tmp_path, "")
    assert raised.value.exception == protocol.UNSUPPORTED
    assert raised.value.detail == "work.py defines neither make_step() nor model()"
    assert worker.ask(protocol.ReadPeakMemory(), 60).peak_bytes > 0


@pytest.mark.parametrize("name", ["tensorflow", "torch", "jax", "server"])
def test_the_probes_own_modules_shadow_no_import(worker, tmp_path, name):
    """Python puts the folder of `launch.py` first on the path."""
    source = f"""
import importlib.util, pathlib
spec = importlib.util.find_spec({name!r})
pathlib.Path("found").write_text(str(spec and spec.origin))
def make_step(precision): return lambda: 0.5
"""
    build(worker, tmp_path, source)
    assert "envmatrix/probe/" not in (tmp_path / "found").read_text()
