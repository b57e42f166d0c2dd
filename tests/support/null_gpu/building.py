"""Compiling the null GPU, and the variables that put a process on it."""

import shutil
import subprocess
from pathlib import Path

from support.null_gpu import symbols
from support.paths import STANDINS

_HERE = Path(__file__).parent
_CORE = "libnullgpu.so"
_TOOLKIT = {
    "cudart": ("10.1", "11.0", "12"),
    "cublas": ("10", "11", "12"),
    "cublasLt": ("11", "12"),
    "cudnn": ("7", "8", "9"),
    "cufft": ("10", "11"),
    "curand": ("10",),
    "cusolver": ("10", "11"),
    "cusparse": ("10", "11", "12"),
    "cupti": ("10.1", "11.0", "11.2", "11.8", "12"),
}


class NullGpu:
    """The null GPU, built in `folder`. `variables` gives what a process needs to run on it.

    One library holds all of it. The files that bear NVIDIA's names are empty, and depend on that.
    """

    def __init__(self, folder, cache):
        self.driver = folder / "driver"
        self.nvml = folder / "nvml"
        self._toolkit = folder / "toolkit"
        self._folder = folder
        self._cache = cache
        self._names = set()
        for made in (self.driver, self.nvml, self._toolkit):
            made.mkdir(parents=True, exist_ok=True)
        sources = sorted(set(_HERE.glob("*.c")) - {_HERE / "preload.c"})
        _compile(folder / "core.o", "-r", *sources)
        self._link()
        core = ("-Wl,--no-as-needed", self.driver / _CORE, "-Wl,-rpath,$ORIGIN:$ORIGIN/../driver")
        _compile(self.driver / "libcuda.so.1", "-shared", *core)
        _compile(self.driver / "preload.so", "-shared", "-O2", _HERE / "preload.c", *core)
        for name, versions in _TOOLKIT.items():
            for version in versions:
                shutil.copy(self.driver / "libcuda.so.1", self._toolkit / f"lib{name}.so.{version}")
        # envmatrix keeps a folder of CUDA libraries from a stack, unless the driver is in it.
        shutil.copy(self.driver / "libcuda.so.1", self._toolkit)
        _compile(self.nvml / "libnvidia-ml.so.1", "-shared", STANDINS / "nvml.c")

    def variables(self, *environments, preload=False):
        """The variables for these virtualenvs. One that has CUDA libraries needs `preload`."""
        wanted = {name for at in environments for name in symbols.wanted_by(Path(at), self._cache)}
        if not wanted <= self._names:
            self._names |= wanted
            self._link()
        variables = {"STANDIN_COUNT": "1", "LD_LIBRARY_PATH": f"{self.driver}:{self.nvml}"}
        if preload:
            variables["LD_PRELOAD"] = str(self.driver / "preload.so")
        else:
            variables["LD_LIBRARY_PATH"] += f":{self._toolkit}"
        return variables

    def _link(self):
        """Make the library. Each function that the C files do not define just succeeds."""
        rest = self._folder / "rest.c"
        aliases = (f'int {name}() __attribute__((weak, alias("succeed")));' for name in self._names)
        rest.write_text("\n".join(["static int succeed() { return 0; }", *sorted(aliases)]))
        options = ("-shared", "-Wl,-Bsymbolic", f"-Wl,-soname,{_CORE}")
        _compile(self.driver / _CORE, *options, self._folder / "core.o", rest, "-ldl", "-pthread")


def _compile(target, *arguments):
    """A process may have the old file loaded, so the new one is moved into its place."""
    draft = target.with_name("draft")
    subprocess.run(["cc", "-fPIC", "-o", draft, *arguments], check=True)
    draft.replace(target)
