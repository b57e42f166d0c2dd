"""Rebuilding a pin, and telling whether an environment is still that pin."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from envmatrix.backends import drift, standalone
from envmatrix.backends.venv import check_has_cuda
from envmatrix.errors import BadInput, Unavailable
from envmatrix.formats import pins
from envmatrix.model import versions
from envmatrix.model.address import Address
from envmatrix.model.lock import Device, Environment, ImageLock, Lock, ManagedLock, digest
from envmatrix.model.pin import Drift, Pin, Synced, Verification
from envmatrix.model.stack import Existing, Saved
from envmatrix.registry.hazards import hazards
from envmatrix.stacks import builds
from envmatrix.stacks.names import parse_stack
from envmatrix.stacks.text_files import MAX_LISTING_BYTES, read_text
from envmatrix.store import records
from envmatrix.workflows.workspace import Workspace


def read_pin(saved: Saved) -> Pin:
    return pins.loads(read_text(Path(saved.path), MAX_LISTING_BYTES), saved.label, saved.folder)


def sync(
    workspace: Workspace, saved: Saved | None, into: Path | None, bundle: Path | None
) -> Synced:
    """With no folder, it is the one that this pin was last synced into, or else the cache."""
    with ExitStack() as stack:
        if bundle:
            from envmatrix.formats.bundle import opened
            from envmatrix.locking.bundling import supplying

            source = stack.enter_context(opened(bundle))
        pin = read_pin(saved) if saved else source.pin(Path.cwd())
        lock, file = pin.lock, saved or Saved(str(bundle), str(bundle))
        is_image = workspace.backend.uses_container(lock)
        if into and is_image:
            raise BadInput("--into makes a virtualenv, and this is an image", "leave --into out")
        last = None if is_image else last_folder(workspace, file)
        folder = into.expanduser().resolve() if into else last
        if folder:
            standalone.check_is_ours(folder)
        # A login node must not take CUDA out of a folder that was made for the GPU nodes.
        if folder and (made := standalone.read_marker(folder)) and made.device == "gpu":
            workspace.prefer("gpu")
        workspace.prefer_cpu_for(lock)
        _check_host(workspace, lock)
        if not saved:  # nobody has read a pin that is still inside its bundle
            _warn_of_hazards(workspace, pin)
        workspace.warn([lock])
        if bundle:
            stack.enter_context(
                supplying(workspace.package_sources, source, lock, workspace.device)
            )
        elif workspace.has_registry and workspace.backend.cost([lock], workspace.device).download:
            from envmatrix.workflows.registry import registry_cache

            is_synced = (
                folder
                and isinstance(lock, ManagedLock)
                and standalone.holds(folder, lock, workspace.device)
            )
            if not is_synced:
                stack.enter_context(registry_cache.supplying(workspace, file, lock))
        image, notes = None, list[str]()
        if folder and isinstance(lock, ManagedLock):
            python, repaired, notes = into_folder(workspace, lock, folder)
        else:
            built, repaired = _into_cache(workspace, lock)
            python, image = built.python, built.container.image if built.container else None
    if folder:
        records.write(_memory(workspace, file), {"folder": str(folder)})
    return Synced(
        stack=lock.summary,
        device=workspace.device,
        python=python,
        folder=str(folder) if folder else None,
        repaired=repaired,
        notes=(*notes, *_notes(workspace, pin)),
        pin=saved.label if saved else None,
        image=image,
    )


def verify(workspace: Workspace, file: Saved, environment: str | None) -> Verification:
    """With no environment, it is the one that `sync` would repair, or else the active one."""
    lock, build_cache = read_pin(file).lock, workspace.build_cache
    if isinstance(lock, ImageLock):
        raise BadInput(f"{lock.name} pins an image by its digest, so it cannot drift")
    folder = None if environment else last_folder(workspace, file)
    devices: tuple[Device, ...] = ("gpu", "cpu")
    device = next((d for d in devices if build_cache.is_recorded(lock.key(d))), None)
    if (
        environment
        and (path := Path(environment).expanduser().resolve())
        and standalone.read_marker(path)
    ):
        folder = path
    if folder:
        place = _place(folder)
    elif device and not environment:
        place = _place(build_cache.path(lock.key(device)))
    else:
        place, device = _named(environment, lock), None
        prefix = Path(place.python).parent.parent.resolve()
        folder = prefix if standalone.read_marker(prefix) else None
    made = folder and standalone.read_marker(folder)
    workspace.progress.status(f"Hashing the files of {place.label}")
    found = drift.examine(lock, place, made.device if made else device)
    notes = []
    if found.without_cuda and not (made or device):
        notes.append(
            f"Not looked for, since the host may supply CUDA: {', '.join(found.without_cuda)}."
        )
    is_ours = bool(made or device)
    return Verification(
        stack=lock.summary,
        environment=place.label,
        drift=found.drift,
        files=found.hashed,
        is_ours=is_ours,
        folder=str(folder) if folder else None,
        notes=tuple(notes),
    )


def last_folder(workspace: Workspace, file: Saved) -> Path | None:
    record = records.read(_memory(workspace, file))
    return (
        Path(record["folder"])
        if record and standalone.read_marker(Path(record["folder"]))
        else None
    )


def into_folder(
    workspace: Workspace, lock: ManagedLock, folder: Path
) -> tuple[str, tuple[Drift, ...], list[str]]:
    """The folder's Python, what had to be put right, and notes on the user's own files."""
    notes = standalone.recover(workspace.package_sources, folder)
    place, made, device = _place(folder), standalone.read_marker(folder), workspace.device
    found: tuple[Drift, ...] = ()
    if made and made.is_complete:
        found = drift.examine(lock, place, made.device).drift
    else:
        workspace.announce([lock], at_most=True)
    if found or not made or not made.is_complete or made.device != device:
        workspace.disk.make_room(workspace.backend.cost([lock], device).occupy, lock.name)
        notes += standalone.sync(
            workspace.package_sources, lock, device, folder, _to_reinstall(lock, found)
        )
    return place.python, found, notes


def _into_cache(workspace: Workspace, lock: Lock) -> tuple[Environment, tuple[Drift, ...]]:
    device, backend, build_cache = workspace.device, workspace.backend, workspace.build_cache
    key = lock.key(device)
    workspace.announce([lock])
    with backend.claim(lock, device):
        was_built = build_cache.is_sound(key)
        built = backend.build(lock, device)
        found: tuple[Drift, ...] = ()
        if was_built and isinstance(lock, ManagedLock) and not built.container:
            place = _place(build_cache.path(key))
            if found := drift.examine(lock, place, device, since=build_cache.built_at(key)).drift:
                backend.build(lock, device, again=[item.name for item in found])
    return built, found


def _to_reinstall(lock: Lock, found: tuple[Drift, ...]) -> list[str]:
    packages = {"python", "pip", *lock.versions, *(file.name for file in lock.files("gpu"))}
    return [item.name for item in found if item.name in packages]


def _warn_of_hazards(workspace: Workspace, pin: Pin) -> None:
    for hazard in hazards(pin):
        workspace.progress.warning(f"{pin.lock.name}: {hazard}")


def _check_host(workspace: Workspace, lock: Lock) -> None:
    """What would make the download pointless."""
    if builds.lacks_cuda(lock.version):
        check_has_cuda(lock, workspace.device)
    needed, gpu = lock.gpu and lock.gpu.minimum_driver, workspace.gpu
    if lock.gpu and needed and gpu and gpu.driver and not versions.at_least(gpu.driver, needed):
        raise Unavailable(
            f"{lock.name} needs driver {needed} or newer for CUDA {lock.gpu.cuda}, "
            f"and this host has {gpu.driver}",
            "have the driver upgraded, pin a release with an older CUDA, or pass --device cpu",
        )
    for source in lock.sources:
        if (path := Address.parse(source.location).path) and not path.exists():
            raise BadInput(
                f"{lock.name} takes {source.name} from {path}, which is not there",
                "keep the pin in its project, beside that code",
            )


def _notes(workspace: Workspace, pin: Pin) -> Iterator[str]:
    if unset := [name for name in pin.from_host if name not in os.environ]:
        yield f"The pin leaves these variables to you, and they are not set: {', '.join(unset)}."
    wanted, driver = pin.lock.driver, workspace.gpu and workspace.gpu.driver
    if wanted and driver and not versions.matches(wanted, driver):
        yield f"The pin names driver {wanted}, and this host has {driver}."
    if builds.lacks_cuda(pin.lock.version):
        yield f"{pin.lock.framework} {pin.lock.version} is a build that cannot use CUDA."
    if pin.lock.gpu and workspace.device == "cpu":
        yield "CUDA is not installed. For a GPU, on this host or another, pass --device gpu."


def _memory(workspace: Workspace, saved: Saved) -> Path:
    """All versions of a name in the registry count as one pin of the working folder."""
    file = saved.folder / saved.label.partition("@")[0] if saved.is_pulled else Path(saved.path)
    return workspace.home.synced / f"{digest(file.resolve())}.json"


def _place(folder: Path) -> Existing:
    return Existing(str(folder), str(folder / "bin" / "python"))


def _named(environment: str | None, lock: Lock) -> Existing:
    if not (environment or os.environ.keys() & {"VIRTUAL_ENV", "CONDA_PREFIX"}):
        raise BadInput(
            f"{lock.name} is not built on this machine, and no environment is active",
            "name one with --env DIR, or build it with `envmatrix sync`",
        )
    place = parse_stack(environment or "current").existing
    if isinstance(place, Existing):
        return place
    raise BadInput(f"--env: {environment} is not an environment", "name its folder, or current")
