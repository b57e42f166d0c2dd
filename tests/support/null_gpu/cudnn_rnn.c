/* cuDNN's recurrent networks. A framework checks where it is told that each weight lies. */
#include "null_gpu.h"

#define SOME_BYTES 256

typedef struct { int data_type, cell, directions, inputs, units, layers; } Network;

CREATES(cudnnCreateRNNDescriptor)
CREATES(cudnnCreateRNNDataDescriptor)

int cudnnSetRNNDescriptor_v6(void *handle, Network *network, int units, int layers, void *dropout,
                             int input_mode, int is_two_way, int cell, int algorithm, int data_type) {
    return *network = (Network){data_type, cell, 1 + is_two_way, 0, units, layers}, OK;
}

int cudnnSetRNNDescriptor_v8(Network *network, int algorithm, int cell, int bias_mode, int is_two_way,
                             int input_mode, int data_type, int precision, int math, int inputs,
                             int units, int projection, int layers) {
    return *network = (Network){data_type, cell, 1 + is_two_way, inputs, units, layers}, OK;
}

static size_t element_bytes(Network *network) { return cudnn_precision(network->data_type) == FP32 ? 4 : 2; }

/* Each gate has two matrices. Those for the input come first, and then those for the state. */
static int matrices(Network *network) { return (int[]){2, 2, 8, 6}[network->cell]; }

static int columns(Network *network, int layer, int matrix) {
    if (matrix >= matrices(network) / 2) return network->units;
    return layer < network->directions ? network->inputs : network->units * network->directions;
}

/* All the matrices come before all the biases. Each direction counts as a layer. */
static size_t matrix_offset(Network *network, int layer, int matrix) {
    size_t elements = 0;
    for (int i = 0; i < layer * matrices(network) + matrix; i++)
        elements += network->units * columns(network, i / matrices(network), i % matrices(network));
    return elements * element_bytes(network);
}

static size_t bias_offset(Network *network, int layer, int bias) {
    size_t elements = (size_t)(layer * matrices(network) + bias) * network->units;
    return matrix_offset(network, network->layers * network->directions, 0) + elements * element_bytes(network);
}

int cudnnGetRNNWeightSpaceSize(void *handle, Network *network, size_t *bytes) {
    return *bytes = bias_offset(network, network->layers * network->directions, 0), OK;
}

/* In the older interface, the network learns these from its input. */
static void fit(Network *network, Tensor *input) {
    if (input) network->inputs = input->sizes[1], network->data_type = input->data_type;
}

int cudnnGetRNNParamsSize(void *handle, Network *network, Tensor *input, size_t *bytes) {
    fit(network, input);
    return cudnnGetRNNWeightSpaceSize(handle, network, bytes);
}

int cudnnGetRNNLinLayerMatrixParams(void *handle, Network *network, int layer, Tensor *input, void *filter,
                                    char *weights, int matrix, Tensor *shape, char **address) {
    fit(network, input);
    *shape = (Tensor){network->data_type, 3, {1, network->units, columns(network, layer, matrix)}};
    return *address = weights + matrix_offset(network, layer, matrix), OK;
}

int cudnnGetRNNLinLayerBiasParams(void *handle, Network *network, int layer, Tensor *input, void *filter,
                                  char *weights, int bias, Tensor *shape, char **address) {
    fit(network, input);
    *shape = (Tensor){network->data_type, 3, {1, network->units, 1}};
    return *address = weights + bias_offset(network, layer, bias), OK;
}

int cudnnGetRNNWeightParams(void *handle, Network *network, int layer, size_t bytes, char *weights, int number,
                            Tensor *matrix, char **matrix_address, Tensor *bias, char **bias_address) {
    if (matrix) cudnnGetRNNLinLayerMatrixParams(handle, network, layer, NULL, NULL, weights, number, matrix, matrix_address);
    if (bias) cudnnGetRNNLinLayerBiasParams(handle, network, layer, NULL, NULL, weights, number, bias, bias_address);
    return OK;
}

int cudnnGetRNNProjectionLayers(void *handle, Network *network, int *recurrent, int *output) {
    return *recurrent = network->units, *output = 0, OK;
}

int cudnnGetRNNWorkspaceSize(void *handle, void *network, int length, void *inputs, size_t *bytes) {
    return *bytes = SOME_BYTES, OK;
}
ALSO(cudnnGetRNNTrainingReserveSize, cudnnGetRNNWorkspaceSize);

int cudnnGetRNNTempSpaceSizes(void *handle, void *network, int mode, void *input, size_t *work, size_t *reserve) {
    if (reserve) *reserve = SOME_BYTES;
    return *work = SOME_BYTES, OK;
}

int cudnnDropoutGetStatesSize(void *handle, size_t *bytes) { return *bytes = SOME_BYTES, OK; }

LAUNCHES(cudnnRNNForward, "rnn_fw")
LAUNCHES(cudnnRNNForwardTraining, "rnn_fw")
LAUNCHES(cudnnRNNForwardTrainingEx, "rnn_fw")
LAUNCHES(cudnnRNNForwardInference, "rnn_fw")
LAUNCHES(cudnnRNNForwardInferenceEx, "rnn_fw")
LAUNCHES(cudnnRNNBackwardData, "rnn_dgrad")
LAUNCHES(cudnnRNNBackwardDataEx, "rnn_dgrad")
LAUNCHES(cudnnRNNBackwardData_v8, "rnn_dgrad")
LAUNCHES(cudnnRNNBackwardWeights, "rnn_wgrad")
LAUNCHES(cudnnRNNBackwardWeightsEx, "rnn_wgrad")
LAUNCHES(cudnnRNNBackwardWeights_v8, "rnn_wgrad")
