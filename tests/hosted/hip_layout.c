// Prints the size of hip_api_data_t and two function ids: from the installed HIP headers, then from hip_trace_data.h.
#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <hip/hip_deprecated.h>
#include <hip/amd_detail/amd_hip_gl_interop.h>
#include <hip/amd_detail/hip_prof_str.h>
#include <stddef.h>
#include <stdio.h>

#include "hip_trace_data.h"

int main(void) {
    printf("%zu %d %d\n", sizeof(hip_api_data_t), HIP_API_ID_hipChooseDeviceR0600, HIP_API_ID_LAST);
    printf("%zu %d %d\n", offsetof(struct trace_data, enter_timestamp), LARGEST_FUNCTION_ID, LAST_FUNCTION_ID);
}
