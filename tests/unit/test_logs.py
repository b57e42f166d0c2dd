"""`doctor --log`, on made-up logs with the frameworks' own messages."""

import re
from string import Template

import pytest
import yaml
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.paths import ROOT

from envmatrix.formats.log_rules import log_rules
from envmatrix.workflows.doctor import logs

LINES = yaml.safe_load((ROOT / "tests" / "support" / "log_lines.yaml").read_bytes())
PROBLEMS = [
    (line, found, severity)
    for severity in ("fault", "hint")
    for found, lines in LINES[severity].items()
    for line in lines
]
HEAD = "2024-03-01 10:00:00.123456: W tensorflow/stream_executor/dso_loader.cc:64] "
MISSING = "Could not load dynamic library 'libcudart.so.11.0'; dlerror: no such file"
TRACEBACK = (
    'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    fit()\n'
)
UNKNOWN = "The job crashed, in a way that envmatrix does not know."


def problems(*lines):
    return logs.read(["".join(f"{line}\n" for line in lines)]).problems


def ids(*lines):
    return [problem.id for problem in problems(*lines)]


@pytest.mark.parametrize(("line", "found", "severity"), PROBLEMS)
def test_each_known_message_is_one_finding_with_its_line(line, found, severity):
    (problem,) = problems("Epoch 1", line)
    assert (problem.id, problem.severity) == (found, severity)
    assert "ine 2" in problem.evidence
    assert UNKNOWN not in problem.evidence
    assert "$" not in problem.remedy


@pytest.mark.parametrize("line", LINES["harmless"])
def test_a_line_that_only_sounds_bad_is_listed_as_harmless(line):
    reading = logs.read([f"{HEAD}{line}\n" * 2])
    assert reading.problems == ()
    assert [(harmless.line, harmless.count) for harmless in reading.harmless] == [(line, 2)]


def test_every_rule_is_tried_by_a_message():
    lines = [line for line, _, _ in PROBLEMS] + LINES["harmless"]
    text = re.sub(" +", " ", "\n".join(lines).lower())
    untried = [
        rule.meaning
        for rule in log_rules().rules
        if not any(pattern.expression.search(text) for pattern in rule.patterns)
    ]
    assert untried == []


@pytest.mark.parametrize(
    "line",
    [
        "Mixed precision compatibility check (mixed_float16): OK",
        "9/9 - 2s - loss: 0.5 - info: loss: information",
        "9/9 - 2s - mean_absolute_error: 0.5 - val_error: 0.6",
        "Error: 0.12",
        "MeanSquaredError: 0.12",
        "Process finished with exit code 0",
        "Killed 4 stale workers",
        "UserWarning: no kernel was given a name",
        "GPU available: True (cuda), used: True",
    ],
)
def test_the_lines_of_a_sound_job_are_no_findings(line):
    assert problems(line) == ()


def test_a_symptom_is_left_out_where_the_log_has_its_cause():
    cause = "Loaded runtime CuDNN library: 8.1.0 but"
    symptom = TRACEBACK + "UnimplementedError: DNN library initialization failed"
    assert ids(cause, *["step"] * 50, symptom) == ["cudnn-mismatch"]


def test_what_stopped_the_job_comes_before_what_only_warned():
    stopping, warning = problems(MISSING, TRACEBACK + "AttributeError: _ARRAY_API not found")
    assert "NumPy 2" in stopping.evidence
    assert warning.id == "missing-library"
    assert "would not have stopped the job" in warning.evidence


def test_missing_drivers_are_harmless_once_the_gpu_is_in_use():
    used = "Created device /job:localhost/replica:0/task:0/device:GPU:0 with 7000 MB memory"
    assert problems("Could not find cuda drivers on your machine", used) == ()


CRASHES = {
    "plain": (TRACEBACK + "KeyError: 'label'", "KeyError: 'label'"),
    "of no usual name": (TRACEBACK + "data.ShardMissing: 7", "data.ShardMissing: 7"),
    "cut off": (TRACEBACK, "Traceback (most recent call last)"),
    "only its last line": ("ValueError: shapes differ", "ValueError: shapes differ"),
    "after a bar": (
        "3/9 [==>...] - ETA: 1s" + "\b" * 3000 + TRACEBACK + "KeyError: 1",
        "KeyError: 1",
    ),
    "before buffered output": (
        TRACEBACK + "KeyError: 1\n" + "step 5 loss: 0.1\n" * 99,
        "KeyError: 1",
    ),
    "coloured": ("\x1b[0;31mTypeError\x1b[0m: no", "TypeError: no"),
    "in a notebook": (
        "KeyError    Traceback (most recent call last)\nCell In[1]\nKeyError: 1",
        "KeyError: 1",
    ),
    "chained": (
        f"{TRACEBACK}KeyError: 1\n\nDuring handling of the above exception, another exception "
        f"occurred:\n\n{TRACEBACK}OSError: 2",
        "OSError: 2",
    ),
    "of one rank": (
        f"[rank1]: Traceback (most recent call last):\n[rank1]: KeyError: 1\n{TRACEBACK}"
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
        "[rank1]: KeyError: 1",
    ),
    "ignored at the end": (f"Exception ignored in: <f>\n{TRACEBACK}TypeError: no", "TypeError: no"),
    "only its frames": ('  File "a.py", line 7, in step\n    loss()', "line 7, in step"),
    "exit code": ("Process finished with exit code -1073740791 (0xC0000409)", "0xC0000409"),
    "compiler": ("LLVM ERROR: Cannot select: i16", "Cannot select"),
    "interrupted": (TRACEBACK + "KeyboardInterrupt", "KeyboardInterrupt"),
    "signal": ("job.sh: line 3: 71 Segmentation fault  python a.py", "Segmentation fault"),
    "killed": ("job.sh: line 3: 71 Killed                  python a.py", "Killed"),
    "check": ("2024-03-01 10:00:00.1: F tensorflow/a.cc:7] no\nAborted (core dumped)", '"no"'),
}


