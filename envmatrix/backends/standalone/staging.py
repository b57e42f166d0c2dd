"""The first half of a sync: building what is to change, apart from the environment in use."""

from __future__ import annotations

import base64
import hashlib
import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from envmatrix.backends import installed, wheels
from envmatrix.backends.prefix import building, scripts
from envmatrix.backends.prefix import records as prefix_records
from envmatrix.backends.standalone import ownership
from envmatrix.backends.standalone.marker import CONDA, Marker
from envmatrix.backends.standalone.ownership import InstalledPackage, Manifest
from envmatrix.backends.standalone.switch import STAGE, SwitchPlan
from envmatrix.errors import BadInput, Unavailable
from envmatrix.host import processes
from envmatrix.model import units
from envmatrix.model.lock import Cost, LockedFile, ManagedLock, Part, Source
from envmatrix.sources.package_sources import PackageSources

_HOOK = Path(__file__).parents[2] / "probe" / "standalone.py"
_HISTORY = "conda-meta/history"  # conda takes no folder without one for an environment
_CUSTOMARY_TO_EDIT = re.compile(r"bin/activate[^/]*")


@dataclass(frozen=True)
class _Reusable:
    """The folder already has these as the lock wants them, so they are not staged."""

    parts: Sequence[Part] = ()  # any CUDA, and the Python unless the lock has conda packages
    packages: Sequence[InstalledPackage] = ()

    @property
    def has_conda(self) -> bool:
        return any(package.is_conda for package in self.packages)


def stage(
    package_sources: PackageSources,
    lock: ManagedLock,
    *,
    found: Marker,
    wanted: Marker,
    again: Collection[str],
) -> SwitchPlan:
    """Build what the folder lacks, and the packages in `again`. Gives the plan for the switch."""
    folder = Path(wanted.folder)
    present = ownership.packages(folder)
    manifest = ownership.read_manifest(folder, found)
    kept = _reusable(lock, found=found, wanted=wanted, present=present, again=again)
    if lock.conda_packages:
        _install_prefix(package_sources, lock, wanted=wanted, kept=kept, again=again)
    else:
        _install(package_sources, lock, wanted=wanted, kept=kept, again=again)
        _relocate_scripts(folder, wanted)
    has_cuda = lock.has_cuda_files(wanted.device)
    if lock.variables or has_cuda:
        _add_hook(folder / STAGE / wanted.site_packages)

    staged = set(ownership.files_below(folder / STAGE, folder / STAGE))
    new_manifest = _new_manifest(folder / STAGE, staged, manifest, kept)
    _spare_edits(folder, manifest, new_manifest)
    ours = ownership.unedited(folder, manifest) | ownership.files_of(present)
    needed = staged | new_manifest.keys() | ownership.files_of(kept.packages)
    return SwitchPlan(
        marker=replace(wanted, is_complete=True),
        manifest=new_manifest,
        replaceable=tuple(ours & staged),
        obsolete=tuple(ours - needed),
        has_cuda=has_cuda,
        has_new_conda=bool(lock.conda_packages) and not kept.has_conda,
    )


def _reusable(
    lock: ManagedLock,
    *,
    found: Marker,
    wanted: Marker,
    present: Sequence[InstalledPackage],
    again: Collection[str],
) -> _Reusable:
    is_in_place = found.is_complete and found.folder == wanted.folder
    if not (is_in_place and "python" not in again and _has_python(lock, found)):
        return _Reusable()
    had: set[LockedFile | Source] = {*found.files, *found.sources}
    locked: list[LockedFile | Source] = [*lock.pip_files(wanted.device), *lock.sources]
    unchanged = {package.name for package in locked if package in had}
    if "pip" not in lock.versions and not lock.conda_packages:
        unchanged.add("pip")
    parts = [part for part in lock.parts(wanted.device) if set(part.files) <= had]
    conda = [package for package in present if package.is_conda]
    wheels = [package for package in present if not package.is_conda]
    return _Reusable(parts, conda + _intact_packages(wheels, unchanged.difference(again)))


