# PyTorch's wheels on PyPI for Linux x86-64, from their metadata. tensorflow.yaml explains the keys.
#
#   cudnn_wheel  the package that has its cuDNN; before 1.13, all of CUDA is inside torch itself
format: 1
title: PyTorch
distribution: torch
aliases: [torch]
# It cannot be imported without its CUDA, which is therefore among its packages on any device.
brings_cuda: true
# It asks for neither, though nearly all code needs NumPy, and 2.1's optimizers setuptools.
needs: [numpy, setuptools]
tied: [triton]
releases:
  1.10:
    patches: {1.10.0: 2021-10-21, 1.10.1: 2021-12-15, 1.10.2: 2022-01-27}
    cuda: 10.2
    cudnn: 7.6.5
    pythons: [3.7, 3.8, 3.9]
    constraints: ["numpy<2"]
    companions: {torchvision: 0.11, torchaudio: 0.10}
  1.11:
    patches: {1.11.0: 2022-03-10}
    cuda: 10.2
    cudnn: 7.6.5
    pythons: [3.7, 3.8, 3.9, 3.10]
    constraints: ["numpy<2"]
    companions: {torchvision: 0.12, torchaudio: 0.11}
  1.12:
    patches: {1.12.0: 2022-06-28, 1.12.1: 2022-08-05}
    cuda: 10.2
    cudnn: 7.6.5
    pythons: [3.7, 3.8, 3.9, 3.10]
    constraints: ["numpy<2"]
    companions: {torchvision: 0.13, torchaudio: 0.12}
  1.13:
    patches: {1.13.0: 2022-10-28, 1.13.1: 2022-12-15}
    cuda: 11.7.99
    cudnn: 8.5.0.96
    cudnn_wheel: nvidia-cudnn-cu11
    pythons: [3.7, 3.8, 3.9, 3.10]
    constraints: ["numpy<2"]
    companions: {torchvision: 0.14, torchaudio: 0.13}
  2.0:
    patches: {2.0.0: 2023-03-15, 2.0.1: 2023-05-08}
    cuda: 11.7.99
    cudnn: 8.5.0.96
    cudnn_wheel: nvidia-cudnn-cu11
    pythons: [3.8, 3.9, 3.10, 3.11]
    constraints: ["numpy<2"]
    companions: {torchvision: 0.15, torchaudio: 2.0}
  2.1:
    patches: {2.1.0: 2023-10-04, 2.1.1: 2023-11-15, 2.1.2: 2023-12-14}
    cuda: 12.1.105
    cudnn: 8.9.2.26
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.8, 3.9, 3.10, 3.11]
    constraints: ["numpy<2"]
    companions: {torchvision: 0.16, torchaudio: 2.1}
  2.2:
    patches: {2.2.0: 2024-01-30, 2.2.1: 2024-02-22, 2.2.2: 2024-03-27}
    cuda: 12.1.105
    cudnn: 8.9.2.26
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.8, 3.9, 3.10, 3.11, 3.12]
    constraints: ["numpy<2"]
    companions: {torchvision: 0.17, torchaudio: 2.2}
  2.3:
    patches: {2.3.0: 2024-04-24, 2.3.1: 2024-06-05}
    cuda: 12.1.105
    cudnn: 8.9.2.26
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.8, 3.9, 3.10, 3.11, 3.12]
    companions: {torchvision: 0.18, torchaudio: 2.3}
  2.4:
    patches: {2.4.0: 2024-07-24, 2.4.1: 2024-09-04}
    cuda: 12.1.105
    cudnn: 9.1.0.70
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.8, 3.9, 3.10, 3.11, 3.12]
    companions: {torchvision: 0.19, torchaudio: 2.4}
  2.5:
    patches: {2.5.0: 2024-10-17, 2.5.1: 2024-10-29}
    cuda: 12.4.127
    cudnn: 9.1.0.70
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.9, 3.10, 3.11, 3.12, 3.13]
    companions: {torchvision: 0.20, torchaudio: 2.5}
  2.6:
    patches: {2.6.0: 2025-01-29}
    cuda: 12.4.127
    cudnn: 9.1.0.70
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.9, 3.10, 3.11, 3.12, 3.13]
    companions: {torchvision: 0.21, torchaudio: 2.6}
  2.7:
    patches: {2.7.0: 2025-04-23, 2.7.1: 2025-06-04}
    cuda: 12.6.77
    cudnn: 9.5.1.17
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.9, 3.10, 3.11, 3.12, 3.13]
    companions: {torchvision: 0.22, torchaudio: 2.7}
  2.8:
    patches: {2.8.0: 2025-08-06}
    cuda: 12.8.90
    cudnn: 9.10.2.21
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.9, 3.10, 3.11, 3.12, 3.13]
    companions: {torchvision: 0.23, torchaudio: 2.8}
  2.9:
    patches: {2.9.0: 2025-10-15, 2.9.1: 2025-11-12}
    cuda: 12.8.90
    cudnn: 9.10.2.21
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.10, 3.11, 3.12, 3.13, 3.14]
    companions: {torchvision: 0.24, torchaudio: 2.9}
  2.10:
    patches: {2.10.0: 2026-01-21}
    cuda: 12.8.90
    cudnn: 9.10.2.21
    cudnn_wheel: nvidia-cudnn-cu12
    pythons: [3.10, 3.11, 3.12, 3.13, 3.14]
    companions: {torchvision: 0.25, torchaudio: 2.10}
  2.11:
    patches: {2.11.0: 2026-03-23}
    cuda: 13.0.96
    cudnn: 9.19.0.56
    cudnn_wheel: nvidia-cudnn-cu13
    pythons: [3.10, 3.11, 3.12, 3.13, 3.14]
    companions: {torchvision: 0.26, torchaudio: 2.11}
  2.12:
    patches: {2.12.0: 2026-05-13, 2.12.1: 2026-06-17}
    cuda: 13.0.96
    cudnn: 9.20.0.48
    cudnn_wheel: nvidia-cudnn-cu13
    pythons: [3.10, 3.11, 3.12, 3.13, 3.14]
    companions: {torchvision: 0.27}
  2.13:
    patches: {2.13.0: 2026-07-08}
    cuda: 13.0.96
    cudnn: 9.20.0.48
    cudnn_wheel: nvidia-cudnn-cu13
    pythons: [3.10, 3.11, 3.12, 3.13, 3.14]
    companions: {torchvision: 0.28}
  2.14:
    patches: {2.14.0: 2026-09-02, 2.14.1: 2026-09-30}
    cuda: 13.0.96
    cudnn: 9.24.0.43
    cudnn_wheel: nvidia-cudnn-cu13
    pythons: [3.10, 3.11, 3.12, 3.13, 3.14]
    companions: {torchvision: 0.29}
  2.15:
    patches: {2.15.0: 2026-10-28}
    cuda: 13.2.86
    cudnn: 9.26.0.51
    cudnn_wheel: nvidia-cudnn-cu13
    pythons: [3.11, 3.12, 3.13, 3.14]
    companions: {torchvision: 0.29}
  2.16:
    patches: {2.16.0: 2026-12-17}
    cuda: 13.2.86
    cudnn: 9.28.1.4
    cudnn_wheel: nvidia-cudnn-cu13
    pythons: [3.11, 3.12, 3.13, 3.14]
