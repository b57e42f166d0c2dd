"""A conda package becomes a project on PyPI by the catalogue or its metadata, never by its name."""

import json
import subprocess
import sys

import pytest
from support.paths import LISTINGS

from envmatrix.formats.listings import reader
from envmatrix.formats.listings.contents import interpret
from envmatrix.locking import capture, existing
from envmatrix.stacks import catalogue, names

SITE = "lib/python{}.{}/site-packages".format(*sys.version_info)


def read(text):
    return interpret(reader.parse(text, "a.txt"), "a.txt")


def wanted(contents):
    return {entry.name: entry.version for entry in contents.packages}


def install(prefix, package, metadata=None, files=()):
    """Leave what conda does: a record, and the dist-info that the record lists."""
    files = [*files]
    if metadata:
        name, version = metadata.split("-")
        files.append(f"{SITE}/{metadata}.dist-info/METADATA")
        (prefix / files[-1]).parent.mkdir(parents=True)
        (prefix / files[-1]).write_text(f"Name: {name}\nVersion: {version}\n")
    (prefix / "conda-meta" / f"{package}.json").write_text(json.dumps({"files": files}))


@pytest.fixture
def prefix(tmp_path):
    folder = tmp_path / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (folder / "conda-meta").mkdir()
    return folder


def captured(prefix):
    lock = existing.inspect(names.parse_stack(str(prefix)).existing)
    return interpret(capture.listing(lock), "env")


@pytest.mark.parametrize(
    "text",
    [
        "dependencies:\n  - six=1.16.0\n  - mpi=1.0.1=openmpi\n",
        "dependencies:\n  - six=1.16.0\n  - mpi=1.0.1=py311h1_0\n",
        "dependencies:\n  - six=1.16.0\n  - conda-forge::mpi\n",
        "dependencies:\n- pip:\n- six==1.16.0\n- mpi\n",
        "six=1.16.0=py_0\nmpi=1.0.1=openmpi\n",
        "six=1.16.0\nmpi>=1\nlibgomp>=9\n",
        "# $ conda create --name <env> --file <this file>\nsix==1.16.0\nmpi==1.0.1\n",
        "six 1.16.0 py_0\nzlib 1.2.13 h1_0\nmpi 1.0.1\n",
        "@EXPLICIT\nhttps://example.org/six-1.16.0-py_0.conda\nhttps://example.org/mpi-1-py_0.conda",
        "==> 2023-01-02 03:04:05 <==\n+c::six-1.16.0-py_0\n+c::mpi-1.0.1-openmpi\n",
    ],
    ids=range(10),
)
def test_an_unknown_conda_package_is_left_out_with_how_to_add_it(text):
    contents = read(text)
    assert wanted(contents) == {"six": "1.16.0"}
    assert "--with" in next(note for note in contents.notes if "mpi" in note)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("scikit-learn=1.3.0=py311h1_0", {"scikit-learn": "1.3.0"}),
        ("jupyter_core=5.3.0", {"jupyter-core": "5.3.0"}),
        ("docker-py=6.1.3=pyhd8_0", {"docker": "6.1.3"}),
        ("cython-blis=0.7.9=py311h1_0", {"blis": "0.7.9"}),
        ("librosa=0.10.1=pyhd8_0", {"librosa": "0.10.1"}),
        ("brotli=1.0.9=py38h1_2", {"brotli": "1.0.9"}),
        ("brotli=1.0.9=h5eee18b_7", {}),
        ("libclang=14.0.6=default_h1_1", {}),
        ("zstd=1.5.5", {}),
        ("mpi=1.0.1=pypi_0", {"mpi": "1.0.1"}),
    ],
)
def test_the_catalogue_names_the_project(line, expected):
    assert wanted(read(line)) == expected


@pytest.mark.parametrize(
    ("file", "unknown"), [("conda-export.txt", ""), ("windows.yml", "backports")]
)
def test_an_ordinary_environment_comes_back(file, unknown):
    notes = read((LISTINGS / file).read_text()).notes
    left_out = [note.rpartition(": ")[2].split()[0] for note in notes if "--with" in note]
    assert left_out == unknown.split()


