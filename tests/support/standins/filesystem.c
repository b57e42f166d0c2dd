/* Preloaded, this makes every folder behave as on a cluster's file system.
 *
 * STANDIN_LINK     the errno that link() fails with, or "symlink" to make one in its place
 * STANDIN_FLOCK    the errno that flock() fails with. With 0 it succeeds and excludes nobody,
 *                  which is how a lock that is local to a node looks from another node
 * STANDIN_MOUNTS   a file that is read in place of the mount table
 *
 * Failures are set with seccomp, since programs written in Rust may call the kernel directly.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void answer(unsigned call, const char *error) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | atoi(error)),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        abort();
}

static int makes_symlinks(void) {
    const char *link = getenv("STANDIN_LINK");
    return link && !strcmp(link, "symlink");
}

__attribute__((constructor)) static void start(void) {
    const char *link = getenv("STANDIN_LINK"), *flock = getenv("STANDIN_FLOCK");
    if (link && !makes_symlinks()) {
        answer(SYS_link, link);
        answer(SYS_linkat, link);
    }
    if (flock)
        answer(SYS_flock, flock);
}

int linkat(int from, const char *old, int to, const char *new, int flags) {
    if (makes_symlinks())
        return symlinkat(old, to, new);
    return syscall(SYS_linkat, from, old, to, new, flags);
}

int link(const char *old, const char *new) {
    return linkat(AT_FDCWD, old, AT_FDCWD, new, 0);
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    const char *mounts = getenv("STANDIN_MOUNTS");
    if (mounts && !strcmp(path, "/proc/self/mounts"))
        path = mounts;
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}
