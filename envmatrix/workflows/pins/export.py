"""A stack in forms that need no envmatrix, or no network."""

from __future__ import annotations

import re
import shlex
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from envmatrix.backends import standalone
from envmatrix.backends.activation import activated
from envmatrix.backends.containers import context
from envmatrix.backends.containers.docker import Docker
from envmatrix.backends.containers.layers import Layers
from envmatrix.backends.venv import VenvBackend
from envmatrix.errors import BadInput, Unavailable
from envmatrix.formats import bundle, exports, pins
from envmatrix.locking import bundling
from envmatrix.model import units
from envmatrix.model.image import DEFAULT_BASE, REFERENCE, Image
from envmatrix.model.lock import Cost, Environment, ImageLock, LockedFile, ManagedLock
from envmatrix.model.pin import Exported, Pin
from envmatrix.model.stack import Stack
from envmatrix.store import records, user_files
from envmatrix.store.disk import usage
from envmatrix.workflows.pins import pin as pinning
from envmatrix.workflows.pins import sync
from envmatrix.workflows.workspace import Workspace

_USES = {
    "pylock": "uv pip sync {}",
    "requirements": "pip install --no-deps -r {}",
    "conda": "conda env create -f {}",
    "module": "module load {}",
    "dockerfile": "docker build {}",
    "bundle": "envmatrix sync --bundle {} --into .venv",
}


def text(workspace: Workspace, stack: Stack, form: str, folder: Path, into: Path | None) -> str:
    """Any form but the bundle. Paths of the project are given from `folder`."""
    if into and form != "module":
        raise BadInput("--into is only for --format module")
    _, lock = _pin(workspace, stack, folder)
    if form == "module":
        return _module(workspace, stack, lock, into)
    device = workspace.device
    for line in exports.left_out(lock, device, form):
        workspace.progress.notice(line)
    if form != "pylock":
        return {"conda": exports.conda, "requirements": exports.requirements}[form](
            lock, device, folder
        )
    index = workspace.package_sources.index
    index.fetch(file.name for file in lock.pip_files(device))

    def address(file: LockedFile) -> str:
        return re.sub(r"(?<=://)[^/]*@|[?#].*", "", index.locate(file).url)  # without credentials

    return exports.pylock(lock, device, folder, address)


def to_file(
    workspace: Workspace, stack: Stack, form: str, file: Path, into: Path | None
) -> Exported:
    if form == "dockerfile":
        return _context(workspace, stack, file)
    pinning.check_is_file(file)
    if stack.saved and file.exists() and file.samefile(stack.saved.path):
        raise BadInput(f"{file} is the stack that is being exported", "name another file after -o")
    if form == "pylock" and not re.fullmatch(r"pylock(\.[^.]+)?\.toml", file.name):
        workspace.progress.notice(
            "Installers take it only under the name pylock.toml or pylock.NAME.toml"
        )
    if form == "bundle":
        if file.exists() and file.stat().st_size and not bundle.is_bundle(file):
            raise BadInput(
                f"{file} exists and is not a bundle, so it is left alone", "name another after -o"
            )
        _bundle(workspace, stack, file.resolve())
    else:
        content = text(workspace, stack, form, file.absolute().parent, into)
        if kept := pinning.keep(workspace.home, file, content.encode()):
            workspace.progress.notice(f"The file that was there is kept as {kept}")
        user_files.save(file, content.encode())
    use = _USES[form].format(shlex.quote(str(file.absolute() if form == "module" else file)))
    summary = workspace.resolver.resolution(stack).lock.summary
    return Exported(stack=summary, form=form, file=str(file), size=file.stat().st_size, use=use)


def _pin(workspace: Workspace, stack: Stack, folder: Path) -> tuple[Pin, ManagedLock]:
    # An export is for other hosts, so what this one has does not decide about CUDA.
    workspace.prefer("gpu")
    pin, notes = pinning.of_stack(workspace, stack, folder)
    workspace.prefer_cpu_for(pin.lock)
    if isinstance(pin.lock, ImageLock):
        raise BadInput(
            f"{stack.name} is an image, whose files are not known by their hashes",
            "a pin holds its digest, and `docker save` copies it",
        )
    for note in notes:
        workspace.progress.notice(f"{stack.name}: {note}")
    return pin, pin.lock


