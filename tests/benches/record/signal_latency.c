// usage: signal_latency COUNT. Launches COUNT kernels with a completion signal, and waits for each. Prints two times in
// nanoseconds for each: from the launch to the wait's return, and from the kernel's end to the wait's return.
#include "../../hosted/gpu.h"

static uint64_t get_timestamp(void) {
    uint64_t timestamp;
    CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &timestamp));
    return timestamp;
}

int main(int argument_count, char **arguments) {
    start_runtime();
    hsa_queue_t *queue = create_hsa_queue(1024);
    hsa_signal_t signal = create_signal(0);
    CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
    for (long count = atol(arguments[1]); count > 0; count--) {
        hsa_signal_store_relaxed(signal, 1);
        uint64_t launch_time = get_timestamp();
        launch_kernel(queue, 0, 64, signal);
        wait_until_zero(signal);
        uint64_t return_time = get_timestamp();
        hsa_amd_profiling_dispatch_time_t time;
        CHECK(hsa_amd_profiling_get_dispatch_time(gpu, signal, &time));
        printf("%ld %ld\n", return_time - launch_time, return_time - time.end);
    }
}
