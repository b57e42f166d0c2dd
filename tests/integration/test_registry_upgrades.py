"""A registry that the first release wrote opens whole, and gains the picture of today.

In the fixture, that release filled a folder and a server alike, and backed up the server.
`shown.json` is what it then showed of each version. `registry-backup-2` is that server's
backup once its tables had been migrated to revision 2, with keywords and checksums.
"""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.paths import FORMATS
from support.registries import DATA, SHA256, in_process, push, references, run_of

from envmatrix.registry import backfill, folder_records
from envmatrix.server.database import Database

PLACES = {
    "folder": ("folder", "folder"),
    "database": ("sqlite", "server"),
    "backup in sqlite": ("sqlite", "."),
    "backup in postgresql": ("postgresql", "."),
    "backup of revision 2": ("sqlite", "later"),
}


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(FORMATS / "registry-lab-1.tar.gz", tmp_path)
    (tmp_path / "later").mkdir()
    later = gzip.decompress((FORMATS / "registry-backup-2.tar.gz").read_bytes())
    (tmp_path / "later" / "backup.tar").write_bytes(later)
    return tmp_path


@pytest.mark.parametrize("place", PLACES)
def test_all_is_kept_and_stacks_are_told_apart(released, place, request):
    kind, folder = PLACES[place]
    with in_process(kind, released / folder, request) as registry:
        shown = json.loads((released / "shown.json").read_text())
        shown["pairs/hash@2"]["flags"] = []  # its twin was flagged
        shown["vision/baseline@1"]["flags"] = [3]  # tf=2.12
        shown["vision/baseline@2"]["flags"] = [2]  # NCCL
        assert {name: facts(registry.show(name)) for name in references(registry, "")} == shown
        with registry.file("pairs/hash@1", SHA256) as source:
            assert source.read() == DATA
        assert len(registry.runs(None, None, None).runs) == 4
        assert len(registry.compare("vision/baseline@2", "vision/baseline@3").changes) == 11
        assert references(registry, "stable cudnn8.9") == ["vision/baseline@2"]
        assert references(registry, "next") == []
        assert references(registry, "T4") == ["nlp/proven@1"]
        assert registry.show("nlp/proven").results[0].seconds == 0.01
        best = registry.recommend("NVIDIA A100", "535.1")
        assert best.version.reference == "pairs/hash@2"
        (unpinned,) = (stack for stack in registry.overview.measured() if not stack.reference)
        assert [flag.target for flag in unpinned.flags] == ["tensorflow=2.7"]

        registry.add_run("pairs", run_of(best.version, "NVIDIA A100", 8.0))
        (tally,) = registry.recommend("NVIDIA A100", "535.1").evidence
        assert (tally.results, tally.speedup) == (2, pytest.approx(4.0))
        assert len(registry.show("pairs/hash@1").results) == 1
        assert not push(registry, "pairs/hash", version="2.11.1").is_new
        push(registry, "pairs/copy", version="2.11.1", sha256=SHA256)
        assert references(registry, "flag=1") == ["pairs/copy@1", "pairs/hash@1"]


def facts(details):
    return {
        "content": details.version.content,
        "tags": list(details.version.tags),
        "files": len(details.files),
        "moves": len(details.moves),
        "speedups": sorted(result.speedup or 0 for result in details.results),
        "flags": [flag.id for flag in details.flags],
    }


def test_a_folder_only_gains_files_and_needs_none_of_them(released, request, monkeypatch):
    def contents():
        return {p: p.read_bytes() for p in (released / "folder").rglob("*.json")}

    def everything():
        with in_process("folder", released / "folder", request) as registry:
            return [registry.show(reference) for reference in references(registry, "")]

    def refuse(*_):
        raise PermissionError

    before = contents()
    first = everything()
    assert before.items() < contents().items()
    with monkeypatch.context() as patch:  # the second time, no pin is read for its stack
        patch.setattr(backfill, "of_version", refuse)
        assert everything() == first
    for path in contents().keys() - before:
        path.write_text("{")
    monkeypatch.setattr(folder_records, "create", refuse)
    assert everything() == first


def test_a_migration_that_is_cut_off_leaves_the_database_as_it_was(released, monkeypatch):
    def dump():
        with closing(sqlite3.connect(released / "server" / "registry.db")) as connection:
            return list(connection.iterdump())

    def interrupt(*_):
        raise KeyboardInterrupt

    before = dump()
    monkeypatch.setattr(backfill, "of_run", interrupt)
    with closing(Database(None, released / "server")) as database, pytest.raises(KeyboardInterrupt):
        database.migrate()
    assert dump() == before
