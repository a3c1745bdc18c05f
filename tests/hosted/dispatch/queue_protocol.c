// HSA programs that use a queue in ways that the runtime's intercept queue handles badly.
#define _GNU_SOURCE
#include "../queue_creation.h"
#include "scenario.h"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

static void *fill_queue(void *unused) {
    hsa_queue_t *queue = create_queue_serially(gpu, get_number_argument(1), HSA_QUEUE_TYPE_SINGLE);
    // The barrier keeps the device idle until the ring is full, however slowly this thread runs.
    hsa_signal_t start_signal = create_signal(1);
    submit_barrier(queue, start_signal, NO_SIGNAL);
    long kernel_count = get_number_argument(2), doorbell_interval = get_number_argument(3);
    for (long number = 1; number <= kernel_count; number++) {
        while (is_queue_full(queue)) {
            hsa_signal_store_screlease(start_signal, 0);
            usleep(POLL_INTERVAL_US);
        }
        uint32_t grid_size = allocate_grid_size();
        is_doorbell_deferred = number % doorbell_interval != 0 && number != kernel_count;
        launch_kernel(queue, 0, grid_size, NO_SIGNAL);
        printf("%u %d\n", grid_size, gettid());
    }
    hsa_signal_store_screlease(start_signal, 0);
    synchronize_queue(queue);
    return NULL;
}

// THREAD_COUNT QUEUE_SIZE KERNEL_COUNT DOORBELL_INTERVAL: each thread keeps its own queue full. Prints each kernel's
// grid size and thread id.
static void build_backlog(void) {
    start_runtime();
    run_threads(fill_queue, get_number_argument(0), NULL);
}

// Writes a kernel to slot `index`, except for its header.
static hsa_kernel_dispatch_packet_t *write_kernel_body(hsa_queue_t *queue, uint64_t index, hsa_signal_t signal) {
    while (index - hsa_queue_load_read_index_scacquire(queue) >= queue->size) usleep(POLL_INTERVAL_US);
    hsa_kernel_dispatch_packet_t *packet = (hsa_kernel_dispatch_packet_t *)queue->base_address + index % queue->size;
    memset(&packet->setup, 0, sizeof *packet - sizeof packet->header);
    packet->setup = packet->workgroup_size_x = packet->workgroup_size_y = packet->workgroup_size_z = 1;
    packet->grid_size_x = allocate_grid_size();
    packet->grid_size_y = packet->grid_size_z = 1;
    packet->completion_signal = signal;
    return packet;
}

static void publish_header(hsa_kernel_dispatch_packet_t *packet) {
    __atomic_store_n(&packet->header, HSA_PACKET_TYPE_KERNEL_DISPATCH | BARRIER_BIT, __ATOMIC_RELEASE);
}

// Alternates between incrementing `write_dispatch_id` in memory and calling the runtime: 3 rounds of 200 + 100 kernels.
static void write_index_directly(void) {
    start_runtime();
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    for (int round = 0; round < 3; round++) {
        hsa_signal_t signal = create_signal(1);
        for (int remaining_count = 200; remaining_count > 0; remaining_count--) {
            uint64_t index = __atomic_fetch_add(&((amd_queue_t *)queue)->write_dispatch_id, 1, __ATOMIC_RELAXED);
            REQUIRE(hsa_queue_load_write_index_relaxed(queue) == index + 1);
            publish_header(write_kernel_body(queue, index, remaining_count == 1 ? signal : NO_SIGNAL));
            hsa_signal_store_screlease(queue->doorbell_signal, index);
        }
        wait_until_zero(signal);
        launch_and_wait(queue, 0, 100);
    }
}

// The packet processor waits for the header of a packet that a doorbell covers, so no second doorbell follows.
static void ring_before_header(void) {
    start_runtime();
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    for (int round = 0; round < 10; round++) {
        hsa_signal_t signal = create_signal(1);
        uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
        hsa_kernel_dispatch_packet_t *packet = write_kernel_body(queue, index, signal);
        hsa_signal_store_screlease(queue->doorbell_signal, index);
        usleep(round * round * 500);
        publish_header(packet);
        wait_until_zero(signal);
    }
}

// An intercept queue's doorbell is an ordinary signal.
static void print_doorbell_kind(void) {
    start_runtime();
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    launch_and_wait(queue, 0, 10);
    puts(((amd_signal_t *)queue->doorbell_signal.handle)->kind == AMD_SIGNAL_KIND_USER ? "intercepted" : "hardware");
}

DEFINE_MAIN(SCENARIO(build_backlog), SCENARIO(write_index_directly), SCENARIO(ring_before_header),
            SCENARIO(print_doorbell_kind))
