"""Real Slurm, set up as sites have it: reservations, several partitions, several clusters.

What takes an accounting database or another release is put in by a wrapper around the real command.
"""

import json
import shutil

import pytest
from support.waiting import wait_for

SLURM = ("--executor", "slurm")
HOSTS = ("hosts", *SLURM)


@pytest.fixture
def cli(cli, cluster):
    cli.environ |= cluster.variables
    cli.environ["PATH"] = f"{cli.folder}/bin:{cli.environ['PATH']}"
    yield cli
    try:
        wait_for(lambda: not cluster.jobs(), 30)
    finally:
        cluster.clear()


@pytest.fixture
def reserve(cli, cluster):
    def create(nodes, *settings):
        when = ("StartTime=now", "Duration=600", "Users=root")
        cluster("scontrol", "create", "reservation=lab", f"Nodes={nodes}", *when, *settings)
        wait_for(lambda: {"reserved", "maint"} & set(cluster("sinfo", "-h", "-o", "%T").split()))

    yield create
    wait_for(lambda: not cluster.jobs(), 30)
    cluster("scontrol", "delete", "reservation=lab", check=False)


def wrap(cli, program, script):
    """The script has the real program as $REAL."""
    path = cli.write(f"bin/{program}", f"#!/bin/bash\nREAL={shutil.which(program)}\n{script}\n")
    path.chmod(0o755)


def show_reason(cli, reason):
    """Give every pending job this reason. Each look at the queue adds a line to `looks`."""
    wrap(cli, "squeue", f'echo >> looks; $REAL "$@" | sed "/|PENDING|/s/[^|]*$/{reason}/"')


def occupy(cluster, node):
    options = ("--gres=gpu:1", "--job-name=other", "--output=/dev/null", "--wrap=sleep 600")
    cluster("sbatch", f"--nodelist={node}", *options)
    wait_for(lambda: cluster.jobs("--states=RUNNING"))


def hosts_after_waiting(cli, cluster, *options):
    """Run `hosts`, and free the occupied node only when it has seen its job wait three times."""
    process = cli.start(*HOSTS, "--json", *options)
    looks = cli.write("looks", "")
    wait_for(lambda: process.poll() is not None or len(looks.read_text()) >= 3)
    cluster("scancel", "--name=other")
    out, err = process.communicate()
    assert process.returncode == 0, err
    return names(json.loads(out)), err


def names(document):
    return [host["name"] for host in document["hosts"]]


def test_an_invalid_account_means_nothing_where_accounts_are_not_enforced(cli, cluster):
    occupy(cluster, "n1")
    show_reason(cli, "InvalidAccount")
    found, _ = hosts_after_waiting(cli, cluster, "--constraint=n1")
    assert found == ["n1"]


def test_an_invalid_account_ends_the_command_where_accounts_are_enforced(cli):
    show_reason(cli, "InvalidAccount")
    enforce = "s/^\\(AccountingStorageEnforce *=\\).*/\\1 associations,limits/"
    wrap(cli, "scontrol", f"$REAL \"$@\" | sed '{enforce}'")
    said = cli(*HOSTS, "--sbatch=--begin=now+600", code=4).stderr
    assert "will never start" in said


@pytest.mark.parametrize(
    "reason", ["QOSMinGRES", "QOSMaxMemoryPerNode", "Reservation lab was deleted"]
)
def test_a_job_that_no_wait_can_help_ends_the_command(cli, reason):
    show_reason(cli, reason)
    process = cli.start(*HOSTS, "--constraint=n1", "--sbatch=--begin=now+20")
    _, said = process.communicate()
    assert process.returncode == 4
    assert f": {reason}" in said.partition("will never start")[2]


@pytest.mark.parametrize("reason", ["BadConstraints", "PartitionTimeLimit"])
def test_one_partitions_reason_does_not_end_a_job_that_has_another(cli, cluster, reason):
    """Which partition's reason shows depends on when Slurm is asked, so it is held still."""
    occupy(cluster, "n1")
    of_several = f"/|PENDING|/{{/trial-/!s/[^|]*$/{reason}/}}"
    wrap(cli, "squeue", f"echo >> looks; $REAL \"$@\" | sed '{of_several}'")
    found, said = hosts_after_waiting(cli, cluster, "--partition=gpu,short", "--constraint=n1")
    assert found == ["n1"]
    assert f"is queued: {reason}" in said


def test_a_job_that_is_too_long_for_each_of_its_partitions_ends_the_command(cli):
    said = cli(*HOSTS, "--partition=short,brief", code=4).stderr
    assert "PartitionTimeLimit in short" in said
    assert "PartitionTimeLimit in brief" in said


@pytest.mark.parametrize(
    ("options", "variables", "flags"),
    [
        (["--sbatch=--reservation=lab"], {}, []),
        ([], {"SBATCH_RESERVATION": "lab"}, ["Flags=MAINT"]),
    ],
    ids=["option", "variable, for maintenance"],
)
def test_a_reservations_nodes_are_used_and_no_others(
    cli, cluster, reserve, options, variables, flags
):
    reserve("n[2-3]", *flags)
    found = cli.json(*HOSTS, *options, **variables)
    assert names(found) == ["n2", "n3"]


def test_a_reserved_node_stands_for_no_other_that_looks_the_same(cli, cluster, reserve):
    wrap(cli, "sinfo", '$REAL "$@" | sed "s/|[^|]*$/|alike/; s/^\\(n.|[a-z]*\\)|[^|]*/\\1|gpu*/"')
    reserve("n2")
    found = cli.json(*HOSTS, "--partition=gpu", "--sbatch=--reservation=lab")
    assert names(found) == ["n2"]


def test_reserved_nodes_are_not_waited_for_without_the_reservation(cli, reserve):
    reserve("n1")
    assert names(cli.json(*HOSTS, "--partition=two")) == ["n3"]


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        (["--sbatch=--clusters=far"], {"SLURM_CLUSTERS": "all"}),
        (["--sbatch=-Mfar"], {}),
        ([], {"SBATCH_CLUSTERS": "far"}),
    ],
    ids=["long", "short", "variable"],
)
def test_every_command_goes_to_the_cluster_that_was_named(cli, options, variables):
    """Finding a cluster by name takes a database. Here, the only one that answers is `far`."""
    script = """
        [ "${0##*/}" = sbatch ] && named=$SBATCH_CLUSTERS
        words=()
        for word; do
            case $word in --clusters=far | -Mfar) named=far ;; *) words+=("$word") ;; esac
        done
        echo "${0##*/} $named" >> asked
        [ "$named" = far ] || { echo "error: this is not that cluster" >&2; exit 1; }
        unset SLURM_CLUSTERS SBATCH_CLUSTERS
        exec $REAL "${words[@]}"
    """
    for program in ("sbatch", "scancel", "scontrol", "sinfo", "squeue"):
        wrap(cli, program, script)
    too_long = ("--partition=short", "--sbatch=--nodelist=n1")
    assert "PartitionTimeLimit" in cli(*HOSTS, *too_long, *options, code=4, **variables).stderr
    asked = set((cli.folder / "asked").read_text().splitlines())
    assert asked == {"sbatch far", "scancel far", "scontrol far", "sinfo far", "squeue far"}


def test_several_clusters_are_refused(cli):
    assert "name one" in cli(*HOSTS, "--sbatch=--clusters=near,far", code=2).stderr


def test_a_users_defaults_for_scancel_leave_no_job_behind(cli, cluster):
    cli(*HOSTS, "--partition=short", code=4, SCANCEL_PARTITION="two")
    assert cluster.jobs() == []