def _bundle(workspace: Workspace, stack: Stack, file: Path) -> None:
    """The project's paths start from where it is synced, which is to say from the pin's folder."""
    folder = stack.saved.folder if stack.saved else Path.cwd()
    pin, lock = _pin(workspace, stack, folder)
    device = workspace.device
    size = Cost.of(lock.all_files(device)).download
    file.parent.mkdir(parents=True, exist_ok=True)
    if size > (free := shutil.disk_usage(file.parent).free):
        raise Unavailable(
            f"{file} needs {units.size(size)}, and its disk has {units.size(free)} free"
        )
    cuda = "; --device cpu leaves CUDA out" if lock.has_cuda_files(device) else ""
    workspace.progress.notice(f"Bundling {lock.name}: {units.size(size)} to download{cuda}")
    members = bundling.gather(workspace.package_sources, lock, device)
    bundle.write(file, pins.dumps(pin, folder), ((name, path) for name, _, path in members))


def _context(workspace: Workspace, stack: Stack, folder: Path) -> Exported:
    """A folder that plain `docker build` builds, with no network."""
    if folder.name == "Dockerfile":
        raise BadInput("a Dockerfile comes with its files, in a folder", "name a new one after -o")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise BadInput(f"{folder} exists, so it is left alone", "name a new or empty folder")
    _, lock = _pin(workspace, stack, Path.cwd())
    package_sources = workspace.package_sources
    name = workspace.imaging.base or DEFAULT_BASE
    if not REFERENCE.fullmatch(name) or "://" in name:
        raise BadInput(f"--base: a Dockerfile cannot start from {name}", "name an image")
    base = Image(name, name, name)
    with suppress(Unavailable):  # it needs no engine, but one that is here knows the digest
        base = Docker(workspace.build_cache, workspace.progress).local(name) or base
    parts, builder = Layers(package_sources, lock, workspace.device), VenvBackend(package_sources)
    if parts.left_out:
        workspace.progress.notice(f"Pass these to `docker run`: {', '.join(parts.left_out)}")
    recipe = parts.recipe(base)
    workspace.announce([lock])
    with builder.claim(lock, workspace.device), package_sources.uv.scratch() as staged:
        workspace.disk.make_room(builder.cost([lock], workspace.device).occupy, lock.name)
        parts.stage(recipe.layers, staged)
        start = base.pinned if "@" in base.pinned else name
        context.describe(staged / "Dockerfile", recipe, start, recipe.layers)
        with records.replacing(folder.resolve()) as draft:
            context.copy(staged, draft)
    use = _USES["dockerfile"].format(shlex.quote(str(folder)))
    return Exported(
        stack=lock.summary, form="dockerfile", file=str(folder), size=usage(folder), use=use
    )


def _module(workspace: Workspace, stack: Stack, lock: ManagedLock, into: Path | None) -> str:
    last = sync.last_folder(workspace, stack.saved) if stack.saved else None
    folder = into.expanduser().resolve() if into else last
    if folder and not into and (made := standalone.read_marker(folder)):
        workspace.prefer(made.device)
    device = workspace.device
    if folder:
        standalone.check_is_ours(folder)
        python, _, notes = sync.into_folder(workspace, lock, folder)
        for note in notes:
            workspace.progress.notice(note)
        cuda = str(folder / "cuda") if lock.has_cuda_files(device) else None
        environment = Environment(
            python=python,
            device=device,
            cuda_cache="",
            managed=True,
            cuda=cuda,
            variables=lock.variables,
        )
    else:
        workspace.announce([lock])
        builder = VenvBackend(workspace.package_sources)
        with builder.claim(lock, device):
            environment = builder.build(lock, device)
        workspace.progress.notice(
            "The module points into the cache, which `gc` empties. --into DIR makes it last."
        )
    variables = activated(replace(environment, device="gpu", cuda_cache=""), {})
    title = f"{lock.framework} {lock.version}, " * bool(lock.framework) + f"Python {lock.python}"
    return exports.module(title, variables)
