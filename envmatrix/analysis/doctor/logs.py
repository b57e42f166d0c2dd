"""What the lines of a TensorFlow log mean. It is read block by block, in constant memory."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from envmatrix.model.diagnosis import Harmless, Problem

_MOST_DETAILS = 12
_LONGEST_QUOTE = 240
_PREFIX = re.compile(r"^.*?\w\.(?:cc|cpp|h|py):\d+\]\s*")
_LIBRARY = r"could not load dynamic library ['\"‘]"  # noqa: RUF001  (a forum's curly quotes)
_OWN_STACK = "let envmatrix bring the release's own: `envmatrix exec tf2.14 -- python train.py`"


@dataclass(frozen=True)
class _Rule:
    """A pattern starts with plain text, in lower case. Its group, if any, is a detail to list."""

    patterns: tuple[str, ...]
    meaning: str
    id: str | None = None  # None if it is harmless
    remedy: str = ""
    severity: Literal["fault", "hint"] = "fault"
    is_symptom: bool = False  # said only if no other line gives the cause


_RULES = (
    _Rule(
        (_LIBRARY + r"(?!(?:lib)?(?:nvinfer|cupti))([\w.-]{1,60})",),
        "These libraries were not found",
        "missing-library",
        f"Put their folder on LD_LIBRARY_PATH, or {_OWN_STACK}.",
    ),
    _Rule(
        (r"failed call to cuinit: (?:internal: cuda error: )?(?!.*insufficient)",),
        "The driver shows no GPU to this process",
        "gpu-not-used",
        "Check nvidia-smi and CUDA_VISIBLE_DEVICES. A container needs --gpus or --nv, and a "
        "Slurm job --gres=gpu:1.",
    ),
    _Rule(
        (
            "cannot dlopen some gpu libraries",
            "skipping registering gpu devices",
            "could not find cuda drivers on your machine",
        ),
        "TensorFlow left the GPU alone, and runs on the CPU",
        "gpu-not-used",
        "`envmatrix doctor` names the libraries that are missing, as does TF_CPP_MAX_VLOG_LEVEL=3.",
    ),
    _Rule(
        ("does not match dso version",),
        "The driver's library is not of the kernel module's version",
        "gpu-not-used",
        "Reboot, as after any upgrade of the driver. If that does not help, install it again.",
    ),
    _Rule(
        ("loaded runtime cudnn library: ",),
        "The cuDNN that was loaded does not fit this release",
        "cudnn-mismatch",
        f"It needs the same major version, and at least that minor. Install one, or {_OWN_STACK}.",
    ),
    _Rule(
        (
            "cuda driver version is insufficient",
            "cuda_error_insufficient_driver",
            "cuda_error_unsupported_ptx_version",
            "the nvidia driver on your system is too old",
        ),
        "The driver is too old for this CUDA",
        "driver-too-old",
        "Have the driver upgraded (450.80.02 for CUDA 11, 525.60.13 for 12, 580 for 13), or use a "
        "release with an older CUDA.",
    ),
    _Rule(
        (
            "device kernel image is invalid",
            "cuda_error_invalid_ptx",
            "no kernel image is available",
        ),
        "This release has no code that the GPU can run",
        "unsupported-gpu",
        "Use a release of the GPU's own time: a newer one for a new GPU, an older for an old.",
    ),
    _Rule(
        ("not built with cuda kernel binaries compatible with compute capability",),
        "This release has no native code for the GPU, so it compiles PTX as it starts",
        "ptx-jit",
        "Use a newer release, or set CUDA_CACHE_MAXSIZE=4294967296 so that it happens only once.",
        "hint",
    ),
    _Rule(
        ("libdevice not found at", "can't find libdevice directory"),
        "XLA lacks libdevice",
        "missing-library",
        "Set XLA_FLAGS=--xla_gpu_cuda_data_dir=DIR, where DIR has nvvm/libdevice/libdevice.10.bc.",
    ),
    _Rule(
        ("couldn't invoke ptxas", "couldn't get ptxas version"),
        "ptxas is missing, which XLA needs",
        "missing-library",
        "Put it on PATH. The nvidia-cuda-nvcc wheel of your CUDA has one.",
        "hint",
    ),
    _Rule(
        (r"mixed precision compatibility check \(mixed_float16\): warning",),
        "Keras found no GPU with tensor cores, so mixed precision will be slow",
        "no-tensor-cores",
        "If the GPU is missing, mend that first. Below compute capability 7.0, stay in fp32.",
    ),
    _Rule(
        ("oom when allocating tensor", "out of memory while trying to allocate"),
        "The device's memory is full",
        "out-of-memory",
        "Use a smaller batch, and see in nvidia-smi whether another process holds memory.",
    ),
    _Rule(
        (r"loss: (?:nan|-?inf)\b",),
        "The loss stopped being finite",
        "numerics",
        "`envmatrix doctor --steps N -- python train.py` names the first layer to overflow.",
    ),
    _Rule(
        ("failed to get convolution algorithm", "dnn library initialization failed"),
        "cuDNN did not start, and no earlier line says why",
        "cudnn-failed",
        "The usual causes are a full GPU (set TF_FORCE_GPU_ALLOW_GROWTH=true) and a cuDNN that "
        "does not fit. `envmatrix doctor` tells them apart.",
        is_symptom=True,
    ),
    _Rule(
        (r"unable to register cu(?:dnn|fft|blas) factory",),
        "a plugin is registered twice, and the first one is used",
    ),
    _Rule(
        ("tf-trt warning: ", _LIBRARY + "(?:lib)?nvinfer"),
        "TensorRT is only for inference, and is optional",
    ),
    _Rule((_LIBRARY + "(?:lib)?cupti",), "only the profiler needs CUPTI"),
    _Rule(
        (
            "successful numa node read from sysfs had negative value",
            "could not open file to read numa",
        ),
        "the host names no NUMA node for the GPU, so node 0 is taken",
    ),
    _Rule(
        ("this tensorflow binary is optimized", "your cpu supports instructions that this"),
        "it is only about the CPU's instructions",
    ),
    _Rule(("onednn custom operations are on",), "it is only about rounding on the CPU"),
    _Rule(("computation placer already registered",), "a plugin is registered twice"),
)


@dataclass
class _Sighting:
    number: int
    line: str
    count: int = 0
    details: dict[str, None] = field(default_factory=dict)


@dataclass(frozen=True)
class LogFindings:
    problems: tuple[Problem, ...]
    harmless: tuple[Harmless, ...]
    lines: int


def read(blocks: Iterable[str]) -> LogFindings:
    """Each block ends at the end of a line."""
    seen: dict[_Rule, _Sighting] = {}
    patterns = [(rule, re.compile(pattern)) for rule in _RULES for pattern in rule.patterns]
    lines, has_gpu = 0, False
    for block in (block.replace("\N{NO-BREAK SPACE}", " ") for block in blocks):  # from a web page
        lowered = block.lower()
        has_gpu = has_gpu or "replica:0/task:0/device:gpu:0 with" in lowered
        for rule, pattern in patterns:
            if not (first := pattern.search(lowered)):
                continue
            if rule not in seen or seen[rule].number > lines:
                offset = lowered.count("\n", 0, first.start())
                if rule not in seen or lines + offset + 1 < seen[rule].number:
                    count = seen[rule].count if rule in seen else 0
                    seen[rule] = _Sighting(lines + offset + 1, block.split("\n")[offset], count)
            found = pattern.findall(lowered, first.start())
            seen[rule].count += len(found)
            if pattern.groups and len(seen[rule].details) < _MOST_DETAILS:
                seen[rule].details |= dict.fromkeys([*dict.fromkeys(found)][:_MOST_DETAILS])
        lines += block.count("\n") + (not block.endswith("\n"))
    return _judged(seen, has_gpu, lines)


def _judged(seen: dict[_Rule, _Sighting], has_gpu: bool, lines: int) -> LogFindings:
    problems, harmless = [], []
    has_cause = any(
        rule.id not in (None, "numerics") and rule.severity == "fault" and not rule.is_symptom
        for rule in seen
    )
    for rule in filter(seen.__contains__, _RULES):
        found = seen[rule]
        quote = _PREFIX.sub("", found.line[:2000]).strip()[:_LONGEST_QUOTE]
        quote = "".join(filter(str.isprintable, quote))
        if not rule.id:
            harmless.append(Harmless(quote, rule.meaning, found.count))
        elif (
            has_gpu and rule.id == "gpu-not-used" and "could not find cuda drivers" in quote.lower()
        ):
            harmless.append(Harmless(quote, "a later line shows the GPU in use", found.count))
        elif not (rule.is_symptom and has_cause):
            if found.details:
                evidence = f"{rule.meaning}, from line {found.number}: {', '.join(found.details)}."
            else:
                evidence = f'{rule.meaning}. Line {found.number}: "{quote}"'
            problems.append(Problem(rule.id, rule.severity, evidence, rule.remedy))
    return LogFindings(tuple(problems), tuple(harmless), lines)
