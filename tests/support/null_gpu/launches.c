/* What a launch does in place of computing: it is logged, costs time, and may fail. */
#include "null_gpu.h"

#include <fcntl.h>
#include <unistd.h>

#define USUAL_COST 1000

static int dead_context;

int sticky_error(void) { return dead_context; }

void record(const char *event, const char *detail) {
    const char *path = setting("STANDIN_LOG", NULL);
    if (!path) return;
    char *line;
    int length = asprintf(&line, "%d %d %s %s\n", getpid(), card_of(current_device()), event, detail);
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    if (length < 0 || write(file, line, length) != length) abort();
    close(file);
    free(line);
}

/* The first rule of STANDIN_COSTS that fits. A rule is PART[@CUDNN]=MICROSECONDS. */
static uint64_t cost_of(const char *kernel) {
    char *rules = strdupa(setting("STANDIN_COSTS", ""));
    for (char *rule; (rule = strsep(&rules, ":"));) {
        char *version = strsep(&rule, "=");
        char *part = strsep(&version, "@");
        bool fits = rule && (!strcmp(part, "*") || strstr(kernel, part));
        if (fits && (!version || strtoul(version, NULL, 10) == cudnn_version()))
            return atof(rule) * 1000;
    }
    return USUAL_COST;
}

static bool is_named_by(const char *variable, const char *kernel) {
    const char *part = setting(variable, NULL);
    return part && (!strcmp(part, "*") || strstr(kernel, part));
}

int launch(const char *kernel) {
    if (dead_context) return dead_context;
    if (is_named_by("STANDIN_NO_IMAGE", kernel)) return NO_KERNEL_IMAGE;
    if (capture(kernel)) return OK;
    record("launches", kernel);
    take_over_python_clock();
    uint64_t cost = cost_of(kernel);
    Mark mark = enqueue(cost);
    /* A profiler drops what lies outside its real time, so made-up costs are shrunk for it. */
    if (is_clock_made_up()) trace_launch(kernel, mark.done_at, mark.done_at + cost / 1000 + 1);
    else trace_launch(kernel, mark.done_at - cost, mark.done_at);
    /* As on a card, the launch itself succeeds, and whatever comes next is told. */
    if (is_named_by("STANDIN_ILLEGAL_ADDRESS", kernel)) dead_context = ILLEGAL_ADDRESS;
    return atoi(getenv("CUDA_LAUNCH_BLOCKING") ?: "0") ? synchronize() : OK;
}

static const struct Error { int number; const char *name, *text; } errors[] = {
    {OK, "CUDA_SUCCESS", "no error"},
    {OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY", "out of memory"},
    {NO_DEVICE, "CUDA_ERROR_NO_DEVICE", "no CUDA-capable device is detected"},
    {INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE", "invalid device ordinal"},
    {NO_KERNEL_IMAGE, "CUDA_ERROR_NO_BINARY_FOR_GPU", "no kernel image is available for execution on the device"},
    {NOT_READY, "CUDA_ERROR_NOT_READY", "device not ready"},
    {ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS", "an illegal memory access was encountered"},
    {NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED", "operation not supported"},
};

static struct Error described(int number) {
    for (size_t i = 0; i < LENGTH(errors); i++)
        if (errors[i].number == number) return errors[i];
    return (struct Error){number, "CUDA_ERROR_UNKNOWN", "unknown error"};
}

const char *cudaGetErrorName(int number) { return described(number).name; }
const char *cudaGetErrorString(int number) { return described(number).text; }
int cuGetErrorName(int number, const char **out) { return *out = cudaGetErrorName(number), OK; }
int cuGetErrorString(int number, const char **out) { return *out = cudaGetErrorString(number), OK; }
