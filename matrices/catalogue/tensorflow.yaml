# TensorFlow on Linux x86-64, one row for each minor release.
#
#   patches      every release of the row, and the day that it came out
#   cuda, cudnn  what it was built against; cuda.yaml has their files and minimum drivers
#   cuda_wheels  what it needs beyond that toolkit's own wheels
#   pythons      those from 3.7 on that it has wheels for
#   constraints  keep out releases that broke it within its first 14 days
#   companions   the releases of other packages that go with it
format: 1
title: TensorFlow
distribution: tensorflow
nightly: tf-nightly
cuda_extra: and-cuda
# Other names for the same code. The user's pins on any of them give way.
aliases: [tensorflow, tensorflow-gpu, tensorflow-cpu, tf-nightly, tf-nightly-gpu, tf-nightly-cpu]
# Companions whose version follows TensorFlow's.
same_series: [tensorflow-text, tf-keras]
# Packages that a release pins closely. The user's pins on them give way if they conflict.
tied: [keras, tensorboard, tensorboard-data-server, tensorflow-estimator, tensorflow-io-gcs-filesystem]
releases:
  1.15:
    distribution: tensorflow-gpu
    patches: {1.15.0: 2019-10-16, 1.15.2: 2020-01-26, 1.15.3: 2020-05-18, 1.15.4: 2020-09-24,
              1.15.5: 2021-01-06}
    cuda: 10.0
    cudnn: 7.6
    pythons: [3.7]
    companions: {tensorflow-probability: 0.8}
    quirks:
      - The standard benchmark needs 2.1 or later; workload files work.
  2.0:
    distribution: tensorflow-gpu
    patches: {2.0.0: 2019-09-30, 2.0.1: 2020-01-26, 2.0.2: 2020-05-18, 2.0.3: 2020-09-24,
              2.0.4: 2021-01-06}
    cuda: 10.0
    cudnn: 7.6
    pythons: [3.7]
    companions: {tensorflow-probability: 0.8, tensorflow-addons: 0.6}
    quirks:
      - The standard benchmark needs 2.1 or later; workload files work.
  2.1:
    patches: {2.1.0: 2020-01-08, 2.1.1: 2020-05-18, 2.1.2: 2020-09-24, 2.1.3: 2021-01-06,
              2.1.4: 2021-06-15}
    cuda: 10.1
    cudnn: 7.6
    pythons: [3.7]
    companions: {tensorflow-probability: 0.9, tensorflow-addons: 0.9}
    quirks:
      - Bilinear resizing on a GPU is slower in fp16 than in fp32 until 2.4.
  2.2:
    patches: {2.2.0: 2020-05-07, 2.2.1: 2020-09-24, 2.2.2: 2021-01-06, 2.2.3: 2021-06-15}
    cuda: 10.1
    cudnn: 7.6
    pythons: [3.7, 3.8]
    companions: {tensorflow-probability: 0.10, tensorflow-addons: 0.10}
    quirks:
      - Bilinear resizing and depthwise gradients on a GPU are slow in fp16 until 2.4.
  2.3:
    patches: {2.3.0: 2020-07-27, 2.3.1: 2020-09-24, 2.3.2: 2021-01-06, 2.3.3: 2021-06-15,
              2.3.4: 2021-08-10}
    cuda: 10.1
    cudnn: 7.6
    pythons: [3.7, 3.8]
    companions: {tensorflow-probability: 0.11, tensorflow-addons: 0.11}
    quirks:
      - Bilinear resizing and depthwise gradients on a GPU are slow in fp16 until 2.4.
  2.4:
    patches: {2.4.0: 2020-12-14, 2.4.1: 2021-01-21, 2.4.2: 2021-06-15, 2.4.3: 2021-08-10,
              2.4.4: 2021-11-01}
    cuda: 11.0
    cudnn: 8.0
    pythons: [3.7, 3.8]
    companions: {tensorflow-probability: 0.12, tensorflow-addons: 0.12}
    quirks:
      - TF32 is on by default from this release, so fp32 gains on an A100 or newer.
  2.5:
    patches: {2.5.0: 2021-05-13, 2.5.1: 2021-08-10, 2.5.2: 2021-11-01, 2.5.3: 2022-02-02}
    cuda: 11.2
    cudnn: 8.1
    pythons: [3.7, 3.8, 3.9]
    companions: {tensorflow-probability: 0.13, tensorflow-addons: 0.13}
  2.6:
    patches: {2.6.0: 2021-08-11, 2.6.1: 2021-11-01, 2.6.2: 2021-11-04, 2.6.3: 2022-02-02,
              2.6.4: 2022-05-16, 2.6.5: 2022-05-23}
    cuda: 11.2
    cudnn: 8.1
    pythons: [3.7, 3.8, 3.9]
    constraints: [keras<2.7, tensorflow-estimator<2.7, protobuf<3.21]
    companions: {tensorflow-probability: 0.14, tensorflow-addons: 0.14}
    quirks:
      - 2.6.0 and 2.6.1 accept Keras 2.7, which breaks them.
  2.7:
    patches: {2.7.0: 2021-11-04, 2.7.1: 2022-02-02, 2.7.2: 2022-05-16, 2.7.3: 2022-05-23,
              2.7.4: 2022-09-02}
    cuda: 11.2
    cudnn: 8.1
    pythons: [3.7, 3.8, 3.9]
    constraints: [protobuf<3.21]
    companions: {tensorflow-probability: 0.15, tensorflow-addons: 0.15}
    quirks:
      - With dependencies from after 2024-06-16, NumPy 2 breaks the import.
  2.8:
    patches: {2.8.0: 2022-02-02, 2.8.1: 2022-05-16, 2.8.2: 2022-05-23, 2.8.3: 2022-09-02,
              2.8.4: 2022-11-16}
    cuda: 11.2
    cudnn: 8.1
    pythons: [3.7, 3.8, 3.9, 3.10]
    constraints: [protobuf<3.21]
    companions: {tensorflow-probability: 0.16, tensorflow-addons: 0.16}
    quirks:
      - With dependencies from after 2024-06-16, NumPy 2 breaks the import.
  2.9:
    patches: {2.9.0: 2022-05-16, 2.9.1: 2022-05-23, 2.9.2: 2022-09-03, 2.9.3: 2022-11-16}
    cuda: 11.2
    cudnn: 8.1
    pythons: [3.7, 3.8, 3.9, 3.10]
    constraints: [protobuf<3.21]
    companions: {tensorflow-probability: 0.17, tensorflow-addons: 0.17}
    quirks:
      - oneDNN is on by default from this release, on CPUs with AVX-512 VNNI, BF16 or AMX.
      - With dependencies from after 2024-06-16, NumPy 2 breaks the import.
  2.10:
    patches: {2.10.0: 2022-09-06, 2.10.1: 2022-11-16}
    cuda: 11.2
    cudnn: 8.1
    pythons: [3.7, 3.8, 3.9, 3.10]
    companions: {tensorflow-probability: 0.18, tensorflow-addons: 0.18}
    quirks:
      - With dependencies from after 2024-06-16, NumPy 2 breaks the import.
  2.11:
    patches: {2.11.0: 2022-11-18, 2.11.1: 2023-03-20}
    cuda: 11.2
    cudnn: 8.1
    pythons: [3.7, 3.8, 3.9, 3.10]
    no_wheel_for: {2.11.1: 3.7}
    constraints: [wrapt<1.15]
    companions: {tensorflow-probability: 0.19, tensorflow-addons: 0.19}
    quirks:
      - Keras optimizers use XLA on a GPU from this release, so they need ptxas and libdevice.
      - With dependencies from after 2024-06-16, NumPy 2 breaks the import.
  2.12:
    patches: {2.12.0: 2023-03-22, 2.12.1: 2023-07-05}
    cuda: 11.8
    cudnn: 8.6
    pythons: [3.8, 3.9, 3.10, 3.11]
    companions: {tensorflow-probability: 0.20, tensorflow-addons: 0.20}
    quirks:
      - 2.12.0 accepts typing-extensions 4.6, which breaks it.
  2.13:
    patches: {2.13.0: 2023-07-05, 2.13.1: 2023-09-26}
    cuda: 11.8
    cudnn: 8.6
    pythons: [3.8, 3.9, 3.10, 3.11]
    companions: {tensorflow-probability: 0.21, tensorflow-addons: 0.21}
  2.14:
    patches: {2.14.0: 2023-09-26, 2.14.1: 2023-11-14}
    cuda: 11.8
    cudnn: 8.7
    pythons: [3.9, 3.10, 3.11]
    companions: {tensorflow-probability: 0.22, tensorflow-addons: 0.22}
    quirks:
      - 2.14.0 accepts NumPy 2, which breaks the import.
  2.15:
    patches: {2.15.0: 2023-11-14, 2.15.0.post1: 2023-12-05, 2.15.1: 2024-03-08}
    cuda: 12.2
    cudnn: 8.9.4
    pythons: [3.9, 3.10, 3.11]
    companions: {tensorflow-probability: 0.23, tensorflow-addons: 0.23}
    quirks:
      - This is the last release with Keras 2.
  2.16:
    patches: {2.16.1: 2024-03-09, 2.16.2: 2024-06-28}
    cuda: 12.3
    cudnn: 8.9.7
    pythons: [3.9, 3.10, 3.11, 3.12]
    companions: {tensorflow-probability: 0.24}
    quirks:
      - Keras 3 comes with this release, and compiles with XLA on a GPU by default.
      - 2.16.1 does not find its own CUDA wheels unless they are on the library path.
  2.17:
    patches: {2.17.0: 2024-07-11, 2.17.1: 2024-10-24}
    cuda: 12.3
    cudnn: 8.9.7
    pythons: [3.9, 3.10, 3.11, 3.12]
    companions: {tensorflow-probability: 0.24}
    quirks:
      - GPUs of compute capability 5.0 are no longer supported.
  2.18:
    patches: {2.18.0: 2024-10-25, 2.18.1: 2025-03-12}
    cuda: 12.5
    cudnn: 9.3
    pythons: [3.9, 3.10, 3.11, 3.12]
    companions: {tensorflow-probability: 0.25}
  2.19:
    patches: {2.19.0: 2025-03-12, 2.19.1: 2025-08-13}
    cuda: 12.5
    cudnn: 9.3
    cuda_wheels: {nvidia-nccl-cu12: 2.23.4}
    pythons: [3.9, 3.10, 3.11, 3.12]
    companions: {tensorflow-probability: 0.25}
  2.20:
    patches: {2.20.0: 2025-08-13}
    cuda: 12.5
    cudnn: 9.3
    cuda_wheels: {nvidia-nccl-cu12: 2.25.1}
    pythons: [3.9, 3.10, 3.11, 3.12, 3.13]
    companions: {tensorflow-probability: 0.25}
  2.21:
    patches: {2.21.0: 2026-03-06}
    cuda: 12.5
    cudnn: 9.3
    cuda_wheels: {nvidia-nccl-cu12: 2.27.7}
    pythons: [3.10, 3.11, 3.12, 3.13]
    companions: {tensorflow-probability: 0.25}
    quirks:
      - cuDNN 9.5 is reported to break XLA's autotuning in this release.
  2.22:
    patches: {2.22.0: 2026-11-30}
    cuda: 12.5
    cudnn: 9.10.2
    cuda_wheels: {nvidia-nccl-cu12: 2.30.7, nvidia-nvshmem-cu12: 3.2.5}
    pythons: [3.10, 3.11, 3.12, 3.13, 3.14]
    companions: {tensorflow-probability: 0.25}
    quirks:
      - It needs the driver's NVML library too. A container must have the `utility` capability.
