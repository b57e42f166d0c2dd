/* The cards that the driver lists, what they say of themselves, and their contexts. */
#include "null_gpu.h"

static Context contexts[MOST_CARDS] = {{0}, {1}, {2}, {3}, {4}, {5}, {6}, {7}};
static bool is_active[MOST_CARDS];
static __thread Context *current;

/* CUDA counts from the fastest card, unless it is told to go by the bus as NVML does. */
static int card_numbered(int number) {
    int fastest = atoi(setting("STANDIN_FASTEST", "0"));
    if (!strcmp(getenv("CUDA_DEVICE_ORDER") ?: "", "PCI_BUS_ID") || number < 0 || number > fastest)
        return number;
    return number ? number - 1 : fastest;
}

/* The cards that CUDA_VISIBLE_DEVICES names, by number or by UUID, up to its first mistake. */
static int visible(int cards[MOST_CARDS]) {
    int installed = COUNT, count = 0;
    const char *entry = getenv("CUDA_VISIBLE_DEVICES") ?: "0,1,2,3,4,5,6,7";
    for (int card; entry && count < MOST_CARDS; cards[count++] = card) {
        bool is_number = sscanf(entry, "%d", &card) == 1;
        if (is_number) card = card_numbered(card);
        bool is_read = is_number || sscanf(entry, "%*3s-stand-in-%d", &card) == 1;
        if (!is_read || card < 0 || card >= installed) break;
        entry = strchr(entry, ',');
        if (entry) entry++;
    }
    return count;
}

int device_count(void) {
    int cards[MOST_CARDS];
    return visible(cards);
}

int card_of(int device) {
    int cards[MOST_CARDS];
    return device < visible(cards) ? cards[device] : -1;
}

int current_device(void) { return current ? current->device : 0; }
Context *context_of(int device) { return is_active[device] = true, &contexts[device]; }
size_t card_bytes(void) { return atof(setting("STANDIN_GIB", "40")) * (1 << 30); }

int cuInit(void) { return device_count() ? OK : NO_DEVICE; }
int cuDriverGetVersion(int *out) { return *out = atoi(setting("STANDIN_CUDA", "13020")), OK; }
int cuDeviceGetCount(int *out) { return *out = device_count(), cuInit(); }
int cuDeviceGet(int *out, int device) { return *out = device, card_of(device) < 0 ? INVALID_DEVICE : OK; }
int cuDeviceGetName(char *out, int size) { return snprintf(out, size, "%s", NAME), OK; }
int cuDeviceTotalMem_v2(size_t *out) { return *out = card_bytes(), OK; }
int cuDeviceComputeCapability(int *major, int *minor) { return *major = MAJOR, *minor = MINOR, OK; }
int cuDeviceCanAccessPeer(int *out) { return *out = 0, OK; }
ALSO(cudaDriverGetVersion, cuDriverGetVersion);
ALSO(cudaGetDeviceCount, cuDeviceGetCount);
ALSO(cuDeviceTotalMem, cuDeviceTotalMem_v2);
ALSO(cudaDeviceCanAccessPeer, cuDeviceCanAccessPeer);

int cuDeviceGetUuid_v2(unsigned char out[16], int device) {
    memset(out, 0, 16);
    return out[14] = HAS_MIG, out[15] = card_of(device), OK;
}

int cuDeviceGetPCIBusId(char *out, int size, int device) {
    return snprintf(out, size, "0000:%02x:00.0", 0x3b + card_of(device)), OK;
}

/* An A100's figures. */
int cuDeviceGetAttribute(int *out, int attribute) {
    switch (attribute) {
    case 1: case 2: case 3: return *out = 1024, OK;     /* threads in a block: all, x and y */
    case 4: return *out = 64, OK;                       /* and z */
    case 5: return *out = INT32_MAX, OK;                /* blocks in a grid: x */
    case 6: case 7: return *out = 65535, OK;            /* y and z */
    case 8: return *out = 48 << 10, OK;                 /* shared memory of a block */
    case 9: case 12: case 82: return *out = 65536, OK;  /* constant memory, and registers */
    case 10: return *out = 32, OK;                      /* threads in a warp */
    case 13: return *out = 1410000, OK;                 /* clock, in kHz */
    case 16: return *out = 108, OK;                     /* multiprocessors */
    case 36: return *out = 1215000, OK;                 /* memory clock */
    case 37: return *out = 5120, OK;                    /* memory bus, in bits */
    case 38: return *out = 40 << 20, OK;                /* L2 cache */
    case 39: return *out = 2048, OK;                    /* threads of a multiprocessor */
    case 41: return *out = 1, OK;                       /* unified addressing */
    case 75: return *out = MAJOR, OK;
    case 76: return *out = MINOR, OK;
    case 81: case 97: return *out = 163 << 10, OK;      /* the most shared memory */
    case 102: return *out = 1, OK;                      /* virtual memory management */
    case 106: return *out = 32, OK;                     /* blocks of a multiprocessor */
    default: return *out = 0, OK;
    }
}
ALSO(cudaDeviceGetAttribute, cuDeviceGetAttribute);

/* cudaDeviceProp has this layout from CUDA 10 to 12. */
int cudaGetDeviceProperties(char *out) {
    static const struct { int offset, attribute; } ints[] = {
        {304, 12}, {308, 10}, {320, 1},  {324, 2},  {328, 3},  {332, 4},  {336, 5},
        {340, 6},  {344, 7},  {348, 13}, {360, 75}, {364, 76}, {388, 16}, {604, 41},
        {608, 36}, {612, 37}, {616, 38}, {624, 39}, {648, 82},
        /* These are of size_t, whose upper half stays zero. */
        {296, 8},  {352, 9},  {640, 81}, {696, 97},
    };
    memset(out, 0, 712);
    cuDeviceGetName(out, 256);
    cuDeviceTotalMem_v2((size_t *)(out + 288));
    for (size_t i = 0; i < LENGTH(ints); i++)
        cuDeviceGetAttribute((int *)(out + ints[i].offset), ints[i].attribute);
    return OK;
}
ALSO(cudaGetDeviceProperties_v2, cudaGetDeviceProperties);

int cuDevicePrimaryCtxRetain(Context **out, int device) { return *out = context_of(device), OK; }
int cuCtxGetCurrent(Context **out) { return *out = current, OK; }
int cuCtxSetCurrent(Context *context) { return current = context, OK; }
int cuCtxGetDevice(int *out) { return *out = current_device(), OK; }
ALSO(cudaGetDevice, cuCtxGetDevice);

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    return *flags = 0, *active = is_active[device], OK;
}

int cudaSetDevice(int device) {
    return card_of(device) < 0 ? INVALID_DEVICE : cuCtxSetCurrent(context_of(device));
}

/* NVIDIA's own runtime needs these private tables, and gives up without them. */
int cuGetExportTable(void) { return NOT_SUPPORTED; }
