// The packet processor: a thread for each AQL queue, which runs its packets in order.
#include "queue.h"

#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>

enum { MAX_QUEUE_COUNT = 256 };

static struct queue queues[MAX_QUEUE_COUNT];
// Separate from `queues`, since the assignment of a whole element may clear its fields before it sets them.
static bool is_id_allocated[MAX_QUEUE_COUNT];
static bool is_stalled;

// While stalled, the device starts no packet, like a GPU that hangs.
EXPORT void simulated_stall(bool should_stall) {
    STORE(&is_stalled, should_stall);
    wake_queues();
}

static bool is_submitted(struct queue *queue, const void *slot) {
    return !LOAD(&is_stalled) && queue->next_index < queue->doorbell.end_index &&
           get_packet_type(slot) != HSA_PACKET_TYPE_INVALID;
}

// The finalizer of SplitMix64.
static uint64_t mix_bits(uint64_t value) {
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

// Returns the delay between the end of the current packet and its completion: up to 2 ms for one packet in 512, up to
// 50 microseconds for one in 8, and otherwise 0. It depends only on the seed, the queue's id and the packet's index.
static uint64_t get_jitter_ns(const struct queue *queue) {
    if (!settings.jitter_seed) return 0;
    uint64_t random = mix_bits(mix_bits(settings.jitter_seed) + ((uint64_t)queue->id << 48) + queue->next_index);
    if (random % 512 == 0) return (random >> 16) % 2000000;
    return random % 8 == 0 ? (random >> 16) % 50000 : 0;
}

// After every `read_index_lag` packets, publishes the index from that many packets earlier.
static void publish_read_index(struct queue *queue) {
    uint64_t lag = settings.read_index_lag, index = queue->next_index - lag;
    if ((!lag || queue->next_index % lag == 0) && queue->next_index > queue->descriptor->read_dispatch_id + lag) {
        STORE(&queue->descriptor->read_dispatch_id, index);
    }
}

static void complete_signal(struct queue *queue, amd_signal_t *signal, struct completion completion) {
    if (queue->descriptor->queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING &&
        completion.timestamps != UNWRITTEN) {
        signal->start_ts = convert_to_ticks(completion.start_ns);
        signal->end_ts = completion.timestamps == REVERSED ? signal->start_ts - 100 : convert_to_ticks(completion.end_ns);
    }
    // The owner may free the signal as soon as its value drops.
    bool has_interrupt = signal->event_mailbox_ptr;
    uint32_t event_id = signal->event_id;
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
    if (has_interrupt) set_event(event_id, true);
}

static void *process_packets(void *argument) {
    struct queue *queue = argument;
    prctl(PR_SET_NAME, "simulated-queue");
    prctl(PR_SET_TIMERSLACK, 1000);
    for (;;) {
        union packet *slot = &queue->ring[queue->next_index % queue->slot_count];
        if (!wait_until(queue, is_submitted, slot)) return NULL;
        union packet packet = *slot;
        struct completion completion;
        if (!run_packet(queue, &packet, &completion)) return NULL;
        sleep_until(queue, completion.end_ns + get_jitter_ns(queue));

        STORE(&slot->header, HSA_PACKET_TYPE_INVALID);
        queue->next_index++;
        queue->last_completion_ns = completion.end_ns;
        publish_read_index(queue);
        amd_signal_t *signal = (amd_signal_t *)packet.barrier.completion_signal.handle;
        if (signal) complete_signal(queue, signal, completion);
    }
}

int create_queue(int device_fd, struct kfd_ioctl_create_queue_args *arguments) {
    if (arguments->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL || find_gpu_index(arguments->gpu_id) < 0) return EINVAL;
    uint32_t id = 0;
    while (id < MAX_QUEUE_COUNT && __atomic_exchange_n(&is_id_allocated[id], true, __ATOMIC_ACQ_REL)) id++;
    if (id == MAX_QUEUE_COUNT) return ENOMEM;
    queues[id] = (struct queue){
        .is_running = true,
        .gpu = find_gpu_index(arguments->gpu_id),
        .id = id,
        .ring = (union packet *)arguments->ring_base_address,
        .slot_count = arguments->ring_size / sizeof(union packet),
        .descriptor = (amd_queue_t *)(arguments->read_pointer_address - offsetof(amd_queue_t, read_dispatch_id)),
    };
    arguments->queue_id = id;
    arguments->doorbell_offset = map_doorbell(&queues[id].doorbell, device_fd, id);

    // The queue's thread blocks all signals, so that none of the program's handlers runs on it.
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    int error = pthread_create(&queues[id].thread, NULL, process_packets, &queues[id]);
    pthread_sigmask(SIG_SETMASK, &previous_mask, NULL);
    ADJUST_USAGE(queues, 1);
    return error;
}

int destroy_queue(uint32_t id) {
    if (id >= MAX_QUEUE_COUNT || !LOAD(&queues[id].is_running)) return EINVAL;
    STORE(&queues[id].is_running, false);
    wake_queues();
    pthread_join(queues[id].thread, NULL);
    unmap_doorbell(&queues[id].doorbell);
    STORE(&is_id_allocated[id], false);
    ADJUST_USAGE(queues, -1);
    return 0;
}

// A child of `fork` has none of the threads.
static void reset_after_fork(void) {
    memset(queues, 0, sizeof queues);
    memset(is_id_allocated, 0, sizeof is_id_allocated);
}

__attribute__((constructor)) static void register_fork_handler(void) { pthread_atfork(NULL, NULL, reset_after_fork); }