def _has_python(lock: ManagedLock, found: Marker) -> bool:
    """Whether a folder has the lock's Python. Conda packages are replaced all at once."""
    folder = Path(found.folder)
    installed_now = {record.sha256 for record in prefix_records.read(folder)}
    if lock.conda_packages or installed_now:
        return installed_now == {package.sha256 for package in lock.conda_packages}
    python = Part.python(lock.interpreter)
    return set(python.files) <= set(found.files) and (folder / CONDA / python.key).is_dir()


def _intact_packages(
    present: Sequence[InstalledPackage], names: Collection[str]
) -> list[InstalledPackage]:
    """The packages of these names that are sure to be whole once the others have gone."""
    staying = [package for package in present if package.name in names]
    # Of a file that two packages bring, the folder may have the copy of the one that leaves.
    leaving = {
        name: checksum
        for package in present
        if package not in staying
        for name, checksum in package.files.items()
    }
    return [
        package
        for package in staying
        if all(leaving.get(name, checksum) == checksum for name, checksum in package.files.items())
    ]


def _install(
    package_sources: PackageSources,
    lock: ManagedLock,
    *,
    wanted: Marker,
    kept: _Reusable,
    again: Collection[str],
) -> None:
    folder = Path(wanted.folder)
    have = {package.name for package in kept.packages}
    files = [file for file in lock.pip_files(wanted.device) if file.name not in have]
    sources = [source for source in lock.sources if source.name not in have]
    parts = [part for part in lock.parts(wanted.device) if part not in kept.parts]
    if not kept.parts:
        _check_name(folder)
    _check_room(folder, [*files, *(file for part in parts for file in part.files)])

    cached = [package_sources.install(part) for part in parts]
    # While the folder is getting a Python of its own, the one in the cache installs the wheels.
    python = folder / CONDA / kept.parts[0].key if kept.parts else cached[0]
    needs_pip = "pip" not in have and "pip" not in lock.versions
    install_wheels = partial(
        wheels.install,
        package_sources,
        replace(lock, packages=tuple(files), sources=tuple(sources), gpu=None),
        "cpu",
        python / "bin" / "python",
        folder / STAGE,
        link_mode="copy",
        also=_bundled_pip(python) if needs_pip else (),
        again=again,
    )
    copies = [
        partial(
            package_sources.copy,
            part,
            folder / STAGE / CONDA / part.key,
            seen_as=str(folder / CONDA / part.key),
        )
        for part in parts
    ]
    package_sources.progress.status(f"Installing into {folder}")
    (folder / STAGE).mkdir()
    processes.side_by_side(copies, most=1, here=install_wheels)
    built = {file.name for file in files if file.kind == "sdist"}
    installed.forget_origins(folder / STAGE / wanted.site_packages, {"pip", *built})
    _point_at(folder / STAGE, folder / CONDA / Part.python(lock.interpreter).key)


def _install_prefix(
    package_sources: PackageSources,
    lock: ManagedLock,
    *,
    wanted: Marker,
    kept: _Reusable,
    again: Collection[str],
) -> None:
    folder = Path(wanted.folder)
    stage = folder / STAGE
    have = {package.name for package in kept.packages if not package.is_conda}
    files = [file for file in lock.pip_files(wanted.device) if file.name not in have]
    sources = [source for source in lock.sources if source.name not in have]
    parts = [part for part in lock.parts(wanted.device) if part not in kept.parts]
    _check_name(folder)
    _check_room(folder, [*files, *(file for part in parts for file in part.files)])

    stage.mkdir()
    packages_in = folder if kept.has_conda else stage
    if not kept.has_conda:
        package_sources.conda.install(lock.conda_packages, stage, seen_as=str(folder))
    package_sources.progress.status(f"Installing into {folder}")
    condas = prefix_records.files_of(prefix_records.read(packages_in))
    if not kept.has_conda:
        building.unshare_sources(stage, condas)
    for part in parts:
        seen_as = str(folder / CONDA / part.key)
        package_sources.copy(part, stage / CONDA / part.key, seen_as=seen_as)
    building.add_wheels(
        package_sources,
        replace(lock, packages=tuple(files), sources=tuple(sources), gpu=None),
        "cpu",
        python=packages_in / "bin" / "python",
        prefix=stage,
        condas=condas,
        link_mode="copy",
        again=again,
    )
    building.add_activation(lock, stage, packages_in=packages_in, seen_as=str(folder))
    if "bin/activate" not in condas:  # conda's own, in its base environment
        scripts.write_for_users(stage, str(folder), dict(lock.variables))
    (stage / "CACHEDIR.TAG").unlink(missing_ok=True)  # backups would pass over the user's files
    (stage / "conda-meta").mkdir(exist_ok=True)
    (stage / _HISTORY).touch()


