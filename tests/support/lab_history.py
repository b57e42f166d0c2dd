"""A few weeks in a lab, as the real commands leave them in a registry. No document is edited.

The workloads run on the null GPU. They launch the kernels that the package `kernels` names, so its
release decides their times:

    kernels 0.9    40 ms in fp32 and 10 ms in fp16, but `attention.py` fails in fp16
    kernels 1.0    30 and 10 ms
    kernels 2.0    120 and 20 ms: a regression, though its speed-up is the largest
"""

import subprocess

from support import indexes

A100 = "NVIDIA A100-SXM4-40GB"
DRIVER = "535.104.05"
OTHER_GPUS = ("NVIDIA H100 PCIe", "NVIDIA L4", "NVIDIA RTX A6000", "Tesla T4", "Tesla V100")
DRIVERS = (DRIVER, "550.54.15", "580.65.06")
HOSTILE = "<script>alert(1)</script><b>"

_WORKLOAD = """
import ctypes, codec, kernels
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)

def make_step(precision):
    def step():
        codec.decode()
        for _ in range(kernels.LAUNCHES[{name!r}][precision]):
            cuda.cuLaunchKernel(b"kernel")
        cuda.cuCtxSynchronize()
    return step
"""
_LAUNCHES = {
    "0.9": {"train": {"fp32": 4, "fp16": 1}, "attention": {"fp32": 4}},
    "1.0": {"train": {"fp32": 3, "fp16": 1}, "attention": {"fp32": 3, "fp16": 1}},
    "2.0": {"train": {"fp32": 12, "fp16": 2}, "attention": {"fp32": 12, "fp16": 2}},
}
_TRAIN = ("--workload", "train.py", "--steps", 30)


def stack(kernels):
    return f"py3.10,kernels={kernels},codec=1.0,loader=1.0"


def measure_and_share(cli, index, null_gpu):
    """Push vision/baseline, whose versions are these:

    1  good, and tagged stable. nlp/copy@1 is a later copy with another tag
    2  has a workload that fails
    3  has the regression, which flag 1 is for
    4  is version 1 after `upgrade --push`, which took loader 2.0, and put flag 2 on codec 2.0

    On the A100, versions 2 and 3 have the largest speed-ups, and version 3 has the most rounds.
    """
    for release, launches in _LAUNCHES.items():
        index.add("kernels", release, code=f"LAUNCHES = {launches}")
    index.add("codec", "1.0", code="def decode(): pass")
    index.add("loader", "1.0")
    for name in ("train", "attention"):
        cli.write(f"{name}.py", _WORKLOAD.format(name=name))
    cli.environ |= null_gpu.variables() | {"STANDIN_NAME": A100, "STANDIN_DRIVER": DRIVER}
    cli.environ |= {"STANDIN_CLOCK": "made-up", "STANDIN_COSTS": "*=10000"}

    _push(cli, "vision/baseline", stack("1.0"), "--tag", "stable", "-m", HOSTILE)
    cli("registry", "push", "nlp/copy", "--tag", "experiment")
    _push(cli, "vision/baseline", stack("0.9"))
    _push(cli, "vision/baseline", stack("2.0"))
    _measure(cli, stack("1.0"), "--rounds", 4)
    _measure(cli, stack("0.9"), "--rounds", 3, "--workload", "attention.py")
    _measure(cli, stack("2.0"), "--rounds", 5)

    cli.write("old-freeze.txt", "kernels==1.0\ncodec==1.0\nloader==1.0\n")
    # These two take as many rounds as they need, which must not change the ranks on the A100.
    elsewhere = {"STANDIN_NAME": OTHER_GPUS[0]}
    cli("bisect", "--from", "old-freeze.txt", "--to", stack("2.0"), *_TRAIN, **elsewhere)
    cli("registry", "flag")

    index.add("loader", "2.0")
    index.add("codec", "2.0", code="def decode(): raise ValueError('a damaged frame')")
    cli("registry", "pull", "vision/baseline@stable")
    cli("upgrade", "loader", "codec", *_TRAIN, "--push", "vision/baseline", code=1, **elsewhere)


def measure_on_other_gpus(cli):
    """With the A100's, these make 16 pairs of a GPU and a driver."""
    for gpu in OTHER_GPUS:
        for driver in DRIVERS:
            _measure(cli, stack("1.0"), "--rounds", 2, STANDIN_NAME=gpu, STANDIN_DRIVER=driver)


def push_near_twins(cli, index):
    """The two versions of twins/commit, twins/wheel and twins/variable differ in that alone.

    The second of each is flagged. Only the first of twins/variable is a stack that was measured.
    """
    checkout = cli.folder / "tool"
    git = ["git", "-C", checkout, "-c", "user.name=A", "-c", "user.email=a@example.org"]
    for code in ("", "MENDED = True"):
        for name, text in indexes.project("tool", "1.0", code=code).items():
            cli.write(f"tool/{name}", text)
        for words in (["init"], ["add", "."], ["commit", "-m", "Work"]):
            subprocess.run([*git, *words], check=True, capture_output=True)
        commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
        cli("pin", "py3.10", "--with", f"tool @ git+{checkout.as_uri()}@{commit}")
        cli("registry", "push", "twins/commit")

    for tag in ("py3-none-any", "cp310-none-any"):  # the later wheel is the better fit
        index.add("rebuilt", "1.0", tag=tag)
        cli("pin", "py3.10,rebuilt=1.0", "--refresh")
        cli("registry", "push", "twins/wheel")

    for variables in ("", ",CUDA_VISIBLE_DEVICES="):
        _push(cli, "twins/variable", stack("1.0") + variables)

    for name in ("commit", "wheel", "variable"):
        cli("registry", "flag", f"twins/{name}@2", "--reason", f"The {name} is bad")


def push_tensorflow(cli):
    """Versions 1 to 4 of lab/tensorflow. They are pinned, and never built."""
    for name in ("tf2.12", "tf2.15", "tf2.15,cuda=12.3", "tf2.18"):
        _push(cli, "lab/tensorflow", name)
    for release in ("tf=2.12", "nvidia-nccl-cu12=2.16.5"):
        cli("registry", "flag", release, "--reason", "It hangs on two GPUs")


def _push(cli, name, pinned, *options):
    (cli.folder / "envmatrix.lock").unlink(missing_ok=True)
    cli("pin", pinned)
    cli("registry", "push", name, *options)


def _measure(cli, *arguments, **variables):
    cli("run", *arguments, *_TRAIN, **variables)
    cli("registry", "push", "vision", "--run")
