/* The kernels that cuBLAS and cuDNN stand for.
 *
 * The names are made up, in NVIDIA's manner. Which kernel the real library would choose is
 * unknown here: 16 bits go to the tensor cores, unless the convolution is depthwise.
 */
#include "null_gpu.h"

static const char *const types[] = {[FP32] = "f32", [FP16] = "f16", [BF16] = "bf16"};

static bool takes_tensor_cores(Precision precision) {
    const char *shunning = setting("STANDIN_NO_TENSOR_CORES", "0");
    return precision != FP32 && MAJOR >= 7 && !atoi(shunning);
}

int launch_product(Precision precision) {
    char name[80];
    const char *units = takes_tensor_cores(precision) ? "tensorop_s16816gemm" : "simt_sgemm";
    snprintf(name, sizeof name, "null_cublas_%s_%s", units, types[precision]);
    return launch(name);
}

int launch_convolution(const char *pass, Precision precision, bool is_depthwise) {
    char name[80];
    const char *units = takes_tensor_cores(precision) ? "xmma_implicit_gemm" : "ffma_implicit_gemm";
    if (is_depthwise) units = "depthwise";
    snprintf(name, sizeof name, "null_cudnn_%s_%s_%s", pass, units, types[precision]);
    return launch(name);
}
