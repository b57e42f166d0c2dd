"""Which of NVIDIA's functions the frameworks in an environment may call."""

import mmap
import os
import re
import subprocess

_NAME = rb"cu(?:da|blas|blasLt|dnn|fft|rand|solver|sparse|pti)?[A-Z_]\w+"
# TensorFlow and JAX look their functions up by name. PyTorch links them.
_LOOKING_UP = (
    "tensorflow/libtensorflow_*.so.2",
    "tensorflow/python/_pywrap_tensorflow_internal.so",
    "jax_plugins/*/*.so",
    "jax_cuda*_plugin/*.so",
)
_LINKING = ("torch/lib/lib*.so",)
_ALWAYS = {
    "__cudaRegisterFatBinaryEnd",
    "__cudaRegisterVar",
    "__cudaUnregisterFatBinary",
    "__cudaInitModule",
}


def wanted_by(environment, cache):
    """The names. Reading a library takes seconds, so `cache` keeps what was found in each."""
    names = set(_ALWAYS)
    cache.mkdir(parents=True, exist_ok=True)
    for patterns, read in ((_LOOKING_UP, _strings), (_LINKING, _imports)):
        for pattern in patterns:
            for library in environment.glob(f"lib/python*/site-packages/{pattern}"):
                kept = cache / f"{library.name}-{library.stat().st_size}"
                if not kept.exists():
                    draft = kept.with_name(f"{kept.name}.{os.getpid()}")
                    draft.write_bytes(b"\n".join(read(library)))
                    draft.replace(kept)
                names.update(kept.read_text().split())
    return names


def _strings(library):
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
        start, size = _constants(library)
        return set(re.compile(b"(%s)\0" % _NAME).findall(content, start, start + size))


def _constants(library):
    """The offset and the size of the section that holds a library's strings."""
    sections = subprocess.run(["readelf", "-SW", library], capture_output=True, check=True).stdout
    found = re.search(rb" \.rodata +\w+ +\w+ (\w+) (\w+)", sections)
    return (int(found[1], 16), int(found[2], 16)) if found else (0, 0)


def _imports(library):
    listed = subprocess.run(["nm", "-Du", library], capture_output=True, check=True).stdout
    return set(re.findall(b" ((?:__)?%s)" % _NAME, listed))