def _bundled_pip(prefix: Path) -> list[Path]:
    """The wheel of pip that a Python brings, if it has one."""
    return sorted(prefix.glob("lib/python3.*/ensurepip/_bundled/pip-*.whl"))[-1:]


def _check_name(folder: Path) -> None:
    """The path is written into Python's own sources, and into lists that colons divide."""
    if odd := re.search(r"""['":\\\n]""", str(folder)):
        raise BadInput(
            f"Python cannot run from {folder}, which has {odd[0]!r} in its path",
            "name a folder with no quote, colon or backslash",
        )


def _check_room(folder: Path, files: Sequence[LockedFile]) -> None:
    needed, free = Cost.of(files).occupy, shutil.disk_usage(folder).free
    if needed > free:
        raise Unavailable(
            f"{folder} needs about {units.size(needed)}, and its disk has {units.size(free)} free",
            "name a folder on a larger disk",
        )


def _point_at(venv: Path, python: Path) -> None:
    """Give a virtualenv the Python of another prefix, which need not be there yet."""
    (venv / "bin" / "python").unlink()
    (venv / "bin" / "python").symlink_to(python / "bin" / "python")
    settings = (venv / "pyvenv.cfg").read_text(encoding="utf-8").splitlines()
    others = [line for line in settings if not line.startswith("home =")]
    lines = [f"home = {python / 'bin'}", *others]
    (venv / "pyvenv.cfg").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def _relocate_scripts(folder: Path, wanted: Marker) -> None:
    """Scripts name the stage as their virtualenv. Without that suffix, they name the folder."""
    stage = folder / STAGE
    suffix = f"/{STAGE}".encode()
    new_rows = {}
    for script in (stage / "bin").iterdir():
        if script.is_symlink() or not script.is_file():
            continue
        old = script.read_bytes()
        if suffix in old:
            new = old.replace(suffix, b"")
            script.write_bytes(new)
            new_rows[_record_fields(old)] = _record_fields(new)
    for record in (stage / wanted.site_packages).glob("*.dist-info/RECORD"):
        rows = record.read_bytes()
        if b"/bin/" in rows:
            for old, new in new_rows.items():
                rows = rows.replace(old, new)
            record.write_bytes(rows)


def _record_fields(content: bytes) -> bytes:
    """The hash and the size of a file, as a RECORD gives them."""
    checksum = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
    return b"sha256=%s,%d" % (checksum, len(content))


def _add_hook(site: Path) -> None:
    """Have Python set the lock's variables and find its CUDA, even without activation."""
    site.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(_HOOK, site / "_envmatrix.py")
    (site / "_envmatrix.pth").write_text("import _envmatrix; _envmatrix.activate()\n")


def _new_manifest(stage: Path, staged: set[str], old: Manifest, kept: _Reusable) -> Manifest:
    prefixes = tuple(f"{CONDA}/{part.key}/" for part in kept.parts)
    staying = {name: sha256 for name, sha256 in old.items() if name.startswith(prefixes)}
    unrecorded = staged - ownership.files_of(ownership.packages(stage))
    return staying | {name: ownership.fingerprint(stage, name) for name in unrecorded}


def _spare_edits(folder: Path, old: Manifest, new: Manifest) -> None:
    """The user's .gitignore and history stay, and an edited activation script if not outdated."""
    for name in new:
        is_current = _CUSTOMARY_TO_EDIT.fullmatch(name) and old.get(name) == new[name]
        if (is_current or name in (".gitignore", _HISTORY)) and (folder / name).exists():
            (folder / STAGE / name).unlink()
