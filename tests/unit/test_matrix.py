"""Reading matrix files and requirements files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envmatrix.errors import BadInput
from envmatrix.model.progress import Silent
from envmatrix.stacks import rules
from envmatrix.stacks.matrix_expansion import expand
from envmatrix.stacks.matrix_file import parse_matrix, read_matrix, ready_matrices
from envmatrix.stacks.requirements import gather

LAB = """\
name: lab
axes:
  tensorflow: [2.9, 2.10, 2.12]
  cuda: [11.2, 11.8]
  cudnn: [8.1, 8.6]
  driver: [535.104.05]
packages: [pillow]
env: {TF_CUDNN_USE_AUTOTUNE: 1}
exclude:
  - {tensorflow: 2.9, cuda: 11.8}
include:
  - {tensorflow: 2.15}
"""


def expanded(text):
    return expand(parse_matrix(text, "lab.yaml"))


def rows(text, *fields):
    stacks = map(rules.summarise, expanded(text).stacks)
    return [tuple(getattr(stack, field) for field in fields) for stack in stacks]


def test_a_matrix_gives_its_stacks_and_the_reason_for_each_left_out(cli):
    cli.write("lab.yaml", LAB)
    found = cli.json("matrix", "lab.yaml")
    assert found["format"] == 1
    assert [s["version"] for s in found["stacks"]] == (
        ["2.9.3"] * 2 + ["2.10.1"] * 4 + ["2.12.1"] * 2 + ["2.15.1"]
    )
    assert found["stacks"][0]["driver"] == "535.104.05"
    assert found["stacks"][-1]["env"] == {"TF_CUDNN_USE_AUTOTUNE": "1"}
    by_rule = "excluded at lab.yaml:10"
    too_old = "cuDNN 8.1 is too old for TensorFlow 2.12.1, which was built against 8.6"
    assert [e["reason"] for e in found["excluded"]] == [by_rule, by_rule, too_old, too_old]
    assert "lab has 9 stacks, and leaves out 4." in cli("matrix", "lab.yaml").stdout


@pytest.mark.parametrize(
    "data",
    [
        LAB.replace("\n", "\r\n").encode(),
        LAB.encode("utf-8-sig"),
        LAB.encode("utf-16"),
        LAB.replace("axes", "Axes").replace("cudnn", "cuDNN").encode(),
        LAB.replace("name: lab", "name: lab  # für Müller").encode("cp1252"),
    ],
)
def test_a_matrix_reads_the_same_however_it_was_saved(tmp_path, data):
    (tmp_path / "lab.yaml").write_bytes(data)
    assert expand(read_matrix(str(tmp_path / "lab.yaml"))).stacks == expanded(LAB).stacks


@pytest.mark.parametrize(
    ("axis", "found"),
    [
        ("[2.1, 2.10, 2.20]", ["2.1.4", "2.10.1", "2.20.0"]),
        ('">=2.9,<2.12"', ["2.9.3", "2.10.1", "2.11.1"]),
        ('">2.9,<=2.11"', ["2.10.1", "2.11.1"]),
        ('">=2.9.1,<2.10.1"', ["2.9.3", "2.10.0"]),
        ("2.10", ["2.10.1"]),
    ],
)
def test_versions_are_read_as_typed(axis, found):
    assert rows(f"axes: {{tensorflow: {axis}}}", "version") == [(version,) for version in found]


def test_any_text_survives_in_a_name(tmp_path):
    name = "Gino \U0001f469\u200d\U0001f4bb \u2705"
    (tmp_path / "lab.yaml").write_text(LAB.replace("lab", name), encoding="utf-8")
    assert read_matrix(str(tmp_path / "lab.yaml")).name == name


def test_include_extends_the_stacks_that_it_fits():
    text = """
    axes: {tensorflow: [2.9, 2.12]}
    packages: [six]
    include:
      - {tensorflow: 2.9, cudnn: 8.4, packages: [pillow], env: {A: b}}
      - {python: 3.9}
    """
    assert rows(text, "cudnn", "python") == [("8.4.1.50", "3.9.23"), ("8.6.0.163", "3.9.23")]
    first, second = expanded(text).stacks
    assert first.dependencies.requirements == ("six", "pillow")
    assert first.variables == (("A", "b"),)
    assert second.dependencies.requirements == ("six",)
    assert second.variables == ()


def test_exclude_matches_what_a_release_was_built_against():
    text = 'axes: {tensorflow: ">=2.11,<2.16"}\nexclude: [{cuda: 11.8}]'
    assert rows(text, "version") == [("2.11.1",), ("2.15.1",)]


def test_a_driver_that_is_too_old_leaves_a_stack_out():
    result = expanded("axes: {tensorflow: [2.14, 2.15], driver: [470.82.01]}")
    assert [e.reason for e in result.excluded] == ["driver 470.82.01 is too old for CUDA 12.2"]


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ("axes:\n  tensorflw: [2.9]", "lab.yaml:2: unknown key 'tensorflw'", "tensorflow"),
        ("axis:\n  tensorflow: [2.9]", "lab.yaml:1: unknown key 'axis'", "axes"),
        ("tensorflow: [2.9]", "lab.yaml:1: tensorflow is an axis", "axes:"),
        ("axes:\n  cuda: [11.2]\n  CUDA: [11.8]", "lab.yaml:3: 'cuda' is given twice", "line 2"),
        ("axes:\n  tensorflow:\n  - 2.9\n  - 2.9.9", "lab.yaml:4: there is no TensorFlow", "2.9.3"),
        ("axes:\n  tensorflow: [2.12]\n  cudnn: [8.1]", "lab.yaml:3: cuDNN 8.1 is too old", "8.6"),
        ("include:\n- {tensorflow: 2.9}\n- {tensorflow: 2.9, cuda: 12.2}", "yaml:3: Tensor", "11"),
        ("axes:\n  tensorflow: >=2.9", "lab.yaml:2: not valid YAML", "quotes"),
        ("My lab\naxes:\n  tensorflow: [2.9]", "lab.yaml:2: not valid YAML", "title"),
        ("axes:\n\ttensorflow: [2.9]", "lab.yaml:2: not valid YAML", "tabs"),
        ("```yaml\naxes: {tensorflow: 2.9}\n```", "lab.yaml:1: not valid YAML", "Markdown"),
        ("name:\xa0lab\naxes: {tensorflow: 2.9}", "not valid YAML", "no-break space"),
        ("axes: {tensorflow: []}", "no values", "list some"),
        ("axes: {cuda: [11.2]}", "no framework or python", "add one"),
        ("axes: {tensorflow: 2.9}\npackages: ['a b']", "lab.yaml:2: 'a b' is not a req", "pillow"),
        ("axes: {tensorflow: 2.9}\nenv: {'A B': 1}", "cannot name a variable", "letters"),
        ("format: 2\nnew: key", "format 1 only", "upgrade"),
    ],
)
def test_a_bad_matrix_names_the_line_and_a_remedy(text, message, hint):
    with pytest.raises(BadInput, match=message) as caught:
        expanded(text)
    assert hint in caught.value.hint


def test_input_past_a_limit_is_refused():
    many = list(range(1000))
    bomb = "".join(f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))
    for text, message in [
        (f"axes: {{tensorflow: [2.9], driver: {many}, cuda: {many}}}", "1,000,000 combinations"),
        ("axes: " + "[" * 5000, "nested too deeply"),
        (f"env:\n  a0: &a0 x\n{bomb}axes: {{tensorflow: *a40}}", "needs a single value"),
    ]:
        with pytest.raises(BadInput, match=message):
            expanded(text)


@pytest.mark.parametrize("name", ready_matrices())
def test_each_ready_matrix_has_stacks_and_is_in_the_help(cli, name):
    assert len(expand(read_matrix(name)).stacks) > 1
    assert name in cli("matrix", "--help").stdout


@given(
    st.integers(0, len(LAB)), st.integers(0, 12), st.text("[]{}:,-&*!|>'\"\\#\n 2.x", max_size=5)
)
def test_any_edit_gives_stacks_or_bad_input(start, length, text):
    try:
        stacks = expanded(LAB[:start] + text + LAB[start + length :]).stacks
    except BadInput as error:
        assert error.message.startswith("lab.yaml")  # noqa: PT017  (either outcome is right)
    else:
        assert stacks


def test_requirements_are_read_as_pip_reads_them(tmp_path):
    (tmp_path / "base.txt").write_text("six\n-r main.txt\n")
    (tmp_path / "limits.txt").write_text("numpy<2\n")
    (tmp_path / "main.txt").write_text(
        "# ours\r\n\r\n-r base.txt\r\n--constraint=limits.txt\r\n--index-url https://example.org\r\n"
        "Pillow == 9.5.0 \\\r\n  --hash=sha256:abc  # why\r\nabsl-py; python_version<'3.9'",
        encoding="utf-16",
    )
    found = gather(["tqdm"], [tmp_path / "main.txt"], [], Silent())
    assert found.requirements == ("tqdm", "six", "Pillow==9.5.0", 'absl-py; python_version < "3.9"')
    assert found.constraints == ("numpy<2",)


@pytest.mark.parametrize(
    ("line", "message"),
    [("numpy=1.2", "r.txt:2: 'numpy=1.2' is not"), ("a @ https://me:pw@example.org/a", "credent")],
)
def test_a_bad_requirement_names_its_line(tmp_path, line, message):
    (tmp_path / "r.txt").write_text(f"six\n{line}\n")
    with pytest.raises(BadInput, match=message) as caught:
        gather([], [tmp_path / "r.txt"], [], Silent())
    assert "me:pw" not in caught.value.message
