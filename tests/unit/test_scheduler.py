"""Which stacks share a round."""

import pytest
from support.sessions import DENSE, GPU, Surroundings

from envmatrix.analysis.evidence import Evidence
from envmatrix.model.measurement import Case, Failure, Measurement, Round, RoundRequest, Workload

RELEASES = ("tf2.9", "tf2.10", "tf2.11", "tf2.12")
NEIGHBOURS = [
    RoundRequest((0, 1), "dense"),
    RoundRequest((1, 2), "dense"),
    RoundRequest((2, 3), "dense"),
]
FP16 = Case("dense", "fp16")


def stacks_of(groups):
    return [list(group.cases) for group in groups]


def out_of_memory(*stacks):
    failure = Failure("memory", "out of memory")
    return Round(tuple(Measurement(stack, FP16, failure=failure) for stack in stacks))


def test_requests_share_one_round_with_the_control_first(tmp_path):
    scheduler = Surroundings(tmp_path).scheduler(*RELEASES)
    (group,) = scheduler.schedule(NEIGHBOURS, only_first=False)
    assert list(group.cases) == [0, 1, 2, 3]
    assert group.cases[0] == [Case("dense", "fp32"), FP16]
    assert not scheduler.notes


@pytest.mark.parametrize(
    ("limit", "note"),
    [({"workers": 3}, "Only 3 workers fit"), ({"stacks_on_disk": 3}, "The disk cannot hold")],
)
def test_a_limit_of_the_host_splits_the_round(tmp_path, limit, note):
    scheduler = Surroundings(tmp_path, **limit).scheduler(*RELEASES)
    assert stacks_of(scheduler.schedule(NEIGHBOURS, only_first=True)) == [[0, 1, 2]]
    assert note in next(iter(scheduler.notes))


def test_the_stacks_of_one_request_are_never_parted(tmp_path):
    scheduler = Surroundings(tmp_path, workers=1).scheduler(*RELEASES)
    assert stacks_of(scheduler.schedule(NEIGHBOURS, only_first=False)) == [[0, 1], [1, 2], [2, 3]]


def test_no_more_rounds_are_scheduled_than_the_disk_holds_at_once(tmp_path):
    scheduler = Surroundings(tmp_path, workers=2, stacks_on_disk=3).scheduler(*RELEASES)
    assert stacks_of(scheduler.schedule(NEIGHBOURS, only_first=False)) == [[0, 1]]


def test_a_users_file_never_shares_a_worker(tmp_path):
    workloads = (DENSE, Workload("conv"), Workload("mine.py", "/project/mine.py"))
    scheduler = Surroundings(tmp_path).scheduler("tf2.9", workloads=workloads)
    requests = [RoundRequest((0,), workload.name) for workload in workloads]
    groups = scheduler.schedule(requests, only_first=False)
    names = [{case.workload for case in group.cases[0]} for group in groups]
    assert names == [{"dense", "conv"}, {"mine.py"}]


def test_stacks_that_name_different_drivers_get_different_rounds(tmp_path):
    surroundings = Surroundings(tmp_path, gpu=GPU)
    scheduler = surroundings.scheduler("tf2.9,driver=535", "tf2.9,driver=535.104")
    groups = scheduler.schedule(
        [RoundRequest((0,), "dense"), RoundRequest((1,), "dense")], only_first=False
    )
    assert [group.driver for group in groups] == ["535", "535.104"]


def test_memory_is_measured_with_each_worker_alone(tmp_path):
    scheduler = Surroundings(tmp_path, workers=2).scheduler(*RELEASES, metric="memory")
    assert scheduler.only_alone
    assert stacks_of(scheduler.schedule(NEIGHBOURS, only_first=False)) == [[0, 1, 2, 3]]


def test_running_out_of_memory_leaves_two_workers_and_then_one(tmp_path):
    scheduler = Surroundings(tmp_path).scheduler(*RELEASES)
    assert scheduler.shrink(out_of_memory(0, 1, 2, 3), Evidence(), on_gpu=False)
    assert stacks_of(scheduler.schedule(NEIGHBOURS, only_first=True)) == [[0, 1]]
    assert not scheduler.only_alone
    assert scheduler.shrink(out_of_memory(0, 1), Evidence(), on_gpu=False)
    assert scheduler.only_alone
    assert not scheduler.shrink(out_of_memory(0, 1), Evidence(), on_gpu=False)


@pytest.mark.parametrize("on_gpu", [True, False])
def test_a_failure_that_passes_alone_means_a_crowded_gpu(tmp_path, on_gpu):
    scheduler = Surroundings(tmp_path).scheduler(*RELEASES)
    together = Round((Measurement(0, FP16, failure=Failure("error", "no algorithm worked")),))
    alone = Round((Measurement(0, FP16, seconds=(0.01,)),), alone=True)
    assert scheduler.shrink(alone, Evidence([together]), on_gpu=on_gpu) == on_gpu
