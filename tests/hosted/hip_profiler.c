// usage: hip_profiler STEP... A HIP program with its own profiler, which uses HIP's tracer callback as roctracer does.
// At the end it prints the callback counts of that profiler. The steps are in `main`.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hip_trace_data.h"

#define CHECK_HIP(function, ...)                          \
    do {                                                  \
        extern int function();                            \
        if (function(__VA_ARGS__)) exit(puts(#function)); \
    } while (0)

extern void hipRegisterTracerCallback(int (*)(uint32_t, uint32_t, void *));
extern const char *hipApiName(uint32_t);
extern int hipSetDevice(int), hipGetLastError(void);

static _Atomic uint64_t last_correlation_id, memset_correlation_id;
static int device, entry_count, matching_argument_count, exit_count;
static _Atomic int activity_count;

static int is_named(uint32_t operation, const char *name) { return !strcmp(hipApiName(operation), name); }

static void exit_call(uint32_t operation, struct trace_data *data) {
    exit_count += is_named(operation, "hipGetDevice") && data->tracer_data == data->correlation_id;
}

static void abort_call(uint32_t operation, struct trace_data *data) { abort(); }

// Like roctracer's, it replaces the exit callback.
static void enter_call(uint32_t operation, struct trace_data *data) {
    matching_argument_count += is_named(operation, "hipGetDevice") && data->arguments.first_pointer == &device;
    data->exit = exit_call;
}

static int handle_trace_callback(uint32_t domain, uint32_t operation, void *untyped_data) {
    if (domain == HIP_OPS_DOMAIN) {
        // Null is a query, and 1 announces a record (HIP 7.2). A record's third word is the correlation id of its call.
        if ((uintptr_t)untyped_data > 1 && ((uint64_t *)untyped_data)[2] == memset_correlation_id) activity_count++;
        return 0;
    }
    struct trace_data *data = untyped_data;
    data->tracer_data = data->correlation_id = ++last_correlation_id;
    data->enter = enter_call, data->exit = abort_call;
    entry_count += is_named(operation, "hipGetDevice");
    if (is_named(operation, "hipMemset")) memset_correlation_id = data->correlation_id;
    return 0;
}

static void run_kernel(void) {
    void *memory;
    CHECK_HIP(hipMalloc, &memory, (size_t)4096);
    CHECK_HIP(hipMemset, memory, 0, (size_t)4096);
    CHECK_HIP(hipDeviceSynchronize);
    // The runtime's thread may deliver the activity record after the wait has returned.
    for (int i = 0; i < 10000 && memset_correlation_id && !activity_count; i++) usleep(1000);
}

int main(int argument_count, char **arguments) {
    alarm(120);
    for (char **step = arguments + 1; *step; step++) {
        if (!strcmp(*step, "register")) hipRegisterTracerCallback(handle_trace_callback);
        else if (!strcmp(*step, "clear")) hipRegisterTracerCallback(NULL);
        else if (!strcmp(*step, "kernel")) run_kernel();
        else if (!strcmp(*step, "calls")) for (int i = 0; i < 10; i++) CHECK_HIP(hipGetDevice, &device);
        else if (!strcmp(*step, "error")) hipSetDevice(-1), printf("error %d\n", hipGetLastError());
        else if (!strcmp(*step, "sleep")) sleep(1);
        else if (!strcmp(*step, "kill")) raise(SIGKILL);
        else return 2;
    }
    printf("entries %d arguments %d exits %d activity %d\n", entry_count, matching_argument_count, exit_count,
           activity_count > 0);
}
