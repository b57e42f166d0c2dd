"""Which CUDA libraries this process has loaded, and the versions that they report."""

from __future__ import annotations

import ctypes
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

_CUDA = re.compile(r"lib(cu(da|dart|dnn|blas|fft|rand|solver|sparse|pti)|nv(rtc|JitLink))\w*\.so")
_NEEDED = ("cudart", "cublas", "cufft", "curand", "cusolver", "cusparse", "cudnn")


def loaded() -> dict[str, Any]:
    lines = Path("/proc/self/maps").read_text(errors="surrogateescape").splitlines()
    paths = {line[line.index("/") :] for line in lines if "/" in line}
    found = sorted(path for path in paths if _CUDA.match(Path(path).name))

    def first(name: str) -> str | None:
        return next((path for path in found if Path(path).name.startswith(f"lib{name}.so")), None)

    cudart = first("cudart")
    cudnn = first("cudnn")
    # The driver's file is named after its version.
    driver = re.search(r"\.so\.(\d{3,}\.[\d.]+)$", first("cuda") or "")
    return {
        "cuda": _cuda_version(cudart, first("cublas")) if cudart else None,
        "cudnn": _cudnn_version(cudnn) if cudnn else None,
        "driver": driver.group(1) if driver else None,
        "libraries": found,
    }


def load_all(toolkit: Path) -> dict[str, Any]:
    """Load a toolkit's libraries by name, as a framework would, and try its ptxas."""
    for name in _NEEDED:
        sonames = sorted((path.name for path in toolkit.glob(f"lib/lib{name}.so.*")), key=len)
        if sonames:
            ctypes.CDLL(sonames[0])
        elif name != "cudnn":
            raise OSError(f"lib{name} is missing")
    ptxas = shutil.which("ptxas") or "ptxas"
    banner = subprocess.run([ptxas, "--version"], capture_output=True, text=True, check=True)
    version = re.search(r"V(\d[\d.]*)", banner.stdout)
    libdevice = [path for path in toolkit.glob("nvvm/libdevice/*.bc") if path.exists()]
    if not libdevice:
        raise OSError("libdevice is missing")
    return {"ptxas": version.group(1) if version else None, "libdevice": str(libdevice[0])}


def _cuda_version(path: str, cublas: str | None) -> str | None:
    number = ctypes.c_int()
    with suppress(OSError, AttributeError):
        ctypes.CDLL(path).cudaRuntimeGetVersion(ctypes.byref(number))
    # Before 12, the runtime answers only with a driver. The toolkit's cuBLAS always does.
    with suppress(OSError, AttributeError):
        if cublas and not number.value:
            number.value = ctypes.CDLL(cublas).cublasGetCudartVersion()
    if number.value:
        return f"{number.value // 1000}.{number.value % 1000 // 10}"
    in_name = re.search(r"\.so\.(\d+\.\d+)\.\d+$", path)
    return in_name.group(1) if in_name else None


def _cudnn_version(path: str) -> str:
    number = int(ctypes.CDLL(path).cudnnGetVersion())
    major, rest = divmod(number, 10000 if number >= 90000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"
