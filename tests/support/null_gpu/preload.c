/* Preloaded, this puts the null GPU in front of the CUDA libraries that a stack brings along.
 *
 * What a framework links against is replaced by the preloading itself. What it opens by name is
 * replaced here. The stack's library is still loaded, so a missing one is still missed.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fnmatch.h>
#include <stddef.h>

#define REPLACED "libcu@(dart|blas|blasLt|dnn|fft|rand|solver|sparse|pti).so*"

void *dlopen(const char *name, int flags) {
    void *(*open)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    if (name && !(flags & RTLD_NOLOAD) && !fnmatch(REPLACED, name, FNM_EXTMATCH))
        return open(name, flags) ? open("libnullgpu.so", flags) : NULL;
    /* The loader searches the caller's own paths, so this must be compiled as a jump. */
    return open(name, flags);
}
