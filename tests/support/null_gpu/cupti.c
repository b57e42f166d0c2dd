/* CUPTI, as far as the profilers of TensorFlow and PyTorch need it to list kernels by op. */
#include "null_gpu.h"

#include <unistd.h>

enum { NO_MORE_RECORDS = 12, NOT_PERMITTED = 35 };
enum { SERIAL_KERNEL = 3, RUNTIME_CALL = 5, KERNEL = 10, CORRELATION = 39, KINDS = 128 };
enum { DRIVER_DOMAIN = 1, DRIVER_LAUNCH = 307, RUNTIME_LAUNCH = 211 };

/* Records all have one size here. Only the fields that are filled in have names. */
typedef union {
    int kind;
    struct {
        int kind, unused[3];
        uint64_t start, end, completed;
        int device, context, stream, grid[3], block[3], unused_too[4], correlation;
        int64_t grid_id;
        const char *name;
    } kernel;
    struct { int kind, function; uint64_t start, end; int process, thread, correlation; } call;
    struct { int kind, external_kind; uint64_t external; int correlation; } link;
    char bytes[256];
} Record;

typedef struct {
    int is_exit;
    const char *function;
    const void *parameters, *result;
    const char *kernel;
    Context *context;
    int context_id;
    uint64_t *kept;
    int correlation;
} Call;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void (*subscriber)(void *data, int domain, int function, const Call *call);
static void *subscriber_data;
static bool wants_launches, is_enabled[KINDS];
static void (*request_buffer)(Record **buffer, size_t *bytes, size_t *most_records);
static void (*return_buffer)(void *context, int stream, Record *buffer, size_t bytes, size_t filled);
static Record *buffer;
static size_t buffer_bytes, filled;
static int correlations;
/* PyTorch says which of its ops a thread is in. */
static __thread uint64_t external_ids[256];
static __thread int depth;
enum { OP_IDS = 3 };

static int permission(void) { return atoi(setting("STANDIN_CUPTI", "1")) ? OK : NOT_PERMITTED; }

static void hand_over(void) {
    if (buffer) return_buffer(NULL, 0, buffer, buffer_bytes, filled * sizeof(Record));
    buffer = NULL, filled = 0;
}

static void add(Record record) {
    if (!is_enabled[record.kind] || !request_buffer) return;
    size_t most_records;
    pthread_mutex_lock(&lock);
    if ((filled + 1) * sizeof record > buffer_bytes) hand_over();
    if (!buffer) request_buffer(&buffer, &buffer_bytes, &most_records);
    if (buffer) buffer[filled++] = record;
    pthread_mutex_unlock(&lock);
}

static void tell_subscriber(const char *kernel, int correlation) {
    static const char parameters[128];
    uint64_t kept = 0;
    int result = OK;
    Call call = {0, "cuLaunchKernel", parameters, &result, kernel, context_of(current_device()), 1, &kept, correlation};
    for (; call.is_exit < 2; call.is_exit++) subscriber(subscriber_data, DRIVER_DOMAIN, DRIVER_LAUNCH, &call);
}

void trace_launch(const char *kernel, uint64_t start, uint64_t end) {
    int correlation = __atomic_add_fetch(&correlations, 1, __ATOMIC_RELAXED);
    if (subscriber && wants_launches) tell_subscriber(kernel, correlation);
    int kind = is_enabled[KERNEL] ? KERNEL : SERIAL_KERNEL;
    if (!is_enabled[kind]) return;
    Record link = {.bytes = {0}}, call = link, run = link;
    if (depth) {
        link.link = (typeof(link.link)){CORRELATION, OP_IDS, external_ids[depth - 1], correlation};
        add(link);
    }
    call.call = (typeof(call.call)){RUNTIME_CALL, RUNTIME_LAUNCH, now(), now(), getpid(), pthread_self(), correlation};
    add(call);
    run.kernel = (typeof(run.kernel)){
        .kind = kind, .start = start, .end = end, .device = current_device(), .context = 1, .stream = 7,
        .grid = {1, 1, 1}, .block = {32, 1, 1}, .correlation = correlation, .name = strdup(kernel),
    };
    add(run);
}

int cuptiSubscribe(void **handle, void *callback, void *data) {
    if (permission()) return permission();
    return subscriber = callback, subscriber_data = data, *handle = &subscriber, OK;
}

int cuptiUnsubscribe(void) { return subscriber = NULL, wants_launches = false, OK; }

int cuptiEnableDomain(int enable, void *handle, int domain) {
    if (domain == DRIVER_DOMAIN) wants_launches = enable;
    return permission();
}

int cuptiEnableCallback(int enable, void *handle, int domain, int function) {
    return function == DRIVER_LAUNCH ? cuptiEnableDomain(enable, handle, domain) : permission();
}

int cuptiActivityRegisterCallbacks(void *request, void *complete) {
    return request_buffer = request, return_buffer = complete, permission();
}

int cuptiActivityEnable(int kind) { return is_enabled[kind] = !permission(), permission(); }
int cuptiActivityDisable(int kind) { return is_enabled[kind] = false, OK; }

int cuptiActivityFlushAll(void) {
    pthread_mutex_lock(&lock);
    hand_over();
    pthread_mutex_unlock(&lock);
    return OK;
}

int cuptiActivityGetNextRecord(Record *records, size_t bytes, Record **record) {
    Record *next = *record ? *record + 1 : records;
    if (next >= records + bytes / sizeof(Record)) return NO_MORE_RECORDS;
    return *record = next, OK;
}

int cuptiActivityPushExternalCorrelationId(int kind, uint64_t id) {
    if (kind == OP_IDS) external_ids[depth++] = id;
    return OK;
}

int cuptiActivityPopExternalCorrelationId(int kind) {
    if (kind == OP_IDS && depth) depth--;
    return OK;
}

int cuptiActivityGetNumDroppedRecords(void *context, int stream, size_t *out) { return *out = 0, OK; }
int cuptiGetTimestamp(uint64_t *out) { return *out = now(), OK; }
int cuptiGetVersion(int *out) { return *out = 18, OK; }
int cuptiGetDeviceId(Context *context, int *out) { return *out = context ? context->device : 0, OK; }
int cuptiGetContextId(Context *context, int *out) { return *out = 1, OK; }
int cuptiGetStreamIdEx(Context *context, void *stream, char per_thread, int *out) { return *out = 7, OK; }

int cuptiGetResultString(int result, const char **out) {
    return *out = result ? "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES" : "CUPTI_SUCCESS", OK;
}
