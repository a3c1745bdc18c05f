// usage: hip_program CODE_OBJECT [ROCTX]. Compiles two kernels with hiprtc, saves them, and runs one three times and the
// other once, within a range. Prints the nanoseconds between two events around the last. With GRAPH set, it launches
// a graph instead.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// conda-forge ships HIP's libraries without its headers.
#define CHECK_HIP(function, ...)                            \
    do {                                                    \
        extern int function();                              \
        if (function(__VA_ARGS__)) exit(puts(#function));   \
    } while (0)

static const char SOURCE[] =
    "extern \"C\" __global__ void fill(float *x) { x[threadIdx.x] = 1; }\n"
    "template <int N> __global__ void scale(float *x) {\n"
    "    __shared__ float tile[N];\n"
    "    tile[threadIdx.x] = x[threadIdx.x];\n"
    "    __syncthreads();\n"
    "    x[threadIdx.x] = tile[N - 1 - threadIdx.x];\n"
    "}\n"
    "template __global__ void scale<64>(float *);\n";

static void *compile_module(const char *path) {
    void *program, *module;
    size_t size;
    CHECK_HIP(hiprtcCreateProgram, &program, SOURCE, "kernels.hip", 0, NULL, NULL);
    CHECK_HIP(hiprtcCompileProgram, program, 0, NULL);
    CHECK_HIP(hiprtcGetCodeSize, program, &size);
    char *code = malloc(size);
    CHECK_HIP(hiprtcGetCode, program, code);
    FILE *file = fopen(path, "w");
    fwrite(code, 1, size, file);
    fclose(file);
    CHECK_HIP(hipModuleLoadData, &module, code);
    return module;
}

static void count_call(void *call_count) { ++*(int *)call_count; }

// Twenty launches of a graph of five kernels, each timed by events and followed by a host function.
static int launch_graphs(void *kernel, void *data, void *start_event, void *stop_event) {
    void *stream, *graph, *executable;
    int call_count = 0;
    CHECK_HIP(hipStreamCreate, &stream);
    CHECK_HIP(hipStreamBeginCapture, stream, 0);
    for (int i = 1; i <= 5; i++) {
        CHECK_HIP(hipModuleLaunchKernel, kernel, i, 1, 1, 64, 1, 1, 0, stream, (void *[]){&data}, NULL);
    }
    CHECK_HIP(hipStreamEndCapture, stream, &graph);
    CHECK_HIP(hipGraphInstantiate, &executable, graph, NULL, NULL, (size_t)0);
    for (int i = 0; i < 20; i++) {
        CHECK_HIP(hipEventRecord, start_event, stream);
        CHECK_HIP(hipGraphLaunch, executable, stream);
        CHECK_HIP(hipEventRecord, stop_event, stream);
        CHECK_HIP(hipLaunchHostFunc, stream, count_call, &call_count);
    }
    CHECK_HIP(hipStreamSynchronize, stream);
    return call_count != 20;
}

int main(int argument_count, char **arguments) {
    void *roctx = argument_count > 2 ? dlopen(arguments[2], RTLD_NOW) : NULL;
    void *data, *fill_kernel, *scale_kernel, *start_event, *stop_event;
    CHECK_HIP(hipMalloc, &data, (size_t)4096);
    void *module = compile_module(arguments[1]);
    CHECK_HIP(hipModuleGetFunction, &fill_kernel, module, "fill");
    CHECK_HIP(hipModuleGetFunction, &scale_kernel, module, "_Z5scaleILi64EEvPf");
    CHECK_HIP(hipEventCreate, &start_event);
    CHECK_HIP(hipEventCreate, &stop_event);
    if (getenv("GRAPH")) return launch_graphs(fill_kernel, data, start_event, stop_event);

    if (roctx) ((void (*)(const char *))dlsym(roctx, "roctxRangePushA"))("step \"1\"");
    for (int i = 0; i < 3; i++) {
        CHECK_HIP(hipModuleLaunchKernel, fill_kernel, 2, 1, 1, 64, 1, 1, 0, NULL, (void *[]){&data}, NULL);
    }
    CHECK_HIP(hipDeviceSynchronize);
    // Both timestamps come from the kernel's completion signal, so the result does not depend on host timing.
    CHECK_HIP(hipExtModuleLaunchKernel, scale_kernel, 256, 2, 1, 64, 1, 1, (size_t)0, NULL, (void *[]){&data}, NULL,
              start_event, stop_event, 0);
    CHECK_HIP(hipDeviceSynchronize);
    if (roctx) ((void (*)(void))dlsym(roctx, "roctxRangePop"))();

    float milliseconds;
    CHECK_HIP(hipEventElapsedTime, &milliseconds, start_event, stop_event);
    printf("%.0f\n", milliseconds * 1e6);
}
