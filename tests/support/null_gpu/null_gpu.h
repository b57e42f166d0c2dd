/* What the parts of the null GPU share. `__init__.py` lists its settings.
 *
 * Every parameter that a function does not read is left out of its definition, if it comes last.
 * The numbers here are those of NVIDIA's public interfaces.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "../standins/settings.h"

/* The driver and the runtime number these alike. */
enum {
    OK = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    NO_KERNEL_IMAGE = 209,
    NOT_FOUND = 500,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700,
    NOT_SUPPORTED = 801,
};

#define MOST_CARDS 8
#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define ALSO(name, original) extern __typeof__(original) name __attribute__((alias(#original)))
#define CREATES(name) int name(void **handle) { return *handle = calloc(1, 256), OK; }
#define INTERNAL __attribute__((visibility("hidden")))

/* cards.c: a device is a card's number among the visible ones. */
typedef struct { int device; } Context;
INTERNAL int device_count(void);
INTERNAL int card_of(int device);
INTERNAL int current_device(void);
INTERNAL Context *context_of(int device);
INTERNAL size_t card_bytes(void);
int cuDeviceGetAttribute(int *out, int attribute);
int cuCtxSetCurrent(Context *context);

/* clock.c: a mark is a place in the device's queue. Times are in nanoseconds. */
typedef struct { uint64_t done_at, work; } Mark;
INTERNAL uint64_t now(void);
INTERNAL Mark enqueue(uint64_t cost);
INTERNAL int synchronize(void);

/* python_clock.c */
INTERNAL bool is_clock_made_up(void);
INTERNAL void take_over_python_clock(void);

/* memory.c: the device that an address is on, or -1 for the host. */
INTERNAL int owner(const char *address);

/* contents.c */
INTERNAL void store(void *address, const void *value, size_t size);

/* launches.c */
INTERNAL int launch(const char *kernel);
INTERNAL int sticky_error(void);
INTERNAL void record(const char *event, const char *detail);

/* graphs.c: tells whether the kernel has gone into a graph, to be launched later. */
INTERNAL bool capture(const char *kernel);

/* cupti.c */
INTERNAL void trace_launch(const char *kernel, uint64_t start, uint64_t end);

/* versions.c: cuDNN 8.9.7 is 8907, and 9.3.0 is 90300. */
INTERNAL size_t cudnn_version(void);

/* kernel_names.c */
typedef enum { FP32, FP16, BF16 } Precision;
INTERNAL int launch_product(Precision precision);
INTERNAL int launch_convolution(const char *pass, Precision precision, bool is_depthwise);

/* cudnn.c */
typedef struct { int data_type, rank, sizes[8]; } Tensor;  /* a filter too */
#define LAUNCHES(name, kernel) int name(void) { return cudnn_status(launch("null_cudnn_" kernel)); }
INTERNAL Precision cudnn_precision(int data_type);
INTERNAL size_t scratch_bytes(void);
INTERNAL int cudnn_status(int error);
