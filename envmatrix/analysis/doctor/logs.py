"""What the lines of a TensorFlow log mean. It is read block by block, in constant memory."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal

from envmatrix.model.diagnosis import Harmless, Problem

_MOST_DETAILS = 12
_LONGEST_QUOTE = 240
_PREFIX = re.compile(r"^.*?\w\.(?:cc|cpp|h|py):\d+\]\s*")
_LIBRARY = r"could not load dynamic library ['\"‘]"  # noqa: RUF001  (a forum's curly quotes)
_OWN_STACK = "let envmatrix bring the release's own: `envmatrix exec tf2.14 -- python train.py`"


@dataclass(frozen=True)
class _Rule:
    """A rule says what the lines that match any of its patterns mean.

    A pattern starts with plain text, in lower case. Its group, if any, is a detail to list.
    """

    patterns: tuple[str, ...]
    meaning: str
    _: KW_ONLY
    id: str | None = None  # of the problem; None if it is harmless
    remedy: str = ""
    severity: Literal["fault", "hint"] = "fault"
    is_symptom: bool = False  # said only if no other line gives the cause


_RULES = (
    _Rule(
        (_LIBRARY + r"(?!(?:lib)?(?:nvinfer|cupti))([\w.-]{1,60})",),
        "These libraries were not found",
        id="missing-library",
        remedy=f"Put their folder on LD_LIBRARY_PATH, or {_OWN_STACK}.",
    ),
    _Rule(
        (r"failed call to cuinit: (?:internal: cuda error: )?(?!.*insufficient)",),
        "The driver shows no GPU to this process",
        id="gpu-not-used",
        remedy="Check nvidia-smi and CUDA_VISIBLE_DEVICES. A container needs --gpus or --nv, and a "
        "Slurm job --gres=gpu:1.",
    ),
    _Rule(
        (
            "cannot dlopen some gpu libraries",
            "skipping registering gpu devices",
            "could not find cuda drivers on your machine",
        ),
        "TensorFlow left the GPU alone, and runs on the CPU",
        id="gpu-not-used",
        remedy="`envmatrix doctor` names the libraries that are missing, as does "
        "TF_CPP_MAX_VLOG_LEVEL=3.",
    ),
    _Rule(
        ("does not match dso version",),
        "The driver's library is not of the kernel module's version",
        id="gpu-not-used",
        remedy="Reboot, as after any upgrade of the driver. If that does not help, install it "
        "again.",
    ),
    _Rule(
        ("loaded runtime cudnn library: ",),
        "The cuDNN that was loaded does not fit this release",
        id="cudnn-mismatch",
        remedy="It needs the same major version, and at least that minor. Install one, or "
        f"{_OWN_STACK}.",
    ),
    _Rule(
        (
            "cuda driver version is insufficient",
            "cuda_error_insufficient_driver",
            "cuda_error_unsupported_ptx_version",
            "the nvidia driver on your system is too old",
        ),
        "The driver is too old for this CUDA",
        id="driver-too-old",
        remedy="Have the driver upgraded (450.80.02 for CUDA 11, 525.60.13 for 12, 580 for 13), or "
        "use a release with an older CUDA.",
    ),
    _Rule(
        (
            "device kernel image is invalid",
            "cuda_error_invalid_ptx",
            "no kernel image is available",
        ),
        "This release has no code that the GPU can run",
        id="unsupported-gpu",
        remedy="Use a release of the GPU's own time: a newer one for a new GPU, an older for an "
        "old.",
    ),
    _Rule(
        ("not built with cuda kernel binaries compatible with compute capability",),
        "This release has no native code for the GPU, so it compiles PTX as it starts",
        id="ptx-jit",
        remedy="Use a newer release, or set CUDA_CACHE_MAXSIZE=4294967296 so that it happens only "
        "once.",
        severity="hint",
    ),
    _Rule(
        ("libdevice not found at", "can't find libdevice directory"),
        "XLA lacks libdevice",
        id="missing-library",
        remedy="Set XLA_FLAGS=--xla_gpu_cuda_data_dir=DIR, where DIR has "
        "nvvm/libdevice/libdevice.10.bc.",
    ),
    _Rule(
        ("couldn't invoke ptxas", "couldn't get ptxas version"),
        "ptxas is missing, which XLA needs",
        id="missing-library",
        remedy="Put it on PATH. The nvidia-cuda-nvcc wheel of your CUDA has one.",
        severity="hint",
    ),
    _Rule(
        (r"mixed precision compatibility check \(mixed_float16\): warning",),
        "Keras found no GPU with tensor cores, so mixed precision will be slow",
        id="no-tensor-cores",
        remedy="If the GPU is missing, mend that first. Below compute capability 7.0, stay in "
        "fp32.",
    ),
    _Rule(
        ("oom when allocating tensor", "out of memory while trying to allocate"),
        "The device's memory is full",
        id="out-of-memory",
        remedy="Use a smaller batch, and see in nvidia-smi whether another process holds memory.",
    ),
    _Rule(
        (r"loss: (?:nan|-?inf)\b",),
        "The loss stopped being finite",
        id="numerics",
        remedy="`envmatrix doctor --steps N -- python train.py` names the first layer to overflow.",
    ),
    _Rule(
        ("failed to get convolution algorithm", "dnn library initialization failed"),
        "cuDNN did not start, and no earlier line says why",
        id="cudnn-failed",
        remedy="The usual causes are a full GPU (set TF_FORCE_GPU_ALLOW_GROWTH=true) and a cuDNN "
        "that does not fit. `envmatrix doctor` tells them apart.",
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
class _Matches:
    """These are the lines that match one rule: the first of them, and how many there are."""

    first_number: int
    first_line: str
    count: int = 0
    details: list[str] = field(default_factory=list)

    def add(self, found: list[str], *, are_details: bool) -> None:
        self.count += len(found)
        if are_details and len(self.details) < _MOST_DETAILS:
            distinct = list(dict.fromkeys(found))[:_MOST_DETAILS]
            self.details += [detail for detail in distinct if detail not in self.details]


@dataclass(frozen=True)
class LogFindings:
    """These are what a log of so many `lines` shows to be wrong, and what only sounds so."""

    problems: tuple[Problem, ...]
    harmless: tuple[Harmless, ...]
    lines: int


def read(blocks: Iterable[str]) -> LogFindings:
    """Go through a log. Each block ends at the end of a line."""
    matches: dict[_Rule, _Matches] = {}
    patterns = [(rule, re.compile(pattern)) for rule in _RULES for pattern in rule.patterns]
    lines = 0
    uses_gpu = False
    for block in blocks:
        block = block.replace("\N{NO-BREAK SPACE}", " ")  # as copied from a web page
        lowered = block.lower()
        uses_gpu = uses_gpu or "replica:0/task:0/device:gpu:0 with" in lowered
        for rule, pattern in patterns:
            first = pattern.search(lowered)
            if not first:
                continue
            earlier = matches.get(rule)
            # Another of the rule's patterns may have matched further down in this very block.
            if not earlier or earlier.first_number > lines:
                offset = lowered.count("\n", 0, first.start())
                number = lines + offset + 1
                if not earlier or number < earlier.first_number:
                    count = earlier.count if earlier else 0
                    matches[rule] = _Matches(number, block.split("\n")[offset], count)
            found = pattern.findall(lowered, first.start())
            matches[rule].add(found, are_details=pattern.groups > 0)
        lines += block.count("\n")
        if not block.endswith("\n"):
            lines += 1
    return _findings(matches, lines, uses_gpu=uses_gpu)


def _findings(matches: dict[_Rule, _Matches], lines: int, *, uses_gpu: bool) -> LogFindings:
    problems = []
    harmless = []
    has_cause = any(
        rule.id not in (None, "numerics") and rule.severity == "fault" and not rule.is_symptom
        for rule in matches
    )
    for rule in _RULES:
        found = matches.get(rule)
        if not found:
            continue
        quote = _PREFIX.sub("", found.first_line[:2000]).strip()[:_LONGEST_QUOTE]
        quote = "".join(filter(str.isprintable, quote))
        misses_driver = rule.id == "gpu-not-used" and "could not find cuda drivers" in quote.lower()
        if not rule.id:
            harmless.append(Harmless(quote, rule.meaning, found.count))
        elif misses_driver and uses_gpu:
            harmless.append(Harmless(quote, "a later line shows the GPU in use", found.count))
        elif not (rule.is_symptom and has_cause):
            if found.details:
                details = ", ".join(found.details)
                evidence = f"{rule.meaning}, from line {found.first_number}: {details}."
            else:
                evidence = f'{rule.meaning}. Line {found.first_number}: "{quote}"'
            problems.append(Problem(rule.id, rule.severity, evidence, rule.remedy))
    return LogFindings(tuple(problems), tuple(harmless), lines)
