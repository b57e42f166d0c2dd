/* libnvidia-ml.so.1 for a host with no GPU. */
#include <string.h>
#include <unistd.h>

#include "settings.h"

#define OK 0
#define NOT_FOUND 6
#define TOO_SMALL 7

int nvmlInitWithFlags(unsigned flags) { return atoi(setting("STANDIN_INIT_ERROR", "0")); }
int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
int nvmlShutdown(void) { return OK; }

int nvmlSystemGetDriverVersion(char *out, unsigned size) {
    return snprintf(out, size, "%s", setting("STANDIN_DRIVER", "535.104.05")), OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, size_t *out) {
    return *out = index + 1, index < (unsigned)atoi(setting("STANDIN_COUNT", "2")) ? OK : NOT_FOUND;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, size_t *out) {
    return *out = atoi(strrchr(uuid, '-') + 1) + 1, OK;
}

int nvmlDeviceGetName(size_t device, char *out, unsigned size) {
    return snprintf(out, size, "%s", NAME), OK;
}

int nvmlDeviceGetUUID(size_t device, char *out, unsigned size) {
    return snprintf(out, size, "GPU-stand-in-%zu", device - 1), OK;
}

int nvmlDeviceGetCudaComputeCapability(size_t device, int *major, int *minor) {
    return *major = MAJOR, *minor = MINOR, OK;
}

int nvmlDeviceGetComputeMode(size_t device, int *out) {
    return *out = atoi(setting("STANDIN_COMPUTE_MODE", "0")), OK;
}

int nvmlDeviceGetMemoryInfo(size_t device, unsigned long long out[3]) {
    out[0] = out[1] = (unsigned long long)atoi(setting("STANDIN_GIB", "40")) << 30;
    return out[2] = 0, OK;
}

/* The reasons hold for as long as the file STANDIN_WHILE is there, if one is named. */
static unsigned long long reasons(void) {
    return access(setting("STANDIN_WHILE", "/"), F_OK) ? 0 : atoi(setting("STANDIN_REASONS", "0"));
}

/* It has only the old name of this call, as drivers before 535 do. */
int nvmlDeviceGetCurrentClocksThrottleReasons(size_t device, unsigned long long *out) {
    return *out = reasons(), OK;
}

int nvmlDeviceGetClockInfo(size_t device, int kind, unsigned *out) {
    return *out = reasons() ? 705 : 1410, OK;
}

int nvmlDeviceGetMaxClockInfo(size_t device, int kind, unsigned *out) { return *out = 1410, OK; }
int nvmlDeviceGetUtilizationRates(size_t device, unsigned out[2]) { return out[0] = 35, OK; }

/* The processes whose ids are in the file STANDIN_PROCESSES. */
int nvmlDeviceGetComputeRunningProcesses_v3(size_t device, unsigned *count, unsigned *out) {
    FILE *file = fopen(setting("STANDIN_PROCESSES", "/dev/null"), "r");
    unsigned room = out ? *count : 0, pid;
    for (*count = 0; file && fscanf(file, "%u", &pid) == 1; ++*count)
        if (*count < room) out[*count * 6] = pid;  /* an entry has 24 bytes */
    if (file) fclose(file);
    return *count > room ? TOO_SMALL : OK;
}
