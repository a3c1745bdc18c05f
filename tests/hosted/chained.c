// A tool that intercepts every queue, as other profilers do, and prints the grid size of each kernel. If
// INSERTED_GRID_OFFSET is set, it inserts before each kernel a copy whose grid size is larger by that value.
#include "gpu.h"

enum { TABLE_HEADER_WORDS = 2, QUEUE_CREATE = 7, INTERCEPT_CREATE = 37, INTERCEPT_REGISTER = 38 };

typedef hsa_kernel_dispatch_packet_t packet_t;
static typeof(hsa_queue_create) *intercept_create;
static hsa_status_t (*intercept_register)(hsa_queue_t *, void *, void *);

static void handle_packets(const packet_t *packets, uint64_t count, uint64_t index, void *data,
                           void (*write_packets)(const packet_t *, uint64_t)) {
    const char *grid_offset = getenv("INSERTED_GRID_OFFSET");
    packet_t output[2 * count];
    uint64_t output_count = 0;
    for (uint64_t i = 0; i < count; i++) {
        bool is_kernel = (uint8_t)packets[i].header == HSA_PACKET_TYPE_KERNEL_DISPATCH;
        if (is_kernel) printf("saw %u\n", packets[i].grid_size_x);
        if (is_kernel && grid_offset) {
            packet_t *inserted = memcpy(&output[output_count++], &packets[i], sizeof(packet_t));
            inserted->kernel_object += 64;
            inserted->grid_size_x += atoi(grid_offset);
            inserted->completion_signal = NO_SIGNAL;
        }
        output[output_count++] = packets[i];
    }
    write_packets(output, output_count);
}

static hsa_status_t create_queue(hsa_agent_t agent, uint32_t size, uint32_t type, void *on_error, void *data,
                                 uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **queue) {
    CHECK(intercept_create(agent, size, type, on_error, data, private_bytes, group_bytes, queue));
    return intercept_register(*queue, handle_packets, NULL);
}

int OnLoad(void ***root_table) {
    intercept_create = root_table[TABLE_HEADER_WORDS + 1][TABLE_HEADER_WORDS + INTERCEPT_CREATE];
    intercept_register = root_table[TABLE_HEADER_WORDS + 1][TABLE_HEADER_WORDS + INTERCEPT_REGISTER];
    root_table[TABLE_HEADER_WORDS][TABLE_HEADER_WORDS + QUEUE_CREATE] = create_queue;
    return 1;
}
