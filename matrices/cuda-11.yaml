# Is it TensorFlow, CUDA or cuDNN? Both CUDA 11 sets under the releases around the change.
name: cuda-11
axes:
  tensorflow: [2.10, 2.11, 2.12]
  cuda: [11.2, 11.8]
  cudnn: [8.1, 8.6]
