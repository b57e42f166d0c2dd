"""TensorFlow 1.15 to today's, with Keras 2 or 3."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np
import tensorflow as tf

from .. import sizes
from ..framework import FrameworkAdapter, LayerCall, Usage, instances
from ..scripts import legacy_optimizers
from ..training import Training, Unsupported
from . import benchmark, extended, memory_cap, profile, settings, training
from .models import MODELS
from .peak import GpuPeak

_POLICIES = {"fp32": "float32", "fp16": "mixed_float16", "bf16": "mixed_bfloat16"}
_HEAVY = ("MatMul", "BatchMatMul", "Conv", "Depthwise", "Einsum", "FusedBatchNorm", "CudnnRNN")
_RELEASE = tuple(map(int, tf.__version__.split(".")[:2]))
_HAS_POLICIES = _RELEASE >= (2, 1)


class Adapter(FrameworkAdapter):
    """This adapter runs TensorFlow, in which precision is Keras's global policy."""

    def __init__(self, device: str, threads: int | None, memory: int | None) -> None:
        super().__init__(device)
        config = tf.config.experimental
        if threads:
            tf.config.threading.set_intra_op_parallelism_threads(threads)
            tf.config.threading.set_inter_op_parallelism_threads(threads)
        self._gpus = config.list_physical_devices("GPU") if device == "gpu" else []
        self._peak = GpuPeak()
        if self._gpus and memory:
            memory_cap.install(memory)
        if os.environ.get("ENVMATRIX_JIT_COMPILE") == "0":
            settings.never_compile()
        legacy_optimizers.install()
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

    def set_precision(self, precision: str) -> None:
        if _HAS_POLICIES:
            policies = tf.keras.mixed_precision
            if hasattr(policies, "set_global_policy"):
                policies.set_global_policy(_POLICIES[precision])
            else:
                policies.experimental.set_policy(_POLICIES[precision])

    def built_in(self, name: str, precision: str, batch_size: int | None) -> Training:
        if not _HAS_POLICIES:
            raise Unsupported("the standard benchmark needs TensorFlow 2.1 or later")
        if hasattr(tf.config.experimental, "enable_tensor_float_32_execution"):
            tf.config.experimental.enable_tensor_float_32_execution(True)
        if name in sizes.EXTENDED:
            extended_size = sizes.extended_size(name, self.device, batch_size)
            return extended.training(name, extended_size, precision)
        if name in MODELS:
            model, inputs, loss = MODELS[name](is_large=self.device == "gpu", batch_size=batch_size)
        else:
            size = sizes.size(name, self.device, batch_size)
            model, inputs, loss = benchmark.build(name, size)
        step = training.benchmark_step(model, inputs, loss, scaled=precision == "fp16")
        return Training(step, int(inputs.shape[0]))

    def trainer(self, module: ModuleType, precision: str, batch_size: int | None) -> Training:
        dataset = module.dataset() if hasattr(module, "dataset") else None
        return training.keras_step(module.model(), dataset, batch_size)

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
        return self._peak.read() if self._gpus else super().peak_memory()

    def reset_peak_memory(self) -> None:
        if self._gpus:
            self._peak.reset()

    def gpu_memory(self) -> int:
        if not (self._gpus and hasattr(tf.config.experimental, "get_memory_info")):
            return 0
        return int(tf.config.experimental.get_memory_info("GPU:0")["current"])

    def usage(self, objects: list[Any], loss: Any) -> Usage:
        dtype = _commonest_dtype(objects)
        tensors = [loss, *instances(objects, tf.Variable)]
        places = [str(getattr(tensor, "device", "")) for tensor in tensors]
        devices = {device for device in ("gpu", "cpu") for at in places if device.upper() in at}
        compiled = any(map(_has_run_with_xla, instances(objects, type(tf.function(lambda: None)))))
        clustered = tf.config.optimizer.get_jit() or "auto_jit=2" in os.getenv("TF_XLA_FLAGS", "")
        tf32 = getattr(tf.config.experimental, "tensor_float_32_execution_enabled", lambda: False)
        return Usage(
            dtype=dtype,
            device=max(devices, default=None),  # the GPU, if anything is on it
            xla=bool(compiled or clustered),
            tf32=bool(tf32()),
        )

    @contextmanager
    def hooked(self, hook: Callable[[LayerCall], None]) -> Iterator[None]:
        base = tf.keras.layers.Layer
        original = base.__call__

        def call(layer: Any, *given: Any, **named: Any) -> Any:
            result = original(layer, *given, **named)
            self.layer_names.add(layer.name)
            output = next(iter(tf.nest.flatten(result)), None)
            if "float" in str(getattr(output, "dtype", "")):
                has_sublayers = len([*getattr(layer, "_flatten_layers", tuple)()]) > 1
                # An RNN stands for its cell, which may never be called.
                is_leaf = not has_sublayers or hasattr(layer, "cell")
                hook(LayerCall(layer, layer.name, output, layer.weights if is_leaf else []))
            return result

        base.__call__ = tf.autograph.experimental.do_not_convert(call)
        try:
            yield
        finally:
            base.__call__ = original

    @contextmanager
    def eagerly(self) -> Iterator[None]:
        switch = getattr(tf.config, "run_functions_eagerly", None)
        switch = switch or tf.config.experimental_run_functions_eagerly
        switch(True)
        try:
            yield
        finally:
            switch(False)

    def largest(self, tensor: Any) -> float:
        if not (tf.executing_eagerly() and hasattr(tensor, "numpy")):
            return 0.0
        return float(np.abs(tf.cast(tensor, "float32").numpy()).max(initial=0))

    def widths(self, weight: Any) -> list[int]:
        return [int(size) for size in tuple(weight.shape)[-2:]]

    def resized(self, batch: Any, size: int) -> Any:
        return tf.nest.map_structure(lambda t: tf.gather(t, tf.range(size) % t.shape[0]), batch)

    def loss_scale(self, objects: list[Any]) -> Callable[[], float] | bool | None:
        # There are several base classes, which move between releases.
        optimizers = [
            found
            for found in objects
            if "optimizer" in str(type(found).__module__) and hasattr(found, "apply_gradients")
        ]
        for optimizer in optimizers:
            if "LossScale" in type(optimizer).__name__:
                return lambda: _scale_of(optimizer)
        return False if optimizers else None

    def placing(self) -> Any:
        if _RELEASE < (2, 3):
            raise Unsupported("an op's device can be told from TensorFlow 2.3 on")
        from . import placement

        return placement.placing()

    def recording(self) -> Any:
        if _RELEASE < (2, 3):
            raise Unsupported("a step can be recorded from TensorFlow 2.3 on")
        from . import recording

        return recording.recording()

    def commit(self) -> str | None:
        return str(tf.version.GIT_VERSION)

    def profiling(self, *, with_kernels: bool = True) -> Any:
        return profile.profiling(
            self.layer_names, on_gpu=bool(self._gpus), with_kernels=with_kernels
        )


