// Creates HSA queues, and writes random batches of packets to them with each reservation protocol.
#pragma once
#include "../queue_creation.h"
#include "generator.h"
#include "manifest.h"

enum { MAX_GPU_COUNT = 4, POLL_INTERVAL_US = 50 };

static hsa_agent_t cpu_agent, gpu_agents[MAX_GPU_COUNT];
static uint32_t gpu_count;

struct queue {
    hsa_queue_t *handle;
    hsa_agent_t agent;
    uint32_t number;
    bool is_shared, is_profiled;
};

struct batch {
    struct queue *queue;
    uint32_t packet_count;
    // If set, the first packet is a barrier on it. The packet in `dependency_row` completes it.
    hsa_signal_t dependency;
    uint32_t dependency_row;
    // The completion signal of the last packet, and of every `signal_stride`-th before it.
    hsa_signal_t signal;
    uint32_t signal_stride;
    // The last packet waits for all earlier packets of the queue.
    bool is_ordered;
    uint32_t first_row;
};

union packet {
    uint16_t header;
    hsa_kernel_dispatch_packet_t kernel;
    hsa_barrier_and_packet_t barrier;
    hsa_amd_barrier_value_packet_t value_barrier;
};

static hsa_status_t register_agent(hsa_agent_t agent, void *unused) {
    hsa_device_type_t type;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    *(type == HSA_DEVICE_TYPE_GPU ? &gpu_agents[gpu_count++] : &cpu_agent) = agent;
    return HSA_STATUS_SUCCESS;
}

static struct queue create_random_queue(bool is_shared) {
    // The size is the agent's minimum times 2 to this power.
    static const uint32_t SIZE_SHIFTS[] = {0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 4};
    struct queue queue = {.agent = gpu_agents[draw_below(gpu_count)], .number = next_queue_number++, .is_shared = is_shared};
    uint32_t size;
    CHECK(hsa_agent_get_info(queue.agent, HSA_AGENT_INFO_QUEUE_MIN_SIZE, &size));
    size <<= CHOOSE_ELEMENT(SIZE_SHIFTS);
    hsa_queue_type32_t type = is_shared || draw_one_in(2) ? HSA_QUEUE_TYPE_MULTI : HSA_QUEUE_TYPE_SINGLE;
    queue.handle = create_queue_serially(queue.agent, size, type);
    queue.is_profiled = draw_one_in(2);
    if (queue.is_profiled) CHECK(hsa_amd_profiling_set_profiler_enabled(queue.handle, 1));
    return queue;
}

static bool has_signal(const struct batch *batch, uint32_t offset) {
    return batch->signal.handle && (batch->packet_count - 1 - offset) % batch->signal_stride == 0;
}

static uint32_t count_signalling_packets(const struct batch *batch) {
    return (batch->packet_count + batch->signal_stride - 1) / batch->signal_stride;
}

static uint32_t get_last_row(const struct batch *batch) { return batch->first_row + batch->packet_count - 1; }

static union packet build_barrier(hsa_signal_t dependency) {
    union packet packet = {.barrier = {.header = HSA_PACKET_TYPE_BARRIER_AND}};
    uint32_t variant = draw_below(3), dependency_index = draw_below(5);
    if (variant == 0) {
        packet.value_barrier.header = (hsa_amd_vendor_packet_header_t){.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE};
        packet.value_barrier.signal = dependency;
        packet.value_barrier.mask = -1;
        packet.value_barrier.cond = HSA_SIGNAL_CONDITION_EQ;
        return packet;
    }
    // A barrier-OR packet with no dependency never completes.
    if (variant == 1 && dependency.handle) packet.header = HSA_PACKET_TYPE_BARRIER_OR;
    packet.barrier.dep_signal[dependency_index] = dependency;
    return packet;
}

static union packet build_kernel(uint32_t work_item_count) {
    // Neither address is in a code object, so the trace names each kernel by its address.
    static const uint64_t KERNEL_OBJECTS[] = {0x100, 0x200};
    union packet packet = {.kernel = {.header = HSA_PACKET_TYPE_KERNEL_DISPATCH, .setup = 1}};
    packet.kernel.workgroup_size_x = WORKGROUP_SIZE;
    packet.kernel.grid_size_x = work_item_count;
    packet.kernel.workgroup_size_y = packet.kernel.workgroup_size_z = packet.kernel.grid_size_y = packet.kernel.grid_size_z = 1;
    packet.kernel.kernel_object = CHOOSE_ELEMENT(KERNEL_OBJECTS);
    return packet;
}

