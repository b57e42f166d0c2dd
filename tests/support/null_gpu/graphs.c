/* CUDA graphs, in which XLA sends its kernels. A graph is a list of their names, in no order. */
#include "null_gpu.h"

typedef struct Node { const char *kernel; struct Node *next; } Node;
typedef struct { Node *nodes; size_t count; } Graph;

static __thread Graph *capturing;

static Node *add(Graph *graph, const char *kernel) {
    Node *node = malloc(sizeof *node);
    *node = (Node){strdup(kernel), graph->nodes};
    graph->count++;
    return graph->nodes = node;
}

bool capture(const char *kernel) { return capturing && add(capturing, kernel); }

int cuGraphCreate(Graph **out) { return *out = calloc(1, sizeof(Graph)), OK; }
int cuStreamBeginCapture_v2(void) { return cuGraphCreate(&capturing); }
int cuStreamBeginCaptureToGraph(void *stream, Graph *graph) { return capturing = graph, OK; }
int cuStreamEndCapture(void *stream, Graph **out) { return *out = capturing, capturing = NULL, OK; }
int cuStreamIsCapturing(void *stream, int *status) { return *status = capturing != NULL, OK; }
ALSO(cudaStreamIsCapturing, cuStreamIsCapturing);
ALSO(cudaStreamGetCaptureInfo, cuStreamIsCapturing);
ALSO(cudaStreamGetCaptureInfo_v2, cuStreamIsCapturing);

/* The parameters of a kernel's node start with its function. */
int cuGraphAddKernelNode_v2(Node **out, Graph *graph, void *after, size_t count, const char **parameters) {
    return *out = add(graph, parameters[0]), OK;
}
ALSO(cuGraphAddKernelNode, cuGraphAddKernelNode_v2);

int cuGraphAddChildGraphNode(Node **out, Graph *graph, void *after, size_t count, Graph *child) {
    for (Node *node = child->nodes; node; node = node->next) add(graph, node->kernel);
    return *out = graph->nodes, OK;
}

int cuGraphGetNodes(Graph *graph, Node **nodes, size_t *count) {
    for (Node *node = graph->nodes; nodes && node; node = node->next) *nodes++ = node;
    return *count = graph->count, OK;
}

int cuGraphInstantiateWithFlags(Graph **out, Graph *graph) { return *out = graph, OK; }
ALSO(cuGraphInstantiate_v2, cuGraphInstantiateWithFlags);

int cuGraphExecUpdate_v2(Graph *running, Graph *graph, int *result) {
    return *running = *graph, *result = OK, OK;
}

int cuGraphLaunch(Graph *graph) {
    int error = OK;
    for (Node *node = graph->nodes; node && !error; node = node->next) error = launch(node->kernel);
    return error;
}