def _commonest_dtype(objects: list[Any]) -> str | None:
    """What the heavy ops of the graphs among these objects compute in, weighed by their inputs."""
    dtypes: Counter[Any] = Counter()
    for graph in instances(objects, tf.Graph):
        for op in graph.get_operations():
            if op.type.startswith(_HEAVY) and op.outputs and op.outputs[0].dtype.is_floating:
                dtypes[op.outputs[0].dtype.name] += sum(map(_size, op.inputs))
    if not dtypes:  # an eager step leaves no graph to look at
        dtypes = Counter(
            getattr(layer, "compute_dtype", None)
            for layer in instances(objects, tf.keras.layers.Layer)
            if getattr(layer, "built", False) and not hasattr(layer, "layers") and layer.weights
        )
    return dtypes.most_common(1)[0][0] if dtypes else None


def _has_run_with_xla(function: Any) -> bool:
    """TensorFlow has compiled functions of its own, which are never traced unless they are used."""
    flags = (getattr(function, name, None) for name in ("_jit_compile", "_experimental_compile"))
    return any(flags) and getattr(function, "experimental_get_tracing_count", lambda: 1)() > 0


def _size(tensor: Any) -> int:
    """The number of a tensor's elements, as far as its shape is known."""
    return int(np.prod([size or 1 for size in tensor.shape.as_list()])) if tensor.shape.rank else 1


def _scale_of(optimizer: Any) -> float:
    keras_3 = getattr(optimizer, "dynamic_scale", getattr(optimizer, "initial_scale", None))
    scale = getattr(optimizer, "loss_scale", keras_3)
    return float(np.asarray(scale() if callable(scale) else scale))