def test_the_catalogue_has_only_canonical_names():
    mapping = catalogue.conda_projects()
    assert [name for name in (*mapping, *mapping.values()) if name != names.canonical(name)] == []


@pytest.mark.parametrize("name", ["tzdata", "graphviz", "flatbuffers", "zstd"])
def test_namesakes_in_a_listing_are_two_packages(name):
    contents = read(f"{name}=2.0=h1_0\n{name}=1.0=pypi_0\n")
    assert dict(contents.summary.packages) == {f"conda::{name}": "2.0", name: "1.0"}
    assert wanted(contents) == {name: "1.0"}
    left_out, _ = contents.notes
    assert left_out.startswith("Left out, as ")
    assert left_out.endswith(f": {name}.")


def test_a_namesake_further_down_a_message_is_no_disagreement():
    text = "six=1.16.0=py_0\ntzdata=2024a=h1_0\nand also this:\ntzdata=2023.3=pypi_0\n"
    assert wanted(read(text)) == {"six": "1.16.0", "tzdata": "2023.3"}


def test_a_live_environment_is_named_by_its_metadata(prefix):
    install(prefix, "mpi-1.0.1-openmpi")
    install(prefix, "lab-tools-2.0-pyh1_0", "labtools-2.0")
    install(prefix, "bindings-3.0-py311_0", files=[f"{SITE}/bindings.so"])
    install(prefix, "py-opencv-4.6.0-py311_0", files=[f"{SITE}/cv2/__init__.py"])
    install(prefix, "matplotlib-3.8.0-py311_0")
    install(prefix, "matplotlib-base-3.8.0-py311_0", "matplotlib-3.8.0")
    install(prefix, "sip-6.7-h1_0", files=["bin/sip"])
    contents = captured(prefix)
    assert wanted(contents) == {"labtools": "2.0", "matplotlib": "3.8.0", "opencv-python": "4.6.0"}
    assert [note.rpartition(": ")[2] for note in contents.notes if "--with" in note] == [
        "bindings 3.0, mpi 1.0.1."
    ]


def test_namesakes_in_a_live_environment_are_two_packages(prefix):
    install(prefix, "tzdata-2024a-h1_0", files=["share/zoneinfo/UTC"])
    install(prefix, "python-tzdata-2023.3-pyh1_0", "tzdata-2023.3")
    contents = captured(prefix)
    assert wanted(contents) == {"tzdata": "2023.3"}
    assert dict(contents.summary.packages)["conda::tzdata"] == "2024a"


def test_a_history_is_named_by_the_metadata_that_is_still_installed(prefix):
    first = ("lab-tools-1.0-pyh1_0", "six-1.16.0-py_0", "mpi-1.0.1-py_0", "sip-6.7-h1_0")
    (prefix / "conda-meta" / "history").write_text(
        "==> 2022-01-01 00:00:00 <==\n"
        + "".join(f"+c::{package}\n" for package in first)
        + "==> 2023-01-01 00:00:00 <==\n-c::lab-tools-1.0-pyh1_0\n+c::lab-tools-2.0-pyh1_0\n"
    )
    install(prefix, "lab-tools-2.0-pyh1_0", "labtools-2.0")
    install(prefix, "mpi-1.0.1-py_0", files=[f"{SITE}/other/_vendor/mpi-1.0.dist-info/METADATA"])
    install(prefix, "sip-6.7-h1_0", files=["bin/sip"])
    text = (prefix / "conda-meta" / "history").read_text()
    contents = interpret(reader.parse(text, f"{prefix}@rev0", 0), "env")
    assert wanted(contents) == {"labtools": "1.0", "six": "1.16.0"}


def test_a_history_keeps_a_package_whose_empty_twin_was_removed():
    contents = read(
        "==> 2022-01-01 00:00:00 <==\n"
        "+c::importlib-metadata-4.11.3-py39_0\n+c::importlib_metadata-4.11.3-hd3_0\n"
        "==> 2023-01-01 00:00:00 <==\n-c::importlib_metadata-4.11.3-hd3_0\n"
    )
    assert wanted(contents) == {"importlib-metadata": "4.11.3"}
