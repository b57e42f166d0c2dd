/* cuDNN's graph interface, which frameworks use from cuDNN 8 on.
 *
 * Everything there is a descriptor with attributes. The heuristics offer two engines for any
 * graph, and the second one needs scratch space.
 */
#include "null_gpu.h"

enum { DATA_GRADIENT = 12, FILTER_GRADIENT = 11, FORWARD = 10 };  /* kinds of descriptor */
enum { INT64 = 3, DESCRIPTOR = 15 };                              /* types of attribute */
enum {
    HEURISTICS_GRAPH = 201,
    HEURISTICS_RESULTS = 202,
    CONFIGURATION_ENGINE = 300,
    PLAN_CONFIGURATION = 401,
    PLAN_WORKSPACE = 402,
    GRAPH_OPERATIONS = 801,
    GRAPH_ENGINE_COUNT = 802,
    TENSOR_DATA_TYPE = 901,
    TENSOR_SIZES = 902,
    ENGINE_GRAPH = 1300,
    ENGINE_INDEX = 1301,
};
/* Where each kind of convolution keeps its filter, and its input. */
static const struct { int kind, filter, input; const char *pass; } convolutions[] = {
    {FORWARD, 703, 704, "fprop"},
    {DATA_GRADIENT, 709, 710, "dgrad"},
    {FILTER_GRADIENT, 715, 716, "wgrad"},
};

#define ENGINES 2

/* A descriptor keeps what it needs of those that it is given, since they may be destroyed first. */
typedef struct {
    int kind;
    int64_t engine, channels;
    const char *pass;  /* NULL unless there is a convolution in it */
    Precision precision;
    int64_t filter_channels, input_channels;
} Descriptor;

int cudnnBackendCreateDescriptor(int kind, Descriptor **out) {
    return *out = calloc(1, sizeof(Descriptor)), (*out)->kind = kind, OK;
}

int cudnnBackendDestroyDescriptor(Descriptor *descriptor) { return free(descriptor), OK; }

static void inherit(Descriptor *heir, const Descriptor *from) {
    int kind = heir->kind;
    *heir = *from;
    heir->kind = kind;
}

static void set_operand(Descriptor *operation, int attribute, const Descriptor *tensor) {
    for (size_t i = 0; i < LENGTH(convolutions); i++) {
        if (convolutions[i].kind != operation->kind) continue;
        operation->pass = convolutions[i].pass;
        if (attribute == convolutions[i].input) operation->input_channels = tensor->channels;
        if (attribute == convolutions[i].filter) {
            operation->filter_channels = tensor->channels;
            operation->precision = tensor->precision;
        }
    }
}

int cudnnBackendSetAttribute(Descriptor *descriptor, int attribute, int type, int64_t count, void *values) {
    Descriptor **given = values;
    switch (attribute) {
    case TENSOR_DATA_TYPE: descriptor->precision = cudnn_precision(*(int *)values); break;
    case TENSOR_SIZES: descriptor->channels = ((int64_t *)values)[count > 1 ? 1 : 0]; break;
    case ENGINE_INDEX: descriptor->engine = *(int64_t *)values; break;
    case GRAPH_OPERATIONS:
        for (int64_t i = 0; i < count; i++)
            if (given[i]->pass) inherit(descriptor, given[i]);
        break;
    case HEURISTICS_GRAPH: case ENGINE_GRAPH: case CONFIGURATION_ENGINE: case PLAN_CONFIGURATION:
        inherit(descriptor, given[0]);
        break;
    default:
        if (type == DESCRIPTOR && count) set_operand(descriptor, attribute, given[0]);
    }
    return OK;
}

int cudnnBackendGetAttribute(Descriptor *descriptor, int attribute, int type, int64_t room,
                             int64_t *count, void *values) {
    Descriptor **wanted = values;
    int64_t found = 1, number = 0;
    switch (attribute) {
    case HEURISTICS_RESULTS:
        found = room && room < ENGINES ? room : ENGINES;
        for (int64_t i = 0; room && i < found; i++) inherit(wanted[i], descriptor), wanted[i]->engine = i;
        break;
    case ENGINE_GRAPH: case CONFIGURATION_ENGINE: case PLAN_CONFIGURATION:
        if (room) inherit(wanted[0], descriptor);
        break;
    case GRAPH_ENGINE_COUNT: number = ENGINES; break;
    case ENGINE_INDEX: number = descriptor->engine; break;
    case PLAN_WORKSPACE: number = descriptor->engine ? scratch_bytes() : 0; break;
    default: found = 0;  /* no notes and no knobs */
    }
    if (type == INT64 && room) *(int64_t *)values = number;
    if (count) *count = found;
    return OK;
}

int cudnnBackendExecute(void *handle, Descriptor *plan) {
    if (!plan->pass) return cudnn_status(launch("null_cudnn_graph"));
    bool is_depthwise = plan->filter_channels < plan->input_channels;
    return cudnn_status(launch_convolution(plan->pass, plan->precision, is_depthwise));
}
