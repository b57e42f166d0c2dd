/* Device memory: address space that is counted against the card, and costs the host little. */
#include "null_gpu.h"

#include <sys/mman.h>

typedef struct Allocation {
    char *start;
    size_t size;
    int device;
    struct Allocation *next;
} Allocation;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Allocation *allocations;
static size_t used[MOST_CARDS];

static void *pages(size_t size) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    void *start = mmap(NULL, size ?: 1, PROT_READ | PROT_WRITE, flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static void record_use(int device) {
    char bytes[24];
    snprintf(bytes, sizeof bytes, "%zu", used[device]);
    record("holds", bytes);
}

int cuMemAlloc_v2(void **out, size_t size) {
    int device = current_device();
    if (sticky_error()) return sticky_error();
    pthread_mutex_lock(&lock);
    *out = used[device] + size <= card_bytes() ? pages(size) : NULL;
    if (*out) {
        Allocation *added = malloc(sizeof *added);
        *added = (Allocation){*out, size, device, allocations};
        allocations = added;
        used[device] += size;
        record_use(device);
    }
    pthread_mutex_unlock(&lock);
    return *out ? OK : OUT_OF_MEMORY;
}
ALSO(cudaMalloc, cuMemAlloc_v2);

int cuMemFree_v2(void *start) {
    pthread_mutex_lock(&lock);
    Allocation **link = &allocations;
    while (*link && (*link)->start != start) link = &(*link)->next;
    Allocation *found = *link;
    if (found) {
        *link = found->next;
        used[found->device] -= found->size;
        record_use(found->device);
        munmap(found->start, found->size);
        free(found);
    }
    pthread_mutex_unlock(&lock);
    return OK;
}
ALSO(cudaFree, cuMemFree_v2);

/* Recent XLA reserves addresses, and maps memory into all of them. The reservation counts here. */
ALSO(cuMemAddressReserve, cuMemAlloc_v2);
ALSO(cuMemAddressFree, cuMemFree_v2);
int cuMemGetAllocationGranularity(size_t *out) { return *out = 2 << 20, OK; }
int cuMemCreate(uint64_t *handle) { return *handle = 1, OK; }

int owner(const char *address) {
    int device = -1;
    pthread_mutex_lock(&lock);
    for (Allocation *each = allocations; each; each = each->next)
        if (address >= each->start && address < each->start + each->size) device = each->device;
    pthread_mutex_unlock(&lock);
    return device;
}

int cuMemGetInfo_v2(size_t *spare, size_t *total) {
    return *total = card_bytes(), *spare = *total - used[current_device()], OK;
}
ALSO(cudaMemGetInfo, cuMemGetInfo_v2);

int cuMemHostAlloc(void **out, size_t size) { return (*out = pages(size)) ? OK : OUT_OF_MEMORY; }
ALSO(cudaHostAlloc, cuMemHostAlloc);
ALSO(cudaMallocHost, cuMemHostAlloc);

int cuPointerGetAttribute(void *out, int attribute, void *address) {
    enum { CONTEXT = 1, MEMORY_TYPE = 2, ON_HOST = 1, ON_DEVICE = 2 };
    int device = owner(address);
    if (attribute == CONTEXT) *(Context **)out = context_of(device < 0 ? current_device() : device);
    else if (attribute == MEMORY_TYPE) *(int *)out = device < 0 ? ON_HOST : ON_DEVICE;
    else *(int *)out = device < 0 ? 0 : device;
    return OK;
}

int cudaPointerGetAttributes(int *out, void *address) {
    enum { UNREGISTERED = 0, ON_DEVICE = 2 };
    int device = owner(address);
    return out[0] = device < 0 ? UNREGISTERED : ON_DEVICE, out[1] = device, OK;
}
