/* The device's time. All streams share one queue: a launch joins it, and a wait sleeps it off. */
#include "null_gpu.h"

#include <time.h>

#define SECOND 1000000000

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Mark end_of_queue;
static uint64_t work_awaited;

uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    return (uint64_t)time.tv_sec * SECOND + time.tv_nsec;
}

Mark enqueue(uint64_t cost) {
    uint64_t delay = cost && !is_clock_made_up() ? cost : 0;
    pthread_mutex_lock(&lock);
    uint64_t time = now();
    if (end_of_queue.done_at < time) end_of_queue.done_at = time;
    end_of_queue.done_at += delay;
    end_of_queue.work += cost;
    Mark mark = end_of_queue;
    pthread_mutex_unlock(&lock);
    return mark;
}

static int wait_for(Mark mark) {
    struct timespec until = {mark.done_at / SECOND, mark.done_at % SECOND};
    while (now() < mark.done_at) clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL);
    pthread_mutex_lock(&lock);
    if (work_awaited < mark.work) work_awaited = mark.work;
    pthread_mutex_unlock(&lock);
    return sticky_error();
}

static int query(Mark mark) { return now() < mark.done_at ? NOT_READY : wait_for(mark); }
int synchronize(void) { return wait_for(enqueue(0)); }

/* The cost of the kernels that the host has seen finish: a clock that no load can disturb. */
double null_gpu_seconds_awaited(void) { return (double)work_awaited / SECOND; }

int cuCtxSynchronize(void) { return synchronize(); }
int cuStreamQuery(void) { return query(enqueue(0)); }
ALSO(cuStreamSynchronize, cuCtxSynchronize);
ALSO(cudaStreamSynchronize, cuCtxSynchronize);
ALSO(cudaDeviceSynchronize, cuCtxSynchronize);
ALSO(cudaStreamQuery, cuStreamQuery);

CREATES(cuStreamCreate)
CREATES(cuStreamCreateWithPriority)
CREATES(cudaStreamCreate)
CREATES(cudaStreamCreateWithFlags)
CREATES(cudaStreamCreateWithPriority)

int cuCtxGetStreamPriorityRange(int *least, int *greatest) { return *least = 0, *greatest = -5, OK; }
ALSO(cudaDeviceGetStreamPriorityRange, cuCtxGetStreamPriorityRange);

int cuLaunchHostFunc(void *stream, void (*function)(void *), void *data) {
    int error = synchronize();
    return function(data), error;
}
ALSO(cudaLaunchHostFunc, cuLaunchHostFunc);

int cuStreamAddCallback(void *stream, void (*callback)(void *, int, void *), void *data) {
    return callback(stream, synchronize(), data), OK;
}

int cuEventCreate(Mark **event) { return *event = calloc(1, sizeof(Mark)), OK; }
int cuEventDestroy_v2(Mark *event) { return free(event), OK; }
int cuEventRecord(Mark *event) { return *event = enqueue(0), OK; }
int cuEventQuery(Mark *event) { return query(*event); }
int cuEventSynchronize(Mark *event) { return wait_for(*event); }
ALSO(cudaEventCreate, cuEventCreate);
ALSO(cudaEventCreateWithFlags, cuEventCreate);
ALSO(cudaEventDestroy, cuEventDestroy_v2);
ALSO(cudaEventRecord, cuEventRecord);
ALSO(cudaEventRecordWithFlags, cuEventRecord);
ALSO(cudaEventQuery, cuEventQuery);
ALSO(cudaEventSynchronize, cuEventSynchronize);

/* Only the kernels count, so that autotuning always chooses the same. It rejects a zero. */
int cuEventElapsedTime(float *milliseconds, Mark *start, Mark *end) {
    return *milliseconds = (end->work - start->work ?: 1000) / 1e6, query(*end);
}
ALSO(cuEventElapsedTime_v2, cuEventElapsedTime);
ALSO(cudaEventElapsedTime, cuEventElapsedTime);
