"""A registry still stores every key that the first release did, so that both can share it."""

import json
import shutil
from contextlib import closing

from support.paths import FORMATS
from support.registries import fill

from envmatrix.model.progress import Silent
from envmatrix.model.registry import Caller
from envmatrix.registry.connection import connection
from envmatrix.registry.rules import RegistryRules
from envmatrix.server import backup
from envmatrix.server.database import Database
from envmatrix.server.storage import DatabaseStorage
from envmatrix.server.tokens import TokenStore


def keys(value, path):
    """The path of each key in a JSON value. A table's `record` is JSON in a string."""
    if isinstance(value, list):
        for item in value:
            yield from keys(item, path)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in ("packages", "env"):  # their keys are data
                yield from keys(json.loads(item) if key == "record" else item, f"{path}.{key}")


def folder_keys(root):
    found = set()
    for path in root.rglob("*.json"):
        found.update(keys(json.loads(path.read_text()), str(path.parent.relative_to(root))))
    return found


def backup_keys(archive, scratch):
    shutil.unpack_archive(archive, scratch)
    found = set()
    for path in (scratch / "backup.json", *scratch.glob("tables/*")):
        for line in path.read_text().splitlines():
            found.update(keys(json.loads(line), path.stem))
    return found


def test_a_folder_has_the_released_keys(tmp_path):
    shutil.unpack_archive(FORMATS / "registry-folder-1.tar.gz", tmp_path / "released")
    released = folder_keys(tmp_path / "released")
    assert "groups/vision/stacks/base/versions.version.stack.cudnn" in released
    today = tmp_path / "today"
    today.mkdir()
    fill(connection(str(today), None).open(Silent()), "vision")
    assert released - folder_keys(today) == set()


def test_a_database_and_its_backup_have_the_released_keys(tmp_path):
    released = backup_keys(FORMATS / "registry-backup-1.tar.gz", tmp_path / "released")
    assert "tokens.record.caller.role" in released
    with closing(Database(None, tmp_path / "data")) as database:
        database.migrate()
        TokenStore(database).create("ann", "admin")
        registry = RegistryRules(DatabaseStorage(database), database.files, Caller("ann", "admin"))
        fill(registry, "vision")
        backup.write(database, tmp_path / "backup.tar")
    assert released - backup_keys(tmp_path / "backup.tar", tmp_path / "today") == set()
