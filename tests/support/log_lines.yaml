# Messages of the frameworks and their tools, by the finding that each must give.
fault:
  package-mismatch:
    - A module that was compiled using NumPy 1.x cannot be run in
    - "AttributeError: _ARRAY_API not found"
    - "ValueError: numpy.dtype size changed, may indicate binary incompatibility. Expected 96 from C header, got 88 from PyObject"
    - "AttributeError: `np.complex_` was removed in the NumPy 2.0 release. Use `np.complex128` instead."
    - "RuntimeError: module compiled against API version 0x10 but this version of numpy is 0xf"
    - "AttributeError: module 'numpy' has no attribute 'object'."
    - "NotImplementedError: Cannot convert a symbolic Tensor (gru/strided_slice:0) to a numpy array."
    - "TypeError: Descriptors cannot not be created directly."
    - "TypeError: Descriptors cannot be created directly."
    - "ImportError: cannot import name 'builder' from 'google.protobuf.internal' (/env/internal/__init__.py)"
    - "tensorflow.python.framework.errors_impl.AlreadyExistsError: Another metric with the same name already exists."
    - "ModuleNotFoundError: No module named 'keras.engine'"
    - "ImportError: `keras.optimizers.legacy` is not supported in Keras 3."
    - "TypeError: this __dict__ descriptor does not support '_DictWrapper' objects"
    - "AttributeError: module 'ml_dtypes' has no attribute 'float8_e3m4'"
    - "RuntimeError: jaxlib is version 0.4.30, but this version of jax requires version >= 0.5.1."
    - "AttributeError: module 'scipy.linalg' has no attribute 'tril'"
    - "ImportError: /env/fused.so: undefined symbol: _ZN3c104cuda20getCurrentCUDAStreamEa"
    - "RuntimeError: operator torchvision::nms does not exist"
    - "ImportError: /env/torch/lib/libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent"
  gpu-not-used:
    - "Failed to initialize NVML: Driver/library version mismatch"
    - kernel version 470.57.2 does not match DSO version 470.82.0
    - "failed call to cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected"
    - "failed call to cuInit: UNKNOWN ERROR (303)"
    - Cannot dlopen some GPU libraries. Please make sure
    - Skipping registering GPU devices...
    - Could not find cuda drivers on your machine, GPU will not be used.
    - "RuntimeError: Found no NVIDIA driver on your system."
    - "AssertionError: Torch not compiled with CUDA enabled"
    - "UserWarning: torch.cuda.amp.GradScaler is enabled, but CUDA is not available.  Disabling."
    - An NVIDIA GPU may be present on this machine, but a CUDA-enabled jaxlib is not installed. Falling back to cpu.
    - No GPU/TPU found, falling back to CPU.
  driver-too-old:
    - "failed call to cuInit: CUDA_ERROR_INSUFFICIENT_DRIVER"
    - "Status: CUDA driver version is insufficient for CUDA runtime version"
    - "RuntimeError: The NVIDIA driver on your system is too old (found version 11040)."
  unsupported-gpu:
    - "Status: device kernel image is invalid"
    - "failed to load PTX text as a module: CUDA_ERROR_INVALID_PTX"
    - "RuntimeError: CUDA error: no kernel image is available for execution on the device"
    - NVIDIA B200 with CUDA capability sm_100 is not compatible with the current PyTorch installation.
    - "UserWarning: Found GPU0 Tesla V100 which is of compute capability (CC) 7.0."
  cudnn-mismatch:
    - "Loaded runtime CuDNN library: 8.1.0 but source was compiled with: 8.6.0."
    - "RuntimeError: cuDNN version incompatibility: PyTorch was compiled  against (9, 1, 0) but found runtime version (8, 9, 7)."
    - "Found cuDNN version 8700, but JAX was built against version 8904, which is newer."
    - "OSError: /opt/lib/libcudnn_cnn_train.so.8: undefined symbol: _ZN5cudnn3cnn5infer, version libcudnn_cnn_infer.so.8"
  library-mismatch:
    - "ImportError: /env/libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12"
    - "ImportError: /env/torch/lib/libtorch_cuda.so: undefined symbol: ncclCommRegister"
    - Found CUDA version 12000, but JAX was built against version 12030, which is newer.
    - "ptxas fatal   : Unsupported .version 8.3; current version is '8.1'"
    - "ImportError: /lib64/libstdc++.so.6: version `GLIBCXX_3.4.29' not found (required by /env/x.so)"
  missing-library:
    - "Could not load dynamic library 'libcudnn.so.8'; dlerror: libcudnn.so.8: cannot open shared object file"
    - Could not load dynamic library 'cudart64_110.dll'; dlerror
    - Could not load dynamic library 'libcuda.so.1'; dlerror
    - "ImportError: libcudnn.so.9: cannot open shared object file: No such file or directory"
    - "ImportError: DLL load failed while importing _pywrap_tensorflow_internal"
    - libdevice not found at ./libdevice.10.bc
    - Can't find libdevice directory ${CUDA_DIR}/nvvm/libdevice.
  out-of-memory:
    - OOM when allocating tensor with shape[64,512]
    - Out of memory while trying to allocate 1073741824 bytes.
    - "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
    - "slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch."
    - "RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error."
    - "RuntimeError: INTERNAL: Failed to load in-memory CUBIN: CUDA_ERROR_OUT_OF_MEMORY: out of memory"
  fails:
    - "RuntimeError: CUDA error: device-side assert triggered"
    - "RuntimeError: CUDA error: an illegal memory access was encountered"
    - "torch.distributed.DistBackendError: NCCL error in: NCCLUtils.hpp:275, unhandled system error"
    - Illegal instruction (core dumped)
    - "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2025-01-02T03:04:05 DUE TO TIME LIMIT ***"
    - "ModuleNotFoundError: No module named 'tensorflow'"
    - "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`"
    - "ERROR: No matching distribution found for tensorflow==2.3.4"
  cudnn-failed:
    - Failed to get convolution algorithm. This is probably
    - DNN library initialization failed. Look at the errors above
    - "RuntimeError: cuDNN error: CUDNN_STATUS_NOT_INITIALIZED"
  numerics:
    - "9/9 - 2s - loss: nan - acc: 0.1"
    - "{'loss': inf, 'epoch': 0.5}"
  no-tensor-cores:
    - "Mixed precision compatibility check (mixed_float16): WARNING"
