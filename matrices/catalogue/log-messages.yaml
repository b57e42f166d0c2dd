# What the lines of a training log mean, for `doctor --log`.
#
# A pattern is a regular expression on one line, in lower case, with runs of spaces made one. It
# starts with plain text, has `|` only in groups, and no `*` or `+`, so its cost is bounded. `$name`
# takes a word or a version, as does a named group. `$detail` is listed for every line that matches.
#
#   id, meaning  the finding, and its evidence; a cause comes before its effects
#   effect       stops: the job cannot go on; spoils: it goes on wrongly; warns: only a hint
#   remedy       the first of these for which every `$name` is known; the last needs none
#   unless       it is only a symptom, and is left out beside a fault with one of these ids
#   unless_gpu   it is harmless if the log shows a GPU in use
#   frameworks   those that print it, the likeliest first
#
# A remedy may use the line's values, the facts below, and what the catalogue makes of them:
#   $releases, $stack      the releases that fit the log's versions, and one of them
#   $major, $next_major    of the cuDNN that was `$built` against
#   $cuda_major            of the CUDA that the framework needs
#   $needed_driver         the oldest driver for that CUDA
format: 1

# What any line may tell. The first value counts.
facts:
  - 'replica:0/task:0/device:(?P<gpu>gpu):0 with'
  - 'initialized for platform (?P<gpu>cuda)'
  - 'lib/python(?P<python>3\.\d{1,2})/'
  - 'libcudart\.so\.(?P<cuda>9\.\d|10\.\d|1[1-9])'
  - 'libcublas\.so\.(?P<cuda>9\.\d|10\.0|1[1-9])'
  - 'libnvjitlink\.so\.(?P<cuda>1\d)'
  - 'cudart64_(?P<cuda>1\d)'
  - 'libcudnn(?:_[a-z_]{1,30})?\.so\.(?P<cudnn>\d{1,2})'
  - 'tensorflow(?:[_-]gpu)?(?:==|-| version:? )(?P<tensorflow>[12]\.\d{1,2})\.\d'
  - 'torch(?:==|-| version:? )(?P<torch>[12]\.\d{1,2})\.\d'
  - 'jax(?:==|-| version:? )(?P<jax>0\.\d{1,2}\.\d{1,2})'
  - 'minimum supported: (?P<built>[89]\d{3,4})\b'  # only cuDNN's numbers look like this
  - 'installed version: (?P<loaded>[89]\d{3,4})\b'
  - 'numpy (?P<numpy>2\.\d{1,2}\.\d{1,2}) as it may crash'
  - 'install supports cuda capabilities (?P<architectures>sm_\d{2,3}a?(?: sm_\d{2,3}a?){0,15})'

# Text by which a line or a log shows its framework.
frameworks:
  tensorflow: [" tensorflow/", -packages/tensorflow, ":tensorflow:", external/local_]
  torch: [-packages/torch/, libtorch, pytorch]
  jax: [jaxlib, -packages/jax/, jax._src, external/org_tensorflow]

