// A simulated AMD GPU, preloaded into a process so that the unmodified HSA and HIP runtimes run on it.
//
// It handles the driver's ioctls and consumes AQL packets. Kernels have a duration and increment counters, but their
// code does not execute. tests/src/simulated builds the library and passes the settings in environment variables.
#pragma once

#define _GNU_SOURCE
#include <errno.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define LOAD(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define STORE(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)

enum { FIRST_GPU_ID = 4242, FIRST_RENDER_MINOR = 128, MAX_GPUS = 4, NS_PER_TICK = 10, ALLOCATION_ALIGNMENT = 1 << 16 };

// settings.c
struct settings {
    const char *root;  // The directory of the sysfs tree, the journal and the event streams.
    uint64_t gpu_count, is_partitioned, generation, wave_size;
    uint64_t kfd_minor;
    uint64_t lock_request;  // The whole request number of the profiler ioctl, or 0 for a driver without it.
    uint64_t lock_errno, events_errno;
    uint64_t kernel_ns, work_item_ns;
    uint64_t waves_per_read;
    uint64_t faulting_grid, pid_offset;
    uint64_t read_index_lag, jitter_seed, exact_doorbells;
    uint64_t unwritten_timestamps_period, reversed_timestamps_period;
    uint64_t collective_grid, collective_size;
};
extern struct settings settings;

uint64_t read_clock_ns(clockid_t clock);
struct timespec convert_to_timespec(uint64_t ns);
uint64_t convert_to_ticks(uint64_t boottime_ns);
// Returns the index of the GPU with `gpu_id`, or -1.
int find_gpu_index(uint32_t gpu_id);
// Prints the message and aborts. It is called where a real GPU would fault or hang.
_Noreturn void abort_with_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

// journal.c
enum record_kind { RECORD_DISPATCH = 1, RECORD_LOCK, RECORD_UNLOCK };
enum timestamps { VALID, UNWRITTEN, REVERSED };
struct journal_record {
    uint64_t kind, pid, gpu_id;
    // The remaining fields are those of a dispatch.
    uint64_t queue_id, kernel_object, work_items, start_ns, end_ns, timestamps, kernarg_address, padding[6];
};
void map_journal(void);
// Sets the record's `kind` and `pid`.
void append_journal_record(enum record_kind kind, struct journal_record record);
// Returns the number of collective kernels that have started, in all processes.
uint64_t *get_collective_start_count(void);

// ioctl.c. Here and below, a handler of an ioctl returns an errno.
int handle_driver_ioctl(int device_fd, unsigned long request, void *arguments);

// memory.c
struct range {
    uint64_t start, size;
};
int open_device(void);
// Returns the process that opened the device as `fd`, or 0 if `fd` is another file.
pid_t get_device_owner(int fd);
int allocate_memory(struct kfd_ioctl_alloc_memory_of_gpu_args *arguments);
int free_memory(int device_fd, uint64_t handle);
void set_mapped(uint64_t handle, const uint32_t *gpu_ids, uint32_t count, bool is_mapped);
// Returns the offset in the device's file of an allocation's memory.
uint64_t get_allocation_offset(uint64_t handle);
// Returns the allocation that contains `size` bytes at `address`. Aborts unless it is mapped on `gpu` with all `flags`.
struct range require_mapped_range(int gpu, uint64_t address, uint64_t size, uint32_t flags);

// drm.c. The kernel headers of Debian 12 do not have this structure.
struct export_dmabuf_args {
    uint64_t handle;
    uint32_t flags, dmabuf_fd;
};
int export_dmabuf(struct export_dmabuf_args *arguments);

// interrupts.c
int create_event(struct kfd_ioctl_create_event_args *arguments);
int destroy_event(uint32_t id);
int set_event(uint32_t id, bool is_set);
int wait_events(struct kfd_ioctl_wait_events_args *arguments);

// queues.c
int create_queue(int device_fd, struct kfd_ioctl_create_queue_args *arguments);
int destroy_queue(uint32_t id);

// waiting.c
void wake_queues(void);

// pm4.c
void run_commands(int gpu, bool *is_queue_counting, uint64_t address, uint32_t dword_count);

// counters.c
void write_register(int gpu, uint32_t address, uint32_t value);
uint32_t read_register(int gpu, unsigned xcc, uint32_t address);
void add_waves(int gpu, bool is_queue_counting, uint64_t wave_count);
int handle_profiler_ioctl(unsigned long request, uint32_t *arguments);

// smi.c
int open_event_stream(struct kfd_ioctl_smi_events_args *arguments);
// Returns false if `fd` is not an event stream.
bool store_event_mask(int fd, const void *mask);
void raise_kernel_events(int gpu, uint64_t start_ns, uint64_t end_ns);

// The numbers of driver resources that the process holds, for leak tests.
struct usage {
    uint64_t queues, allocations, events, locks;
};
extern struct usage usage;
#define ADJUST_USAGE(field, delta) __atomic_fetch_add(&usage.field, delta, __ATOMIC_RELAXED)
