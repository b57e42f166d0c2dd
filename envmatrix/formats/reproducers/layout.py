"""What the scripts of all frameworks share: names, calls, the timing and the order of parts."""

from __future__ import annotations

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from envmatrix.model.lock import Device
from envmatrix.model.recording import TENSOR, Argument, Fragment, RecordedCall

MOST_LINES = 39
PRINTED_TIME = r"([\d.]+) ms per step"
"""This finds the time in a script's output."""

_WIDTH = 100
_NO_BREAK = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True, kw_only=True)
class Preamble:
    """A preamble is what all the scripts of one reduction begin with."""

    framework: str
    device: Device
    threads: int | None = None
    switches: tuple[str, ...] = ()
    keras: str | None = None  # the statement that imports it


class Names:
    """These are the variables of a fragment's script: x for inputs, y for results, and layers."""

    def __init__(self, fragment: Fragment) -> None:
        self._fragment = fragment
        calls = fragment.calls
        weights = [number for number in fragment.inputs if fragment.tensors[number].is_weight]
        others = [number for number in fragment.inputs if number not in weights]
        self.tensors = _numbered("x", others) | _numbered("w", weights)
        self.layers = _numbered("layer", [at for at, call in enumerate(calls) if call.is_layer])
        self._results = _numbered("y", range(len(calls)))
        for position, call in enumerate(calls):
            for output in call.outputs:
                self.tensors[output.tensor] = self._results[position] + output.subscript

    @property
    def result(self) -> str:
        """The last call's output: the one that has a gradient, if there are several."""
        outputs = self._fragment.calls[-1].outputs
        tensors = self._fragment.tensors
        best = next((one for one in outputs if tensors[one.tensor].needs_gradient), outputs[0])
        return self.tensors[best.tensor]

    @property
    def trained_layers(self) -> list[str]:
        return [name for at, name in self.layers.items() if self._fragment.calls[at].weights]

    def forward(self) -> list[str]:
        return [
            f"{self._results[position]} = {self._call(position, call)}"
            for position, call in enumerate(self._fragment.calls)
        ]

    def _call(self, position: int, call: RecordedCall) -> str:
        function = self.layers.get(position, call.function)
        arguments = call.arguments
        code = called(function, arguments)
        if function == "torch.Tensor.__getitem__":
            code = f"{arguments[0].code}[{_subscript(arguments[1].code)}]"
        elif function.startswith("torch.Tensor.") and TENSOR.fullmatch(arguments[0].code):
            code = called(f"{arguments[0].code}.{call.name}", arguments[1:])
        return TENSOR.sub(lambda found: self.tensors[int(found[1])], code)


def _subscript(code: str) -> str:
    """`(slice(None, 6, None), 0)` as `:6, 0`."""

    def with_colons(found: re.Match[str]) -> str:
        return found[1].replace("None", "").replace(", ", ":").removesuffix(":")

    inner = code[1:-1] if code.startswith("(") and code != "()" else code
    return re.sub(r"slice\(([^()]*)\)", with_colons, inner)


def _numbered(stem: str, keys: Sequence[int]) -> dict[int, str]:
    if len(keys) == 1:
        return {keys[0]: stem}
    return {key: f"{stem}{number}" for number, key in enumerate(keys, start=1)}


def called(function: str, arguments: Iterable[Argument]) -> str:
    words = (f"{one.name}={one.code}" if one.name else one.code for one in arguments)
    return f"{function}({', '.join(words)})"


def listed(items: list[str]) -> str:
    """The code of a list, in which an item may be unpacked."""
    if len(items) == 1 and items[0].startswith("*"):
        return items[0].removeprefix("*")
    return f"[{', '.join(items)}]"


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def shapes(fragment: Fragment) -> str:
    """The list of the shapes of all its tensors, as in `[(8, 8)] * 3 + [(8,)]`."""
    counts = Counter(tensor.shape for tensor in fragment.tensors)
    return " + ".join(f"[{shape}] * {n}" if n > 1 else f"[{shape}]" for shape, n in counts.items())


def timing(function: str = "step", steps: int = 1) -> list[str]:
    """The lines that time a function for about a second. A call of it takes so many steps."""
    each = f" / {steps}" if steps > 1 else ""
    return [
        'if __name__ == "__main__":',
        f"    {function}()  # to warm up",
        f"    repeat = max(5, int(1 / timeit.timeit({function}, number=1)))",
        f"    times = timeit.repeat({function}, number=1, repeat=repeat)",
        f'    print(f"{{statistics.median(times) * 1000{each}:.4f}} ms per step")',
    ]


def script(
    imports: Sequence[str], setup: Sequence[str], step: Sequence[str], end: Sequence[str]
) -> str:
    head = ["import statistics", "import timeit", "", *imports, *(["", *setup] if setup else [])]
    lines = [*head, "", "", *step, "", "", *end]
    return "".join(f"{part}\n" for line in lines for part in _wrapped(line))


def _wrapped(line: str) -> list[str]:
    """A long call has its arguments on lines of their own. No recorded string has a space."""
    code, mark, comment = line.partition("  # ")
    start, _, rest = code.partition("(")
    if len(line) <= _WIDTH or not rest.endswith(")"):
        return [line]
    arguments = ""
    depth = 0
    for character in rest[:-1]:
        depth += (character in "([") - (character in ")]")
        if depth < 0:  # it is no single call
            return [line]
        arguments += _NO_BREAK if character == " " and depth else character
    margin = " " * (len(line) - len(line.lstrip()))
    width = _WIDTH - len(margin) - 4
    parts = textwrap.wrap(arguments, width, break_long_words=False, break_on_hyphens=False)
    inner = (margin + part.replace(_NO_BREAK, " ") for part in indented(parts))
    return [f"{start}(", *inner, f"{margin}){mark}{comment}"]
