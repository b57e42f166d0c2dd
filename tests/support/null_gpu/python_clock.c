/* With STANDIN_CLOCK=made-up, nothing sleeps, and Python's `perf_counter` moves only when the host
 * has waited for kernels. What is then timed is their cost, however busy the machine is.
 */
#include "null_gpu.h"

#include <dlfcn.h>

/* Processes differ by a few thousandths, as the statistics expect some noise. */
static const char replacement[] =
    "def _follow_null_gpu():\n"
    "    import ctypes, os, time\n"
    "    awaited = ctypes.PyDLL('libnullgpu.so').null_gpu_seconds_awaited\n"
    "    awaited.restype = ctypes.c_double\n"
    "    start, rate = time.perf_counter(), 1 + os.getpid() % 7 / 1000\n"
    "    time.perf_counter = lambda: start + rate * awaited()\n"
    "_follow_null_gpu()\n"
    "del _follow_null_gpu\n";

bool is_clock_made_up(void) { return !strcmp(setting("STANDIN_CLOCK", ""), "made-up"); }

static int replace(void *unused) {
    int (*run)(const char *) = dlsym(RTLD_DEFAULT, "PyRun_SimpleString");
    return run(replacement);
}

/* Python's main thread will do it, before its next line. */
static void ask_python(void) {
    int (*ask)(int (*)(void *), void *) = dlsym(RTLD_DEFAULT, "Py_AddPendingCall");
    if (ask && is_clock_made_up()) ask(replace, NULL);
}

void take_over_python_clock(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_python);
}
