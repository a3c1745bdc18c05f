// A tool that gives later tools the API table of a newer runtime, which has `hsa_amd_queue_create`. It prints the
// priority and the compute unit mask that are set on a queue.
#include "newer.h"

#include <stdio.h>
#include <string.h>

enum { TABLE_HEADER_WORDS = 2, QUEUE_CREATE = 7, SET_MASK = 10, SET_PRIORITY = 39 };

static void *table[TABLE_HEADER_WORDS + NEWER_SLOT_COUNT];
void **const newer_slots = table + TABLE_HEADER_WORDS;
static typeof(hsa_queue_create) *next_create_queue;

static hsa_status_t create_queues(hsa_agent_t agent, struct queue_descriptor *descriptor, uint32_t count) {
    hsa_status_t first_error = HSA_STATUS_SUCCESS;
    for (; count--; descriptor++) {
        hsa_status_t status = next_create_queue(agent, descriptor->ring_bytes / 64, descriptor->type,
                                                descriptor->on_error, descriptor->data, descriptor->private_bytes,
                                                UINT32_MAX, &descriptor->queue);
        if (!first_error) first_error = status;
    }
    return first_error;
}

static int set_priority(hsa_queue_t *queue, int priority) { return printf("priority %d\n", priority) < 0; }
static int set_mask(hsa_queue_t *queue, int bit_count, uint32_t *mask) {
    return printf("mask %d %x\n", bit_count, *mask) < 0;
}

int OnLoad(void ***root_table) {
    next_create_queue = root_table[TABLE_HEADER_WORDS][TABLE_HEADER_WORDS + QUEUE_CREATE];
    uint32_t header[4];
    memcpy(header, root_table[TABLE_HEADER_WORDS + 1], sizeof header);
    memcpy(table, root_table[TABLE_HEADER_WORDS + 1], header[1]);
    header[1] = sizeof table;
    memcpy(table, header, sizeof header);
    newer_slots[QUEUE_CREATE_SLOT] = create_queues;
    newer_slots[SET_PRIORITY] = set_priority;
    newer_slots[SET_MASK] = set_mask;
    root_table[TABLE_HEADER_WORDS + 1] = table;
    return 1;
}
