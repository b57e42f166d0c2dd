/* What is read back from the device.
 *
 * Shapes, flags and counters must survive the trip. But no kernel writes its result, and whatever
 * was there before would be a wild index or a loss that is not finite. So a value is given back
 * only if one of just that size was stored at just that address. All else reads as zeros.
 */
#include "null_gpu.h"

#include <search.h>

#define LARGEST_VALUE 4096

typedef struct { const void *address; size_t size; } Value;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *values;

static int by_address(const void *a, const void *b) {
    const void *first = ((Value *)a)->address, *second = ((Value *)b)->address;
    return (first > second) - (first < second);
}

static Value *value_at(const void *address) {
    Value *added = malloc(sizeof *added);
    *added = (Value){address, 0};
    pthread_mutex_lock(&lock);
    Value *found = *(Value **)tsearch(added, &values, by_address);
    pthread_mutex_unlock(&lock);
    if (found != added) free(added);
    return found;
}

/* Without a value, the place reads as zeros. */
void store(void *address, const void *value, size_t size) {
    bool is_kept = value && size <= LARGEST_VALUE;
    if (is_kept) memmove(address, value, size);
    value_at(address)->size = is_kept ? size : 0;
}

int cuMemcpyAsync(void *to, const void *from, size_t size) {
    bool is_known = owner(from) < 0 || value_at(from)->size == size;
    if (owner(to) >= 0) store(to, is_known ? from : NULL, size);
    else if (is_known) memmove(to, from, size);
    else memset(to, 0, size);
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
