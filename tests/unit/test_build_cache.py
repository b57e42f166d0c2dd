"""Making room in the build cache, and how its entries are labelled."""

import os
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock, call

from envmatrix.backends.venv import label
from envmatrix.model.lock import ManagedLock
from envmatrix.model.progress import Silent
from envmatrix.store import disk
from envmatrix.store.build_cache import BuildCache
from envmatrix.store.home import Home


def test_the_cache_is_not_measured_again_for_each_entry_that_frees_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("ENVMATRIX_HOME", str(tmp_path))
    build_cache = BuildCache(Home.default(), Silent())
    for n in range(42):  # forty share one file, and two have their own
        build_cache.build(f"e{n}", f"e{n}", Path.mkdir)
        os.utime(build_cache.path(f"e{n}") / "envmatrix.json", (n, n))
        if 0 < n < 40:
            os.link(build_cache.path("e0") / "file", build_cache.path(f"e{n}") / "file")
        else:
            (build_cache.path(f"e{n}") / "file").write_bytes(os.urandom(2_000_000))
    room = disk.Disk(build_cache, disk.usage(build_cache.home.cache), Silent())
    monkeypatch.setattr(disk, "_sizes", walk := Mock(wraps=disk._sizes))
    room.make_room(1_500_000, "a build")
    assert [stored.key for stored in build_cache.contents()] == ["e40", "e41"]
    assert walk.call_args_list.count(call(str(build_cache.home.cache))) <= 4


def test_an_environment_from_a_file_is_listed_with_its_release():
    lock = ManagedLock(
        name="envmatrix.lock", framework="tensorflow", version="2.14.1", python="3.10.13"
    )
    assert label(lock, "cpu") == "envmatrix.lock (tensorflow 2.14.1)"
    assert label(replace(lock, name="tf2.14.1"), "cpu") == "tf2.14.1"
