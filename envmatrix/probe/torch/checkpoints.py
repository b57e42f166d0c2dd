"""The ways in which a PyTorch script saves a model, which a measured one must not."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from ..scripts import saving
from ..scripts.hooks import when_imported, wrap


def install() -> None:
    saving.guard(torch, "save")
    saving.guard(torch.jit, "save")
    saving.guard(torch.jit.RecursiveScriptModule, "save")
    when_imported("safetensors.torch", lambda module: saving.guard(module, "save_file"))
    for lightning in ("lightning.pytorch", "pytorch_lightning"):
        when_imported(lightning, lambda module: saving.guard(module.Trainer, "save_checkpoint"))
    when_imported(
        "transformers.modeling_utils",
        lambda module: saving.guard(module.PreTrainedModel, "save_pretrained"),
    )
    when_imported("transformers.trainer_callback", _skip_trainer_checkpoints)


def _skip_trainer_checkpoints(module: Any) -> None:
    """Hugging Face's Trainer would resume from a checkpoint, and delete older ones to make room."""
    for event in ("on_step_end", "on_epoch_end"):
        wrap(module.CallbackHandler, event, _without_saving)


def _without_saving(original: Callable[..., Any], *given: Any, **named: Any) -> Any:
    control = original(*given, **named)
    control.should_save = False
    return control
