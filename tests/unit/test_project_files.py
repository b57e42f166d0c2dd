"""uv.lock, Pipfile.lock and pyproject.toml give what their own tools install by default."""

import json
from contextlib import suppress

import pytest
import tomli
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from support.damage import damaged, with_a_wrong_value

from envmatrix.errors import BadInput
from envmatrix.formats.listings import reader
from envmatrix.formats.listings.contents import interpret

UV_LOCK = """\
version = 1
requires-python = ">=3.10"

[[package]]
name = "demo"
version = "1"
source = { virtual = "." }
dependencies = [
    { name = "colorama", marker = "sys_platform == 'win32'" },
    { name = "numpy", version = "1.26.4", marker = "python_full_version < '3.12'" },
    { name = "numpy", version = "2.1.3", marker = "python_full_version >= '3.12'" },
    { name = "requests", extra = ["socks"] },
]
[package.optional-dependencies]
gpu = [{ name = "torch" }]
[package.dev-dependencies]
dev = [{ name = "pytest" }]
docs = [{ name = "sphinx" }]

[[package]]
name = "requests"
version = "2.32.3"
dependencies = [{ name = "demo" }, { name = "triton", marker = "extra == 'extra-4-demo-gpu'" }]
[package.optional-dependencies]
socks = [{ name = "pysocks" }]
fast = [{ name = "chardet" }]
""" + "".join(
    f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
    for name, version in [
        ("chardet", "5.2.0"),
        ("colorama", "0.4.6"),
        ("numpy", "1.26.4"),
        ("numpy", "2.1.3"),
        ("pysocks", "1.7.1"),
        ("pytest", "8.3.3"),
        ("sphinx", "8.1.3"),
        ("torch", "2.5.1"),
        ("triton", "3.1.0"),
    ]
)
PYPROJECT = """\
[project]
name = "demo"
requires-python = "==3.11.*"
dependencies = ["jax>=0.4.20", "appnope; sys_platform == 'darwin'", "labkit", "optax"]
[project.optional-dependencies]
gpu = ["jax[cuda12]<0.5"]
all = ["demo[gpu,all]", "flax==0.8.5"]
[dependency-groups]
lint = ["ruff"]
dev = [{ include-group = "lint" }]
[tool.uv.sources]
labkit = { git = "https://me:s3cr3t@example.org/labkit", tag = "v1" }
optax = { index = "lab" }
"""
POETRY = """\
[tool.poetry]
name = "demo"
[tool.poetry.dependencies]
python = "~3.10"
TensorFlow = [
    { version = "2.10.1", platform = "win32" },
    { version = "2.15.1", platform = "linux" },
]
numpy = "^1.23"
six = "1.16"
dataclasses = { version = "*", python = "<3.7" }
labkit = { path = "../labkit", develop = true }
pandas = { version = "~2.1", optional = true, extras = ["excel"] }
[tool.poetry.extras]
tables = ["pandas"]
[tool.poetry.group.test.dependencies]
pytest = "*"
"""
PIPFILE_LOCK = json.dumps(
    {
        "_meta": {
            "pipfile-spec": 6,
            "requires": {"python_version": "3.10"},
            "sources": [{"name": "pypi"}, {"name": "lab"}],
        },
        "default": {
            "tensorflow": {"version": "==2.10.1", "hashes": ["sha256:00"], "index": "pypi"},
            "pywin32": {"version": "==306", "markers": "sys_platform == 'win32'"},
            "labkit": {"git": "https://example.org/labkit.git", "ref": "0a1b"},
            "six": {"version": "==1.16.0", "index": "lab"},
        },
        "develop": {"pytest": {"version": "==8.3.3"}, "six": {"version": "==1.15.0"}},
    },
    indent=4,
)


def read(text, *groups, folder=None, python=None):
    return interpret(reader.parse(text, "a", folder=folder, groups=groups), "a", python)


def names(contents):
    return {entry.name for entry in contents.packages}


def test_a_uv_lock_gives_its_default_groups_alone():
    contents = read(UV_LOCK)
    assert {name for name, _ in contents.summary.packages} == {
        "numpy",
        "requests",
        "pysocks",
        "pytest",
    }
    assert contents.notes == (
        "Groups that are left out, unless named as in FILE[gpu]: gpu, docs.",
        "Left out, as they are not needed here: colorama, triton.",
    )


def test_a_named_group_joins_the_default_ones():
    contents = read(UV_LOCK, "GPU")
    assert contents.summary.version == "2.5.1"
    assert names(contents) - names(read(UV_LOCK)) == {"triton"}


@pytest.mark.parametrize(
    ("setting", "taken"), [('["docs"]', {"sphinx"}), ('"all"', {"sphinx", "pytest"}), ("[]", set())]
)
def test_the_project_says_which_groups_are_the_default(setting, taken, tmp_path):
    in_the_lock = UV_LOCK.replace("source = ", f"default-groups = {setting}\nsource = ")
    (tmp_path / "pyproject.toml").write_text(f"[tool.uv]\ndefault-groups = {setting}\n")
    assert names(read(in_the_lock)) & {"sphinx", "pytest"} == taken
    assert names(read(UV_LOCK, folder=tmp_path)) & {"sphinx", "pytest"} == taken