static void write_packet(const struct batch *batch, uint32_t offset, uint64_t packet_index) {
    uint32_t row = batch->first_row + offset;
    bool has_dependency = offset == 0 && batch->dependency.handle;
    bool is_barrier = draw_one_in(8) || has_dependency;
    bool has_barrier_bit = !draw_one_in(4) || (batch->is_ordered && row == get_last_row(batch));
    union packet packet = is_barrier ? build_barrier(has_dependency ? batch->dependency : NO_SIGNAL)
                                     : build_kernel(get_work_item_count(row));
    // All packet types have the completion signal at this offset.
    if (has_signal(batch, offset)) packet.kernel.completion_signal = batch->signal;
    prepare_row(row, (struct row){
        .queue_number = batch->queue->number,
        .packet_index = packet_index,
        .work_item_count = is_barrier ? 0 : get_work_item_count(row),
        .has_barrier_bit = has_barrier_bit,
        .dependency_row = has_dependency ? batch->dependency_row : 0,
    });
    hsa_queue_t *handle = batch->queue->handle;
    union packet *slot = (union packet *)handle->base_address + packet_index % handle->size;
    memcpy(&slot->header + 1, &packet.header + 1, sizeof packet - sizeof packet.header);
    __atomic_store_n(&slot->header, packet.header | (has_barrier_bit ? BARRIER_BIT : 0), __ATOMIC_RELEASE);
}

enum reservation { RESERVE_BY_ADD, RESERVE_BY_CAS, RESERVE_BY_STORE, RESERVE_BY_STORE_AT_DOORBELL };

static void store_write_index(hsa_queue_t *handle, uint64_t index, bool is_relaxed) {
    (is_relaxed ? hsa_queue_store_write_index_relaxed : hsa_queue_store_write_index_screlease)(handle, index);
}

// Returns the index of the first of `count` packets.
static uint64_t reserve_packets(hsa_queue_t *handle, uint32_t count, enum reservation reservation) {
    static typeof(hsa_queue_add_write_index_relaxed) *const ADD_FUNCTIONS[] = {
        hsa_queue_add_write_index_relaxed, hsa_queue_add_write_index_scacquire,
        hsa_queue_add_write_index_screlease, hsa_queue_add_write_index_scacq_screl,
    };
    static typeof(hsa_queue_cas_write_index_relaxed) *const CAS_FUNCTIONS[] = {
        hsa_queue_cas_write_index_relaxed, hsa_queue_cas_write_index_scacquire,
        hsa_queue_cas_write_index_screlease, hsa_queue_cas_write_index_scacq_screl,
    };
    uint32_t memory_order = draw_below(4);
    if (reservation == RESERVE_BY_ADD) return ADD_FUNCTIONS[memory_order](handle, count);
    uint64_t index = (memory_order % 2 ? hsa_queue_load_write_index_scacquire : hsa_queue_load_write_index_relaxed)(handle);
    if (reservation == RESERVE_BY_STORE) store_write_index(handle, index + count, memory_order < 2);
    while (reservation == RESERVE_BY_CAS) {
        uint64_t previous_index = CAS_FUNCTIONS[memory_order](handle, index, index + count);
        if (previous_index == index) break;
        index = previous_index;
    }
    return index;
}

static bool is_slot_free(hsa_queue_t *handle, uint64_t packet_index) {
    return packet_index - hsa_queue_load_read_index_scacquire(handle) < handle->size;
}

// Reserves the whole batch at once, even if it is larger than the ring, as HIP does for a graph.
static void submit_batch(struct batch *batch) {
    static const uint32_t DOORBELL_INTERVALS[] = {1, 7, 256, UINT32_MAX, UINT32_MAX};
    hsa_queue_t *handle = batch->queue->handle;
    enum reservation reservation = draw_between(0, batch->queue->is_shared ? RESERVE_BY_CAS : RESERVE_BY_STORE_AT_DOORBELL);
    uint32_t doorbell_interval = CHOOSE_ELEMENT(DOORBELL_INTERVALS), submitted_count = 0;
    bool is_relaxed = draw_one_in(2), yields_before_doorbell = draw_one_in(4);
    batch->first_row = allocate_rows(batch->packet_count);
    uint64_t first_index = reserve_packets(handle, batch->packet_count, reservation);

    for (uint32_t offset = 0; offset < batch->packet_count; offset++) {
        uint64_t index = first_index + offset;
        while (!is_slot_free(handle, index)) usleep(POLL_INTERVAL_US);
        write_packet(batch, offset, index);
        bool is_last = offset + 1 == batch->packet_count;
        if (!is_last && offset + 1 - submitted_count < doorbell_interval && is_slot_free(handle, index + 1)) continue;
        // Lets another producer's doorbell find these packets first.
        if (yields_before_doorbell && submitted_count == 0) sched_yield();
        if (reservation == RESERVE_BY_STORE_AT_DOORBELL) store_write_index(handle, index + 1, is_relaxed);
        (is_relaxed ? hsa_signal_store_relaxed : hsa_signal_store_screlease)(handle->doorbell_signal, index);
        while (submitted_count <= offset) set_packet_state(batch->first_row + submitted_count++, PACKET_SUBMITTED);
    }
}
