// Lets a test process act as both the HSA program and the tool. The runtime finds this library by its
// HSA_AMD_TOOL_PRIORITY symbol, which it does not look up in executables. The library forwards `OnLoad` to the test.
#include "gpu.h"

const uint32_t HSA_AMD_TOOL_PRIORITY = 50;

static void (*on_load)(void *), (*on_unload)(void);
static hsa_queue_t *queue;
static hsa_signal_t store_target, completion_signal;

bool OnLoad(void *table) {
    if (on_load) on_load(table);
    return true;
}

void OnUnload(void) {
    if (on_unload) on_unload();
}

void host_start(typeof(on_load) load_callback, typeof(on_unload) unload_callback) {
    on_load = load_callback;
    on_unload = unload_callback;
    start_runtime();
    queue = create_hsa_queue(4096);
    // A GPU-only signal raises no interrupt, so a store to it makes no system call.
    CHECK(hsa_amd_signal_create(0, 0, NULL, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &store_target));
    completion_signal = create_signal(0);
}

void host_stop(void) {
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_signal_destroy(store_target));
    CHECK(hsa_signal_destroy(completion_signal));
    CHECK(hsa_shut_down());
}

void host_store(int64_t value, uint64_t call_count) {
    while (call_count--) hsa_signal_store_screlease(store_target, value);
}

void host_query(uint32_t attribute, void *value) { CHECK(hsa_system_get_info(attribute, value)); }

// Submits `kernel_count` kernels with no completion signal, as HIP does, and does not wait.
void host_launch(uint32_t work_items, uint64_t kernel_count) {
    while (kernel_count--) launch_kernel(queue, 0, work_items, NO_SIGNAL);
}

// Submits `kernel_count` kernels that each decrement `completion_signal`, and does not wait.
void host_launch_signalled(uint32_t work_items, uint64_t kernel_count) {
    hsa_signal_add_relaxed(completion_signal, kernel_count);
    while (kernel_count--) launch_kernel(queue, 0, work_items, completion_signal);
}

void host_synchronize(void) {
    hsa_signal_add_relaxed(completion_signal, 1);
    submit_barrier(queue, NO_SIGNAL, completion_signal);
    wait_until_zero(completion_signal);
}