@pytest.mark.parametrize(
    ("allowed", "beside", "python", "numpy"),
    [
        ("==3.12.*", "", "3.12", "2.1.3"),
        (">=3.10", "3.12.4\n", "3.12.4", "2.1.3"),
        (">=3.10", "# ours\r\ncpython@3.11\r\n", "3.11", "1.26.4"),
        (">=3.12", "3.9\n", None, "2.1.3"),
    ],
)
def test_a_uv_lock_gives_its_python(cli, allowed, beside, python, numpy):
    cli.write("lab/uv.lock", UV_LOCK.replace(">=3.10", allowed))
    cli.write("lab/.python-version", beside)
    stack = cli.json("import", "lab/uv.lock")["stack"]
    assert stack["python"] == python
    assert stack["packages"]["numpy"] == numpy


def test_a_pyproject_gives_its_own_dependencies_and_its_python():
    contents = read(PYPROJECT)
    assert contents.summary.python == "3.11"
    assert str(contents.framework) == "jax >=0.4.20"
    assert names(contents) == {"labkit", "optax"}


def test_a_group_brings_those_that_it_includes():
    contents = read(PYPROJECT, "all", "dev")
    assert str(contents.framework) == "jax >=0.4.20,<0.5"
    assert names(contents) == {"labkit", "optax", "flax", "ruff"}


@pytest.mark.parametrize("text", [PYPROJECT, POETRY, PIPFILE_LOCK], ids=range(3))
def test_a_package_from_git_or_a_folder_is_not_taken_for_pypis(text):
    (labkit,) = [entry for entry in read(text).packages if entry.name == "labkit"]
    assert "/labkit" in labkit.location
    assert "s3cr3t" not in labkit.location


@pytest.mark.parametrize(
    ("text", "name"), [(PYPROJECT, "optax"), (PIPFILE_LOCK, "six")], ids=range(2)
)
def test_a_package_from_a_projects_own_index_is_named(text, name):
    assert any(note.endswith(f"another project: {name}.") for note in read(text).notes)


def test_poetrys_tables_are_read_by_its_own_rules():
    contents = read(POETRY)
    assert (contents.summary.version, contents.summary.python) == ("2.15.1", "3.10")
    assert [str(entry) for entry in contents.packages] == ["numpy <2,>=1.23", "six 1.16", "labkit"]
    more = read(POETRY, "tables", "test").packages[3:]
    assert {(str(entry), entry.extras) for entry in more} == {
        ("pandas <2.2,>=2.1", ("excel",)),
        ("pytest", ()),
    }


def test_a_pipfile_lock_gives_its_default_packages():
    contents = read(PIPFILE_LOCK)
    assert (contents.summary.version, contents.summary.python) == ("2.10.1", "3.10")
    assert names(contents) == {"labkit", "six"}
    versions = {entry.name: entry.version for entry in read(PIPFILE_LOCK, "develop").packages}
    assert (versions["pytest"], versions["six"]) == ("8.3.3", "1.16.0")


@pytest.mark.parametrize("text", [UV_LOCK, PYPROJECT, POETRY, PIPFILE_LOCK], ids=range(4))
def test_a_projects_file_is_found_in_a_message(text):
    assert read(f"It is slow with this.\n\n```\n{text}\n```\nThanks\n") == read(text)
    assert read(f"My project\n\n{text}") == read(text)


@pytest.mark.parametrize(
    ("text", "message", "hint"),
    [
        ('[project]\ndependencies = [\n  "six",\n', "is damaged", "restore"),
        ('[project]\ndependencies = "six"\n', "must be a list", "restore"),
        ('[project]\ndynamic = ["dependencies"]\n', "never run", "uv pip compile"),
        ('[dependency-groups]\ntest = ["six"]\n', "lists no packages", "import 'a[test]'"),
        (PIPFILE_LOCK.replace('"six"', '"s i x"'), "cannot be a package", ""),
        (PIPFILE_LOCK[:200], "is damaged", "restore"),
    ],
    ids=range(6),
)
def test_a_file_that_gives_nothing_says_why(text, message, hint):
    with pytest.raises(BadInput, match=message) as refusal:
        read(text)
    assert hint in (refusal.value.hint or "")


@given(st.data(), st.sampled_from([UV_LOCK, PYPROJECT, POETRY, PIPFILE_LOCK]))
def test_a_damaged_file_is_read_or_refused(data, text):
    if text == PIPFILE_LOCK:
        wrong = json.dumps(data.draw(with_a_wrong_value(json.loads(text))))
    else:
        wrong = tomli_w.dumps(data.draw(with_a_wrong_value(tomli.loads(text))))
    for saved in (wrong, data.draw(damaged(text))):
        with suppress(BadInput):
            contents = read(saved)
            assert all(isinstance(entry.location or "", str) for entry in contents.packages)
