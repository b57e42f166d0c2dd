"""Descriptions of an environment, as they stand in bug reports and logs."""

COLLECT_ENV = """\
Collecting environment information...
PyTorch version: 2.1.0+cu118
Is debug build: False
CUDA used to build PyTorch: 11.8
ROCM used to build PyTorch: N/A

OS: Ubuntu 22.04.3 LTS (x86_64)
GCC version: (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0
CMake version: version 3.27.7
Libc version: glibc-2.35

Python version: 3.10.12 (main, Jun 11 2023, 05:26:28) [GCC 11.4.0] (64-bit runtime)
CUDA runtime version: 12.2.140
Nvidia driver version: 535.104.05
cuDNN version: 8.2.4

Versions of relevant libraries:
[pip3] numpy==1.26.0
[pip3] torch==2.1.0
[pip3] torchvision==0.16.0+cu118
[conda] Could not collect
"""
TRANSFORMERS_ENV = """\
- `transformers` version: 4.44.2
- Platform: Linux-5.15.0-91-generic-x86_64-with-glibc2.35
- Python version: 3.11.9
- Huggingface_hub version: 0.24.6
- Accelerate version: not installed
- Accelerate config: \tnot found
- PyTorch version (GPU?): 2.4.0+cu121 (True)
- Tensorflow version (GPU?): not installed (NA)
- Flax version (CPU?/GPU?/TPU?): not installed (NA)
- Using GPU in script?: <fill in>
"""
JAX_INFO = """\
jax:    0.4.30
jaxlib: 0.4.30
numpy:  1.26.4
python: 3.12.3 | packaged by conda-forge | (main, Apr 15 2024, 18:38:13) [GCC 12.3.0]
jax.devices (1 total, 1 local): [cuda(id=0)]
process_count: 1

$ nvidia-smi
| NVIDIA-SMI 535.104.05      Driver Version: 535.104.05   CUDA Version: 12.2     |
"""
ISSUE_FORM = """\
### Issue type

Performance

### TensorFlow version

tf 2.9

### OS platform and distribution

Ubuntu 20.04

### Python version

3.9

### Bazel version

_No response_

### CUDA/cuDNN version

11.2 / 8.1

### Standalone code to reproduce the issue

```shell
epochs=10
rate=0.1
size=32
```
"""
CHECKLIST = """\
**System information**
- OS Platform and Distribution (e.g., Linux Ubuntu 16.04): CentOS 7.9
- **TensorFlow version (use command below)**: v2.4.0-49-g85c8b2a817f 2.4.1
- Keras version:
- Python version: Python 3.8.5
- Bazel version (if compiling from source): 3.1.0
- CUDA/cuDNN version: cuDNN 8.0.5 with CUDA 11.0
"""
PIP_INSTALL = """\
$ pip install -U tensorflow
Collecting tensorflow
  Downloading tensorflow-2.14.0-cp311-cp311-manylinux_2_17_x86_64.whl.metadata (4.1 kB)
Requirement already satisfied: six>=1.12.0 in ./lib/site-packages (from tensorflow) (1.16.0)
Requirement already satisfied: wrapt in ./lib/site-packages (1.16.0)
Installing collected packages: wrapt, typing_extensions, tensorflow
    Found existing installation: wrapt 1.16.0
      Successfully uninstalled wrapt-1.16.0
Successfully installed tensorflow-2.14.0 typing_extensions-4.8.0
wrapt-1.14.1
"""
UV_INSTALL = """\
Using Python 3.12.4 environment at: .venv
Resolved 3 packages in 12ms
Installed 3 packages in 80ms
 + numpy==2.1.3
 + six==1.16.0
 + torch==2.5.1
$ uv sync
Uninstalled 2 packages in 9ms
Installed 1 package in 20ms
 - numpy==2.1.3
 + numpy==1.26.4
 - six==1.16.0
"""

# Each with its Python, CUDA and cuDNN, and with all its packages.
REPORTS = {
    "collect-env": (
        COLLECT_ENV,
        ("3.10.12", "11.8", None),
        {"numpy": "1.26.0", "torch": "2.1.0+cu118", "torchvision": "0.16.0+cu118"},
    ),
    "transformers": (
        TRANSFORMERS_ENV,
        ("3.11.9", None, None),
        {"transformers": "4.44.2", "huggingface-hub": "0.24.6", "torch": "2.4.0+cu121"},
    ),
    "jax": (
        JAX_INFO,
        ("3.12.3", None, None),
        {"jax": "0.4.30", "jaxlib": "0.4.30", "numpy": "1.26.4"},
    ),
    "form": (ISSUE_FORM, ("3.9", "11.2", "8.1"), {"tensorflow": "2.9"}),
    "checklist": (CHECKLIST, ("3.8.5", "11.0", "8.0.5"), {"tensorflow": "2.4.1"}),
    "pip": (
        PIP_INSTALL,
        ("3.11", None, None),
        {"tensorflow": "2.14.0", "six": "1.16.0", "typing-extensions": "4.8.0", "wrapt": "1.14.1"},
    ),
    "uv": (UV_INSTALL, ("3.12.4", None, None), {"numpy": "1.26.4", "torch": "2.5.1"}),
}