rules:
  # Packages that do not go together.
  - id: package-mismatch
    effect: stops
    meaning: A package that was built for NumPy 1 is run with NumPy 2
    patterns:
      - compiled using numpy 1\.x cannot be run
      - _array_api not found
      - numpy\.dtype size changed, may indicate binary incompatibility\. expected 96 from c header, got 88
      - was removed in the numpy 2\.0 release
    remedy:
      - >-
        The log has NumPy $numpy. `pip install 'numpy<2'`, or use a release that was built for NumPy 2:
        TensorFlow from 2.18, PyTorch from 2.3, JAX from 0.4.26.
      - >-
        `pip install 'numpy<2'`, or use a release that was built for NumPy 2: TensorFlow from 2.18,
        PyTorch from 2.3, JAX from 0.4.26.
  - id: package-mismatch
    effect: stops
    meaning: NumPy is older than the one that a package was built with
    patterns:
      - module compiled against api version 0x
      - module was compiled against numpy c-api version
      - numpy\.ndarray size changed, may indicate
      - "no module named 'numpy\\._core"
      - "module 'numpy' has no attribute '(?:dtypes|exceptions)'"
    remedy: ["Upgrade NumPy as far as the framework allows; `pip check` says when that is too far."]
  - id: package-mismatch
    effect: stops
    meaning: A package uses a name that NumPy 1.24 removed
    patterns: ["module 'numpy' has no attribute '(?:object|bool|int|float|complex|str|typedict)'"]
    remedy: ["`pip install 'numpy<1.24'`, or upgrade the package in the traceback's last frame."]
  - id: package-mismatch
    effect: stops
    meaning: NumPy is too new for this TensorFlow's recurrent layers
    patterns: ['cannot convert a symbolic tensor \(.{0,100}strided_slice:0\) to a numpy array']
    remedy: ["`pip install 'numpy<1.20'`, or upgrade TensorFlow."]
  - id: package-mismatch
    effect: stops
    meaning: protobuf is too new for this release
    patterns:
      - descriptors cannot (?:not )?be created directly
      - "messagefactory' object has no attribute 'getprototype'"
    remedy:
      - >-
        Go back to the protobuf of the release's own time: `pip install 'protobuf<3.21'` up to
        TensorFlow 2.11, and `'protobuf<6'` for later ones.
  - id: package-mismatch
    effect: stops
    meaning: protobuf is older than the code that was generated for it
    patterns:
      - "cannot import name '(?:builder|runtime_version)' from 'google\\.protobuf"
      - 'gencode/runtime versions when loading .{0,200}: gencode $generated runtime $loaded'
    remedy:
      - "`pip install 'protobuf>=$generated'`, in place of $loaded."
      - Upgrade protobuf, or take an older release of the package in the traceback's last frame.
  - id: package-mismatch
    effect: stops
    meaning: Keras is not of TensorFlow's version
    patterns:
      - another metric with the same name already exists
      - "cannot import name 'dtensor' from 'tensorflow\\.compat"
      - "module 'tensorflow\\.compat\\.v2\\.__internal__' has no attribute"
      - "module 'tensorflow\\._api\\.v2\\.compat\\.v2\\.__internal__' has no attribute"
    remedy:
      - "Install the Keras or tf-keras of the same version: `pip install 'keras==$tensorflow.*'`."
      - Install the keras, or from 2.16 the tf-keras, of TensorFlow's own minor version.
  - id: package-mismatch
    effect: stops
    meaning: The code is written for Keras 2, and Keras 3 came with TensorFlow 2.16
    patterns:
      - "no module named '(?:tf_keras|keras\\.(?:src\\.)?engine)"
      - "error: your currently installed version of keras is keras 3"
      - "error: `keras\\.optimizers\\.legacy` is not supported in keras 3"
      - "error: a kerastensor cannot be used as input to a tensorflow function"
      - "error: file format not supported: .{0,300}keras 3 only supports"
    remedy: ["`pip install tf-keras` and set TF_USE_LEGACY_KERAS=1, or stay on TensorFlow 2.15."]
  - id: package-mismatch
    effect: stops
    meaning: wrapt or typing-extensions is too new for this release
    patterns: ["descriptor does not support '_(?:dict|tuple)wrapper' objects"]
    remedy:
      - >-
        Set WRAPT_DISABLE_EXTENSIONS=true, or `pip install 'wrapt<1.15'`. TensorFlow 2.12.0 also
        needs 'typing-extensions<4.6'.
  - id: package-mismatch
    effect: stops
    meaning: ml_dtypes is not the version that the framework needs
    patterns:
      - "module 'ml_dtypes' has no attribute"
      - "error: jax requires ml_dtypes version $needed"
    remedy:
      - "`pip install 'ml_dtypes>=$needed'`, or remove JAX if only TensorFlow is used."
      - TensorFlow and JAX each pin it, so keep them apart, or take releases of the same month.
  - id: package-mismatch
    effect: stops
    meaning: jax, jaxlib and their CUDA plugin are not of one release
    frameworks: [jax]
    patterns:
      - "jaxlib is version $loaded, but this version of jax requires version (?:>= )?$needed"
      - jaxlib version $loaded is newer than and incompatible with jax version $needed
      - is not compatible with the installed jaxlib version $needed
      - mismatched pjrt plugin pjrt api version
    remedy:
      - "Install them together: `pip install 'jax[cuda12]==$needed'`."
      - "Install them together: `pip install --upgrade 'jax[cuda12]'`."
  - id: package-mismatch
    effect: stops
    meaning: SciPy is too new for this JAX
    patterns: ["module 'scipy\\.linalg' has no attribute 'tri[lu]'"]
    remedy: ["`pip install 'scipy<1.13'`, or upgrade JAX."]
  - id: package-mismatch
    effect: stops
    meaning: An extension was compiled for another release of the framework
    patterns:
      - 'undefined symbol: _z[a-z]{1,4}(?:3c10|2at|5torch|6caffe2|10tensorflow|3tsl|4absl)'
      - operator torchvision::nms does not exist
      - "error: couldn't load custom c\\+\\+ ops"
      - detected that pytorch and torch(?:vision|audio) were compiled with different cuda
    remedy:
      - >-
        Install the release of that extension which goes with the framework, or compile it again:
        `pip install --force-reinstall --no-deps --no-cache-dir --no-build-isolation NAME`.
  - id: package-mismatch
    effect: stops
    meaning: MKL is too new for this PyTorch
    patterns: ["undefined symbol: ijit_notifyevent"]
    remedy: ["`conda install 'mkl<2024.1'`, or take PyTorch from PyPI."]
  - id: package-mismatch
    effect: warns
    meaning: pip found that installed packages ask for other versions of each other
    patterns: [", but you have [\\w.-]{1,60} [\\w.+]{1,40} which is incompatible"]
    remedy: ["`pip check` lists them all. Install them in one command, so that pip sees every need."]

  # The driver, and the GPU.
  - id: gpu-not-used
    effect: stops
    meaning: The driver's library is not of the kernel module's version
    patterns:
      - driver/library version mismatch
      - does not match dso version
      - system has unsupported display driver / cuda driver combination
      - cuda_error_system_driver_mismatch
      - forward compatibility was attempted on non supported hw
      - cuda_error_compat_not_supported_on_device
    remedy:
      - >-
        Reboot, as after any upgrade of the driver. If that does not help, install it again. In a
        container, take its own libcuda (cuda/compat) off LD_LIBRARY_PATH.
  - id: driver-too-old
    effect: stops
    meaning: The driver is too old for this CUDA
    patterns:
      - cuda driver version is insufficient
      - cuda_error_insufficient_driver
      - cudaerrorinsufficientdriver
      - cuda_error_unsupported_ptx_version
      - provided ptx was compiled with an unsupported toolchain
      - 'the nvidia driver on your system is too old(?: \(found version (?P<driver_cuda>\d{4,5}))?'
    remedy:
      - The driver runs CUDA up to $driver_cuda. Have it upgraded, or use a build for that CUDA.
      - >-
        Have the driver upgraded (CUDA $cuda needs $needed_driver at least), or use a release with an
        older CUDA.
      - >-
        Have the driver upgraded (450.80.02 for CUDA 11, 525.60.13 for 12, 580 for 13), or use a
        release with an older CUDA.
  - id: unsupported-gpu
    effect: stops
    meaning: This release has no code that the GPU can run
    patterns:
      - with cuda capability $architecture is not compatible with the current pytorch
      - which is of compute capability \(cc\) \d
      - pytorch no longer supports this gpu because it is too old
      - minimum and maximum cuda capability supported by this version of pytorch
      - ignoring visible gpu device .{0,200}the minimum required cuda capability
      - device kernel image is invalid
      - cuda_error_invalid_ptx
      - cuda_error_no_binary_for_gpu
      - no kernel image is available
    remedy:
      - The GPU is $architecture, and this build has $architectures. Use one that has the GPU's.
      - Use a build that has $architecture, which is newer for a new GPU, and older for an old one.
      - "Use a release of the GPU's own time: a newer one for a new GPU, an older for an old."

  # CUDA's libraries.
  - id: cudnn-mismatch
    effect: stops
    meaning: The cuDNN that was loaded does not fit this release
    frameworks: [tensorflow, jax]
    patterns:
      - >-
        loaded runtime cudnn library: (?:$loaded (?:\(.{0,40}\) )?but source was compiled with:?
        $built)?
    remedy: &other_cudnn
      - >-
        Install cuDNN $built or a later $major.x, in place of $loaded: `pip install
        'nvidia-cudnn-cu$cuda_major>=$built,<$next_major'`, and put no other on LD_LIBRARY_PATH. Or let
        envmatrix bring the release's own; the log fits $releases:
        `envmatrix exec $stack -- python SCRIPT`.
      - Install cuDNN $built or a later $major.x, and put no other on LD_LIBRARY_PATH.
      - >-
        Install the cuDNN that the release was built against, or a later one of that major version,
        and put no other on LD_LIBRARY_PATH.
  - id: cudnn-mismatch
    effect: stops
    meaning: The cuDNN that was loaded does not fit this release
    frameworks: [torch]
    patterns:
      - >-
        pytorch was compiled against \((?P<built>[\d, ]{1,20})\) but found runtime version
        \((?P<loaded>[\d, ]{1,20})\)
      - 'cudnn version mismatch: pytorch was compiled'
    remedy:
      - >-
        PyTorch brings its own cuDNN $built, and $loaded was found first. Take that one off
        LD_LIBRARY_PATH, and unload any cudnn module.
      - PyTorch brings its own cuDNN. Take any other off LD_LIBRARY_PATH.
  - id: cudnn-mismatch
    effect: spoils
    meaning: The cuDNN that was loaded is older than this JAX needs, so it leaves the GPU alone
    frameworks: [jax]
    patterns:
      - found cudnn version $loaded, but jax was built against version $built
      - outdated cudnn installation found
    remedy: *other_cudnn
  - id: cudnn-mismatch
    effect: stops
    meaning: The parts of cuDNN that were loaded come from different versions
    patterns:
      - libcudnn[\w.]{1,40}:? undefined symbol
      - 'undefined symbol: [\w]{1,300}, version libcudnn'
      - cudnn_status_sublibrary_version_mismatch
      - cudnn_status_version_mismatch
    remedy: ["Keep one cuDNN: take the system's off LD_LIBRARY_PATH, and unload any cudnn module."]
  - id: library-mismatch
    effect: stops
    meaning: A library of another CUDA was loaded than the one that the framework came with
    patterns:
      - 'undefined symbol: __nvjitlink[a-z]{1,40}_(?P<needed>\d{2}_\d{1,2})'
      - 'undefined symbol: (?:cuda|cublas|cusparse|cusolver|cufft|cupti|nccl|nvrtc)'
      - symbol (?:[\w]{1,80},? )version libcu[\w.]{1,30} not defined in file
    remedy:
      - >-
        It needs the libnvJitLink of CUDA $needed or later. Take other CUDAs off LD_LIBRARY_PATH, or
        put site-packages/nvidia/nvjitlink/lib first on it.
      - >-
        Take other CUDAs off LD_LIBRARY_PATH and unload their modules, so that those in
        site-packages/nvidia are found. `pip check` tells whether these are the right ones.
  - id: library-mismatch
    effect: spoils
    meaning: A CUDA library is older than this JAX needs, so it leaves the GPU alone
    frameworks: [jax]
    patterns:
      - found cuda version (?P<loaded_cuda>\d{4,5}), but jax was built against version (?P<cuda>\d{4,5})
      - found cu(?!dnn)[a-z]{2,8} version \d{1,8}, but jax was built against
      - outdated cu(?!dnn)[a-z]{2,8} installation found
    remedy:
      - >-
        JAX needs CUDA $cuda, and found $loaded_cuda. Install `jax[cuda$cuda_major]`, which brings its
        own, and take other CUDAs off LD_LIBRARY_PATH.
      - Install `jax[cuda12]`, which brings its own, and take other CUDAs off LD_LIBRARY_PATH.
  - id: library-mismatch
    effect: stops
    meaning: The ptxas that was found is too old for XLA
    patterns:
      - 'unsupported \.version \d{1,2}\.\d; current version is'
      - ptxas too old
      - ptxas $loaded has a bug that we think can affect xla
    remedy: &newer_ptxas
      - Put the ptxas of the nvidia-cuda-nvcc wheel first on PATH; `which ptxas` shows today's.
  - id: library-mismatch
    effect: warns
    meaning: The ptxas that was found may compile XLA's code wrongly, or leaves it to the driver
    patterns:
      - you are using ptxas \d
      - ptxas does not support cc \d
      - is not defined for option 'gpu-name'
    remedy: *newer_ptxas
  - id: library-mismatch
    effect: stops
    meaning: The system's C or C++ library is older than a package needs
    patterns: ["version .(?P<needed>(?:glibc|glibcxx|cxxabi)_[\\d.]{1,12}). not found"]
    remedy:
      - >-
        For GLIBCXX or CXXABI, put a newer libstdc++ first on LD_LIBRARY_PATH, such as conda's. For
        GLIBC, use an older release, or a container.
  - id: missing-library
    effect: stops
    meaning: These libraries are needed, and were not found
    patterns:
      - 'error: (?!libnvinfer|libcupti|libtpu)(?<!dlerror: )(?P<detail>lib[\w.+-]{1,60}): cannot open shared object'
      - could not load library $detail
      - could not locate (?P<detail>[\w.-]{1,60}\.dll)
      - unable to load any of \{$detail
      - 'error: (?P<detail>lib[a-z]{1,20})\.so\.\*\[0-9\] not found in the system path'
    remedy: &library_path
      - >-
        Put their folder on LD_LIBRARY_PATH, or let envmatrix bring the release's own; the log fits
        $releases: `envmatrix exec $stack -- python SCRIPT`.
      - >-
        Install them, and put their folder on LD_LIBRARY_PATH. For CUDA's, `envmatrix shell STACK`
        brings a release's own.
  - id: missing-library
    effect: stops
    meaning: Windows could not load a DLL that the framework needs
    patterns: ["error: dll load failed", '\[winerror 126\] .{0,100}error loading']
    remedy:
      - Install the Visual C++ Redistributable, and put the release's CUDA and cuDNN on PATH.
  - id: missing-library
    effect: spoils
    meaning: These libraries were not found
    frameworks: [tensorflow, jax]
    patterns:
      - could not (?:load dynamic|dlopen) library ['"‘](?!(?:lib)?(?:nvinfer|cupti)|libcuda\.|nvcuda)$detail
    remedy: *library_path
  - id: missing-library
    effect: spoils
    meaning: The driver's own library was not found
    patterns: ["could not (?:load dynamic|dlopen) library ['\"‘](?P<detail>libcuda\\.so(?:\\.1)?|nvcuda\\.dll)"]
    remedy: &no_driver
      - >-
        Check nvidia-smi and CUDA_VISIBLE_DEVICES. A container needs --gpus or --nv, and a Slurm job
        --gres=gpu:1.
  - id: missing-library
    effect: stops
    meaning: XLA lacks libdevice
    patterns: ["libdevice not found at", "can't find libdevice directory"]
    remedy:
      - Set XLA_FLAGS=--xla_gpu_cuda_data_dir=DIR, where DIR has nvvm/libdevice/libdevice.10.bc.
  - id: missing-library
    effect: warns
    meaning: ptxas is missing, which XLA needs
    patterns:
      - couldn't invoke ptxas
      - couldn't get ptxas(?:/nvlink)? version
      - failed to launch ptxas
      - couldn't find a suitable version of ptxas
      - no ptx compilation provider is available
    remedy: ["Put it on PATH. The nvidia-cuda-nvcc wheel of your CUDA has one."]

  # No GPU.
  - id: gpu-not-used
    effect: spoils
    meaning: The driver shows no GPU to this process
    unless: [driver-too-old]
    patterns:
      - "failed call to cuinit: "
      - "cuda initialization: (?:cuda unknown error|unexpected error from cudagetdevicecount)"
      - kernel driver does not appear to be running on this host
      - "cuinit\\(0\\) failed: "
    remedy: *no_driver
  - id: gpu-not-used
    effect: stops
    meaning: The driver shows no GPU to this process
    unless: [driver-too-old]
    patterns:
      - found no nvidia driver on your system
      - "error: no cuda gpus are available"
      - no cuda-capable device is detected
      - 'cuda runtime error \((?:30|999)\) : unknown error'
      - "error: unable to proceed, no gpu resources available"
      - nvidia-smi has failed because it couldn't communicate
    remedy: *no_driver
  - id: gpu-not-used
    effect: stops
    meaning: This build of PyTorch is for the CPU only
    patterns: ["error: torch not compiled with cuda enabled"]
    remedy: ["Install a build for CUDA. On Linux, PyPI's is one; a version that ends in +cpu is not."]
  - id: gpu-not-used
    effect: spoils
    meaning: JAX has no CUDA plugin, and runs on the CPU
    patterns: ["but a cuda-enabled jaxlib is not installed"]
    remedy:
      - "`pip install 'jax[cuda12]==$jax'`."
      - "`pip install --upgrade 'jax[cuda12]'`."
  - id: gpu-not-used
    effect: spoils
    meaning: JAX could not start CUDA, and runs on the CPU if at all
    patterns:
      - no gpu/tpu found, falling back to cpu
      - cuda backend failed to initialize
      - "unable to initialize backend '(?:cuda|gpu)'"
      - "backend 'cuda' failed to initialize"
      - jax plugin configuration error
    remedy:
      - >-
        Mend what else is listed here. Install `jax[cuda12]`, check nvidia-smi, and take other CUDAs
        off LD_LIBRARY_PATH.
  - id: gpu-not-used
    effect: spoils
    meaning: PyTorch sees no GPU, and runs on the CPU if at all
    patterns:
      - but cuda is not available\. disabling
      - "error: attempting to deserialize object on a cuda device"
      - "gpu available: (?:false|true(?: \\(cuda\\))?, used: false)"
    remedy: ["`envmatrix doctor` says whether the build, the driver or the job hides it."]
  - id: gpu-not-used
    effect: spoils
    meaning: TensorFlow left the GPU alone, and runs on the CPU
    patterns: [cannot dlopen some gpu libraries, skipping registering gpu devices]
    remedy: &names_libraries
      - "`envmatrix doctor` names the libraries that are missing, as does TF_CPP_MAX_VLOG_LEVEL=3."
  - id: gpu-not-used
    effect: spoils
    meaning: TensorFlow left the GPU alone, and runs on the CPU
    unless_gpu: true
    patterns: [could not find cuda drivers on your machine]
    remedy: *names_libraries

  # Memory.
  - id: out-of-memory
    effect: stops
    meaning: The device's memory is full
    patterns:
      - oom when allocating tensor
      - out of memory while trying to allocate
      - cuda out of memory
      - "cuda error: out of memory"
      - "error: .{0,200}cuda_error_out_of_memory"
      - 'cuda runtime error \(2\) : out of memory'
      - "resource_exhausted: (?:out of memory|failed to allocate)"
      - failed to allocate memory \[op
      - dst tensor is not initialized
      - cublas_status_alloc_failed
      - cudnn_status_alloc_failed
    remedy: ["Use a smaller batch, and see in nvidia-smi whether another process holds memory."]
  - id: out-of-memory
    effect: stops
    meaning: The host's memory is full
    patterns:
      - oom[_-]kill event
      - "out of memory: killed process"
      - "defaultcpuallocator: (?:can't allocate|not enough) memory"
      - "memoryerror: unable to allocate"
      - "instance of 'std::bad_alloc'"
      - "is killed by signal: killed"
    remedy: ["Ask for more (Slurm's --mem), or use fewer loader workers and smaller buffers."]
  - id: out-of-memory
    effect: stops
    meaning: The shared memory of the loader's workers is full
    patterns: ["is killed by signal: bus error", "unexpected bus error encountered in worker"]
    remedy: ["Give the container more with --shm-size or --ipc=host, or use fewer workers."]

  # Crashes of a known kind.
  - id: fails
    effect: stops
    meaning: A kernel was given an index out of range
    patterns: [device-side assert triggered]
    remedy:
      - >-
        Check the labels and token ids against the layers' sizes. CUDA_LAUNCH_BLOCKING=1, or one step
        on the CPU, shows the op.
  - id: fails
    effect: stops
    meaning: A kernel faulted, which ends every later use of the GPU in that process
    patterns:
      - an illegal memory access was encountered
      - cuda_error_(?:illegal_address|launch_failed|misaligned_address)
      - unspecified launch failure
    remedy:
      - CUDA_LAUNCH_BLOCKING=1 shows the op. If it ran before an upgrade, `envmatrix bisect` finds it.
  - id: fails
    effect: stops
    meaning: The GPUs of a distributed job lost touch with each other
    unless: [out-of-memory, driver-too-old, unsupported-gpu]
    patterns: ["nccl error", "watchdog caught collective operation timeout", "ncclsystemerror"]
    remedy: ["Look for the rank that failed first. NCCL_DEBUG=INFO shows the connections."]
  - id: fails
    effect: stops
    meaning: The build uses instructions that this processor lacks
    patterns: ['illegal instruction(?: \(core dumped\)|: 4)', "compiled to use avx.{0,30} but these aren't available"]
    remedy: ["Use a host with AVX, or a build from conda-forge. A virtual machine may hide AVX."]
  - id: fails
    effect: stops
    meaning: Slurm ended the job at its time limit
    patterns: ['cancelled at [\dt:.-]{1,30} due to time limit']
    remedy: ["Ask for more with --time. If it used to fit, `envmatrix bisect` finds the slow release."]
  - id: fails
    effect: stops
    meaning: A package is not installed in this Python
    unless: [package-mismatch]
    patterns: ["error: no module named '?(?P<detail>[\\w.]{1,100})"]
    remedy:
      - >-
        Activate the environment that has it, or install it. A missing part of a package that is
        there means another release of it than the code was written for.
  - id: fails
    effect: stops
    meaning: pip found no release of these for this Python and platform
    patterns: ["no matching distribution found for (?P<detail>[\\w.=<>+-]{1,80})"]
    remedy: ["Use the Python of that release's time. envmatrix brings it with a stack."]
  - id: cudnn-failed
    effect: stops
    meaning: cuDNN did not start, and no earlier line says why
    unless: &causes_on_gpu
      [cudnn-mismatch, library-mismatch, missing-library, driver-too-old, unsupported-gpu,
       gpu-not-used, out-of-memory]
    patterns:
      - failed to get convolution algorithm
      - dnn library initialization failed
      - dnn library is not found
      - could not create cudnn handle
      - fail to find the dnn implementation
      - "error: cudnn error: cudnn_status_"
      - unable to find a valid cudnn algorithm
      - was unable to find an engine to execute this computation
      - no algorithm worked!
    remedy:
      - >-
        The usual causes are a full GPU (for TensorFlow, set TF_FORCE_GPU_ALLOW_GROWTH=true) and a
        cuDNN that does not fit. `envmatrix doctor` tells them apart.
  - id: fails
    effect: stops
    meaning: cuBLAS failed, and no earlier line says why
    unless: *causes_on_gpu
    patterns:
      - cublas_status_(?:not_initialized|execution_failed|internal_error)
      - blas (?:x|s)?gemm(?:batched)? launch failed
      - on entry to \w{1,30} parameter number \d{1,2} had an illegal value
    remedy:
      - >-
        The usual causes are a full GPU, an index out of range in an earlier kernel, and a CUDA that is
        older than the GPU. CUDA_LAUNCH_BLOCKING=1 and `envmatrix doctor` tell them apart.

  - id: numerics
    effect: spoils
    meaning: The loss stopped being finite
    patterns:
      - "loss['\"]? ?[:=] ?(?:nan|-?inf)\\b"
      - loss is (?:nan|inf)\b
      - invalid loss, terminating training
      - model diverged with loss = nan
      - current loss scale already at minimum
    remedy: ["`envmatrix doctor --steps N -- python SCRIPT` names the first layer to overflow."]

  # Slowness.
  - id: no-tensor-cores
    effect: spoils
    meaning: Keras found no GPU with tensor cores, so mixed precision will be slow
    patterns: ['mixed precision compatibility check \(mixed_float16\): warning']
    remedy: ["If the GPU is missing, mend that first. Below compute capability 7.0, stay in fp32."]
  - id: tensor-cores-idle
    effect: warns
    meaning: PyTorch multiplies fp32 matrices without the GPU's tensor cores
    patterns:
      - tensorfloat32 tensor cores for float32 matrix multiplication available but not enabled
      - that has tensor cores\. to properly utilize them
    remedy: ["Call torch.set_float32_matmul_precision('high'), or use mixed precision."]
  - id: slow-path
    effect: warns
    meaning: A recurrent layer does not use cuDNN, which is several times faster
    patterns: [will not use cudnn kernel]
    remedy:
      - >-
        Keep its defaults: activation tanh, recurrent_activation sigmoid, recurrent_dropout 0, no
        unroll, use_bias, and for a GRU reset_after.
  - id: slow-path
    effect: warns
    meaning: A recurrent layer's weights are copied together at every call
    patterns: [rnn module weights are not part of single contiguous chunk]
    remedy: ["Call its flatten_parameters() before the forward pass."]
  - id: slow-path
    effect: warns
    meaning: Attention does not use a fused kernel
    patterns: ["torch was not compiled with (?:flash|memory efficient) attention"]
    remedy: ["Use a build that has it, such as PyPI's for Linux."]
  - id: slow-path
    effect: warns
    meaning: apex has no compiled kernels, and uses Python in their place
    patterns: [apex was installed without --cuda_ext]
    remedy: ["Use PyTorch's own torch.autocast and GradScaler, or compile apex's extensions."]
  - id: slow-path
    effect: warns
    meaning: cuDNN's first choice of algorithm failed, so another was taken
    patterns:
      - plan failed with a cudnnexception
      - none of the algorithms provided by cudnn (?:frontend )?heuristics worked
      - applied workaround for cudnn issue
    remedy: ["If steps are slow, `envmatrix bisect` compares this release with its neighbours."]
  - id: slow-path
    effect: warns
    meaning: Grappler gave up on the layout, so convolutions may transpose at every step
    patterns: ["layout failed: invalid"]
    remedy: ["The line names the op, often a Dropout with a noise shape. Try the model without it."]
  - id: slow-path
    effect: warns
    meaning: An op has no vectorized form, so it is run in a loop
    patterns:
      - using a while_loop for converting
      - there is a performance drop because we have not yet implemented the batching rule
    remedy: ["Keras's random augmentation layers do this from 2.9. Move them into the input pipeline."]
  - id: slow-path
    effect: warns
    meaning: A sparse gradient is made dense at every step
    patterns: ["converting sparse indexedslices"]
    remedy: ["Gather from the variable itself, as an Embedding does, and not from a result of it."]
  - id: slow-path
    effect: warns
    meaning: Every replica runs eagerly
    patterns: ["eagerly has significant overhead currently"]
    remedy: ["Call strategy.run within a tf.function."]
  - id: slow-path
    effect: warns
    meaning: DistributedDataParallel does needless work at every step
    patterns:
      - but did not find any unused parameters in the forward pass
      - grad strides do not match bucket view strides
    remedy: ["Turn find_unused_parameters off, and keep one memory format for weights and gradients."]
  - id: recompiling
    effect: warns
    meaning: A function is traced or compiled again and again
    patterns:
      - triggered tf\.function retracing
      - torch\._dynamo hit config\.(?:accumulated_)?(?:cache_size|recompile)_limit
    remedy:
      - >-
        Make it once, outside the loop, and give it tensors of one shape, not Python numbers. For
        PyTorch, TORCH_LOGS=recompiles says what changed.
  - id: slow-compile
    effect: warns
    meaning: The driver is older than ptxas, so XLA compiles on one core
    patterns: ["driver's cuda version is $driver_cuda which is older than the ptx"]
    remedy:
      - Install the nvidia-cuda-nvcc wheel of CUDA $driver_cuda, or have the driver upgraded.
      - Install the nvidia-cuda-nvcc wheel of the driver's CUDA, or have the driver upgraded.
  - id: slow-compile
    effect: warns
    meaning: XLA takes long to compile or to tune
    patterns:
      - very slow compile\?
      - constant folding an instruction is taking >
      - trying algorithm .{0,1000} is taking a while
    remedy:
      - >-
        It is paid once for each shape. Pass large arrays as arguments, and keep shapes fixed. In Keras,
        jit_compile=False turns XLA off.
  - id: ptx-jit
    effect: warns
    meaning: This release has no native code for the GPU, so it compiles PTX as it starts
    patterns: ["not built with cuda kernel binaries compatible with compute capability"]
    remedy:
      - Use a newer release, or set CUDA_CACHE_MAXSIZE=4294967296 so that it happens only once.
  - id: low-memory
    effect: warns
    meaning: The GPU is short of memory, so slower algorithms may be taken
    unless: [out-of-memory]
    patterns:
      - ran out of memory trying to allocate [\w.]{1,20} with freed_by_count
      - "garbage collection: deallocate free memory regions"
      - can't reduce memory use below
      - from device:? cuda_error_out_of_memory
    remedy: ["Use a smaller batch, and see in nvidia-smi whether another process holds memory."]
  - id: input-bound
    effect: warns
    meaning: The input pipeline may hold training up
    patterns:
      - filling up shuffle buffer \(this may take a while\)
      - does not have many workers which may be a bottleneck
      - this dataloader will create \d{1,4} worker processes in total
    remedy: ["`envmatrix doctor -- python SCRIPT` measures how long each step waits for its batch."]

# Lines that only sound bad.
harmless:
  - meaning: a plugin is registered twice, and the first one is used
    patterns: ["unable to register cu(?:dnn|fft|blas) factory"]
  - meaning: TensorRT is only for inference, and is optional
    patterns: ["tf-trt warning: ", "could not load dynamic library ['\"‘](?:lib)?nvinfer"]
  - meaning: only the profiler needs CUPTI
    patterns: ["could not load dynamic library ['\"‘](?:lib)?cupti", cupti_error_insufficient_privileges]
  - meaning: the host names no NUMA node for the GPU, so node 0 is taken
    patterns:
      - successful numa node read from sysfs had negative value
      - could not open file to read numa
      - could not identify numa node of platform gpu
  - meaning: it is only about the CPU's instructions
    patterns: [this tensorflow binary is optimized, your cpu supports instructions that this]
  - meaning: it is only about rounding on the CPU
    patterns: [onednn custom operations are on]
  - meaning: a plugin is registered twice
    patterns: [computation placer already registered]
  - meaning: JAX tries every kind of accelerator
    patterns: ["unable to initialize backend '(?:tpu|tpu_driver|rocm|plugin)'"]
  - meaning: it is only about where messages go
    patterns: ['all log messages before absl::initializelog\(\) is called']
  - meaning: a dataset has reached its end, as it does in every epoch
    patterns: ["local rendezvous is aborting with status: out_of_range"]
  - meaning: the message itself says to ignore it
    patterns: ['executor start aborting \(this does not indicate an error']
