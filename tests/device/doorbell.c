// A queue's doorbell register: a word in the device's file, in which the runtime stores the index of its last packet.
//
// Hardware sees every store, but the device polls. If two producers ring out of order, the smaller index can overwrite
// the larger one before the device reads it. Therefore packets that were already in the ring when a doorbell was read
// also run, after OVERWRITTEN_DOORBELL_DELAY_NS, unless `settings.exact_doorbells` is set. A packet that was written
// after the last doorbell never runs.
#include "queue.h"

#include <sys/mman.h>

enum { DOORBELLS_OFFSET = 1 << 17, DOORBELL_PAGE_SIZE = 4096 };

static const uint64_t NOT_RUNG = UINT64_MAX;
static const uint64_t OVERWRITTEN_DOORBELL_DELAY_NS = 100000000;

uint64_t map_doorbell(struct doorbell *doorbell, int device_fd, uint32_t queue_id) {
    uint64_t *page = mmap(NULL, DOORBELL_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, device_fd, DOORBELLS_OFFSET);
    if (page == MAP_FAILED) abort_with_message("cannot map the doorbell of queue %u: %m", queue_id);
    *doorbell = (struct doorbell){.page = page, .value = page + queue_id};
    STORE(doorbell->value, NOT_RUNG);
    return DOORBELLS_OFFSET + queue_id * sizeof(uint64_t);
}

void unmap_doorbell(struct doorbell *doorbell) { munmap(doorbell->page, DOORBELL_PAGE_SIZE); }

// Returns the end of the run of valid packets that includes all packets below `index`.
static uint64_t find_end_of_valid_packets(const struct queue *queue, uint64_t index, uint64_t write_index) {
    while (index < write_index && index - queue->next_index < queue->slot_count &&
           get_packet_type(&queue->ring[index % queue->slot_count]) != HSA_PACKET_TYPE_INVALID) {
        index++;
    }
    return index;
}

void poll_doorbell(struct queue *queue) {
    struct doorbell *doorbell = &queue->doorbell;
    if (LOAD(doorbell->value) != NOT_RUNG) {
        uint64_t value = __atomic_exchange_n(doorbell->value, NOT_RUNG, __ATOMIC_SEQ_CST);
        uint64_t write_index = LOAD(&queue->descriptor->write_dispatch_id);
        if (value != NOT_RUNG && value >= write_index) {
            abort_with_message("doorbell value %lu is not below the queue's write index %lu", value, write_index);
        }
        if (value + 1 > doorbell->end_index) doorbell->end_index = value + 1;
        if (doorbell->valid_end_index < doorbell->end_index) doorbell->valid_end_index = doorbell->end_index;
        doorbell->valid_end_index = find_end_of_valid_packets(queue, doorbell->valid_end_index, write_index);
        doorbell->read_time_ns = read_clock_ns(CLOCK_MONOTONIC);
    } else if (!settings.exact_doorbells && doorbell->valid_end_index > doorbell->end_index &&
               read_clock_ns(CLOCK_MONOTONIC) - doorbell->read_time_ns > OVERWRITTEN_DOORBELL_DELAY_NS) {
        doorbell->end_index = doorbell->valid_end_index;
    }
}
