"""Real Slurm. Only NVML is a stand-in."""

import json
import shutil
import signal

import psutil
import pytest
from support import clock, scripts
from support.clusters import HARDWARE
from support.waiting import wait_for

SLURM = ("--executor", "slurm")
NODE = "os.environ['SLURMD_NODENAME']"
SLOW_IN_B = "spend(0.02 * (STACK == 'b' and precision == 'fp16'))"
SLOW_ON_580 = f"spend(0.02 * ({NODE} in ('n3', 'n4') and precision == 'fp16'))"
# Each worker says where it is, and then waits for as long as the test holds it.
HELD = (
    f"if not hasattr(time, 'told'):\n    time.told = note({NODE}, STACK, os.getpid())\n"
    "while os.path.exists('hold'):\n    time.sleep(0.05)\n"
)


@pytest.fixture
def cli(cli, cluster):
    cli.folder = cli.folder / 'it\'s a "folder" $HOME %j'
    cli.folder.mkdir()
    cli.environ |= cluster.variables
    yield cli
    try:
        wait_for(lambda: not cluster.jobs(), 30)
        commands = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
        wait_for(lambda: not any("slurm.agent" in c and str(cli.home) in c for c in commands), 30)
    finally:
        cluster.clear()


@pytest.fixture
def gpus(cli, standins):
    cli.environ |= HARDWARE | {"LD_LIBRARY_PATH": str(standins["nvml"])}
    cli.environ["CUDA_VISIBLE_DEVICES"] = ""  # the login node has none


def nodes_of(document):
    return {node for result in document["results"] for node in result["nodes"]}


def working(cli, count):
    return wait_for(lambda: len({node for node, *_ in clock.notes(cli)}) >= count)


