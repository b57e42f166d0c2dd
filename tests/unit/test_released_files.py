"""What the first release stored keeps working. Only the command and the files are looked at.

These are the quick cases. The others are in integration/test_released.py.
"""

import json

import pytest
import tomli
from support import released
from support.released import STACK

LIB_VERSION = "import lib; print(lib.__version__)"


@pytest.fixture
def cli(tmp_path):
    return released.offline(tmp_path)


def read_pin(path):
    return tomli.loads(path.read_text())


def test_a_damaged_result_is_refused_by_name(cli):
    released.unpack("finished-run-1", cli.folder)
    for result in cli.home.rglob("result.json"):
        result.write_text(json.dumps(json.loads(result.read_text()) | {"rounds": "many"}))
    assert "is damaged: rounds" in cli("report", "-o", "-", code=2).stderr


def test_the_same_command_resumes_an_unfinished_run(cli):
    released.check_resumes(cli, released.unpack("unfinished-run-1", cli.folder)["managed"])


@pytest.mark.parametrize(
    "name",
    ["plain", "cuda", "beyond the catalogue", "amended", "listing"],
)
def test_a_resolved_stack_needs_no_index(cli, name):
    cli(*released.unpack("resolved-stack-1", cli.folder)[name])
    assert read_pin(cli.folder / "now.lock") == read_pin(cli.folder / f"{name}.lock")


def test_packages_laid_over_an_existing_environment_need_no_index(cli):
    released.unpack("resolved-stack-1", cli.folder)
    assert cli.python("venv,lib=2.0", LIB_VERSION) == "2.0"


def test_a_built_environment_is_found_under_its_key(cli):
    released.unpack("finished-run-1", cli.folder)
    built = sorted((cli.home / "cache" / "built").iterdir())
    assert cli.python(f"{STACK},lib=3.0", LIB_VERSION) == "3.0"
    assert sorted((cli.home / "cache" / "built").iterdir()) == built


def test_a_synced_folder_is_found_and_needs_no_repair(cli):
    released.unpack("synced-folder-1", cli.folder)
    marker = released.read_json(cli.folder / "synced" / "envmatrix.json")
    synced = cli.json("sync")
    assert synced["folder"] == str(cli.folder / "synced")
    assert synced["repaired"] == []
    assert marker.items() <= released.read_json(cli.folder / "synced" / "envmatrix.json").items()
