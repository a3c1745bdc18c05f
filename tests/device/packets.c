// Executes one AQL packet: a kernel dispatch, a barrier or a buffer of PM4 commands.
#include "queue.h"

enum { FORMAT_PM4 = 1 };

static int64_t load_signal(hsa_signal_t signal) { return LOAD(&((amd_signal_t *)signal.handle)->value); }

static bool is_barrier_satisfied(struct queue *queue, const void *packet) {
    const hsa_barrier_and_packet_t *barrier = packet;
    int pending_count = 0, completed_count = 0;
    for (int i = 0; i < 5; i++) {
        if (barrier->dep_signal[i].handle) load_signal(barrier->dep_signal[i]) ? pending_count++ : completed_count++;
    }
    return get_packet_type(packet) == HSA_PACKET_TYPE_BARRIER_AND ? pending_count == 0 : completed_count > 0;
}

static bool is_value_barrier_satisfied(struct queue *queue, const void *packet) {
    const hsa_amd_barrier_value_packet_t *barrier = packet;
    if (!barrier->signal.handle) return true;
    int64_t value = load_signal(barrier->signal) & barrier->mask;
    switch (barrier->cond) {
    case HSA_SIGNAL_CONDITION_EQ: return value == barrier->value;
    case HSA_SIGNAL_CONDITION_NE: return value != barrier->value;
    case HSA_SIGNAL_CONDITION_LT: return value < barrier->value;
    default: return value >= barrier->value;
    }
}

static bool is_dependency_satisfied(struct queue *queue, const void *packet) {
    const struct extended_kernel *kernel = packet;
    return !kernel->dependency.handle || !load_signal(kernel->dependency);
}

static bool has_collective_started(struct queue *queue, const void *required_start_count) {
    return LOAD(get_collective_start_count()) >= *(const uint64_t *)required_start_count;
}

// Collective kernels form groups of `settings.collective_size`, in the order in which they start.
static bool wait_for_collective_peers(struct queue *queue) {
    uint64_t index = __atomic_fetch_add(get_collective_start_count(), 1, __ATOMIC_SEQ_CST);
    uint64_t required_start_count = (index / settings.collective_size + 1) * settings.collective_size;
    wake_queues();
    return wait_until(queue, has_collective_started, &required_start_count);
}

static hsa_kernel_dispatch_packet_t convert_extended_kernel(const struct extended_kernel *kernel) {
    return (hsa_kernel_dispatch_packet_t){
        .grid_size_x = kernel->clusters_x * kernel->cluster_size[0] * kernel->workgroup[0],
        .grid_size_y = kernel->clusters_y * kernel->cluster_size[1] * kernel->workgroup[1],
        .grid_size_z = kernel->clusters_z * kernel->cluster_size[2] * kernel->workgroup[2],
        .kernel_object = kernel->kernel_object,
    };
}

static uint64_t get_tick_aligned_time(void) { return read_clock_ns(CLOCK_BOOTTIME) / NS_PER_TICK * NS_PER_TICK; }

static enum timestamps select_timestamps(void) {
    static uint64_t kernel_count;
    uint64_t number = __atomic_add_fetch(&kernel_count, 1, __ATOMIC_RELAXED);
    if (settings.unwritten_timestamps_period && number % settings.unwritten_timestamps_period == 0) return UNWRITTEN;
    if (settings.reversed_timestamps_period && number % settings.reversed_timestamps_period == 0) return REVERSED;
    return VALID;
}

// Except for a collective kernel, the duration depends on the grid alone, however late the thread wakes.
static bool run_kernel(struct queue *queue, const hsa_kernel_dispatch_packet_t *kernel, struct completion *completion) {
    uint64_t work_items = (uint64_t)kernel->grid_size_x * kernel->grid_size_y * kernel->grid_size_z;
    uint64_t duration_ns = (settings.kernel_ns + work_items * settings.work_item_ns) / NS_PER_TICK * NS_PER_TICK;
    completion->start_ns = get_tick_aligned_time();
    completion->end_ns = completion->start_ns + duration_ns;
    if (settings.collective_size && work_items == settings.collective_grid) {
        if (!wait_for_collective_peers(queue)) return false;
        completion->end_ns = get_tick_aligned_time() + duration_ns;
    }
    if (!sleep_until(queue, completion->end_ns)) return false;

    add_waves(queue->gpu, queue->is_counting, (work_items + settings.wave_size - 1) / settings.wave_size);
    if (work_items == settings.faulting_grid) raise_kernel_events(queue->gpu, completion->start_ns, completion->end_ns);
    completion->timestamps = select_timestamps();
    struct journal_record record = {
        .gpu_id = FIRST_GPU_ID + queue->gpu,
        .queue_id = queue->id,
        .kernel_object = kernel->kernel_object,
        .work_items = work_items,
        .start_ns = completion->start_ns,
        .end_ns = completion->end_ns,
        .timestamps = completion->timestamps,
        .kernarg_address = (uint64_t)kernel->kernarg_address,
    };
    append_journal_record(RECORD_DISPATCH, record);
    return true;
}

bool run_packet(struct queue *queue, const union packet *packet, struct completion *completion) {
    uint8_t type = get_packet_type(packet);
    uint8_t format = type == HSA_PACKET_TYPE_VENDOR_SPECIFIC ? packet->vendor.AmdFormat : 0;
    if (type == HSA_PACKET_TYPE_KERNEL_DISPATCH) return run_kernel(queue, &packet->dispatch, completion);
    if (format == FORMAT_EXTENDED_KERNEL) {
        hsa_kernel_dispatch_packet_t kernel = convert_extended_kernel(&packet->extended);
        return wait_until(queue, is_dependency_satisfied, packet) && run_kernel(queue, &kernel, completion);
    }

    completion->start_ns = get_tick_aligned_time();
    if (type == HSA_PACKET_TYPE_BARRIER_AND || type == HSA_PACKET_TYPE_BARRIER_OR) {
        wait_until(queue, is_barrier_satisfied, packet);
    } else if (format == HSA_AMD_PACKET_TYPE_BARRIER_VALUE) {
        wait_until(queue, is_value_barrier_satisfied, packet);
    } else if (format == FORMAT_PM4) {
        uint64_t address = (uint64_t)packet->pm4.address_high << 32 | packet->pm4.address_low;
        run_commands(queue->gpu, &queue->is_counting, address, packet->pm4.control & 0xfffff);
    } else {
        abort_with_message("packet %lu has the unsupported header %#x", queue->next_index, packet->pm4.header);
    }
    completion->end_ns = get_tick_aligned_time();
    completion->timestamps = VALID;
    return LOAD(&queue->is_running);
}
