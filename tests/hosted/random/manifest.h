// The manifest has a row for each packet that the program submits. It is a shared mapping of a file, so it survives
// SIGKILL and costs no system call between a wait and the exit. cli/tests/runtime_tracing/differential reads it.
#pragma once
#include "../gpu.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_ROW_COUNT = 1 << 17, WORKGROUP_SIZE = 65 };

enum packet_state {
    PACKET_UNUSED,
    PACKET_PREPARED,   // The header may be valid.
    PACKET_SUBMITTED,  // The doorbell or the launch function has returned.
    PACKET_OBSERVED,   // A wait for the packet has returned.
};

struct row {
    uint32_t state;
    uint32_t thread_id;
    uint32_t queue_number;
    uint32_t packet_index;     // The position in the queue.
    uint32_t work_item_count;  // 0 for a barrier.
    uint32_t has_barrier_bit;
    uint32_t dependency_row;   // A packet that completes before this one, or 0.
    uint32_t duration_ns;      // From the program's own completion signal, or 0.
};

static struct row *rows;
// Row 0 stays unused, and stands for no packet.
static _Atomic uint32_t next_row = 1, next_queue_number;

static inline void open_manifest(const char *path) {
    int descriptor = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(descriptor >= 0 && ftruncate(descriptor, MAX_ROW_COUNT * sizeof *rows) == 0);
    rows = mmap(NULL, MAX_ROW_COUNT * sizeof *rows, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    REQUIRE(rows != MAP_FAILED && close(descriptor) == 0);
}

// Returns the first of `count` consecutive rows.
static inline uint32_t allocate_rows(uint32_t count) {
    uint32_t first_row = (next_row += count) - count;
    REQUIRE(first_row + count <= MAX_ROW_COUNT);
    return first_row;
}

// An odd multiple of WORKGROUP_SIZE identifies the row in the device's journal. The runtimes' own kernels have even sizes.
static inline uint32_t get_work_item_count(uint32_t row) { return WORKGROUP_SIZE * (2 * row + 1); }

static inline void set_packet_state(uint32_t row, enum packet_state state) {
    __atomic_store_n(&rows[row].state, state, __ATOMIC_RELEASE);
}

static inline void prepare_row(uint32_t row, struct row fields) {
    static __thread uint32_t thread_id;
    if (!thread_id) thread_id = gettid();
    fields.thread_id = thread_id;
    rows[row] = fields;
    set_packet_state(row, PACKET_PREPARED);
}