@pytest.mark.parametrize(("text", "quoted"), CRASHES.values(), ids=CRASHES)
def test_an_unknown_crash_is_a_fault_that_quotes_it(text, quoted):
    (problem,) = problems("TF-TRT Warning: Could not find TensorRT", text)
    assert (problem.id, problem.severity) == ("fails", "fault")
    assert quoted in problem.evidence


def test_a_known_line_far_above_does_not_hide_an_unknown_crash():
    caught = "CUDA out of memory; trying a smaller batch"
    assert ids(caught, *["step"] * 50, TRACEBACK + "KeyError: 1") == ["fails", "out-of-memory"]
    assert ids(MISSING, TRACEBACK + "KeyError: 1") == ["fails", "missing-library"]


def test_an_exception_that_python_ignored_midway_is_only_a_hint():
    (problem,) = problems(f"Exception ignored in: <f>\n{TRACEBACK}TypeError: no", *["step"] * 50)
    assert problem.severity == "hint"


def test_a_password_in_a_quoted_line_is_masked():
    (problem,) = problems(TRACEBACK + "OSError: no https://ann:hunter2@data.example/set")
    assert "hunter2" not in problem.evidence


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            ["Loaded runtime CuDNN library: 9.0.0 but source was compiled with: 9.3.0.  CuDNN"],
            ["'nvidia-cudnn-cu12>=9.3.0,<10'", "tf2.18 to tf2.21"],
        ),
        (
            ["Loaded runtime CuDNN library: 8.1.0 but source was compiled with: 8.6.0."],
            ["'nvidia-cudnn-cu11>=8.6.0,<9'", "tf2.12 to tf2.13"],
        ),
        (
            [
                "external/org_tensorflow/cuda_dnn.cc:7] Loaded runtime CuDNN library: 9.1.0 but "
                "source was compiled with: 9.8.0."
            ],
            ["9.8.0", "jax0.6.0 to"],
        ),
        (
            ["Outdated cuDNN installation found.", "Minimum supported: 90800"],
            ["cuDNN 9.8 or a later 9.x"],
        ),
        (["Could not load dynamic library 'libcudart.so.10.1'"], ["tf2.1 to tf2.3"]),
        (["Successfully installed tensorflow-2.9.1", MISSING], ["exec tf2.9 "]),
        (["/env/lib/python3.11/a.py:1: UserWarning: a", MISSING], ["tf2.12 to tf2.14"]),
        (
            ["PyTorch was compiled  against (9, 1, 0) but found runtime version (8, 9, 7)"],
            ["9.1.0"],
        ),
        (["The NVIDIA driver on your system is too old (found version 11040)."], ["up to 11.4"]),
        (["Found CUDA version 12000, but JAX was built against version 12030"], ["12.3", "12.0"]),
        (["undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12"], ["CUDA 12.1"]),
    ],
)
def test_a_remedy_is_taken_from_the_logs_own_versions(lines, expected):
    (problem,) = problems(*lines)
    assert [words for words in expected if words not in problem.remedy] == []


def test_no_release_is_named_where_the_log_fits_none():
    (problem,) = problems(
        "Loaded runtime CuDNN library: 6.0.2 but source was compiled with: 7.1.4."
    )
    assert "7.1.4" in problem.remedy
    assert "envmatrix exec" not in problem.remedy


def test_every_pattern_has_plain_text_and_has_a_bounded_cost():
    rules = log_rules()
    for pattern in (*rules.facts, *(p for rule in rules.rules for p in rule.patterns)):
        signs = re.sub(r"\\.|\[[^\]]*\]", "", pattern.expression.pattern)
        assert len(pattern.needs) >= 3, pattern
        assert not re.search(r"[*+]|,\}", signs), pattern


def test_every_problem_has_a_remedy_that_needs_no_version():
    for rule in log_rules().rules:
        if rule.id:
            assert Template(rule.remedies[-1]).substitute({}) == rule.remedies[-1]


PIECES = [line for line, _, _ in PROBLEMS] + [text for text, _ in CRASHES.values()] + ["İ", ""]


@settings(max_examples=60, derandomize=True, deadline=None, phases=[Phase.generate])
@given(st.lists(st.sampled_from(PIECES) | st.text(), max_size=8), st.integers(1, 9))
def test_a_log_reads_the_same_however_it_is_cut_into_blocks(pieces, size):
    lines = [f"{line}\n" for line in "\n".join(pieces).split("\n")]
    blocks = ["".join(lines[at : at + size]) for at in range(0, len(lines), size)]
    assert logs.read(blocks) == logs.read(["".join(lines)])


@settings(max_examples=60, derandomize=True, deadline=None, phases=[Phase.generate])
@given(st.lists(st.sampled_from(PIECES + LINES["harmless"]) | st.text(), max_size=5))
def test_a_log_that_ends_in_a_traceback_never_gets_an_all_clear(pieces):
    found = problems(*pieces, TRACEBACK + "KeyError: 1")
    assert found[0].severity == "fault"
