// Calls of HIP and hiprtc. conda-forge's packages have no headers, so each argument needs the parameter's exact type.
#pragma once
#include "gpu.h"

enum { HIP_ERROR_NOT_READY = 600 };

#define CALL_HIP(function, ...) ({ extern int function(); function(__VA_ARGS__); })
#define CHECK_HIP(function, ...) REQUIRE(CALL_HIP(function, __VA_ARGS__) == 0)

// Returns the kernel `name`, which has no parameters, from the code object in the file `path`.
static inline void *load_hip_kernel(const char *path, const char *name) {
    void *module, *kernel;
    CHECK_HIP(hipModuleLoad, &module, path);
    CHECK_HIP(hipModuleGetFunction, &kernel, module, name);
    return kernel;
}

static inline void launch_hip_kernel(void *kernel, unsigned workgroup_count, unsigned workgroup_size, void *stream) {
    CHECK_HIP(hipModuleLaunchKernel, kernel, workgroup_count, 1, 1, workgroup_size, 1, 1, 0, stream, (void *[]){NULL},
              NULL);
}
