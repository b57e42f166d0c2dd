"""TensorFlow 1.15 to today's, with Keras 2 or 3."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from . import tensorflow_benchmark, tensorflow_training
from .framework import Framework, Unsupported

_POLICIES = {"fp32": "float32", "fp16": "mixed_float16", "bf16": "mixed_bfloat16"}
_HEAVY = ("MatMul", "BatchMatMul", "Conv", "Depthwise", "Einsum", "FusedBatchNorm", "CudnnRNN")
_HAS_POLICIES = tuple(map(int, tf.__version__.split(".")[:2])) >= (2, 1)


class Adapter(Framework):
    def __init__(self, device: str, threads: int | None, memory: int | None) -> None:
        super().__init__(device, threads, memory)
        config = tf.config.experimental
        if threads:
            tf.config.threading.set_intra_op_parallelism_threads(threads)
            tf.config.threading.set_inter_op_parallelism_threads(threads)
        self._gpus = config.list_physical_devices("GPU") if device == "gpu" else []
        if self._gpus and memory:
            limit = config.VirtualDeviceConfiguration(memory_limit=memory >> 20)
            config.set_virtual_device_configuration(self._gpus[0], [limit])
        if os.environ.get("ENVMATRIX_JIT_COMPILE") == "0":
            _never_compile()
        tf.keras.layers  # noqa: B018  (Keras is imported on first use, and may be what is broken)

    def version(self) -> str:
        return str(tf.__version__)

    def gpus(self) -> list[str]:
        details: Any = getattr(tf.config.experimental, "get_device_details", lambda gpu: {})
        return [details(gpu).get("device_name", gpu.name) for gpu in self._gpus]

    def seed(self) -> None:
        np.random.seed(0)
        if _HAS_POLICIES:
            getattr(tf.keras.utils, "set_random_seed", tf.random.set_seed)(0)

    def use(self, precision: str) -> None:
        if _HAS_POLICIES:
            policies = tf.keras.mixed_precision
            if hasattr(policies, "set_global_policy"):
                policies.set_global_policy(_POLICIES[precision])
            else:
                policies.experimental.set_policy(_POLICIES[precision])

    def built_in(self, name: str, precision: str) -> Callable[[], Any]:
        if not _HAS_POLICIES:
            raise Unsupported("the standard benchmark needs TensorFlow 2.1 or later")
        if hasattr(tf.config.experimental, "enable_tensor_float_32_execution"):
            tf.config.experimental.enable_tensor_float_32_execution(True)
        model, inputs = tensorflow_benchmark.build(name, self.device)
        return tensorflow_training.benchmark_step(model, inputs, scaled=precision == "fp16")

    def trainer(self, module: ModuleType) -> Callable[[], Any]:
        dataset = module.dataset() if hasattr(module, "dataset") else None
        return tensorflow_training.keras_step(module.model(), dataset)

    def wait(self, loss: Any) -> None:
        if self._gpus and _HAS_POLICIES:
            # The loss can be ready before the update; this is queued behind both.
            with tf.device("GPU:0"):
                (tf.constant(1.0) + 1.0).numpy()

    def number(self, loss: Any) -> float | None:
        try:
            return None if loss is None else float(np.asarray(loss).astype("float64").mean())
        except (TypeError, ValueError, NotImplementedError):
            return None

    def peak_memory(self) -> int:
        if not self._gpus:
            return super().peak_memory()
        if not hasattr(tf.config.experimental, "get_memory_info"):
            raise Unsupported("a GPU's peak memory can be read from TensorFlow 2.5 on")
        return int(tf.config.experimental.get_memory_info("GPU:0")["peak"])

    def evidence(self, objects: list[Any], loss: Any) -> dict[str, Any]:
        def of(kind: type) -> list[Any]:
            # Not isinstance, which would wake every lazily loaded module among them.
            return [found for found in objects if issubclass(type(found), kind)]

        dtypes = Counter(
            op.outputs[0].dtype.name
            for graph in of(tf.Graph)
            for op in graph.get_operations()
            if op.type.startswith(_HEAVY) and op.outputs and op.outputs[0].dtype.is_floating
        )
        # An eager step leaves no graph to look at.
        dtypes = dtypes or Counter(
            getattr(layer, "compute_dtype", None)
            for layer in of(tf.keras.layers.Layer)
            if getattr(layer, "built", False) and not hasattr(layer, "layers") and layer.weights
        )
        places = [str(getattr(tensor, "device", "")) for tensor in (loss, *of(tf.Variable))]
        devices = {device for device in ("gpu", "cpu") for at in places if device.upper() in at}
        compiled = any(
            getattr(function, "_jit_compile", None)
            or getattr(function, "_experimental_compile", None)
            for function in of(type(tf.function(lambda: None)))
        )
        clustered = tf.config.optimizer.get_jit() or "auto_jit=2" in os.getenv("TF_XLA_FLAGS", "")
        tf32 = getattr(tf.config.experimental, "tensor_float_32_execution_enabled", lambda: False)
        return {
            "dtype": dtypes.most_common(1)[0][0] if dtypes else None,
            "device": max(devices, default=None),  # the GPU, if anything is on it
            "xla": bool(compiled or clustered),
            "tf32": bool(tf32()),
        }


def _never_compile() -> None:
    """Act as if the workload passed `jit_compile=False` everywhere, to try that as a remedy."""
    function = tf.function
    tf.function = lambda *given, jit_compile=None, **named: function(*given, **named)
