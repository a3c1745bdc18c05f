// Compiles a kernel with hiprtc, runs it on 256 work items, and prints the nanoseconds between two events around it.
#include <stdio.h>
#include <stdlib.h>

// conda-forge ships HIP's libraries without its headers.
#define CALL(function, ...)                                        \
    do {                                                           \
        extern int function();                                     \
        int status = function(__VA_ARGS__);                        \
        if (status) {                                              \
            fprintf(stderr, "%s failed: %d\n", #function, status); \
            exit(1);                                               \
        }                                                          \
    } while (0)

static const char SOURCE[] = "extern \"C\" __global__ void scale(float *x) { x[threadIdx.x] *= 2; }";

int main(void) {
    void *program, *module, *kernel, *data, *before, *after;
    size_t size;
    CALL(hipMalloc, &data, (size_t)4096);
    CALL(hiprtcCreateProgram, &program, SOURCE, "scale.hip", 0, NULL, NULL);
    CALL(hiprtcCompileProgram, program, 0, NULL);
    CALL(hiprtcGetCodeSize, program, &size);
    char *code = malloc(size);
    CALL(hiprtcGetCode, program, code);
    CALL(hipModuleLoadData, &module, code);
    CALL(hipModuleGetFunction, &kernel, module, "scale");

    CALL(hipEventCreate, &before);
    CALL(hipEventCreate, &after);
    CALL(hipEventRecord, before, NULL);
    CALL(hipModuleLaunchKernel, kernel, 4, 1, 1, 64, 1, 1, 0, NULL, (void *[]){&data}, NULL);
    CALL(hipEventRecord, after, NULL);
    CALL(hipDeviceSynchronize);
    float milliseconds;
    CALL(hipEventElapsedTime, &milliseconds, before, after);
    printf("%.0f\n", milliseconds * 1e6);
}
