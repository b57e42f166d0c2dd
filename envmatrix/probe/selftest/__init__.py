"""The workloads and scripts that `envmatrix selftest` measures, written as a user would."""
