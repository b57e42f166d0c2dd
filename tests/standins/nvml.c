/* libnvidia-ml.so.1 for a host with no GPU. STANDIN_* variables say what it reports. */
#include <stdio.h>
#include <stdlib.h>

#define OK 0
#define NOT_FOUND 6

static const char *setting(const char *name, const char *usual) {
    return getenv(name) ? getenv(name) : usual;
}

int nvmlInitWithFlags(unsigned flags) { return atoi(setting("STANDIN_INIT_ERROR", "0")); }
int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
int nvmlShutdown(void) { return OK; }

int nvmlSystemGetDriverVersion(char *out, unsigned size) {
    return snprintf(out, size, "%s", setting("STANDIN_DRIVER", "535.104.05")), OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, size_t *out) {
    return *out = index + 1, index < 2 ? OK : NOT_FOUND;
}

int nvmlDeviceGetName(size_t device, char *out, unsigned size) {
    return snprintf(out, size, "Stand-in A100"), OK;
}

int nvmlDeviceGetUUID(size_t device, char *out, unsigned size) {
    return snprintf(out, size, "GPU-stand-in-%zu", device - 1), OK;
}

int nvmlDeviceGetCudaComputeCapability(size_t device, int *major, int *minor) {
    return *major = 8, *minor = 0, OK;
}

int nvmlDeviceGetComputeMode(size_t device, int *out) {
    return *out = atoi(setting("STANDIN_COMPUTE_MODE", "0")), OK;
}

int nvmlDeviceGetMemoryInfo(size_t device, unsigned long long out[3]) {
    out[0] = out[1] = (unsigned long long)atoi(setting("STANDIN_GIB", "40")) << 30;
    return out[2] = 0, OK;
}
