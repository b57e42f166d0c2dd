"""poetry.lock is read by its markers, and other structured files are refused by name."""

import json

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from envmatrix.errors import BadInput
from envmatrix.formats.listings import reader
from envmatrix.formats.listings.contents import interpret

REFUSED = [
    (
        "a conda recipe",
        "conda list",
        "{% set v = 1 %}\npackage:\n  name: a\nrequirements:\n  run:\n    - mpi >=1\n",
    ),
    ("a Pipfile", "Pipfile.lock", '[[source]]\nname = "a"\n\n[packages]\nsix = "*"\n'),
    ("a pyproject.toml without", "uv pip compile", '[build-system]\nrequires = ["six==1.16.0"]\n'),
    ("a pixi manifest", "pixi.lock", '[project]\nchannels = ["conda-forge"]\n'),
    ("a setup.cfg", "uv pip compile", "[options]\ninstall_requires =\n  six>=1\n  numpy<2\n"),
    ("a Dockerfile", "docker:IMAGE", "ARG V=1\nFROM a:b\nRUN pip install -r - <<E\nsix==1\nE\n"),
    ("an Apptainer definition", "pip freeze", "Bootstrap: docker\nFrom: a\n%post\n  six==1\n"),
    ("a configuration file", "pip freeze", "[testenv]\ndeps =\n  six==1.16.0\n  pytest>=7\n"),
    ("a TOML document", "pip freeze", 'notes = """\nsix==1.16.0\n"""\n'),
    ("a TOML document", "pip freeze", 'version = 3\n[[package]]\nname = "rand"\nversion = "0.8.5"'),
    ("a YAML document", "pip freeze", "build:\n  python_packages:\n    - six==1.16.0\n"),
    ("a YAML document", "pip freeze", "test:\n  dependencies:\n    - build\n  script: make\n"),
    ("a YAML document", "pip freeze", "---\n- name: a\n  pip:\n    name:\n      - six==1.16.0\n"),
    ("a JSON document", "pip freeze", '{\n"dependencies": [\n"six==1.16.0"\n]\n}\n'),
    ("a JSON document", "pip freeze", '[{"name": "ann", "version": 2, "room": 7}]'),
    ("an XML", "pip freeze", '<?xml version="1.0"?>\n<needs>\nsix==1.16.0\n</needs>\n'),
    ("an XML", "pip freeze", "<needs>\nsix==1.16.0\n</needs>\n"),
]


@pytest.mark.parametrize(("title", "hint", "text"), REFUSED, ids=range(len(REFUSED)))
def test_a_structured_file_is_refused_by_name(title, hint, text):
    for saved in (text, text.replace("\n", "\r\n"), f"\ufeff\n# mine\n\n{text}"):
        with pytest.raises(BadInput, match=f"saved is {title}") as refusal:
            reader.parse(saved, "saved")
        assert hint in refusal.value.hint


def test_a_refused_file_gives_no_pin(cli):
    cli.write("Dockerfile", "FROM a:b\nRUN pip install six==1.16.0\n")
    stderr = cli("import", "Dockerfile", "-o", "envmatrix.lock", code=2).stderr
    assert "is a Dockerfile" in stderr
    assert not (cli.folder / "envmatrix.lock").exists()


@pytest.mark.parametrize("label", ["a.txt", "a.yml"])
@pytest.mark.parametrize(
    "text",
    [
        "six=1.16\nnumpy=1.26\n",
        "- PyPI: https://example.org/project/a\nsix==1.16\nnumpy==1.26\n",
        "From: Ann\nSubject: slow\n\nsix==1.16\nnumpy==1.26\n",
        "[code]\nsix=1.16=py_0\nnumpy=1.26=py_0\n[/code]\n",
        "[notice] A new release of pip is available\nsix==1.16\nnumpy==1.26\n",
        "<details>\n\nsix==1.16\nnumpy==1.26\n\n</details>\n",
        "name: a\n  channels:\n    - b\n  dependencies:\n    - six=1.16\n    - numpy=1.26\n",
        "dependencies:\n  - six=1.16\n  - numpy=1.26\nvariables:\n  A: b\n",
        "channels: [a]\ndependencies:\n  - six=1.16\n  - numpy=1.26\nplatforms:\n  - linux-64\n",
    ],
    ids=range(9),
)
def test_a_listing_that_looks_structured_is_still_read(text, label):
    found = {entry.name: entry.version for entry in reader.parse(text, label).entries}
    assert found == {"six": "1.16", "numpy": "1.26"}


def test_only_its_name_tells_a_yaml_list_from_a_list_in_a_message():
    text = "Packages:\n- six==1.16\n- numpy==1.26\n"
    assert len(reader.parse(text, "a.txt").entries) == 2
    with pytest.raises(BadInput, match="is a YAML document"):
        reader.parse(text, "a.yml")


