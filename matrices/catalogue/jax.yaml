# JAX on Linux x86-64, from its metadata. tensorflow.yaml explains the keys. A row is a run of
# releases that are alike.
#
#   cuda           what `jax[cuda12]` brought 14 days after the release
#   cudnn          the oldest that it accepts
#   binaries_from  the release whose binaries it uses, if it has none of its own
format: 1
title: JAX
distribution: jax
aliases: [jax]
cuda_extra: cuda12
# These have the release's own version. The plugins are only for a GPU.
binaries: [jaxlib]
plugins: [jax-cuda12-pjrt, jax-cuda12-plugin]
tied: [jaxlib]
releases:
  0.4.23:
    patches: {0.4.23: 2023-12-14, 0.4.24: 2024-02-06}
    cuda: 12.3
    cudnn: 8.9
    pythons: [3.9, 3.10, 3.11, 3.12]
  0.4.25:
    patches: {0.4.25: 2024-02-26, 0.4.26: 2024-04-03}
    cuda: 12.4
    cudnn: 8.9
    pythons: [3.9, 3.10, 3.11, 3.12]
  0.4.27:
    patches: {0.4.27: 2024-05-07, 0.4.28: 2024-05-09}
    cuda: 12.5
    cudnn: 8.9
    pythons: [3.9, 3.10, 3.11, 3.12]
  0.4.29:
    patches: {0.4.29: 2024-06-10, 0.4.30: 2024-06-18}
    cuda: 12.5
    cudnn: 9.1
    pythons: [3.9, 3.10, 3.11, 3.12]
  0.4.31:
    patches: {0.4.31: 2024-07-30, 0.4.33: 2024-09-16}
    cuda: 12.6
    cudnn: 9.1
    pythons: [3.10, 3.11, 3.12]
  0.4.34:
    patches: {0.4.34: 2024-10-04, 0.4.35: 2024-10-22, 0.4.36: 2024-12-05}
    cuda: 12.6
    cudnn: 9.1
    pythons: [3.10, 3.11, 3.12, 3.13]
  0.4.37:
    patches: {0.4.37: 2024-12-10}
    cuda: 12.6
    cudnn: 9.1
    pythons: [3.10, 3.11, 3.12, 3.13]
    binaries_from: 0.4.36
  0.4.38:
    patches: {0.4.38: 2024-12-17}
    cuda: 12.6
    cudnn: 9.1
    pythons: [3.10, 3.11, 3.12, 3.13]
  0.5.0:
    patches: {0.5.0: 2025-01-17, 0.5.1: 2025-02-24}
    cuda: 12.8
    cudnn: 9.1
    pythons: [3.10, 3.11, 3.12, 3.13]
  0.5.2:
    patches: {0.5.2: 2025-03-05}
    cuda: 12.8
    cudnn: 9.1
    pythons: [3.10, 3.11, 3.12, 3.13]
    binaries_from: 0.5.1
  0.5.3:
    patches: {0.5.3: 2025-03-19}
    cuda: 12.8
    cudnn: 9.1
    pythons: [3.10, 3.11, 3.12, 3.13]
  0.6.0:
    patches: {0.6.0: 2025-04-17}
    cuda: 12.9
    cudnn: 9.8
    pythons: [3.10, 3.11, 3.12, 3.13]
  0.6.1:
    patches: {0.6.1: 2025-05-21, 0.6.2: 2025-06-17}
    cuda: 12.9
    cudnn: 9.8
    cuda_wheels: {nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.10, 3.11, 3.12, 3.13]
  0.7.0:
    patches: {0.7.0: 2025-07-22}
    cuda: 12.9
    cudnn: 9.8
    cuda_wheels: {nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.11, 3.12, 3.13]
  0.7.1:
    patches: {0.7.1: 2025-08-20, 0.7.2: 2025-09-16}
    cuda: 12.9
    cudnn: 9.8
    cuda_wheels: {nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.11, 3.12, 3.13, 3.14]
  0.8.0:
    patches: {0.8.0: 2025-10-15, 0.8.1: 2025-11-18, 0.8.2: 2025-12-18}
    cuda: 12.9
    cudnn: 9.8
    cuda_wheels: {nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.11, 3.12, 3.13, 3.14]
  0.8.3:
    patches: {0.8.3: 2026-01-29}
    cuda: 12.9
    cudnn: 9.8
    cuda_wheels: {nvidia-cuda-cccl-cu12: 12.9.27, nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.11, 3.12, 3.13, 3.14]
  0.9:
    patches: {0.9.0: 2026-01-20, 0.9.0.1: 2026-02-05, 0.9.1: 2026-03-02, 0.9.2: 2026-03-18}
    cuda: 12.9
    cudnn: 9.8
    cuda_wheels: {nvidia-cuda-cccl-cu12: 12.9.27, nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.11, 3.12, 3.13, 3.14]
  0.10:
    patches: {0.10.0: 2026-04-16, 0.10.1: 2026-05-20, 0.10.2: 2026-06-17}
    cuda: 12.9
    cudnn: 9.8
    cuda_wheels: {nvidia-cuda-cccl-cu12: 12.9.27, nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.11, 3.12, 3.13, 3.14]
  0.11.0:
    patches: {0.11.0: 2026-07-16, 0.11.1: 2026-08-17}
    cuda: 12.9
    cudnn: 9.8
    cuda_wheels: {nvidia-cuda-cccl-cu12: 12.9.27, nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.12, 3.13, 3.14]
  0.11.2:
    patches: {0.11.2: 2026-09-17}
    cuda: 12.9
    cudnn: 9.10
    cuda_wheels: {nvidia-cuda-cccl-cu12: 12.9.27, nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.12, 3.13, 3.14]
  0.12:
    patches: {0.12.0: 2026-10-19, 0.12.0.1: 2026-10-21, 0.12.1: 2026-11-18}
    cuda: 12.9
    cudnn: 9.10
    cuda_wheels: {nvidia-cuda-cccl-cu12: 12.9.27, nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.12, 3.13, 3.14]
