"""What is known of a PyTorch script's loop: its weights, its device and its dtype."""

from __future__ import annotations

from collections import Counter
from typing import Any

import torch

from ..framework import Usage
from ..scripts import steps
from . import precision


class TorchLoop(steps.Loop):
    """This loop's steps are an optimizer's, or those of `backward`, or else a model's calls."""

    def __init__(self) -> None:
        super().__init__("torch", "PyTorch model")
        self.layer_dtypes: dict[int, Any] = {}  # of the outputs of the layers that were seen
        self._gpus: list[int] = []

    def wait(self, loss: Any) -> None:
        self._gpus = self._gpus or _gpus_in_use()
        for place in self._gpus:
            torch.cuda.synchronize(place)

    def rank(self) -> int:
        """`mp.spawn` and Lightning start ranks with no RANK in their environment."""
        if torch.distributed.is_available() and torch.distributed.is_initialized():
            return int(torch.distributed.get_rank())
        return super().rank()

    def usage(self, loss: Any) -> Usage:
        weights = self._weights()
        tensors = [*weights, loss] if torch.is_tensor(loss) else weights
        dtype = self._commonest_dtype(weights)
        return Usage(
            dtype=str(dtype).rpartition(".")[2] if dtype else None,
            device=max(("gpu" if tensor.is_cuda else "cpu" for tensor in tensors), default=None),
            xla=False,
            tf32=_allows_tf32(),
        )

    def _commonest_dtype(self, weights: list[Any]) -> Any:
        if self.layer_dtypes:
            return Counter(self.layer_dtypes.values()).most_common(1)[0][0]
        # The layers of compiled code cannot be watched, so this is what they were told to use.
        dtypes = Counter(weight.dtype for weight in weights if weight.dim() > 1)
        if not dtypes:
            return None
        return precision.autocast_dtype(weights[0].device.type) or dtypes.most_common(1)[0][0]

    def _weights(self) -> list[Any]:
        if self.optimizer is not None:
            return [weight for group in self.optimizer.param_groups for weight in group["params"]]
        return [] if self.model is None else list(self.model.parameters())


def _gpus_in_use() -> list[int]:
    """The GPUs that the script has memory on. Waiting for another would start a context there."""
    if not torch.cuda.is_initialized():
        return []
    places = range(torch.cuda.device_count())
    return [place for place in places if torch.cuda.memory_reserved(place)]


def _allows_tf32() -> bool:
    """Since 2.9 the older name raises an error, if the script has used the newer."""
    matmul = torch.backends.cuda.matmul
    try:
        return bool(matmul.allow_tf32)
    except RuntimeError:
        return bool(matmul.fp32_precision == "tf32")
