// GPU memory. A device descriptor is a sparse file, so `mmap` needs no hook.
//
// The device owns no descriptor, because the program may close any of them. It recognizes its files by their size,
// which is MEMORY_SIZE plus the id of the process that opened them.
#include "device.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static const uint64_t MEMORY_SIZE = 1ull << 46, PID_LIMIT = 1 << 22;
// The event page and the doorbells lie below this offset.
static const uint64_t FIRST_OFFSET = 1 << 20;

struct allocation {
    struct range range;
    uint64_t offset;
    uint32_t flags, mapped_gpus;
    struct allocation *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
// A descriptor that `open_device` returned. While it is open, further descriptors refer to the same file.
static int previous_fd = -1;
static uint64_t next_offset = FIRST_OFFSET;
static struct allocation *allocations;

// A child of `fork` starts with no allocations.
static void reset_after_fork(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    allocations = NULL;
}

__attribute__((constructor)) static void register_fork_handler(void) { pthread_atfork(NULL, NULL, reset_after_fork); }

int open_device(void) {
    map_journal();
    pthread_mutex_lock(&mutex);
    int fd;
    if (get_device_owner(previous_fd) == getpid()) {
        fd = fcntl(previous_fd, F_DUPFD_CLOEXEC, 0);
    } else {
        fd = previous_fd = memfd_create("simulated-device", MFD_CLOEXEC);
        if (fd >= 0 && ftruncate(fd, MEMORY_SIZE + getpid())) abort_with_message("cannot resize the device's file: %m");
    }
    pthread_mutex_unlock(&mutex);
    return fd;
}

pid_t get_device_owner(int fd) {
    struct stat status;
    if (fstat(fd, &status) || status.st_size - MEMORY_SIZE > PID_LIMIT) return 0;
    return status.st_size - MEMORY_SIZE;
}

int allocate_memory(struct kfd_ioctl_alloc_memory_of_gpu_args *arguments) {
    struct allocation *allocation = malloc(sizeof *allocation);
    pthread_mutex_lock(&mutex);
    struct range range = {arguments->va_addr, arguments->size};
    *allocation = (struct allocation){range, next_offset, arguments->flags, 0, allocations};
    allocations = allocation;
    next_offset += (arguments->size + ALLOCATION_ALIGNMENT - 1) / ALLOCATION_ALIGNMENT * ALLOCATION_ALIGNMENT;
    pthread_mutex_unlock(&mutex);
    arguments->handle = (uint64_t)allocation;
    if (!(arguments->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR)) arguments->mmap_offset = allocation->offset;
    ADJUST_USAGE(allocations, 1);
    return 0;
}

int free_memory(int device_fd, uint64_t handle) {
    pthread_mutex_lock(&mutex);
    struct allocation **link = &allocations;
    while (*link && (uint64_t)*link != handle) link = &(*link)->next;
    struct allocation *allocation = *link;
    if (allocation) *link = allocation->next;
    pthread_mutex_unlock(&mutex);
    if (!allocation) return EINVAL;
    fallocate(device_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, allocation->offset, allocation->range.size);
    free(allocation);
    ADJUST_USAGE(allocations, -1);
    return 0;
}

void set_mapped(uint64_t handle, const uint32_t *gpu_ids, uint32_t count, bool is_mapped) {
    struct allocation *allocation = (struct allocation *)handle;
    pthread_mutex_lock(&mutex);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t gpu_bit = 1u << find_gpu_index(gpu_ids[i]);
        allocation->mapped_gpus = is_mapped ? allocation->mapped_gpus | gpu_bit : allocation->mapped_gpus & ~gpu_bit;
    }
    pthread_mutex_unlock(&mutex);
}

uint64_t get_allocation_offset(uint64_t handle) { return ((struct allocation *)handle)->offset; }

struct range require_mapped_range(int gpu, uint64_t address, uint64_t size, uint32_t flags) {
    pthread_mutex_lock(&mutex);
    for (struct allocation *allocation = allocations; allocation; allocation = allocation->next) {
        struct range range = allocation->range;
        bool is_contained = address >= range.start && address + size <= range.start + range.size;
        if (is_contained && allocation->mapped_gpus & 1u << gpu && (allocation->flags & flags) == flags) {
            pthread_mutex_unlock(&mutex);
            return range;
        }
    }
    abort_with_message("GPU %d has no mapping of %lu bytes at %#lx with flags %#x", gpu, size, address, flags);
}
