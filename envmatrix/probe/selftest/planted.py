"""A workload that is slow only with another cuDNN than SELFTEST_CUDNN, so its cause is known."""

from __future__ import annotations

import ctypes
import os
import time
from typing import Callable


def _loaded_series(major: int) -> str:
    number = int(ctypes.CDLL(f"libcudnn.so.{major}").cudnnGetVersion())
    return f"{major}.{number % (10000 if major >= 9 else 1000) // 100}"


def make_step(precision: str) -> Callable[[], None]:
    own = os.environ["SELFTEST_CUDNN"]
    is_other = _loaded_series(int(own.partition(".")[0])) != own
    return lambda: time.sleep(0.015 if is_other else 0.005)
