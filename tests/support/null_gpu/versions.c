/* The versions that the libraries report. They follow the ones that the framework loaded. */
#include "null_gpu.h"

#include <dlfcn.h>

/* If NVIDIA's own library is loaded under this name, its function. */
static void *real(void *library, const char *function) {
    Dl_info theirs, ours;
    void *found = dlsym(library, function);
    dladdr(real, &ours);
    return found && dladdr(found, &theirs) && theirs.dli_fbase != ours.dli_fbase ? found : NULL;
}

static void *loaded(const char *name) { return dlopen(name, RTLD_LAZY | RTLD_NOLOAD); }

size_t cudnn_version(void) {
    static const struct { const char *name; size_t usual; } majors[] = {
        {"libcudnn.so.9", 91002}, {"libcudnn.so.8", 8907}, {"libcudnn.so.7", 7605},
    };
    static size_t version;
    if (!version) version = atoi(setting("STANDIN_CUDNN", "0"));
    for (size_t i = 0; !version && i < LENGTH(majors); i++) {
        void *library = loaded(majors[i].name);
        if (!library) continue;
        size_t (*ask)(void) = real(library, "cudnnGetVersion");
        version = ask ? ask() : majors[i].usual;
    }
    return version;
}

size_t cudnnGetVersion(void) { return cudnn_version(); }

int cudnnGetProperty(int property, int *out) {
    int version = cudnn_version(), major_step = version < 90000 ? 1000 : 10000;
    int parts[] = {version / major_step, version % major_step / 100, version % 100};
    return *out = parts[property], OK;
}

size_t cudnnGetCudartVersion(void) {
    return loaded("libcudart.so.10.1") ? 10010 : loaded("libcudart.so.11.0") ? 11080 : 12090;
}
ALSO(cublasGetCudartVersion, cudnnGetCudartVersion);

int cudaRuntimeGetVersion(int *out) { return *out = cudnnGetCudartVersion(), OK; }
