# The GPUs that PyPI's wheels for Linux x86-64 have code for. A row holds from its release until
# the next row's. Releases before the first row, and builds from elsewhere, are not known.
#
#   native    compute capabilities with machine code, which also serves later ones of that major.
#             One that ends in `a` serves only itself. Those that only a few kernels have are left out
#   ptx       the capability whose PTX the driver can compile for any later GPU
#   ptx_cuda  the oldest CUDA whose driver reads that PTX, if it is not the release's own CUDA
format: 1

# `cuda_compute_capabilities` in build_info.py was read in the wheels of 2.4, 2.10, 2.11, 2.15 and
# 2.16. `cuobjdump -ptx` gave the version of the PTX in 2.11, 2.15 and 2.16. The row of 2.3 is what
# TensorFlow's maintainers state, and that of 2.17 is from its release notes.
tensorflow:
  2.3: {native: [3.5, 3.7, 5.2, 6.0, 6.1, 7.0], ptx: 7.0}
  2.4: {native: [3.5, 5.0, 6.0, 7.0, 7.5, 8.0], ptx: 8.0}
  2.15: {native: [5.0, 6.0, 7.0, 7.5, 8.0], ptx: 8.0, ptx_cuda: 12.1}
  2.16: {native: [5.0, 6.0, 7.0, 8.0, 9.0], ptx: 9.0, ptx_cuda: 12.1}
  2.17: {native: [6.0, 7.0, 8.0, 8.9, 9.0], ptx: 9.0}

# 1.11 to 2.5 are from TORCH_CUDA_ARCH_LIST on the release branches of pytorch/builder, and 2.8 to
# 2.14 from PyTorch's support matrices and its maintainers' `get_arch_list()`. 2.6 and 2.7 are what
# users' warnings list. The wheels of 1.12 and 2.16 hold these same lists, and `cuobjdump` finds
# the machine code of 2.16, and no PTX. Where only some builds are said to have PTX, it is listed,
# so that the release is tried.
torch:
  1.11: {native: [3.7, 5.0, 6.0, 7.0]}
  1.13: {native: [3.7, 5.0, 6.0, 7.0, 7.5, 8.0, 8.6]}
  2.1: {native: [5.0, 6.0, 7.0, 7.5, 8.0, 8.6, 9.0]}
  2.5: {native: [5.0, 6.0, 7.0, 7.5, 8.0, 8.6, 9.0], ptx: 9.0}
  2.6: {native: [5.0, 6.0, 7.0, 7.5, 8.0, 8.6, 9.0]}
  2.8: {native: [7.0, 7.5, 8.0, 8.6, 9.0, 10.0, 12.0]}
  2.11: {native: [7.5, 8.0, 8.6, 9.0, 10.0, 12.0], ptx: 12.0}
  2.16: {native: [7.5, 8.0, 8.6, 9.0, 10.0, 12.0]}

# The CUDA 12 plugin, from the compute capabilities and the toolkit in .bazelrc at each tag up to
# 0.11.0. These are its few ready-made kernels: XLA compiles all others for the GPU at hand.
jax:
  0.4.23: {native: [5.0, 6.0, 7.0, 8.0, 9.0], ptx: 9.0, ptx_cuda: 12.3}
  0.6.0: {native: [5.0, 6.0, 7.0, 8.0, 9.0, 10.0, 12.0], ptx: 12.0, ptx_cuda: 12.8}
