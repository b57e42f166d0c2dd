"""From a listing to a pin: what is guessed, and what is left behind, is said."""

import pytest
from folders import VERSIONS
from indexes import project, sdist


@pytest.fixture
def recover(cli, index):
    index.add("lib", "1.0")
    index.add("lib", "1.1", "2020-06-01")
    index.add("lib", "2.0", "2022-01-01")
    index.add("app", "1.0", "2021-01-01", requires=["lib"])

    def pin(text, name="old.txt"):
        cli.write("old.txt", text)
        found = cli.json("import", name, "-o", "envmatrix.lock")
        return found["stack"], " ".join(found["notes"])

    return pin


def test_gaps_are_filled_as_of_the_newest_listed_package(cli, recover):
    _, said = recover("app==1.0\n")
    assert "Filled in as of 2021-01-01: lib 1.1." in said
    assert cli.python("envmatrix.lock", VERSIONS) == "1.0 1.1"
    assert recover("app==1.0\n", "old.txt@2023-01-01")[0]["packages"]["lib"] == "2.0"


def test_a_guess_is_said_once_for_all_the_stacks_of_a_listing(cli, recover):
    cli.write("old.txt", "app==1.0\n")
    said = cli("build", "old.txt", "old.txt,lib=2.0", "--device", "cpu").stderr
    assert said.count("Filled in as of") == 1


@pytest.mark.parametrize(
    ("line", "version", "note"),
    [
        ("lib @ file:///croot/lib_1580000000000/work", "1.0", "Guessed from the day"),
        ("lib @ file:///C:/wheels/lib-1.0-py3-none-any.whl", "1.0", ""),
        ("lib==1.0+cu113", "1.0", "lib 1.0+cu113 as 1.0"),
        ("lib==1.1.4", "1.1", "gone from the index: lib 1.1.4 by 1.1"),
        ("lib==1.0 ; sys_platform == 'win32'", "1.1", "conditions do not hold"),
    ],
)
def test_each_odd_line_gives_a_release_and_says_how(recover, line, version, note):
    stack, said = recover(f"app==1.0\n{line}\n")
    assert stack["packages"] == {"app": "1.0", "lib": version}
    assert note in said


def test_the_python_is_the_one_that_the_wheels_are_for(index, recover):
    index.add("native", "1.0", tag="cp39-cp39-manylinux2014_x86_64")
    stack, said = recover("native==1.0\n")
    assert stack["python"].startswith("3.9.")
    assert "is a guess" in said


def test_conda_names_become_those_of_pypi(index, recover):
    index.add("tables", "3.6.1")
    index.add("zlib", "1.2.11")  # a stranger's
    lines = ["pytables=3.6.1=py310h1_0", "zlib=1.2.11=h7b6447c_3", "pywin32=305=py310h1_0"]
    stack, said = recover("\n".join([*lines, "absent=1.0=py_0"]))
    assert stack["packages"] == {"tables": "3.6.1"}
    assert all(name in said for name in ("pytables as tables", "zlib", "pywin32", "absent 1.0"))


def test_nothing_that_a_listing_points_at_is_fetched_or_run(cli, index, recover):
    filename, index.contents["remote-0.3.tar.gz"] = sdist("remote", "0.3")
    index.add("mine", "9.0")  # a stranger's
    for name, text in project("mine", "0.1").items():
        cli.write(f"mine/{name}", f"open({str(cli.folder / 'ran')!r}, 'w')\n{text}")
    address = f"{index.url.removesuffix('/simple')}/files/{filename}"
    stack, said = recover(f"lib==1.0\nremote @ {address}\n-e {cli.folder / 'mine'}\n")
    assert stack["packages"] == {"lib": "1.0"}
    assert all(word in said for word in ("Not fetched or run", "remote", "mine"))
    assert not [path for _, path in index.requests if "remote" in path or "mine" in path]
    assert not (cli.folder / "ran").exists()
