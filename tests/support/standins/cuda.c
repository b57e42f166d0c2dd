/* libcuda.so.1 for a host with no GPU. It reports one device, and cannot run a kernel. */
#include <string.h>

#include "settings.h"

#define OK 0
#define COPY(text, buffer, size) (strncpy(buffer, text, (size) - 1), buffer[(size) - 1] = 0, OK)

int cuInit(unsigned flags) { return OK; }
int cuDriverGetVersion(int *out) { return *out = 12090, OK; }
int cuDeviceGetCount(int *out) { return *out = 1, OK; }
int cuDeviceGet(int *out, int index) { return *out = index, OK; }
int cuDeviceGetName(char *out, int size, int device) { return COPY(NAME, out, size); }
int cuDeviceGetPCIBusId(char *out, int size, int device) { return COPY("0000:3b:00.0", out, size); }
int cuDeviceTotalMem_v2(size_t *out, int device) { return *out = (size_t)40 << 30, OK; }
int cuGetErrorName(int error, const char **out) { return *out = "STAND_IN", OK; }
int cuGetErrorString(int error, const char **out) { return *out = "not a real GPU", OK; }

int cuDeviceComputeCapability(int *major, int *minor, int device) {
    return *major = MAJOR, *minor = MINOR, OK;
}

int cuDeviceGetAttribute(int *out, int which, int device) {
    /* 75 and 76 are the compute capability. Any ample number does for the rest. */
    return *out = which == 75 ? MAJOR : which == 76 ? MINOR : 128, OK;
}
