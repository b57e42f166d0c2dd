"""What activating would do, for a Python that an IDE or a Jupyter kernel starts directly.

`sync --into` copies this into the environment, with a .pth file that imports it. The library path
is read only when a process starts, so CUDA is loaded by its full path just before the framework is
imported. The framework then finds those libraries by their names.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

# Each library comes before those that need it, or the loader would look for it on the host.
_LIBRARIES = (
    *("cudart", "nvJitLink", "nvrtc-builtins", "nvrtc", "cublasLt", "cublas", "cufft", "curand"),
    *("cusparse", "cusolver", "cupti", "nccl", "nvshmem_host", "cudnn", "cudnn_graph"),
    *("cudnn_ops_infer", "cudnn_ops*", "cudnn_*_infer", "cudnn_*"),
)


class _Preloader:
    """This import hook finds no module. It loads CUDA when the framework is first asked for."""

    def __init__(self, framework: str, folder: Path) -> None:
        self._framework = framework
        self._folder = folder

    def find_spec(self, name: str, *_: object) -> None:
        if name == self._framework:
            import contextlib
            import ctypes

            self._framework = ""
            for library in _LIBRARIES:
                for path in sorted(self._folder.glob(f"lib{library}.so.*")):
                    with contextlib.suppress(OSError):  # the framework says what it misses
                        ctypes.CDLL(str(path))


def _prepend(name: str, value: str, separator: str = ":") -> None:
    current = os.environ.get(name, "")
    if value not in current:
        os.environ[name] = f"{value}{separator}{current}" if current else value


def activate() -> None:
    prefix = Path(sys.prefix)
    record = json.loads((prefix / "envmatrix.json").read_bytes())
    for name, value in record["variables"]:
        os.environ.setdefault(name, value)
    cuda = prefix / "cuda"
    if not (cuda / "nvvm").exists():  # a folder of that name may be the user's own
        return
    _prepend("PATH", str(cuda / "bin"))
    _prepend("LD_LIBRARY_PATH", str(cuda / "lib"))
    _prepend("XLA_FLAGS", f'--xla_gpu_cuda_data_dir="{cuda}"', " ")
    sys.meta_path.insert(0, _Preloader(record["framework"], cuda / "lib"))
