"""A script that runs a user's whole workload file, which lies in a folder beside it."""

from __future__ import annotations

import re

from envmatrix.formats.reproducers import layout, tensorflow, torch
from envmatrix.formats.reproducers.layout import Preamble

_POLICIES = {"fp16": "mixed_float16", "bf16": "mixed_bfloat16"}
_DTYPES = {"fp16": "float16", "bf16": "bfloat16"}


def script(path: str, code: bytes, precision: str, preamble: Preamble) -> str:
    """The file at `path` defines `make_step`, or else `model` and perhaps `dataset`."""
    is_keras = preamble.framework == "tensorflow"
    setup = tensorflow.switches(preamble) if is_keras else torch.switches(preamble)
    if is_keras and precision in _POLICIES:
        setup.append(f'tf.keras.mixed_precision.set_global_policy("{_POLICIES[precision]}")')
    setup.append(f"sys.path.insert(0, {path.partition('/')[0]!a})")
    setup.append(f"workload = runpy.run_path({path!a})")
    has_dataset = bool(re.search(rb"\bdataset\b", code))
    if re.search(rb"\bmake_step\b", code):
        step = [f'step = workload["make_step"]("{precision}")']
    elif is_keras:
        step = _keras_step(has_dataset=has_dataset)
    else:
        step = _torch_step(precision, preamble, has_dataset=has_dataset)
    imports = ["import runpy", "import sys", tensorflow.IMPORT if is_keras else torch.IMPORT]
    timing = tensorflow.timing(preamble) if is_keras else layout.timing()
    return layout.script(imports, setup, step, timing)


def _keras_step(*, has_dataset: bool) -> list[str]:
    batch = ['batch = tuple(next(iter(workload["dataset"]())))']
    if not has_dataset:
        batch = [
            "x = [tf.cast(tf.random.uniform((32, *i.shape[1:])), i.dtype) for i in model.inputs]",
            "x = x if len(x) > 1 else x[0]",
            "batch = (x, model(x))",
        ]
    return [
        'model = workload["model"]()',
        *batch,
        'if getattr(model, "optimizer", None) is None:',
        '    model.compile("sgd", "mse")',
        "step = tf.function(lambda: model.train_step(batch))",
    ]


def _torch_step(precision: str, preamble: Preamble, *, has_dataset: bool) -> list[str]:
    place = "cuda" if preamble.device == "gpu" else "cpu"
    example = 'next(iter(workload["dataset"]()))[0]' if has_dataset else "model.example_input_array"
    forward = ["y = model(x)"]
    if precision in _DTYPES:
        autocast = f'with torch.autocast("{place}", dtype=torch.{_DTYPES[precision]}):'
        forward = [autocast, *layout.indented(forward)]
    body = ["optimizer.zero_grad()", *forward, "y.float().mean().backward()", "optimizer.step()"]
    if place == "cuda":
        body.append("torch.cuda.synchronize()")
    return [
        f'model = workload["model"]().to("{place}")',
        f'x = torch.as_tensor({example}).to("{place}")',
        "optimizer = torch.optim.SGD(model.parameters(), lr=0.001)",
        "",
        "",
        "def step():",
        *layout.indented(body),
    ]
