"""A server's backup restores to the same content."""

import gzip
import json

import pytest
from support.paths import FORMATS
from support.registries import DATA, DATABASES, SHA256, fill, push


def everything(lab, token):
    registry = lab.open(token)
    with registry.file("vision/base@1", SHA256) as source:
        data = source.read()
    runs = [(kept, registry.run(kept.id)) for kept in registry.runs(None, None, None).runs]
    return (
        data,
        runs,
        registry.show("vision/base@1"),
        registry.pull("vision/base"),
        registry.audit(None),
    )


@pytest.mark.parametrize(("source", "target"), [DATABASES, DATABASES[::-1]])
def test_a_backup_restores_to_the_same_content_in_either_database(own, source, target, tmp_path):
    old = own(source)
    new = own(target, start=False)
    file = tmp_path / "backup.tar"
    fill(old.open(), "vision")
    old.host("registry", "backup", file)
    (tmp_path / "short.tar").write_bytes(file.read_bytes()[:3000])
    assert "cut short" in new.host("registry", "restore", tmp_path / "short.tar", code=2).stderr
    new.host("registry", "restore", file)
    assert "in use" in old.host("registry", "restore", file, code=2).stderr
    new.start()
    assert everything(new, old.token) == everything(old, old.token)
    assert push(new.open(old.token), "vision/base", version="2.12.0").version.number == 3


def test_a_backup_of_format_1_still_restores(own, tmp_path):
    lab = own("sqlite", start=False)
    file = tmp_path / "backup.tar"
    file.write_bytes(gzip.decompress((FORMATS / "registry-backup-1.tar.gz").read_bytes()))
    lab.host("registry", "restore", file)
    lab.start()
    data, runs, shown, *_ = everything(lab, lab.token_for("admin"))
    assert data == DATA
    assert len(runs) == 1
    assert shown.version.tags == ("stable",)
    assert len(shown.flags) == 1


def test_the_commands_of_a_registrys_host_print_json(cli):
    def printed(*words):
        return json.loads(cli("registry", *words, "--json").stdout)

    made = printed("token", "create", "ada", "--role", "admin", "--data", "first")
    assert made["format"] == 1
    assert len(made["token"]) > 20
    saved = printed("backup", "saved.tar", "--data", "first")
    assert saved["size"] == (cli.folder / saved["file"]).stat().st_size
    restored = printed("restore", "saved.tar", "--data", "second")
    assert (cli.folder / restored["folder"]).samefile(cli.folder / "second")
