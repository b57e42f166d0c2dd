"""The shell scripts of a prefix: those that activate it, and those that its packages bring."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from envmatrix.errors import BuildFailed

RUN = "etc/envmatrix/run"
"""The program in a prefix that runs a command with its packages activated."""

ACTIVATE = "etc/envmatrix/activate.sh"
"""For a shell to source. It leaves PATH to its caller."""

KEPT = "ENVMATRIX_KEPT"
"""This variable names those that `ACTIVATE` lets no package change."""

_TIMEOUT = 600
_SHELLS_OWN = ("_", "SHLVL", "PWD", "OLDPWD", KEPT)

_SOURCE_ALL = """_envmatrix_source() {
    if [ -n "${ZSH_VERSION-}" ]; then setopt local_options null_glob; fi
    for _envmatrix_script in "$CONDA_PREFIX/etc/conda/$1"/*.sh; do
        if [ -f "$_envmatrix_script" ]; then . "$_envmatrix_script"; fi
    done
}
"""
_ACTIVATE_ALL = rf"""for _name in ${{{KEPT}-}}; do eval "_kept_$_name=\${{$_name-}}"; done
{{exports}}_envmatrix_source activate.d
for _name in ${{{KEPT}-}}; do eval "export $_name=\"\${{_kept_$_name}}\""; done
"""
_RUN = """#!/bin/sh
# Runs a command with this environment's conda packages activated. Many of their scripts need bash.
if [ -z "${BASH_VERSION-}" ] && command -v bash >/dev/null; then exec bash "$0" "$@"; fi
. "${0%/run}/activate.sh" >&2 </dev/null
exec "$@"
"""
_WITHOUT_CONDA = """# Without conda, `source` this. `deactivate` leaves the environment.
if [ -n "${{_envmatrix_path-}}${{VIRTUAL_ENV-}}" ] && command -v deactivate >/dev/null; then
    deactivate
fi
_envmatrix_path=$PATH
_envmatrix_prefix=${{CONDA_PREFIX-}}
deactivate() {{
    _envmatrix_source deactivate.d
    PATH=$_envmatrix_path
    CONDA_PREFIX=$_envmatrix_prefix
    [ -n "$CONDA_PREFIX" ] || unset CONDA_PREFIX
    unset _envmatrix_path _envmatrix_prefix {names}
    unset -f deactivate
}}
export PATH={binaries}:"$PATH"
{exports}. {activate}
"""
# What TensorFlow's own instructions have users write, as its wheel looks nowhere else.
_FIND_CUDA = """export _ENVMATRIX_LIBRARIES="${LD_LIBRARY_PATH-}" _ENVMATRIX_XLA="${XLA_FLAGS-}"
export LD_LIBRARY_PATH="$CONDA_PREFIX/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export XLA_FLAGS="--xla_gpu_cuda_data_dir='$CONDA_PREFIX'${XLA_FLAGS:+ $XLA_FLAGS}"
"""
_FORGET_CUDA = """export LD_LIBRARY_PATH="${_ENVMATRIX_LIBRARIES-}" XLA_FLAGS="${_ENVMATRIX_XLA-}"
unset _ENVMATRIX_LIBRARIES _ENVMATRIX_XLA
"""


def write_activation(prefix: Path, packages_in: Path, seen_as: str) -> None:
    """Write `ACTIVATE` and `RUN`, for the packages that are in a folder now."""
    exports = _exports({"CONDA_PREFIX": seen_as, **dict(_declared(packages_in))})
    _write(prefix / ACTIVATE, _SOURCE_ALL + _ACTIVATE_ALL.replace("{exports}", exports))
    _write(prefix / RUN, _RUN)
    (prefix / RUN).chmod(0o755)


def write_for_users(prefix: Path, seen_as: str, variables: Mapping[str, str]) -> None:
    """Write bin/activate, and have conda's own activation set a lock's variables as that does."""
    text = _WITHOUT_CONDA.format(
        binaries=shlex.quote(f"{seen_as}/bin"),
        activate=shlex.quote(f"{seen_as}/{ACTIVATE}"),
        exports=_exports(variables),
        names=" ".join(name for name in variables if name != "PATH"),
    )
    _write(prefix / "bin/activate", text)
    if variables:
        _write(prefix / "etc/conda/env_vars.d/envmatrix.json", json.dumps(dict(variables)))


def write_for_cuda(prefix: Path, packages_in: Path) -> None:
    """Have a framework's wheel find the CUDA that conda installed."""
    _write(prefix / "etc/conda/activate.d/envmatrix-cuda.sh", _FIND_CUDA)
    _write(prefix / "etc/conda/deactivate.d/envmatrix-cuda.sh", _FORGET_CUDA)
    for libdevice in packages_in.glob("lib/libdevice*.bc"):
        place = Path("nvvm/libdevice", libdevice.name)
        if not (packages_in / place).is_file() or (packages_in / place).is_symlink():
            (prefix / place).parent.mkdir(parents=True, exist_ok=True)
            (prefix / place).unlink(missing_ok=True)
            (prefix / place).symlink_to(f"../../lib/{libdevice.name}")


def activated(prefix: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Some variables, as they are once the packages of a prefix have been activated."""
    # The scripts need the system's programs, whatever the PATH that is asked for.
    system = f":{os.defpath}"
    given = {**environ, "PATH": environ["PATH"] + system}
    try:
        done = subprocess.run(
            [prefix / RUN, "/usr/bin/env", "-0"], env=given, capture_output=True, timeout=_TIMEOUT
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BuildFailed(f"cannot activate the conda packages in {prefix}: {error}") from None
    rows = (os.fsdecode(row).partition("=") for row in done.stdout.split(b"\0") if row)
    found = {name: value for name, _, value in rows}
    if done.returncode or "PATH" not in found:
        raise BuildFailed(
            f"an activation script of the conda packages in {prefix} fails",
            f"to see why, run {shlex.quote(str(prefix / RUN))} true",
        )
    head, _, tail = found["PATH"].rpartition(system)
    changed = {name: value for name, value in found.items() if name not in _SHELLS_OWN}
    return {n: v for n, v in environ.items() if n != KEPT} | changed | {"PATH": head + tail}


def post_link_packages(prefix: Path) -> list[str]:
    """The packages that have a script to finish their installation."""
    scripts = sorted(prefix.glob("bin/.*-post-link.sh"))
    return [script.name[1:].removesuffix("-post-link.sh") for script in scripts]


def run_post_link(prefix: Path) -> Iterator[str]:
    """Run those scripts, as conda does. Gives a note on each that fails."""
    from envmatrix.host import processes

    stems = (path.stem.rsplit("-", 2) for path in prefix.glob("conda-meta/*-*-*.json"))
    installed = {name: (version, build) for name, version, build in stems}
    for name in post_link_packages(prefix):
        version, build = installed.get(name, ("", ""))
        environ = {
            **os.environ,
            "PATH": f"{prefix}/bin:{os.environ.get('PATH', '')}:{os.defpath}",
            "PREFIX": str(prefix),
            "CONDA_PREFIX": str(prefix),
            "PKG_NAME": name,
            "PKG_VERSION": version,
            "PKG_BUILDNUM": build.rpartition("_")[2],
        }
        shell = shutil.which("bash", path=environ["PATH"]) or "/bin/sh"
        code = None
        with suppress(subprocess.TimeoutExpired):
            command = [shell, f"{prefix}/bin/.{name}-post-link.sh"]
            done = processes.run(command, environ=environ, folder=prefix, timeout=_TIMEOUT)
            code = done.returncode
        if code != 0:
            yield f"The post-link script of {name} failed, so that package may not work."
    (prefix / ".messages.txt").unlink(missing_ok=True)


def _declared(prefix: Path) -> Iterable[tuple[str, str]]:
    """The variables that packages set with no script."""
    for path in sorted(prefix.glob("etc/conda/env_vars.d/*.json")):
        if path.name != "envmatrix.json":
            with suppress(ValueError, AttributeError):
                yield from ((n, str(v)) for n, v in json.loads(path.read_bytes()).items())


def _exports(variables: Mapping[str, str]) -> str:
    valid = (name for name in variables if re.fullmatch(r"[A-Za-z_]\w*", name, re.A))
    return "".join(f"export {name}={shlex.quote(variables[name])}\n" for name in valid)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)  # it may be a link into the cache
    path.write_bytes(os.fsencode(text))
