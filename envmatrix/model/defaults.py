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
UPGRADE_BUDGET: Final = "30m"
TIMEOUT: Final = "5m"
SELFTEST: Final = "340s"  # a trial that is then stopped still ends within 6 minutes
SELFTEST_OF_BUILT: Final = "90m"
SELFTEST_REPORT: Final = "envmatrix-selftest.md"
REPRODUCER: Final = "reproducer"
WAIT: Final = "10m"
OLDER_THAN: Final = "30d"
HOST: Final = "127.0.0.1"
PORT: Final = 8470
