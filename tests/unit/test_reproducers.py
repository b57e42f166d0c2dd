"""What a recorder may write down, the scripts made of that, and the report around them."""

import ast
import itertools
import re
import symtable
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement
from support import reductions
from support.reductions import chain_of

from envmatrix.analysis.reducing import fragments
from envmatrix.formats.reproducers import scripts, whole
from envmatrix.formats.reproducers.layout import Preamble
from envmatrix.model.measurement import Failure, Workload
from envmatrix.model.recording import Argument, Fragment, RecordedUpdate
from envmatrix.model.reduction import Reduction, ReportedSide, ScriptVerification, Suspect
from envmatrix.model.results import Cause, Estimate
from envmatrix.probe.recording import Recorder, Unwritable
from envmatrix.report import bug_report, reduction
from envmatrix.workflows.reduce import packages

MODES = {
    "tensorflow": ("eager", "graph", "compiled", "keras-default"),
    "torch": ("eager", "compiled"),
}


class Plain(Recorder):
    def is_tensor(self, value):
        return False

    def own_code(self, value):
        raise Unwritable


def resize(method):
    """The method is `bilinear` or `nearest`."""


def undefined_names(text):
    table = symtable.symtable(text, "repro.py", "exec")
    defined = {one.get_name() for one in table.get_symbols() if one.is_local()}
    used = {one.get_name() for t in (table, *table.get_children()) for one in t.get_symbols()}
    local = {o.get_name() for t in table.get_children() for o in t.get_symbols() if o.is_local()}
    return used - defined - local - {"__name__", *__builtins__}


@pytest.mark.parametrize(
    ("value", "code"),
    [
        ("bilinear", '"bilinear"'),
        ("ab, bc -> ac", '"ab,bc->ac"'),
        ((3,), "(3,)"),
        ([2.0, None], "[2.0, None]"),
        (float("-inf"), 'float("-inf")'),
        (slice(2), "slice(None, 2, None)"),
    ],
)
def test_a_setting_is_written_as_code(value, code):
    assert Plain().code(value, "method", resize) == code


@pytest.mark.parametrize(
    "value", ["acme", "line", "", [0.485, 0.456], list(range(9)), {"a": 1}, b"x", resize]
)
def test_a_value_that_may_be_the_users_is_not_written(value):
    with pytest.raises(Unwritable):
        Plain().code(value, "method", resize)


@pytest.mark.parametrize(
    ("framework", "mode", "device"),
    [
        (framework, mode, device)
        for framework, modes in MODES.items()
        for mode, device in itertools.product(modes, ("cpu", "gpu"))
    ],
)
def test_every_kind_of_fragment_gives_a_short_script_with_nothing_undefined(
    framework, mode, device
):
    recording = chain_of("Dense", "ReLU", framework=framework)
    family = "keras.optimizers" if framework == "tensorflow" else "torch.optim"
    update = RecordedUpdate(function=f"{family}.SGD", dense=recording.calls[0].weights)
    recording = replace(recording, updates=(update,))
    parts = [
        Fragment(mode=mode),
        *fragments.chains(recording, mode, 1),
        *fragments.chains(recording, mode, 2),
        *fragments.updates(recording, mode),
        *fragments.with_updates(recording, mode, only_sparse=False),
    ]
    for part in parts:
        text = scripts.of_fragment(part, Preamble(framework=framework, device=device, threads=1))
        assert len(text.splitlines()) < 40
        assert undefined_names(text) == set()
        assert set(re.findall(r"^(?:import|from) (\w+)", text, re.M)) == {
            framework,
            "statistics",
            "timeit",
        }
        assert bool(re.search("synchronize|waits for the GPU", text)) == (device == "gpu")


@given(st.lists(st.lists(st.integers(1, 10**6), max_size=3).map(tuple), max_size=60))
def test_a_long_call_is_wrapped_without_a_change_or_else_refused(values):
    (fragment,) = fragments.chains(chain_of("Dense"), "graph", 1)
    settings = tuple(Argument(f"setting_{n}", str(value)) for n, value in enumerate(values))
    fragment = replace(fragment, calls=(replace(fragment.calls[0], settings=settings),))
    text = scripts.of_fragment(fragment, Preamble(framework="tensorflow", device="cpu"))
    if text is None:
        assert len(values) > 20
        return
    calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
    made = next(call for call in calls if ast.unparse(call.func) == "keras.layers.Dense")
    assert [ast.literal_eval(keyword.value) for keyword in made.keywords] == values
    assert max(map(len, text.splitlines())) <= 100
    assert len(text.splitlines()) < 40


@pytest.mark.parametrize("code", [b"def make_step", b"def model", b"def model, def dataset"])
@pytest.mark.parametrize("framework", MODES)
def test_a_whole_workloads_name_stays_text(framework, code):
    name = "workload/it's \"\n.py"
    text = whole.script(name, code, "bf16", Preamble(framework=framework, device="cpu"))
    constants = [n.value for n in ast.walk(ast.parse(text)) if isinstance(n, ast.Constant)]
    assert name in constants
    assert undefined_names(text) == set()


