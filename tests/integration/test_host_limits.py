"""The commands on a GPU or a driver that cannot run a stack. The GPU is the null GPU."""

import pytest
from support.paths import TESTS

NO_IMAGE = "raise RuntimeError('CUDA error: no kernel image is available for execution')"


@pytest.fixture
def gpu(cli, standins):
    cli.environ["LD_LIBRARY_PATH"] = f"{standins['cuda']}:{standins['nvml']}"
    cli.environ |= {"STANDIN_CUDA": "12020", "SLURMD_NODENAME": "host-limits"}
    cli.environ.pop("CUDA_VISIBLE_DEVICES", None)
    cli.use_index("http://127.0.0.1:9")  # nothing may be downloaded


def kinds(document):
    return {result["failure"]["kind"] for result in document["results"] if result["failure"]}


def test_run_downloads_nothing_for_a_release_that_needs_a_newer_driver(cli, gpu):
    shown = " ".join(cli("run", "torch2.11", code=4).stdout.split())
    assert "torch2.11.0 was not measured here: CUDA 13.0 needs driver 580 or newer" in shown


def test_a_bisect_of_releases_with_no_code_for_the_gpu_finds_nothing(cli, gpu):
    found = cli.json("bisect", "--from", "torch1.11", "--to", "torch1.12", code=4)
    assert (found["verdict"], found["findings"]) == ("inconclusive", [])
    assert kinds(found) == {"architecture"}


@pytest.mark.parametrize(
    ("stack", "fault"), [("torch2.11", "driver-too-old"), ("torch1.12", "unsupported-gpu")]
)
def test_doctor_names_the_limit_without_a_download(cli, gpu, stack, fault):
    assert [finding["id"] for finding in cli.json("doctor", stack, code=1)["findings"]] == [fault]


@pytest.mark.full
def test_a_pin_that_the_driver_can_no_longer_run_is_not_lost(cli, index, standins, workload):
    cli.environ["LD_LIBRARY_PATH"] = str(standins["nvml"])
    cli.environ.pop("CUDA_VISIBLE_DEVICES", None)
    insufficient = "raise RuntimeError('CUDA driver version is insufficient')"
    body = f"if os.path.exists('old'): {insufficient}\nspend(0.02 * (precision == 'fp32'))"
    cli("run", "py3.10", *workload(body), "--rounds", 2, "--steps", 30)
    cli("pin", "py3.10")
    cli.write("old", "")
    assert "was not measured here" in cli("check", code=4).stderr
    assert cli.json("list")["runs"][-1]["answer"] == "not measured here"


def test_a_missing_kernel_image_at_run_time_is_no_regression(cli, gpu, workload, ends):
    found = cli.json("bisect", *ends, *workload(f"if STACK == 'b': {NO_IMAGE}"), code=4)
    assert (found["verdict"], found["findings"]) == ("inconclusive", [])
    assert kinds(found) == {"architecture"}
    assert "the host's GPU or driver cannot run" in found["answer"]


def test_a_crash_is_the_hosts_if_its_last_words_say_so(cli, gpu, workload, plain):
    last_words = "os.write(2, b'F] CUDA driver version is insufficient\\n'); os._exit(1)"
    found = cli.json("run", plain, *workload(last_words), code=4)
    assert kinds(found) == {"driver"}


def test_jax_is_given_its_share_of_a_shared_gpu(cli, gpu, workload, stacks):
    work = workload("print('share', os.environ['XLA_PYTHON_CLIENT_MEM_FRACTION'])")
    cli("run", *stacks[:2], *work, "--rounds", 1, "--steps", 30)
    logs = "".join(log.read_text() for log in cli.home.glob("state/runs/*/*.log"))
    assert set(logs.splitlines()) == {"share 0.4500"}  # half of 95% of 40 GiB, less 1 GiB


def test_jax_starts_with_the_smaller_of_our_cap_and_the_users(real):
    code = (
        "from envmatrix.probe.jax import memory_cap\n"
        "memory_cap.install()\n"
        "print(memory_cap.xla_client.generate_pjrt_gpu_plugin_options()['memory_fraction'])"
    )
    shares = {"XLA_PYTHON_CLIENT_MEM_FRACTION": 0.45, "XLA_CLIENT_MEM_FRACTION": 0.9}
    importable = f"import sys; sys.path.append({str(TESTS.parent)!r})\n"
    assert real.python("jax0.5", importable + code, "--device", "cpu", **shares) == "0.45"


def test_doctor_takes_its_step_on_a_gpu_that_is_newer_than_the_release(real, on_null_gpu):
    (stack,) = on_null_gpu("tf2.16")
    newer = {"STANDIN_CAPABILITY": 120, "STANDIN_NO_IMAGE": "*"}
    findings = real.json("doctor", stack, code=1, **newer)["findings"]
    assert [found["id"] for found in findings if found["severity"] == "fault"] == [
        "unsupported-gpu"
    ]
