"""The first release, for benchmarks that run it beside today's code."""

import subprocess
import sys
from pathlib import Path

COMMIT = "a4149b4"
REPOSITORY = Path(__file__).resolve().parent.parent


def unpack(folder: Path) -> Path:
    """Install the first release in a virtualenv under `folder`, and give that one's Python."""
    from uv import find_uv_bin

    source = folder / "source"
    source.mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", COMMIT], cwd=REPOSITORY)
    subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
    python = folder / "venv/bin/python"
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder / "venv"], check=True)
    install = ["pip", "install", "--compile-bytecode", "--python", str(python), str(source)]
    subprocess.run([*uv, *install], check=True)
    return python
