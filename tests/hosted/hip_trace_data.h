// The data that HIP 6.0 to 7.2 pass to their tracer callback. No installed header declares all of it.
#pragma once
#include <stdint.h>

enum { HIP_OPS_DOMAIN = 2, HIP_API_DOMAIN = 3, LARGEST_FUNCTION_ID = 365, LAST_FUNCTION_ID = 449 };

struct trace_data {
    uint64_t correlation_id;
    uint32_t phase;
    union {
        void *first_pointer;
        char largest[1496];
    } arguments;
    uint64_t *phase_data;
    // The fields above are those of hip_api_data_t.
    uint64_t enter_timestamp, tracer_data;
    void (*enter)(uint32_t, struct trace_data *), (*exit)(uint32_t, struct trace_data *);
};
