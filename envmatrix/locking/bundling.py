"""Gathering a lock's files for a bundle, and supplying them from one."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

import tomli

from envmatrix.errors import BadInput
from envmatrix.locking.compile import CompileRequest, pip_compile
from envmatrix.model.address import Address
from envmatrix.model.lock import Device, Lock, LockedFile, ManagedLock, Source
from envmatrix.sources.package_sources import PackageSources
from envmatrix.store import records

_INSTALLERS_OWN = ("INSTALLER", "REQUESTED", "direct_url.json", "uv_cache.json", "uv_build.json")


class Sized(Protocol):
    @property
    def size(self) -> int: ...


class Bundle(Protocol):
    """A bundle's file, or the files that a registry keeps for a version."""

    @property
    def path(self) -> object: ...

    @property
    def members(self) -> Mapping[str, Sized]: ...

    def extract(self, name: str, sha256: str, target: Path) -> None: ...


def gather(
    package_sources: PackageSources,
    lock: ManagedLock,
    device: Device,
    without: Collection[LockedFile] = (),
) -> Iterator[tuple[str, str, Path]]:
    """Each member's name, hash and file. A download stays only until the next is asked for."""
    with (
        package_sources.build_cache.writing(),
        package_sources.interpreter(lock.interpreter) as python,
    ):
        for file in lock.all_files(device):
            package_sources.progress.status(f"Adding {file.name} {file.version}")
            if file.kind == "sdist":
                yield _built(file.name, package_sources.wheel(file, python, lock.python))
            if file not in without:
                package_sources.disk.make_room(file.size, file.filename)
                yield file.filename, file.sha256, package_sources.archive(file)
                package_sources.archive(file).unlink()
        for source in filter(_is_fixed, lock.sources):
            with package_sources.uv.scratch() as folder:
                yield _built(
                    source.name, _repacked(package_sources, source, lock.python, python, folder)
                )
        needs = [
            n for source in lock.sources if not _is_fixed(source) for n in _build_needs(source)
        ]
        for file in pip_compile(
            package_sources,
            CompileRequest(
                what="the build tools", python=lock.python, interpreter=python, requirements=needs
            ),
        ).files:
            yield f"tools/{file.sha256}/{file.filename}", file.sha256, package_sources.archive(file)


@contextmanager
def supplying(
    package_sources: PackageSources, bundle: Bundle, lock: Lock, device: Device
) -> Iterator[None]:
    """Within the block, files come from the bundle and never from the network."""
    files = lock.all_files(device)
    if missing := [file.filename for file in files if file.filename not in bundle.members]:
        raise BadInput(
            f"{bundle.path} lacks {missing[0]}"
            + f" and {len(missing) - 1} more" * (len(missing) > 1),
            "it is cut short, for another pin, or was exported with --device cpu",
        )
    packages: list[LockedFile | Source] = [file for file in files if file.kind == "sdist"]
    packages += (source for source in lock.sources if _is_fixed(source))
    kept = {
        package.name: package_sources.wheel_folder(package, lock.python) for package in packages
    }

    def unpack(folder: Path) -> None:
        for file in files:
            package_sources.progress.status(f"Unpacking {file.name} {file.version}")
            bundle.extract(file.filename, file.sha256, folder / file.filename)
        for name in bundle.members:
            match name.split("/"):
                case "tools", sha256, filename if filename not in bundle.members:
                    bundle.extract(name, sha256, folder / filename)
                case "built", package, sha256, filename if package in kept:
                    if not any(kept[package].glob("*.whl")):
                        bundle.extract(name, sha256, kept[package] / filename)

    # On the shelf it is safe from eviction now, and is collected if we are killed.
    key = f"bundle-{os.urandom(8).hex()}"
    with package_sources.build_cache.writing(), package_sources.build_cache.claim(key):
        package_sources.disk.make_room(
            sum(bundle.members[f.filename].size for f in files), str(bundle.path)
        )
        try:
            package_sources.build_cache.build(key, f"unpacked {bundle.path}", unpack)
            package_sources.mirror = package_sources.build_cache.path(key)
            yield
        finally:
            package_sources.build_cache.remove(key)


def _is_fixed(source: Source) -> bool:
    """A folder is the project's own code, which travels with the project."""
    address = Address.parse(source.location)
    return bool(address.commit or address.sha256 or not address.path)


def _built(name: str, wheel: Path) -> tuple[str, str, Path]:
    sha256 = records.sha256(wheel)
    return f"built/{name}/{sha256}/{wheel.name}", sha256, wheel


def _build_needs(source: Source) -> list[str]:
    project = Address.parse(source.location).path or Path()
    with suppress(OSError, ValueError, KeyError):
        needs = tomli.loads((project / "pyproject.toml").read_text(encoding="utf-8"))[
            "build-system"
        ]["requires"]
        # hatchling asks for this only once it is running.
        return [*needs, *["editables"] * any("hatchling" in need for need in needs)]
    return ["setuptools", "wheel"]


def _repacked(
    package_sources: PackageSources, source: Source, python: str, interpreter: Path, folder: Path
) -> Path:
    """uv builds a wheel from git only to install it, so the wheel is made again from that."""
    target = folder / "installed"
    options = ("--no-deps", "--python", str(interpreter), "--target", str(target))
    package_sources.uv.run(
        f"build {source.name}",
        "pip",
        "install",
        *options,
        "-r",
        "-",
        stdin=package_sources.requirement(source, python),
    )
    info = next(target.glob("*.dist-info"))
    tag = (info / "WHEEL").read_text(encoding="utf-8").partition("Tag:")[2].split()[0]
    # The installer writes scripts itself, from the entry points.
    files = [
        path.relative_to(target)
        for path in sorted(target.glob("*/**/*")) + sorted(target.glob("[!.]*"))
        if path.is_file()
        and path.parent != target / "bin"
        and not (path.parent == info and path.name in _INSTALLERS_OWN)
    ]
    names = set(map(str, files))
    rows = (info / "RECORD").read_text(encoding="utf-8").splitlines(keepends=True)
    wheel = folder / f"{info.stem}-{tag}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for file in files:
            member = zipfile.ZipInfo(str(file))
            member.external_attr = (target / file).stat().st_mode << 16
            if target / file == info / "RECORD":
                archive.writestr(
                    member, "".join(r for r in rows if r.rsplit(",", 2)[0].strip('"') in names)
                )
            else:
                archive.writestr(member, (target / file).read_bytes())
    return wheel
