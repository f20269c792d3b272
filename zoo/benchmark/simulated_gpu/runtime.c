/* As much of the CUDA runtime as torch calls when it launches no kernel. Device memory is mapped host memory. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { PINNED = 1, DEVICE = 2, OUT_OF_MEMORY = 2, MOST_BLOCKS = 1 << 16, HANDLE = 16 };
static const size_t MEMORY = (size_t)80 << 30;
static struct block { char *start; size_t size; int kind; } blocks[MOST_BLOCKS];
static int count;
static long last_handle = HANDLE, captures;
static void *capturing_stream;

static int allocate(void **start, size_t size, int kind) {
    *start = mmap(0, size + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*start == MAP_FAILED || count == MOST_BLOCKS) return OUT_OF_MEMORY;
    blocks[count++] = (struct block){*start, size, kind};
    return 0;
}

static struct block *block_of(char *address) {
    for (struct block *each = blocks; each < blocks + count; each++)
        if (each->start <= address && address <= each->start + each->size) return each;
    return 0;
}

int cudaMalloc(void **start, size_t size) { return allocate(start, size, DEVICE); }
int cudaHostAlloc(void **start, size_t size) { return allocate(start, size, PINNED); }
int cudaFree(void *start) {
    struct block *own = block_of(start);
    if (own) munmap(own->start, own->size + 1), *own = blocks[--count];
    return 0;
}
int cudaFreeHost(void *start) { return cudaFree(start); }
int cudaPointerGetAttributes(int *attributes, char *address) {
    memset(attributes, 0, 24);
    attributes[0] = block_of(address) ? block_of(address)->kind : 0;
    return 0;
}
int cudaMemGetInfo(size_t *spare, size_t *total) { *spare = *total = MEMORY; return 0; }
int cudaMemcpyAsync(void *to, void *from, size_t size) { memmove(to, from, size); return 0; }
int cudaMemsetAsync(void *to, int byte, size_t size) { memset(to, byte, size); return 0; }

/* The fields of CUDA 12's cudaDeviceProp that torch reads, at their offsets. */
int cudaGetDeviceProperties_v2(char *properties) {
    int card = getenv("SIMULATED_CARD") ? atoi(getenv("SIMULATED_CARD")) : 90;
    memset(properties, 0, 700);
    sprintf(properties, "simulated sm_%d", card);
    *(size_t *)(properties + 288) = MEMORY;
    *(int *)(properties + 308) = 32;        /* threads in a warp */
    *(int *)(properties + 360) = card / 10; /* compute capability */
    *(int *)(properties + 364) = card % 10;
    *(int *)(properties + 388) = 132;       /* multiprocessors */
    return 0;
}
int cudaDeviceGetStreamPriorityRange(int *least, int *greatest) { *least = 0, *greatest = -1; return 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { *flags = 0, *active = 1; return 0; }

int cudaStreamBeginCapture(void *stream) { capturing_stream = stream, captures++; return 0; }
int cudaStreamEndCapture(void *stream, long *graph) { capturing_stream = 0, *graph = HANDLE; return 0; }
int cudaStreamIsCapturing(void *stream, int *status) { *status = stream && stream == capturing_stream; return 0; }
int cudaStreamGetCaptureInfo_v2(void *stream, int *status, long *id, long *graph) {
    if (id) *id = captures;
    if (graph) *graph = HANDLE;
    return cudaStreamIsCapturing(stream, status);
}
int cudaGraphGetNodes(void *graph, void *nodes, size_t *found) { *found = 1; return 0; }
int cudaLaunchKernel() { fputs("A kernel was launched past the simulated GPU.\n", stderr); abort(); }

#define GIVES(name, type, value) int name(type *result) { *result = value; return 0; }
GIVES(cudaGetDeviceCount, int, 1)
GIVES(cudaGetDevice, int, 0)
GIVES(cudaDeviceGetAttribute, int, 0)
GIVES(cudaDriverGetVersion, int, 13000)
GIVES(cuCtxGetCurrent, long, HANDLE)
GIVES(cudaGraphInstantiateWithFlags, long, HANDLE)
GIVES(cudaStreamCreateWithPriority, long, last_handle += HANDLE)
GIVES(cudaEventCreateWithFlags, long, last_handle += HANDLE)

#define SUCCEEDS(name) int name() { return 0; }
SUCCEEDS(cudaSetDevice) SUCCEEDS(cudaGetLastError) SUCCEEDS(cudaPeekAtLastError) SUCCEEDS(cudaDeviceSynchronize)
SUCCEEDS(cudaStreamSynchronize) SUCCEEDS(cudaStreamQuery) SUCCEEDS(cudaStreamWaitEvent)
SUCCEEDS(cudaEventRecord) SUCCEEDS(cudaEventRecordWithFlags) SUCCEEDS(cudaEventQuery) SUCCEEDS(cudaEventSynchronize)
SUCCEEDS(cudaEventDestroy) SUCCEEDS(cudaGraphLaunch) SUCCEEDS(cudaGraphDestroy) SUCCEEDS(cudaGraphExecDestroy)
SUCCEEDS(cudaThreadExchangeStreamCaptureMode)
