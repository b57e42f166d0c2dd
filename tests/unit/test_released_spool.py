"""Slurm jobs outlive their command, so a spool that the first release wrote must stay readable."""

import json
import tarfile

import pytest
from support.paths import FORMATS

from envmatrix.executors.slurm.spool import Spool


@pytest.fixture
def released(tmp_path):
    """A job has reported. A round and an inspection wait, and one of each is done."""
    with tarfile.open(FORMATS / "slurm-spool-1.tar.gz") as archive:
        archive.extractall(tmp_path)
    return Spool(tmp_path / "spool")


def stored(spool, folder):
    return {path.name: json.loads(path.read_text()) for path in (spool.path / folder).iterdir()}


def test_a_released_jobs_report_and_tasks_are_read(released):
    assert released.tickets() == {"abc": ("node1",)}
    site = released.reports()["abc"]
    round_task, inspection_task = released.pending()
    assert round_task.placement.allows(site)
    assert round_task.plan.workers[0].environment.python == "/shared/venv/bin/python"
    assert inspection_task.plan.worker == round_task.plan.workers[0]
    assert inspection_task.plan.steps == 50


def test_released_results_are_read(released):
    results = dict(released.collect())
    assert results["3"].round.measurements[0].seconds == (0.01, 0.02)
    assert results["4"].inspection.observations[0].layers[0].widths == (8, 8)


def only_keys_of(released, written):
    """What the first release would read of a record: it passes over the keys added since."""
    if isinstance(released, dict):
        return {key: only_keys_of(value, written[key]) for key, value in released.items()}
    if isinstance(released, list):
        return [only_keys_of(*pair) for pair in zip(released, written, strict=True)]
    return written


def test_tasks_and_results_keep_every_released_key_and_value(released, tmp_path):
    todo = stored(released, "todo")
    done = stored(released, "done")
    done = {"1.json": done["3.json"], "2.json": done["4.json"]}
    spool = Spool(tmp_path / "new")
    for task, (_, result) in zip(released.pending(), released.collect(), strict=True):
        spool.put(task)
        spool.finish("abc", task, result)
    assert only_keys_of(todo, stored(spool, "todo")) == todo
    assert only_keys_of(done, stored(spool, "done")) == done
