"""Comparing drivers across nodes, allotting jobs, and the settings for Slurm."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envmatrix.analysis import drivers
from envmatrix.analysis.decide import decide
from envmatrix.errors import BadInput
from envmatrix.executors.slurm.allotment import allot
from envmatrix.model.cluster import SlurmSettings
from envmatrix.workflows.setup import settings


@pytest.mark.parametrize("odd", [0, 1], ids=["alike", "one slow node"])
def test_nodes_that_differ_do_not_convict_their_driver(odd):
    noise, decisions = random.Random(0), []
    for _ in range(500):
        levels = [noise.gauss(0, 0.08) + odd * (node == 3) for node in range(4)]
        rounds = [[level + noise.gauss(0, 0.02) for _ in range(3)] for level in levels]
        decisions.append(decide(drivers.compare(rounds[:2], rounds[2:]), 0.2, 1))
    assert decisions.count("found") <= 5


@given(
    st.dictionaries(
        st.integers(0, 3),
        st.tuples(st.integers(1, 9), st.lists(st.sampled_from("abcdefgh"), unique=True)),
    ),
    st.lists(st.sampled_from("abcdefgh"), unique=True, max_size=3),
    st.integers(1, 8),
)
def test_jobs_stay_within_the_cap_and_share_no_node(needs, running, most):
    waiting, suitable = ({need: pair[at] for need, pair in needs.items()} for at in (0, 1))
    jobs = allot(waiting, suitable, [(node,) for node in running], most)
    nodes = [*running, *(node for job in jobs for node in job)]
    assert len(nodes) == len(set(nodes))
    assert len(jobs) <= min(max(most - len(running), 0), sum(waiting.values()))
    assert all(job and any({*job} <= {*own} for own in suitable.values()) for job in jobs)
    assert jobs or running or not any(suitable.values())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_config_file_is_read_as_it_was_saved(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("ENVMATRIX_CONFIG", str(path := tmp_path / "config.toml"))
    path.write_text(
        'Executor = "Slurm"\n\n[SLURM]\ntime = 90\nmax-jobs = 8\n', encoding, newline="\r\n"
    )
    assert settings.read() == settings.Settings(1, "slurm", SlurmSettings(time="90", max_jobs=8))
    for text, reason in (('partition = "a"', "unknown key"), ("[slurm]\ngres = gpu", "line 2")):
        path.write_text(text, encoding)
        with pytest.raises(BadInput, match=reason):
            settings.read()
