// usage: hsa_kernels COUNT. Pushes that many kernels of 100 work items through a queue of 64 slots, and prints the
// runtime's start and end times of the last one.
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <stdio.h>
#include <stdlib.h>

enum { SLOT_COUNT = 64, BATCH_SIZE = SLOT_COUNT / 2 };

#define CHECK(call)                            \
    if ((call) != HSA_STATUS_SUCCESS) {        \
        fprintf(stderr, "%s failed\n", #call); \
        return 1;                              \
    }

static hsa_status_t store_last_agent(hsa_agent_t agent, void *last) {
    *(hsa_agent_t *)last = agent;
    return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
    hsa_agent_t gpu;
    hsa_queue_t *queue;
    hsa_signal_t done;
    CHECK(hsa_init());
    CHECK(hsa_iterate_agents(store_last_agent, &gpu));
    CHECK(hsa_queue_create(gpu, SLOT_COUNT, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
    CHECK(hsa_signal_create(0, 0, NULL, &done));

    for (long remaining = atol(argv[1]); remaining-- > 0;) {
        bool should_wait = remaining % BATCH_SIZE == 0;
        if (should_wait) hsa_signal_store_relaxed(done, 1);
        uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
        hsa_kernel_dispatch_packet_t *slot = (hsa_kernel_dispatch_packet_t *)queue->base_address + index % SLOT_COUNT;
        slot->grid_size_x = 100;
        slot->grid_size_y = slot->grid_size_z = 1;
        slot->completion_signal = should_wait ? done : (hsa_signal_t){0};
        __atomic_store_n(&slot->header, HSA_PACKET_TYPE_KERNEL_DISPATCH, __ATOMIC_RELEASE);
        hsa_signal_store_screlease(queue->doorbell_signal, index);
        while (should_wait && hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, -1, HSA_WAIT_STATE_BLOCKED)) {}
    }

    hsa_amd_profiling_dispatch_time_t time;
    CHECK(hsa_amd_profiling_get_dispatch_time(gpu, done, &time));
    printf("%lu %lu\n", time.start, time.end);
    CHECK(hsa_signal_destroy(done));
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_shut_down());
}