def test_only_the_packages_that_the_framework_needs_are_named(tmp_path):
    needs = {
        "tensorflow": ["Six", "rich[colour]", "scipy; extra == 'all'", "old; python_version<'3'"],
        "rich": ["pygments; extra == 'colour'"],
        "acme_secret": ["scipy"],
    }
    for name, lines in needs.items():
        (info := tmp_path / f"{name}-1.dist-info").mkdir()
        requires = "".join(f"Requires-Dist: {line}\n" for line in lines)
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n{requires}")
    others = ("six", "rich", "pygments", "scipy", "old", "acme-secret", "numpy", "blamed")
    lock = reductions.lock(**dict.fromkeys(others, "1"))
    needed = packages.needed(lock, "cpu", [str(tmp_path)], also=["blamed"])
    assert list(needed) == ["blamed", "numpy", "pygments", "rich", "six", "tensorflow"]


def reduced(verification, **change):
    workload = Workload("acme.py", "/home/ada/acme.py")
    causes = (Cause("keras", "3.5.0", "3.6.0", 1.0),)
    subject = reductions.subject("/home/ada", workload=workload, causes=causes, **change)
    (fragment,) = fragments.chains(chain_of("Dense"), "graph", 1)
    variables = (("TF_ENABLE_ONEDNN_OPTS", "0"), ("ACME_MODE", "on"), ("TF_DATA", "/home/ada/d"))
    good, bad = (
        ReportedSide(lock=replace(lock, variables=variables), packages=lock.versions, commit=commit)
        for lock, commit in ((subject.good, "v2.16.1-19-g810f2"), (subject.bad, None))
    )
    return Reduction(
        run="20260101-000000-abcd",
        folder="bug",
        change=subject.change,
        host=reductions.HOST,
        device="cpu",
        good=good,
        bad=bad,
        script="print('```')\n" if verification else None,
        suspect=Suspect(fragment=fragment, share=0.8, occurrences=3) if verification else None,
        verification=verification,
    )


SLOWER = ScriptVerification(
    is_shown=True,
    launches=3,
    ratio=Estimate(4.0, (3.2, 5.0), 3),
    good_seconds=Estimate(0.001, (0.0009, 0.0011), 3),
    bad_seconds=Estimate(0.004, (0.0036, 0.0044), 3),
)
ERROR = Failure("error", "ValueError: not inexact")
FAILING = ScriptVerification(
    is_shown=True, launches=2, failure=ERROR, traceback="Traceback:\nValueError"
)
OF_WORKLOAD = Failure("error", "ValueError: acme_layer is not inexact")


@pytest.mark.parametrize(
    "result",
    [reduced(SLOWER), reduced(FAILING, failure=OF_WORKLOAD), reduced(None, failure=OF_WORKLOAD)],
)
def test_no_file_names_the_users_workload_stack_or_paths(result):
    for content in bug_report.files(result).values():
        assert not re.search(rb"(?i)acme|ada\b", content)


def test_a_report_has_what_an_issue_template_asks_for():
    report = bug_report.markdown(reduced(SLOWER))
    assert report.startswith(
        "# Dense in fp16 is 4.00x slower in TensorFlow 2.16.2 with keras 3.6.0"
    )
    assert "````python\nprint('```')\n````" in report
    assert "| The second over the first | 4.00 | 3.20 to 5.00 |" in report
    assert "| Its source commit | 810f2 (v2.16.1-19-g810f2) | not known |" in report
    assert "| keras | 3.5.0 | 3.6.0 |" in report
    assert "TF_ENABLE_ONEDNN_OPTS=0 bad/bin/python repro.py" in report
    assert "Linux 6.1" in report
    assert "Traceback:\nValueError" in bug_report.markdown(reduced(FAILING, failure=OF_WORKLOAD))


def test_for_a_fix_the_later_stack_is_the_good_one():
    result = reduced(SLOWER, kind="faster")
    lines = bug_report.files(result)["good.txt"].decode().splitlines()
    pinned = [str(Requirement(line)) for line in lines if not line.startswith("#")]
    assert pinned == ["tensorflow==2.16.2", "keras==3.6.0"]
    assert "4.00x faster in TensorFlow 2.16.2 with keras 3.6.0 than" in reduction.answer(result)
    assert reduction.document(result)["ratio"] == 0.25


def test_without_a_script_the_whole_workload_is_only_offered():
    result = reduced(None)
    assert list(bug_report.files(result)) == ["good.txt", "bad.txt", "report.md"]
    assert reduction.document(result)["verified"] is False
    assert reduction.render(result).endswith("-abcd -o bug --whole-workload")
