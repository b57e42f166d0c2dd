# CUDA toolkits and cuDNN, component by component. Each is installed without its dependencies:
# the cuDNN wheels would otherwise bring a cuBLAS of their own.
format: 1

# A line is a run of toolkits with the same library names. A framework that was built against one
# toolkit loads any other of that line, and none of another.
lines:
  - toolkits: [10.0]
    driver: 410.48
    conda_cudnn: [7.6.5.32]
  - toolkits: [10.1]
    driver: 418.39
    conda_cudnn: [7.6.5.32]
  - toolkits: [10.2]
    driver: 440.33
    conda_cudnn: [7.6.5.32, 8.1.0.77]
  - toolkits: [11.0]  # has libcusolver.so.10, where 11.1 and later have .so.11
    driver: 450.80.02
    conda_cudnn: [8.0.5.39, 8.1.0.77, 8.2.0.53, 8.2.1.32, 8.3.2.44, 8.4.0.27, 8.4.1.50, 8.9.7.29]
    wheel_cudnn: &cu11 [8.5.0.96, 8.6.0.163, 8.7.0.84, 8.8.0.121, 8.8.1.3, 8.9.0.131, 8.9.1.23,
                        8.9.2.26, 8.9.4.25, 8.9.5.30, 8.9.6.50]
  - toolkits: [11.1, 11.2, 11.3, 11.4, 11.5, 11.6, 11.7, 11.8]
    driver: 450.80.02
    conda_cudnn: [8.1.0.77, 8.2.0.53, 8.2.1.32, 8.3.2.44, 8.4.0.27, 8.4.1.50, 8.9.7.29]
    wheel_cudnn: *cu11
  - toolkits: [12.0, 12.1, 12.2, 12.3, 12.4, 12.5, 12.6, 12.8, 12.9]
    driver: 525.60.13
    wheel_cudnn: [8.8.0.121, 8.8.1.3, 8.9.0.131, 8.9.1.23, 8.9.2.26, 8.9.4.25, 8.9.5.30, 8.9.6.50,
                  8.9.7.29, 9.0.0.312, 9.1.0.70, 9.1.1.17, 9.2.0.82, 9.2.1.18, 9.3.0.75, 9.4.0.58,
                  9.5.0.50, 9.5.1.17, 9.6.0.74, 9.7.0.66, 9.7.1.26, 9.8.0.87, 9.9.0.52, 9.10.0.56,
                  9.10.1.4, 9.10.2.21, 9.11.0.98, 9.11.1.4, 9.12.0.46, 9.13.0.50, 9.13.1.26,
                  9.14.0.64, 9.15.0.57, 9.15.1.9, 9.16.0.29, 9.17.0.29, 9.17.1.4, 9.18.0.77,
                  9.18.1.3, 9.19.0.56, 9.20.0.48, 9.21.0.82, 9.21.1.3, 9.22.0.52, 9.23.0.39,
                  9.23.1.3, 9.23.2.1, 9.24.0.43, 9.24.1.1, 9.25.0.15, 9.25.1.1, 9.26.0.51, 9.26.1.1,
                  9.27.0.42, 9.28.0.42, 9.28.1.4, 9.29.0.40]
  - toolkits: [13.0, 13.1, 13.2]  # only ever installed as a framework's own wheels
    driver: 580

# conda-forge's `cudatoolkit`. It has no ptxas, which XLA needs, so that comes from this wheel.
conda_toolkits: [10.0.130, 10.1.243, 10.2.89, 11.0.3, 11.1.1, 11.2.2, 11.3.1, 11.4.3, 11.5.2, 11.6.2,
                 11.7.1]
ptxas: {nvidia-cuda-nvcc-cu11: 11.8.89}