def finished(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return json.loads(out), err


@pytest.mark.usefixtures("gpus")
def test_a_node_that_reports_while_the_controller_is_slow_to_answer_is_known(cli, cluster):
    """The node is freed only once the queue has been read, and the answer waits for our job."""
    cluster("sbatch", "-w", "n1", "--gres=gpu:1", "-J", "other", "-o/dev/null", "--wrap=sleep 600")
    wait_for(lambda: cluster.jobs("--states=RUNNING"))
    real = shutil.which("squeue")
    slow = f'{real} "$@"\nscancel --name=other\nwhile {real} -h | grep -q .; do sleep 0.2; done'
    cli.write("squeue", f"#!/bin/sh\n{slow}\n")
    (cli.folder / "squeue").chmod(0o755)
    cli.environ["PATH"] = f"{cli.folder}:{cli.environ['PATH']}"
    found = cli.json("hosts", *SLURM, "--constraint=n1")
    assert [host["name"] for host in found["hosts"]] == ["n1"]


@pytest.mark.usefixtures("gpus")
def test_each_stack_of_a_matrix_runs_on_the_nodes_with_its_driver(cli, index, workload):
    found = cli.json("hosts", *SLURM)
    assert [(h["name"], h["driver"][:3]) for h in found["hosts"]] == [
        ("n1", "535"),
        ("n2", "535"),
        ("n3", "580"),
        ("n4", "580"),
    ]
    cli.write("m.yaml", "axes: {python: [3.10], driver: [470, 535, 580]}")
    done = cli.json("run", "--matrix", "m.yaml", *SLURM, *workload("pass"), "--rounds", 2, code=4)
    old, middle, new = done["results"][::2]
    assert done["device"] == "gpu"
    assert (old["failure"]["kind"], "has 535.104.05, 580.65.06" in old["failure"]["reason"]) == (
        "driver",
        True,
    )
    assert (middle["driver"], {*middle["nodes"]} <= {"n1", "n2"}) == ("535.104.05", True)
    assert (new["driver"], {*new["nodes"]} <= {"n3", "n4"}) == ("580.65.06", True)


@pytest.mark.usefixtures("gpus")
@pytest.mark.parametrize(("partition", "is_lone"), [("gpu", False), ("two", True)])
def test_a_driver_is_the_cause_unless_it_may_be_the_node(cli, plain, workload, partition, is_lone):
    ends = ("--from", f"{plain},driver=535", "--to", f"{plain},driver=580")
    found = cli.json("bisect", *ends, *SLURM, "--partition", partition, *workload(SLOW_ON_580))
    (finding,) = found["findings"]
    (cause,) = finding["causes"]
    assert (cause["component"], cause["before"], cause["after"]) == (
        "driver",
        "535.104.05",
        "580.65.06",
    )
    assert finding["interval"][0] < 3 < finding["interval"][1] or finding["ratio"] == pytest.approx(
        3, 0.01
    )
    assert (cause["with"] == ["node"], "or else of the node" in found["answer"]) == (
        is_lone,
        is_lone,
    )
    assert ("cannot be told apart from the node" in str(found["notes"])) == is_lone
    assert len(nodes_of(found)) == (2 if is_lone else 4)


@pytest.mark.full
@pytest.mark.usefixtures("gpus")
def test_a_release_that_no_nodes_driver_can_run_is_not_measured(cli):
    cli.use_index("http://127.0.0.1:9")  # nothing may be downloaded
    found = cli.json("run", "torch2.11", *SLURM, "--constraint=n1", code=4)
    failure = found["results"][0]["failure"]
    assert failure["kind"] == "driver"
    assert "the host has 535.104.05. No node has a newer one" in failure["reason"]


@pytest.mark.usefixtures("gpus")
def test_gpu_models_are_never_pooled_and_doctor_and_check_run_there_too(cli, index, workload):
    cli.write("config.toml", 'executor = "slurm"\n[slurm]\npartition = "mixed"\n')
    cli.environ["ENVMATRIX_CONFIG"] = "config.toml"
    work = workload(
        "spend(0.02 * (precision == 'fp32' and os.environ.get('STANDIN_DRIVER') is None))"
    )
    unknowing = cli.json("run", "py3.10", *work, "--rounds", 6)
    assert nodes_of(unknowing) <= ({"n5"} if "V100" in unknowing["gpu"]["name"] else {"n1", "n2"})
    cli("hosts")
    found = cli.json("run", "py3.10", *work)
    assert (found["gpu"]["name"], nodes_of(found) <= {"n1", "n2"}) == ("Stand-in A100", True)
    assert cli.json("pin", "py3.10")["evidence"]["host"]["gpu"] == "Stand-in A100"
    upgraded = cli.json("check", code=1, STANDIN_DRIVER="550.54.14")
    assert [(c["component"], c["after"], c["with"]) for c in upgraded["causes"]] == [
        ("driver", "550.54.14", [])
    ]
    examined = cli.json(
        "doctor", "py3.10", *work, "--constraint", "n5", "--precision", "bf16", code=1
    )
    assert "Stand-in V100 take fp16" in examined["findings"][0]["evidence"]


@pytest.mark.parametrize("is_noticed_at_once", [True, pytest.param(False, marks=pytest.mark.full)])
def test_a_node_that_dies_midway_costs_only_its_round(
    cli, cluster, ends, workload, is_noticed_at_once
):
    hold = cli.write("hold", "")
    process = cli.start(
        "bisect", "--json", *ends, *SLURM, "--partition=two", *workload(HELD + SLOW_IN_B)
    )
    working(cli, 2)
    cluster.daemons["n3"].kill()
    if is_noticed_at_once:
        cluster("scontrol", "update", "NodeName=n3", "State=DOWN", "Reason=test")
    # Slurm can no longer end what runs there, so its workers must end by themselves.
    orphans = [int(pid) for node, _, pid in clock.notes(cli) if node == "n3"]
    wait_for(lambda: not any(map(psutil.pid_exists, orphans)), 200)
    hold.unlink()
    found, said = finished(process)
    assert (found["verdict"], nodes_of(found)) == ("regression", {"n1"})
    assert "on n3 ended as" in said


def test_after_a_lost_login_the_same_command_attaches_to_its_jobs(cli, cluster, ends, workload):
    hold = cli.write("hold", "")
    command = (
        "bisect",
        "--json",
        *ends,
        *SLURM,
        "--partition=two",
        *workload(HELD + SLOW_IN_B),
        "--no-causes",
    )
    process = cli.start(*command)
    working(cli, 2)
    process.kill()
    process.communicate()
    jobs = cluster.jobs()
    process = cli.start(*command)
    assert "Attaching to the jobs" in process.stderr.readline()
    assert cluster.jobs() == jobs
    hold.unlink()
    found, _ = finished(process)
    assert (found["verdict"], nodes_of(found)) == ("regression", {"n1", "n3"})
    assert len(clock.notes(cli)) == 2 * found["rounds"]  # none was played twice


def test_the_queue_is_shown_and_ctrl_c_cancels_our_jobs_and_no_others(
    cli, cluster, stacks, workload
):
    other = ("sbatch", "--parsable", "--partition=short", "--gres=gpu:1", "--output=/dev/null")
    theirs = cluster(*other, "--chdir=/", "--wrap=sleep 300").strip()
    process = cli.start(
        "run", stacks[0], *SLURM, "--partition=short", "--time=5", *workload("pass")
    )
    wait_for(lambda: "is queued: " in process.stderr.readline() or process.poll())
    process.send_signal(signal.SIGINT)
    assert (process.communicate()[0], process.returncode) == ("", 130)
    assert [job[0] for job in cluster.jobs()] == [theirs]
    cluster.clear()


def test_a_job_that_keeps_ending_is_given_up_after_three_tries(cli, stacks, workload):
    work = workload("note(); os.system('scancel $SLURM_JOB_ID'); time.sleep(60)")
    done = cli("run", stacks[0], *SLURM, "--partition=two", "--rounds=1", *work, code=4)
    assert ("gave up after 3 tries" in done.stderr, len(clock.notes(cli))) == (True, 3)


@pytest.mark.parametrize(
    ("options", "code", "reason"),
    [
        ("--partition=gpus", 4, "nvalid partition"),
        ("--gres=gpu:9", 4, "Requested node configuration is not available"),
        ("--constraint=h100", 4, "Invalid feature specification"),
        ("--partition=short", 4, "ime limit|PartitionTimeLimit"),
        ("--sbatch=--no-such", 4, "unrecognized option"),
        ("--sbatch=--wrap=true", 2, "cannot be passed on"),
        ("--backend=docker", 2, "apptainer"),
    ],
)
def test_a_refused_job_shows_slurms_own_reason(cli, stacks, workload, options, code, reason):
    said = cli("run", stacks[0], *SLURM, options, *workload("pass"), code=code).stderr
    assert any(words in said for words in reason.split("|")), said


def test_a_home_that_the_nodes_cannot_see_is_named(cli, cluster, stacks, workload):
    done = cli("run", stacks[0], *SLURM, *workload("pass"), code=4, ENVMATRIX_HOME=cluster.private)
    assert f"cannot see envmatrix's home, {cluster.private}" in done.stderr


@pytest.mark.parametrize("images", ["apptainer"], indirect=True)
def test_an_apptainer_image_runs_on_the_nodes(cli, index, images, workload):
    options = (*SLURM, "--sbatch=--exclude=n[1-3]", *images.options, "--rounds", 1)
    found = cli.json("run", "py3.10", *options, *workload("note(sys.prefix)"), **images.variables)
    assert (nodes_of(found), clock.notes(cli)[0]) == ({"n4"}, ["/opt/envmatrix/venv"])


@pytest.mark.full
def test_the_fix_to_dense_is_found_through_slurm(real, cluster):
    ends = ("--from", "tf2.14", "--to", "tf2.17", "--find", "fix", "--workload", "dense")
    found = real.json("bisect", *ends, *SLURM, "--partition", "two", **cluster.variables)
    (finding,) = found["findings"]
    assert (finding["after"]["version"], nodes_of(found)) == ("2.16.1", {"n1", "n3"})
    assert finding["ops"]["ops"][0]["name"] == "MatMul"
    wait_for(lambda: not cluster.jobs())


@pytest.mark.full
def test_a_script_is_measured_on_the_nodes(cli, plain):
    found = cli.json("run", plain, *SLURM, "--rounds", 2, *scripts.write(cli, scripts.MIXED))
    assert found["results"][1]["speedup"] == pytest.approx(2, rel=0.02)
    assert nodes_of(found)
