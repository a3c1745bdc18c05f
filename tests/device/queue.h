// The state of an AQL queue, shared by queues.c, packets.c, doorbell.c and waiting.c.
#pragma once

#include "device.h"
#include "../hosted/newer.h"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <hsa/hsa_ext_amd.h>

union packet {
    uint16_t header;
    hsa_amd_vendor_packet_header_t vendor;
    hsa_kernel_dispatch_packet_t dispatch;
    struct extended_kernel extended;
    hsa_barrier_and_packet_t barrier;
    hsa_amd_barrier_value_packet_t barrier_value;
    struct {
        uint32_t header, command, address_low, address_high, control;
    } pm4;
};

struct doorbell {
    uint64_t *page, *value;
    uint64_t end_index;        // Packets below this index may run.
    uint64_t valid_end_index;  // Packets below this index were in the ring when a doorbell was last read.
    uint64_t read_time_ns;
};

struct queue {
    bool is_running;
    bool is_counting;  // The register COMPUTE_PERFCOUNT_ENABLE.
    int gpu;
    uint32_t id;
    union packet *ring;
    uint64_t slot_count;
    amd_queue_t *descriptor;
    struct doorbell doorbell;
    uint64_t next_index;  // The packet that runs, or runs next. The published read index may be smaller.
    uint64_t last_completion_ns;
    pthread_t thread;
};

// The timestamps that the device writes to a packet's completion signal.
struct completion {
    uint64_t start_ns, end_ns;
    enum timestamps timestamps;
};

static inline uint8_t get_packet_type(const union packet *packet) { return LOAD(&packet->header); }

// doorbell.c. `map_doorbell` returns the doorbell's offset in the device's file.
uint64_t map_doorbell(struct doorbell *doorbell, int device_fd, uint32_t queue_id);
void unmap_doorbell(struct doorbell *doorbell);
void poll_doorbell(struct queue *queue);

// waiting.c. Both return false if the queue is destroyed first.
typedef bool condition(struct queue *queue, const void *argument);
bool wait_until(struct queue *queue, condition *is_true, const void *argument);
bool sleep_until(struct queue *queue, uint64_t boottime_ns);

// packets.c. Returns false if the queue is destroyed first.
bool run_packet(struct queue *queue, const union packet *packet, struct completion *completion);
