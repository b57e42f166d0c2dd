# One release over cuDNN 9, up to the last that supports a V100.
name: cudnn-9
axes:
  tensorflow: [2.19]
  cudnn: [9.3, 9.5, 9.8, 9.10]