# The wheels `nvidia-COMPONENT-cuMAJOR`. A toolkit's version is that of its runtime.
wheel_toolkits:
  - {cuda-runtime: 11.8.89, cublas: 11.11.3.6, cuda-cupti: 11.8.87, cuda-nvcc: 11.8.89,
     cuda-nvrtc: 11.8.89, cufft: 10.9.0.58, curand: 10.3.0.86, cusolver: 11.4.1.48,
     cusparse: 11.7.5.86, nccl: 2.16.5}
  - {cuda-runtime: 12.0.146, cublas: 12.0.2.224, cuda-cupti: 12.0.146, cuda-nvcc: 12.0.140,
     cuda-nvrtc: 12.0.140, cufft: 11.0.1.95, curand: 10.3.1.124, cusolver: 11.4.3.1,
     cusparse: 12.0.1.140, nvjitlink: 12.0.140, nccl: 2.16.5}
  - {cuda-runtime: 12.1.105, cublas: 12.1.3.1, cuda-cupti: 12.1.105, cuda-nvcc: 12.1.105,
     cuda-nvrtc: 12.1.105, cufft: 11.0.2.54, curand: 10.3.2.106, cusolver: 11.4.5.107,
     cusparse: 12.1.0.106, nvjitlink: 12.1.105, nccl: 2.16.5}
  - {cuda-runtime: 12.2.140, cublas: 12.2.5.6, cuda-cupti: 12.2.142, cuda-nvcc: 12.2.140,
     cuda-nvrtc: 12.2.140, cufft: 11.0.8.103, curand: 10.3.3.141, cusolver: 11.5.2.141,
     cusparse: 12.1.2.141, nvjitlink: 12.2.140, nccl: 2.16.5}
  - {cuda-runtime: 12.3.101, cublas: 12.3.4.1, cuda-cupti: 12.3.101, cuda-nvcc: 12.3.107,
     cuda-nvrtc: 12.3.107, cufft: 11.0.12.1, curand: 10.3.4.107, cusolver: 11.5.4.101,
     cusparse: 12.2.0.103, nvjitlink: 12.3.101, nccl: 2.19.3}
  - {cuda-runtime: 12.4.127, cublas: 12.4.5.8, cuda-cupti: 12.4.127, cuda-nvcc: 12.4.131,
     cuda-nvrtc: 12.4.127, cufft: 11.2.1.3, curand: 10.3.5.147, cusolver: 11.6.1.9,
     cusparse: 12.3.1.170, nvjitlink: 12.4.127, nccl: 2.21.5}
  - {cuda-runtime: 12.5.82, cublas: 12.5.3.2, cuda-cupti: 12.5.82, cuda-nvcc: 12.5.82,
     cuda-nvrtc: 12.5.82, cufft: 11.2.3.61, curand: 10.3.6.82, cusolver: 11.6.3.83,
     cusparse: 12.5.1.3, nvjitlink: 12.5.82, nccl: 2.21.5}
  - {cuda-runtime: 12.6.77, cublas: 12.6.4.1, cuda-cupti: 12.6.80, cuda-nvcc: 12.6.85,
     cuda-nvrtc: 12.6.85, cufft: 11.3.0.4, curand: 10.3.7.77, cusolver: 11.7.1.2,
     cusparse: 12.5.4.2, nvjitlink: 12.6.85, nccl: 2.21.5}
  - {cuda-runtime: 12.8.90, cublas: 12.8.5.5, cuda-cupti: 12.8.90, cuda-nvcc: 12.8.93,
     cuda-nvrtc: 12.8.93, cufft: 11.3.3.83, curand: 10.3.9.90, cusolver: 11.7.3.90,
     cusparse: 12.5.8.93, nvjitlink: 12.8.93, nccl: 2.21.5}
  - {cuda-runtime: 12.9.79, cublas: 12.9.2.10, cuda-cupti: 12.9.79, cuda-nvcc: 12.9.86,
     cuda-nvrtc: 12.9.86, cufft: 11.4.1.4, curand: 10.3.10.19, cusolver: 11.7.5.82,
     cusparse: 12.5.10.65, nvjitlink: 12.9.86, nccl: 2.21.5}
