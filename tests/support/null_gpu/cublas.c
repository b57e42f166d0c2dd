/* cuBLAS and cuBLASLt, and the handles of the other mathematical libraries. */
#include "null_gpu.h"

enum { EXECUTION_FAILED = 13 };

static int multiply(int data_type) {
    enum { REAL_16F = 2, REAL_16BF = 14 };
    Precision precision = data_type == REAL_16F ? FP16 : data_type == REAL_16BF ? BF16 : FP32;
    return launch_product(precision) ? EXECUTION_FAILED : OK;
}

CREATES(cublasCreate_v2)
CREATES(cublasLtCreate)
CREATES(cublasLtMatmulDescCreate)
CREATES(cublasLtMatmulPreferenceCreate)
CREATES(curandCreateGenerator)
CREATES(cusolverDnCreate)
CREATES(cusparseCreate)

int cublasLtMatmulDescDestroy(void *description) { return free(description), OK; }
ALSO(cublasLtMatmulPreferenceDestroy, cublasLtMatmulDescDestroy);
ALSO(cublasLtMatrixLayoutDestroy, cublasLtMatmulDescDestroy);

int cublasGetMathMode(void *handle, int *out) { return *out = 0, OK; }
ALSO(cublasGetPointerMode_v2, cublasGetMathMode);

const char *cublasGetStatusString(int status) {
    return status ? "CUBLAS_STATUS_EXECUTION_FAILED" : "CUBLAS_STATUS_SUCCESS";
}

int cublasSgemm_v2(void) { return multiply(0); }
ALSO(cublasSgemmBatched, cublasSgemm_v2);
ALSO(cublasSgemmStridedBatched, cublasSgemm_v2);
ALSO(cublasSgemv_v2, cublasSgemm_v2);

int cublasGemmEx(void *handle, int a_turned, int b_turned, int m, int n, int k, void *alpha, void *a, int a_type) {
    return multiply(a_type);
}
ALSO(cublasSgemmEx, cublasGemmEx);
ALSO(cublasGemmBatchedEx, cublasGemmEx);
ALSO(cublasGemmStridedBatchedEx, cublasGemmEx);

/* A layout is its data type. */
int cublasLtMatrixLayoutCreate(int **layout, int data_type) {
    return *layout = malloc(sizeof(int)), **layout = data_type, OK;
}

int cublasLtMatmul(void *handle, void *description, void *alpha, void *a, int *a_layout) {
    return multiply(*a_layout);
}

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *description, void *a, void *b, void *c, void *d,
                                   void *preference, int wanted, void *results, int *count) {
    enum { RESULT_BYTES = 96 };
    return memset(results, 0, RESULT_BYTES), *count = 1, OK;
}