def poetry(*packages, pythons=">=3.10,<3.11", python=None):
    rows = [{"name": name, "version": version, **more} for name, version, more in packages]
    metadata = {"lock-version": "2.1", "python-versions": pythons}
    # The tables are written one by one, as Poetry writes them.
    text = "".join(
        "[[package]]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in row.items())
        for row in rows
    )
    listing = reader.parse(text + tomli_w.dumps({"metadata": metadata}), "poetry.lock")
    return interpret(listing, "poetry.lock", python)


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value)


def chosen(contents):
    return [str(entry) for entry in contents.packages]


OLD = 'python_version < "3.12"'
NEW = 'python_version >= "3.12"'
LINUX = 'sys_platform == "linux"'
WINDOWS = 'sys_platform == "win32"'
NUMPYS = ("numpy", "1.26.4", {"markers": OLD}), ("numpy", "2.1.3", {"markers": NEW})


def test_the_markers_choose_the_framework_and_the_packages():
    contents = poetry(
        *NUMPYS,
        ("tensorflow", "2.15.1", {"markers": LINUX}),
        ("tensorflow", "2.10.1", {"markers": WINDOWS}),
    )
    assert contents.summary.version == "2.15.1"
    assert chosen(contents) == ["numpy 1.26.4"]
    assert contents.notes == ()


@pytest.mark.parametrize(
    ("allowed", "pythons"),
    [
        ("^3.12", ("3.12", "3.13", "3.14")),
        ("~3.11", ("3.11",)),
        ("3.9.*", ("3.9",)),
        ("3.9", ("3.9",)),
        ("3.11.4", ("3.11.4",)),
        (">=3.9 <3.9.7", ("3.9.6",)),
        ("~2.7 || >=3.7, <3.9", ("3.8", "3.7")),
    ],
)
def test_the_python_is_one_that_the_project_allows(allowed, pythons):
    assert poetry(*NUMPYS, pythons=allowed).pythons == pythons


def test_the_python_that_is_guessed_is_the_one_whose_markers_count():
    contents = poetry(
        ("tensorflow", "2.4.4", {}),
        ("numpy", "1.19.5", {"markers": 'python_version < "3.9"'}),
        ("numpy", "1.26.4", {"markers": 'python_version >= "3.9"'}),
        pythons="^3.8",
    )
    assert contents.pythons[0] == "3.8"
    assert chosen(contents) == ["numpy 1.19.5"]


@pytest.mark.parametrize(
    ("details", "applies"),
    [
        ({"groups": ["main", "dev"], "markers": {"main": WINDOWS, "dev": NEW}}, False),
        ({"groups": ["main", "dev"], "markers": {"main": WINDOWS, "dev": LINUX}}, True),
        ({"groups": ["main", "dev"], "markers": {"main": WINDOWS}}, True),
        ({"markers": 'extra == "plots"'}, False),
        ({"marker": WINDOWS}, False),
        ({"python-versions": ">=3.6, <3.7"}, False),
        ({"python-versions": ">=2.7, !=3.0.*, !=3.1.*"}, True),
        ({"python-versions": "*"}, True),
    ],
    ids=range(8),
)
def test_each_kind_of_condition_is_heeded(details, applies):
    assert chosen(poetry(("lib", "1.0", details))) == (["lib 1.0"] if applies else [])


@pytest.mark.parametrize(("python", "numpy"), [("3.10", "1.26.4"), ("3.12", "2.1.3")])
def test_in_an_older_lock_the_dependents_choose_between_versions(python, numpy):
    needs = [{"version": "^1.23", "markers": OLD}, {"version": ">=2", "markers": NEW}]
    contents = poetry(
        ("app", "1.0", {"dependencies": {"NumPy": needs}}),
        ("numpy", "1.26.4", {}),
        ("numpy", "2.1.3", {}),
        pythons="^3.10",
        python=python,
    )
    assert chosen(contents) == ["app 1.0", f"numpy {numpy}"]


@given(st.text("^~<>=!|,* .0139", max_size=14), st.text("^~<>=!|,* .0139", max_size=14))
def test_any_range_gives_a_python(allowed, own):
    assert poetry(("lib", "1.0", {"python-versions": own}), pythons=allowed).pythons


def test_a_package_from_a_projects_own_index_is_named(cli):
    source = '[package.source]\ntype = "legacy"\nurl = "https://lab.example.org/simple"\n'
    package = '[[package]]\nname = "labtools"\nversion = "1.0"\n'
    cli.write("poetry.lock", f'{package}{source}[metadata]\nlock-version = "2.1"\n')
    (note,) = cli.json("import", "poetry.lock")["notes"]
    assert note.endswith("may be another project: labtools.")
