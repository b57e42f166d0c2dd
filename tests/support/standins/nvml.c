/* libnvidia-ml.so.1 for a host with no GPU. A handle is a card's number plus 1.
 *
 * With STANDIN_MIG=1, each card has one instance, with a quarter of its memory.
 * With STANDIN_WSL=1, names are not text, and there is no list of processes.
 */
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "settings.h"

#define OK 0
#define INVALID_ARGUMENT 2
#define NOT_SUPPORTED 3
#define NO_PERMISSION 4
#define NOT_FOUND 6
#define TOO_SMALL 7

#define INSTANCE 0x100 /* in the handle of a card's MIG instance */
#define IS_WSL atoi(setting("STANDIN_WSL", "0"))

int nvmlInitWithFlags(unsigned flags) { return atoi(setting("STANDIN_INIT_ERROR", "0")); }
int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
int nvmlShutdown(void) { return OK; }

int nvmlSystemGetDriverVersion(char *out, unsigned size) {
    return snprintf(out, size, "%s", setting("STANDIN_DRIVER", "535.104.05")), OK;
}

int nvmlDeviceGetCount_v2(unsigned *out) { return *out = COUNT, OK; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, size_t *out) {
    return *out = index + 1, index < COUNT ? OK : NOT_FOUND;
}

/* A card goes by "GPU-stand-in-N", and by the 16 bytes that cuDeviceGetUuid gives for it. */
int nvmlDeviceGetHandleByUUID(const char *uuid, size_t *out) {
    unsigned card, is_instance = !strncmp(uuid, "MIG-", 4), marked = is_instance;
    int is_read = sscanf(uuid + 4, "stand-in-%u", &card) == 1 ||
                  sscanf(uuid + 4, "%*8x-%*4x-%*4x-%*4x-%*8x%2x%2x", &marked, &card) == 2;
    if (!is_read || card >= COUNT || marked != is_instance || is_instance > HAS_MIG) return NOT_FOUND;
    return *out = (card + 1) | (is_instance ? INSTANCE : 0), OK;
}

int nvmlDeviceGetMigMode(size_t device, unsigned *current, unsigned *pending) {
    return *current = *pending = HAS_MIG, device & INSTANCE ? INVALID_ARGUMENT : OK;
}

int nvmlDeviceIsMigDeviceHandle(size_t device, unsigned *out) {
    return *out = (device & INSTANCE) != 0, OK;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(size_t device, size_t *out) {
    return *out = device & ~INSTANCE, OK;
}

int nvmlDeviceGetName(size_t device, char *out, unsigned size) {
    if (IS_WSL) return snprintf(out, size, "\xf8\x95\xa0\x81\x8e"), OK;
    return snprintf(out, size, "%s%s", NAME, device & INSTANCE ? " MIG 2g" : ""), OK;
}

int nvmlDeviceGetUUID(size_t device, char *out, unsigned size) {
    const char *kind = device & INSTANCE ? "MIG" : "GPU";
    return snprintf(out, size, "%s-stand-in-%zu", kind, (device & ~INSTANCE) - 1), OK;
}

int nvmlDeviceGetCudaComputeCapability(size_t device, int *major, int *minor) {
    return *major = MAJOR, *minor = MINOR, device & INSTANCE ? INVALID_ARGUMENT : OK;
}

int nvmlDeviceGetComputeMode(size_t device, int *out) {
    return *out = atoi(setting("STANDIN_COMPUTE_MODE", "0")), OK;
}

int nvmlDeviceGetMemoryInfo(size_t device, unsigned long long out[3]) {
    out[0] = out[1] = (unsigned long long)atoi(setting("STANDIN_GIB", "40")) << 30;
    if (device & INSTANCE) out[0] = out[1] /= 4;
    return out[2] = 0, HAS_MIG && !(device & INSTANCE) ? NO_PERMISSION : OK;
}

/* The reasons hold for as long as the file STANDIN_WHILE is there, if one is named. */
static unsigned long long reasons(void) {
    return access(setting("STANDIN_WHILE", "/"), F_OK) ? 0 : atoi(setting("STANDIN_REASONS", "0"));
}

/* It has only the old name of this call, as drivers before 535 do. */
int nvmlDeviceGetCurrentClocksThrottleReasons(size_t device, unsigned long long *out) {
    return *out = reasons(), device & INSTANCE ? INVALID_ARGUMENT : OK;
}

int nvmlDeviceGetClockInfo(size_t device, int kind, unsigned *out) {
    return *out = reasons() ? 705 : atoi(setting("STANDIN_CLOCK", "1410")), OK;
}

int nvmlDeviceGetMaxClockInfo(size_t device, int kind, unsigned *out) { return *out = 1410, OK; }

/* Work shows for a while after it has ended: here, after the file STANDIN_WORKED was touched. */
int nvmlDeviceGetUtilizationRates(size_t device, unsigned out[2]) {
    struct stat file;
    int shows = !stat(setting("STANDIN_WORKED", ""), &file) && time(NULL) - file.st_mtime < 2;
    out[0] = shows ? 100 : atoi(setting("STANDIN_UTILISATION", "0"));
    return HAS_MIG ? NOT_SUPPORTED : OK;
}

/* The processes whose ids are in the file STANDIN_PROCESSES. */
int nvmlDeviceGetComputeRunningProcesses_v3(size_t device, unsigned *count, unsigned *out) {
    if (IS_WSL) return NOT_SUPPORTED;
    FILE *file = fopen(setting("STANDIN_PROCESSES", "/dev/null"), "r");
    unsigned room = out ? *count : 0, pid;
    for (*count = 0; file && fscanf(file, "%u", &pid) == 1; ++*count)
        if (*count < room) out[*count * 6] = pid;  /* an entry has 24 bytes */
    if (file) fclose(file);
    return *count > room ? TOO_SMALL : OK;
}

/* PyTorch wants these before it reports that memory has run out. */
int nvmlDeviceGetHandleByPciBusId_v2(const char *bus, size_t *out) { return *out = 1, OK; }
int nvmlDeviceGetComputeRunningProcesses(size_t device, unsigned *count) { return *count = 0, OK; }
int nvmlDeviceGetNvLinkRemoteDeviceType(void) { return NOT_SUPPORTED; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(void) { return NOT_SUPPORTED; }
