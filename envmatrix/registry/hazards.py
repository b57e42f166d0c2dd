"""What in someone else's pin could run code, beyond the packages that it names."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from envmatrix.model.address import Address
from envmatrix.model.lock import Source
from envmatrix.model.pin import Pin
from envmatrix.model.secrets import MASK, is_credential

# Too many variables load code to list them, so it is those known to be plain switches that pass.
_SWITCH = re.compile(r"(TF|KERAS|CUDA|CUDNN|CUBLAS|NVIDIA|NCCL|OMP|MKL|KMP|XLA|JAX|(PY)?TORCH)_\w+")
_LOADING = re.compile(r"PATH|PLUGIN|INJECT|LIB|DIR|HOME|FILE|BACKEND|CMD")
_PLAIN = re.compile(r"-?[0-9.,]*|true|false|on|off", re.I)
_LOADERS = re.compile(
    r"LD_\w+|PYTHON(?!HASHSEED|UNBUFFERED)\w+|\w*(PATH|ENV|HOME|COMMAND)|GCONV\w+"
)


def hazards(pin: Pin) -> Iterator[str]:
    for name, value in pin.lock.variables:
        is_switch = _SWITCH.fullmatch(name) and not _LOADING.search(f"{name} {value.upper()}")
        if _LOADERS.fullmatch(name) or not (
            _PLAIN.fullmatch(value) or (is_switch and "/" not in value)
        ):
            shown = MASK if is_credential(name, value) and not _LOADERS.fullmatch(name) else value
            yield f"It sets {name}={shown!r}, which could make a program load other code."
    for source in pin.lock.sources:
        yield f"It builds {source.name} from {_place(source)}, which runs that code."
    if pin.baseline and pin.baseline.command:
        command = shlex.join(pin.baseline.command.arguments)
        yield f"`check` would run its evidence's command: {command!r}."
    elif pin.baseline:
        for file in filter(None, (gain.file for gain in pin.baseline.results)):
            yield f"`check` would run its evidence's file {file!r}."


def _place(source: Source) -> str:
    path = Address.parse(source.location).path
    return f"{str(path)!r} on this machine" if path else source.location
