/* What is read back from the device.
 *
 * Shapes, flags and counters must survive the trip. But no kernel writes its result, and whatever
 * was there before would be a wild index or a loss that is not finite. So a value is given back
 * only if one of just that size was stored at just that address. All else reads as zeros.
 */
#include "null_gpu.h"

#include <search.h>

#define LARGEST_VALUE 4096

typedef struct { const void *address; size_t size; void *bytes; } Value;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *values;

static int by_address(const void *a, const void *b) {
    const void *first = ((Value *)a)->address, *second = ((Value *)b)->address;
    return (first > second) - (first < second);
}

static Value *value_at(const void *address) {
    Value *added = malloc(sizeof *added);
    *added = (Value){address, 0, NULL};
    Value *found = *(Value **)tsearch(added, &values, by_address);
    if (found != added) free(added);
    return found;
}

/* Without bytes, the place reads as zeros. */
void store(void *address, const void *bytes, size_t size) {
    void *copy = bytes && size <= LARGEST_VALUE ? memcpy(malloc(size), bytes, size) : NULL;
    pthread_mutex_lock(&lock);
    Value *value = value_at(address);
    free(value->bytes);
    *value = (Value){address, size, copy};
    pthread_mutex_unlock(&lock);
}

static void load(void *to, const void *address, size_t size) {
    pthread_mutex_lock(&lock);
    Value *value = value_at(address);
    if (value->bytes && value->size == size) memcpy(to, value->bytes, size);
    else memset(to, 0, size);
    pthread_mutex_unlock(&lock);
}

int cuMemcpyAsync(void *to, const void *from, size_t size) {
    char passing[LARGEST_VALUE];
    bool is_from_host = owner(from) < 0, is_to_host = owner(to) < 0;
    if (is_from_host && is_to_host) memmove(to, from, size);
    else if (is_from_host) store(to, from, size);
    else if (is_to_host) load(to, from, size);
    else if (size > LARGEST_VALUE) store(to, NULL, size);
    else load(passing, from, size), store(to, passing, size);
    return sticky_error();
}
ALSO(cuMemcpyHtoDAsync_v2, cuMemcpyAsync);
ALSO(cuMemcpyDtoHAsync_v2, cuMemcpyAsync);
ALSO(cuMemcpyDtoDAsync_v2, cuMemcpyAsync);
ALSO(cudaMemcpyAsync, cuMemcpyAsync);

int cuMemcpy(void *to, const void *from, size_t size) {
    return synchronize() ?: cuMemcpyAsync(to, from, size);
}
ALSO(cuMemcpyHtoD_v2, cuMemcpy);
ALSO(cuMemcpyDtoH_v2, cuMemcpy);
ALSO(cuMemcpyDtoD_v2, cuMemcpy);
ALSO(cudaMemcpy, cuMemcpy);

/* Whatever the pattern, it reads as zeros. */
int cuMemsetD8_v2(void *to) { return store(to, NULL, 0), sticky_error(); }
ALSO(cuMemsetD8Async, cuMemsetD8_v2);
ALSO(cuMemsetD32_v2, cuMemsetD8_v2);
ALSO(cuMemsetD32Async, cuMemsetD8_v2);
ALSO(cudaMemset, cuMemsetD8_v2);
ALSO(cudaMemsetAsync, cuMemsetD8_v2);
