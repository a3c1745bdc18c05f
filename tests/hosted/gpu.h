// HSA helpers for the test programs: GPU selection, queues, signals and packet submission.
#pragma once
#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition)                                                    \
    do {                                                                      \
        if (!(condition)) {                                                   \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
            exit(99);                                                         \
        }                                                                     \
    } while (0)
#define CHECK(call) REQUIRE((call) == HSA_STATUS_SUCCESS)

enum { BARRIER_BIT = 1 << HSA_PACKET_HEADER_BARRIER, SMALL_QUEUE_SIZE = 64 };

static const hsa_signal_t NO_SIGNAL;
static hsa_agent_t gpu;

static inline hsa_status_t select_first_gpu(hsa_agent_t agent, void *unused) {
    hsa_device_type_t type;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    gpu = agent;
    return type == HSA_DEVICE_TYPE_GPU ? HSA_STATUS_INFO_BREAK : HSA_STATUS_SUCCESS;
}

static inline void start_runtime(void) {
    CHECK(hsa_init());
    REQUIRE(hsa_iterate_agents(select_first_gpu, NULL) == HSA_STATUS_INFO_BREAK);
}

static inline hsa_queue_t *create_hsa_queue(uint32_t slot_count) {
    hsa_queue_t *queue;
    CHECK(hsa_queue_create(gpu, slot_count, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    return queue;
}

static inline hsa_signal_t create_signal(hsa_signal_value_t value) {
    hsa_signal_t signal;
    CHECK(hsa_signal_create(value, 0, NULL, &signal));
    return signal;
}

static inline void wait_until_zero(hsa_signal_t signal) {
    while (hsa_signal_wait_scacquire(signal, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED)) {}
}

// Returns the kernel object of the symbol `name` in the code object file `path`.
static inline uint64_t load_kernel(const char *path, const char *name) {
    hsa_code_object_reader_t reader;
    hsa_executable_t executable;
    hsa_executable_symbol_t symbol;
    uint64_t object;
    CHECK(hsa_code_object_reader_create_from_file(open(path, O_RDONLY), &reader));
    CHECK(hsa_executable_create_alt(HSA_PROFILE_FULL, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT, NULL, &executable));
    CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
    CHECK(hsa_executable_freeze(executable, NULL));
    CHECK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
    CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, &object));
    return object;
}

// While this is true, `submit_packet` writes packets without ringing the doorbell.
static __thread bool is_doorbell_deferred;

static inline void submit_packet(hsa_queue_t *queue, uint16_t header, const void *packet) {
    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) sched_yield();
    uint16_t *slot = (uint16_t *)queue->base_address + 32 * (index % queue->size);
    memcpy(slot + 1, (const uint16_t *)packet + 1, 62);
    __atomic_store_n(slot, header, __ATOMIC_RELEASE);
    if (!is_doorbell_deferred) hsa_signal_store_screlease(queue->doorbell_signal, index);
}

static inline void launch_kernel(hsa_queue_t *queue, uint64_t kernel, uint32_t work_items, hsa_signal_t completion_signal) {
    hsa_kernel_dispatch_packet_t packet = {
        .setup = 1,
        .workgroup_size_x = 64,
        .workgroup_size_y = 1,
        .workgroup_size_z = 1,
        .grid_size_x = work_items,
        .grid_size_y = 1,
        .grid_size_z = 1,
        .private_segment_size = 0,
        .group_segment_size = 512,
        .kernel_object = kernel,
        .completion_signal = completion_signal,
    };
    submit_packet(queue, HSA_PACKET_TYPE_KERNEL_DISPATCH | BARRIER_BIT, &packet);
}

static inline void submit_barrier(hsa_queue_t *queue, hsa_signal_t dependency, hsa_signal_t completion_signal) {
    hsa_barrier_and_packet_t packet = {.dep_signal = {dependency}, .completion_signal = completion_signal};
    submit_packet(queue, HSA_PACKET_TYPE_BARRIER_AND | BARRIER_BIT, &packet);
}

// Waits until every packet in `queue` has completed.
static inline void synchronize_queue(hsa_queue_t *queue) {
    hsa_signal_t completion_signal = create_signal(1);
    submit_barrier(queue, NO_SIGNAL, completion_signal);
    wait_until_zero(completion_signal);
    CHECK(hsa_signal_destroy(completion_signal));
}