hint:
  package-mismatch:
    - keras-cv 0.9 requires numpy<2, but you have numpy 2.1.0 which is incompatible.
  library-mismatch:
    - "*** WARNING *** You are using ptxas 10.1.243, which is older than 11.1."
    - "Your CUDA software stack is old. The ptxas error was: ptxas fatal   : Value 'sm_89' is not defined for option 'gpu-name'"
  missing-library:
    - Couldn't invoke ptxas --version
  tensor-cores-idle:
    - "UserWarning: TensorFloat32 tensor cores for float32 matrix multiplication available but not enabled."
  slow-path:
    - "WARNING:tensorflow:Layer gru will not use cuDNN kernels since it doesn't meet the criteria."
    - "UserWarning: RNN module weights are not part of single contiguous chunk of memory."
    - "UserWarning: 1Torch was not compiled with flash attention."
    - "UserWarning: Plan failed with a cudnnException: CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR"
    - "layout failed: INVALID_ARGUMENT: Size of values 0 does not match size of permutation 4"
    - "WARNING:tensorflow:Using a while_loop for converting ImageProjectiveTransformV3"
    - "UserWarning: Converting sparse IndexedSlices to a dense Tensor of unknown shape."
    - "WARNING:tensorflow:Using MirroredStrategy eagerly has significant overhead currently."
    - find_unused_parameters=True was specified in DDP constructor, but did not find any unused parameters in the forward pass.
    - fused unscale kernel is unavailable, possibly because apex was installed without --cuda_ext --cpp_ext.
  recompiling:
    - 5 out of the last 5 calls to <function step at 0x7f00> triggered tf.function retracing.
    - "[0/8] torch._dynamo hit config.recompile_limit (8)"
  slow-compile:
    - The NVIDIA driver's CUDA version is 12.0 which is older than the ptxas CUDA version (12.3.107).
    - "[Compiling module jit_step] Very slow compile? If you want to file a bug"
  ptx-jit:
    - TensorFlow was not built with CUDA kernel binaries compatible with compute capability 9.0.
  low-memory:
    - Allocator (GPU_0_bfc) ran out of memory trying to allocate 3.00GiB with freed_by_count=0.
    - "failed to allocate 4.00G (4294967296 bytes) from device: CUDA_ERROR_OUT_OF_MEMORY: out of memory"
  input-bound:
    - "Filling up shuffle buffer (this may take a while): 90 of 1000"
harmless:
  - "Could not load dynamic library 'libnvinfer_plugin.so.7'; dlerror: libnvinfer_plugin.so.7: cannot open shared object file"
  - "Could not load dynamic library 'libcupti.so.11.2'; dlerror: libcupti.so.11.2: cannot open shared object file"
  - "Unable to register cuDNN factory: Attempting to register"
  - "Unable to register cuFFT factory: Attempting to register"
  - "Unable to register cuBLAS factory: Attempting to register"
  - "TF-TRT Warning: Could not find TensorRT"
  - successful NUMA node read from SysFS had negative value (-1), but
  - This TensorFlow binary is optimized to use available CPU instructions
  - oneDNN custom operations are on.
  - computation placer already registered. Please check linkage
  - "Unable to initialize backend 'tpu': INTERNAL: Failed to open libtpu.so: libtpu.so: cannot open shared object file"
  - All log messages before absl::InitializeLog() is called are written to STDERR
  - "Local rendezvous is aborting with status: OUT_OF_RANGE: End of sequence"
  - "[/device:CPU:0] (DEBUG INFO) Executor start aborting (this does not indicate an error and you can ignore this message)"
