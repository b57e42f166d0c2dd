/* A framework's own kernels: how the driver and the runtime learn their names, and launch them. */
#include "null_gpu.h"

typedef struct { unsigned x, y, z; } Dimensions;
typedef struct { const void *code; const char *name; } Kernel;
typedef struct { Dimensions grid, block; size_t shared_bytes; void *stream; } Configuration;

#define ROOM (1 << 18)

static Kernel registered[ROOM];  /* a hash table by address */
static __thread Configuration pushed;
static __thread int last_error;

static Kernel *slot_of(const void *code) {
    size_t index = (uintptr_t)code / 16 * 2654435761u % ROOM;
    while (registered[index].code && registered[index].code != code) index = (index + 1) % ROOM;
    return &registered[index];
}

void *__cudaRegisterFatBinary(void *binary) { return binary; }

void __cudaRegisterFunction(void *binary, const void *code, char *on_device, const char *name) {
    *slot_of(code) = (Kernel){code, name};
}

int __cudaPushCallConfiguration(Dimensions grid, Dimensions block, size_t bytes, void *stream) {
    return pushed = (Configuration){grid, block, bytes, stream}, OK;
}

int __cudaPopCallConfiguration(Dimensions *grid, Dimensions *block, size_t *bytes, void **stream) {
    *grid = pushed.grid, *block = pushed.block;
    return *bytes = pushed.shared_bytes, *stream = pushed.stream, OK;
}

/* With these kernels TensorFlow asks whether all is well, and would not train if told no. */
static void answer_question(const char *kernel, void **arguments) {
    static const bool yes = true;
    bool is_reduction = strstr(kernel, "BlockReduceKernel") || strstr(kernel, "CleanupSegments");
    /* Are all the gradients finite? */
    if (is_reduction && strstr(kernel, "3And")) store(*(void **)arguments[1], &yes, sizeof yes);
    /* Up to 2.3: is it so that this new variable does not exist yet? */
    if (strstr(kernel, "scalar_boolean_not_op")) store(*(void **)arguments[0], &yes, sizeof yes);
}

int cudaLaunchKernel(const void *code, Dimensions grid, Dimensions block, void **arguments) {
    const char *name = slot_of(code)->name ?: "unregistered";
    answer_question(name, arguments);
    int error = launch(name);
    if (error) last_error = error;
    return error;
}
ALSO(cudaLaunchCooperativeKernel, cudaLaunchKernel);

int cudaPeekAtLastError(void) { return sticky_error() ?: last_error; }

int cudaGetLastError(void) {
    int error = cudaPeekAtLastError();
    return last_error = OK, error;
}

int cudaFuncGetAttributes(int *out) {
    enum { MOST_THREADS = 6, PTX_VERSION = 8, BINARY_VERSION = 9 };
    memset(out, 0, 56);
    out[MOST_THREADS] = 1024;
    out[PTX_VERSION] = out[BINARY_VERSION] = MAJOR * 10 + MINOR;
    return OK;
}

int cuFuncGetAttribute(int *out, int attribute) {
    enum { MOST_THREADS = 0 };
    return *out = attribute == MOST_THREADS ? 1024 : 0, OK;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *out) { return *out = 2, OK; }
ALSO(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveBlocksPerMultiprocessor);
ALSO(cudaOccupancyMaxActiveBlocksPerMultiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor);
ALSO(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveBlocksPerMultiprocessor);

int cuOccupancyMaxPotentialBlockSize(int *grid, int *block) { return *grid = 216, *block = 1024, OK; }

int cuModuleLoadData(void **module) {
    if (!strcmp(setting("STANDIN_NO_IMAGE", ""), "*")) return NO_KERNEL_IMAGE;
    return *module = malloc(1), sticky_error();
}
ALSO(cuModuleLoadDataEx, cuModuleLoadData);
ALSO(cuModuleLoadFatBinary, cuModuleLoadData);

/* A function's handle is its name. */
int cuModuleGetFunction(char **function, void *module, const char *name) {
    return *function = strdup(name), OK;
}

int cudaGetFuncBySymbol(const char **function, const void *code) {
    return *function = slot_of(code)->name ?: "unregistered", OK;
}

int cuLinkComplete(void *state, const char **image, size_t *size) { return *image = "null", *size = 5, OK; }

int cuModuleGetGlobal_v2(void **address, size_t *size) {
    if (size) *size = 0;
    return *address = NULL, NOT_FOUND;
}

int cuLaunchKernel(const char *function) { return launch(function); }
int cuLaunchKernelEx(void *configuration, const char *function) { return launch(function); }
