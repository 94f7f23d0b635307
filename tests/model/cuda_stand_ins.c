/* What must work in CUDA for ONNX Runtime's provider to start: memory, and queries of the device.
   Every other function returns success and does nothing, so no kernel computes. */
#include <stdlib.h>
#include <string.h>

enum { TO_HOST = 2, NO_DEVICE = 100 };
int copies_to_host;

int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cudaDriverGetVersion(int *version) { *version = 13000; return 0; }
int cudaRuntimeGetVersion(int *version) { *version = 13000; return 0; }
size_t cudnnGetVersion(void) { return 91200; }
int cudaGetDeviceCount(int *count) { *count = 1; return 0; }
int cudaGetDevice(int *device) { *device = 0; return 0; }
int cudaSetDevice(int device) { return getenv("STAND_IN_HAS_NO_DEVICE") ? NO_DEVICE : 0; }
const char *cudaGetErrorString(int error) { return "no CUDA-capable device is detected"; }
const char *cudaGetErrorName(int error) { return "cudaErrorNoDevice"; }
int cudaDeviceGetAttribute(int *value, int which, int device) { *value = 8; return 0; }
int cudaMemGetInfo(size_t *unused, size_t *total) { *unused = *total = 1ul << 33; return 0; }

/* The start of CUDA 13's cudaDeviceProp. */
struct properties {
    char name[256], uuid[16], luid[8];
    unsigned luid_mask;
    size_t memory, shared_memory;
    int registers, warp;
    size_t pitch;
    int threads, block[3], grid[3];
    size_t constant_memory;
    int major, minor;
    size_t alignments[2];
    int processors;
};

int cudaGetDeviceProperties(struct properties *found, int device) {
    *found = (struct properties){
        .name = "stand-in", .memory = 1ul << 33, .shared_memory = 49152, .registers = 65536,
        .warp = 32, .threads = 1024, .block = {1024, 1024, 64}, .grid = {1 << 30, 65535, 65535},
        .major = 8, .processors = 8};
    return 0;
}

int cudaMalloc(void **place, size_t size) { *place = calloc(1, size); return 0; }
int cudaMallocHost(void **place, size_t size) { return cudaMalloc(place, size); }
int cudaFree(void *place) { free(place); return 0; }
int cudaFreeHost(void *place) { return cudaFree(place); }

int cudaMemcpy(void *to, const void *from, size_t size, int kind) {
    copies_to_host += kind == TO_HOST;
    memmove(to, from, size);
    return 0;
}

int cudaMemcpyAsync(void *to, const void *from, size_t size, int kind, void *stream) {
    return cudaMemcpy(to, from, size, kind);
}

static int handle(void **place) { static char any; *place = &any; return 0; }
int cudaStreamCreate(void **place) { return handle(place); }
int cudaStreamCreateWithFlags(void **place) { return handle(place); }
int cudaEventCreateWithFlags(void **place) { return handle(place); }
int cublasCreate_v2(void **place) { return handle(place); }
int cublasLtCreate(void **place) { return handle(place); }
int cudnnCreate(void **place) { return handle(place); }

int cudnnDropoutGetStatesSize(void *cudnn, size_t *size) { *size = 256; return 0; }

int cudnnGetRNNTempSpaceSizes(void *cudnn, void *rnn, int mode, void *x, size_t *work, size_t *kept) {
    *work = 256;
    if (kept) *kept = 0;
    return 0;
}

int cudnnGetReductionWorkspaceSize(void *cudnn, void *how, void *from, void *to, size_t *size) {
    *size = 256;
    return 0;
}

int cudnnGetReductionIndicesSize(void *cudnn, void *how, void *from, void *to, size_t *size) {
    *size = 256;
    return 0;
}

/* An RNN's weights are copied to where cuDNN says, and these two give it one place for all. */
int cudnnGetRNNWeightParams(void *cudnn, void *rnn, int layer, size_t size, void *weights, int id,
                            void *matrix_shape, void **matrix, void *bias_shape, void **bias) {
    *matrix = *bias = weights;
    return 0;
}

int cudnnGetTensorNdDescriptor(void *shape, int asked, int *type, int *rank, int *sizes, int *strides) {
    *type = 0;
    *rank = asked;
    for (int n = 0; n < asked; n++) sizes[n] = strides[n] = 1;
    return 0;
}
