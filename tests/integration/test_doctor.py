"""The `doctor` command, on saved logs and on stacks with no framework."""

import importlib
import zipfile

import pytest
from support import clock
from support.host import unavailable

HEAD = "2024-03-01 10:00:00.123456: W tensorflow/stream_executor/dso_loader.cc:64] "
MISSING = "Could not load dynamic library 'libcudnn.so.8'; dlerror: no such file"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_saved_log_is_explained_offline(cli, encoding):
    text = f"café\r\n{HEAD}{MISSING}\r\n" + f"{HEAD}TF-TRT Warning: no TensorRT\r\n" * 3
    (cli.folder / "job.out").write_bytes(text.encode(encoding))
    found = cli.json("doctor", "--log", "job.out", code=1)
    (finding,), (harmless,) = found["findings"], found["harmless"]
    assert (finding["id"], finding["severity"]) == ("missing-library", "fault")
    assert "line 2: libcudnn.so.8" in finding["evidence"]
    assert harmless["count"] == 3
    assert not cli.home.exists()


def test_a_pasted_log_with_only_harmless_lines_is_cleared(cli):
    done = cli("doctor", "--log", "-", stdin="Unable to register cuFFT factory\n")
    assert done.stdout.startswith("No known fault")
    assert "is empty" in cli("doctor", "--log", "-", code=2).stderr


def test_a_late_nan_is_found_only_when_followed_that_far(cli, plain, workload):
    work = workload(
        "time.steps = getattr(time, 'steps', 0) + (precision == 'fp16')\n"
        "return float('nan') if time.steps == 3000 else 1.0"
    )
    cleared = cli("doctor", plain, *work).stdout
    assert cleared.startswith("No fault")
    assert "for 100 steps" in " ".join(cleared.split())
    (finding,) = cli.json("doctor", plain, *work, "--steps", 5000, code=1)["findings"]
    assert (finding["id"], "at step 3000" in finding["evidence"]) == ("numerics", True)


def test_a_check_that_cannot_run_says_so(cli, plain, workload):
    found = cli.json("doctor", plain, *workload("pass"))
    reasons = {gap["id"]: gap["reason"] for gap in found["not_run"]}
    assert (reasons["numerics"], reasons["throttled"]) == (
        "the step returns no loss",
        "there is no GPU",
    )
    assert "no profiler" in reasons["slow-op"]
    assert not reasons.keys() & {passed["id"] for passed in found["passed"]}
    ended = cli("doctor", plain, "--", "python", "-c", "pass", code=4).stdout
    assert "it ended without a training step" in " ".join(ended.split())
    assert "no TensorFlow, PyTorch or JAX" in cli("doctor", plain, code=2).stderr


@pytest.fixture
def gpu(cli, standins):
    cli.environ["LD_LIBRARY_PATH"] = str(standins["nvml"])
    cli.environ["STANDIN_PROCESSES"] = str(cli.write("processes", ""))


ON_THE_GPU = (
    "if not hasattr(time, 'told'):\n    time.told = print(PID, file=open('processes', 'w'))"
)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("pid", ["os.getpid()", "4000000"], ids=["ours", "across a container"])
def test_a_power_cap_and_our_own_workers_disturb_no_round(cli, plain, workload, pid):
    work = workload(ON_THE_GPU.replace("PID", pid))
    found = cli.json("run", plain, *work, "--rounds", 1, STANDIN_REASONS=0x4)
    assert (found["rounds"], found["notes"]) == (1, [])


@pytest.mark.usefixtures("gpu")
def test_a_throttled_round_is_repeated(cli, plain, workload):
    hot = cli.write("hot", "")
    # The first worker is ten times slower, and the heat ends with the second.
    body = (
        "if not hasattr(time, 'first'):\n    time.first = not os.path.exists('notes')\n    note()\n"
        "    time.first or os.system('rm -f hot')\nspend(0.09 * time.first)"
    )
    heat = {"STANDIN_REASONS": 0x40, "STANDIN_WHILE": hot}
    found = cli.json("run", plain, *workload(body), "--rounds", 1, **heat)
    assert (found["rounds"], len(clock.notes(cli))) == (2, 2)
    assert [round(result["seconds"], 2) for result in found["results"]] == [0.01, 0.01]
    assert found["notes"] == ["Some rounds were repeated, as the GPU was slowed by heat."]


@pytest.mark.usefixtures("gpu")
def test_a_gpu_that_stays_disturbed_is_flagged_and_measured_all_the_same(cli, plain, workload):
    cli.environ["STANDIN_REASONS"] = str(0x20)
    found = cli.json("run", plain, *workload("pass"), "--rounds", 1)
    assert found["rounds"] == 4
    assert "slowed by heat in rounds that count" in found["notes"][-1]
    findings = cli.json("doctor", plain, *workload("pass"), code=1)["findings"]
    assert [finding["id"] for finding in findings] == ["throttled"]
    assert "down to 705 of 1410 MHz" in findings[0]["evidence"]


@pytest.mark.usefixtures("gpu")
def test_a_gpu_that_a_variable_hides_is_a_fault(cli, plain, workload):
    (finding,) = cli.json("doctor", plain, *workload("pass"), code=1, CUDA_VISIBLE_DEVICES="")[
        "findings"
    ]
    assert (finding["id"], "hides the Stand-in A100" in finding["evidence"]) == (
        "gpu-not-used",
        True,
    )


def test_a_log_that_was_copied_from_a_web_page_is_read(cli):
    cli.write("log", "Cannot dlopen some GPU libraries".replace(" ", "\N{NO-BREAK SPACE}"))
    assert cli.json("doctor", "--log", "log", code=1)["findings"][0]["id"] == "gpu-not-used"


def test_a_script_that_fails_is_no_answer_with_its_own_reason(cli, plain):
    found = cli.json("doctor", plain, "--", "python", "trian.py", code=4)
    assert "can't open file" in found["answer"]
    assert cli.json("list")["runs"][0]["answer"] == "no answer"


@pytest.mark.parametrize("module", ["gzip", "bz2", "lzma"])
def test_doctor_reads_a_compressed_log(cli, module):
    log = b"W dso_loader.cc:64] Could not load dynamic library 'libcudnn.so.8'; dlerror: none\n"
    try:
        data = importlib.import_module(module).compress(log)
    except ImportError:
        unavailable(f"this Python was built without {module}")
    (cli.folder / "job.log").write_bytes(log)
    (cli.folder / "job.log.z").write_bytes(data)
    expected = cli.json("doctor", "--log", "job.log", code=1)["findings"]
    assert cli.json("doctor", "--log", "job.log.z", code=1)["findings"] == expected
    (cli.folder / "job.log.z").write_bytes(data[:-12])
    assert "cannot read job.log.z" in cli("doctor", "--log", "job.log.z", code=2).stderr


def test_doctor_gives_no_all_clear_on_a_log_that_it_cannot_unpack(cli):
    with zipfile.ZipFile(cli.folder / "job.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("job.log", "Segmentation fault")
    assert "unzip -p" in cli("doctor", "--log", "job.zip", code=2).stderr
