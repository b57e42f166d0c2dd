"""The options' defaults, as a user would type them. Both `--help` and `options.py` read these."""

from typing import Final

DEVICE: Final = "auto"
BACKEND: Final = "venv"
PRECISION: Final = "fp16"
METRIC: Final = "time"
FIND: Final = "regression"
ROUNDS: Final = 3
STEPS: Final = 300
WARMUP: Final = 2
SAMPLES: Final = 10
THRESHOLD: Final = "20%"
BUDGET: Final = "10m"
TIMEOUT: Final = "5m"
WAIT: Final = "10m"
OLDER_THAN: Final = "30d"
HOST: Final = "127.0.0.1"
PORT: Final = 8470
