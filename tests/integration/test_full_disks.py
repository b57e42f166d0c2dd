"""A full disk is named as the one that it is, and costs the user nothing."""

import shutil
import subprocess
from pathlib import Path

import pytest
from support.folders import VERSIONS, python
from support.host import unavailable
from support.paths import FORMATS

FORMAT_1 = FORMATS / "pin-1.lock"


@pytest.fixture
def small_disk(cli):
    folder = cli.folder / "small disk"
    folder.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "none", folder]).returncode:
        unavailable("mounting a small disk takes root")
    yield folder
    subprocess.run(["umount", "-l", folder], check=True)


def fill(disk, leaving=0):
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - leaving))


def test_a_pin_that_does_not_fit_names_its_own_disk_and_stays_whole(cli, small_disk):
    pin = Path(shutil.copy(FORMAT_1, small_disk))
    fill(small_disk)
    said = cli("pin", "--update", f"{pin},MY_SWITCH=on", code=4).stderr
    assert f"not enough disk space under {small_disk}" in said
    assert "gc" not in said.partition("hint:")[2]
    assert pin.read_text() == FORMAT_1.read_text()


def test_a_sync_that_fills_its_disk_names_it_and_leaves_the_environment(
    cli, index, pinned, small_disk
):
    cli("sync", "--into", small_disk / "venv")
    index.add("bomb", "1.0", files={"bomb/x": bytes(30_000_000)})  # it is small on the index
    cli("pin", "--update", "--with", "bomb", "--with", "lib==2.0")
    fill(small_disk, leaving=10_000_000)
    said = cli("sync", code=4).stderr
    assert f"not enough disk space under {small_disk}" in said
    assert "gc" not in said.partition("hint:")[2]
    assert python(small_disk / "venv", VERSIONS) == "1.0 1.0"


def test_output_that_does_not_fit_is_not_blamed_on_the_cache(cli):
    cli.prefix = ("sh", "-c", '"$@" > /dev/full', "sh")
    said = cli.start("schema", "pin").communicate()[1]
    assert "not enough disk space" in said
    assert str(cli.home) not in said
