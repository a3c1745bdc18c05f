// Stands in for any release of HIP: one traced function, and function ids that end at $LAST_HIP_ID.
#include <stdlib.h>
#include <string.h>

#include "hip_trace_data.h"

enum { LAUNCH_ID = 9, FILL_BYTE = 0xa5 };

static int (*callback)(uint32_t, uint32_t, void *);

void hipRegisterTracerCallback(typeof(callback) function) { callback = function; }

const char *hipApiName(uint32_t id) {
    if (id > atoi(getenv("LAST_HIP_ID"))) return "unknown";
    return id == LAUNCH_ID ? "hipLaunchKernel" : id == LARGEST_FUNCTION_ID ? "hipChooseDeviceR0600" : "hipOther";
}

// Returns 2 if the tracer wrote to the arguments, 1 if it wrote to the rest of the data, and otherwise 0.
int hipLaunchKernel(void (*launch)(void)) {
    struct trace_data data, original;
    memset(&data, FILL_BYTE, sizeof data);
    memset(&original, FILL_BYTE, sizeof data);
    int is_traced = callback && callback(HIP_API_DOMAIN, LAUNCH_ID, &data) == 0;
    if (is_traced && data.enter) data.enter(LAUNCH_ID, &data);
    launch();
    if (is_traced && data.exit) data.exit(LAUNCH_ID, &data);
    if (memcmp(&data.arguments, &original.arguments, sizeof data.arguments)) return 2;
    return memcmp(&data, &original, sizeof data) != 0;
}
