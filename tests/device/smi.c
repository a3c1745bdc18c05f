// The driver's event streams.
//
// A stream is a FIFO named streams/PID-GPU-PRIVILEGED-TIME under the root, which the reader has open for reading and
// writing. Like the driver's file, it works in any process, outlives its creator and never reports end-of-file.
// A mask that is written to it goes to the file masks/INODE instead.
#include "device.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum { MIGRATED_PAGES = 512, FAULTING_PAGE = 0x7f0000000 };

// Distinguishes a stream from other FIFOs.
static const mode_t STREAM_MODE = S_IFIFO | S_ISVTX | 0666;

static int open_mask_file(ino_t inode, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/masks/%lu", settings.root, inode);
    return open(path, flags | O_CLOEXEC, 0666);
}

int open_event_stream(struct kfd_ioctl_smi_events_args *arguments) {
    if (settings.events_errno) return settings.events_errno;
    if (find_gpu_index(arguments->gpuid) < 0) return EINVAL;
    char path[PATH_MAX];
    int result;
    do {
        snprintf(path, sizeof path, "%s/streams/%d-%d-%d-%lu", settings.root, getpid(),
                 find_gpu_index(arguments->gpuid), geteuid() == 0, read_clock_ns(CLOCK_MONOTONIC));
        result = mkfifo(path, 0600);
    } while (result && errno == EEXIST);
    if (result || chmod(path, STREAM_MODE & ~S_IFMT)) abort_with_message("cannot create %s: %m", path);
    // The driver does not set O_CLOEXEC.
    int fd = open(path, O_RDWR | O_NONBLOCK);
    if (fd < 0) return errno;
    arguments->anon_fd = fd;
    return 0;
}

bool store_event_mask(int fd, const void *mask) {
    struct stat status;
    if (fstat(fd, &status) || status.st_mode != STREAM_MODE) return false;
    int mask_fd = open_mask_file(status.st_ino, O_WRONLY | O_CREAT);
    if (pwrite(mask_fd, mask, sizeof(uint64_t), 0) < 0) {
        abort_with_message("cannot store the mask of stream %lu: %m", status.st_ino);
    }
    fchmod(mask_fd, 0666);
    close(mask_fd);
    return true;
}

static uint64_t load_event_mask(ino_t inode) {
    uint64_t mask = 0;
    int mask_fd = open_mask_file(inode, O_RDONLY);
    if (mask_fd < 0) return 0;
    if (read(mask_fd, &mask, sizeof mask) < 0) abort_with_message("cannot load the mask of stream %lu: %m", inode);
    close(mask_fd);
    return mask;
}

static void send_line(DIR *streams, const char *name, int gpu, int event, const char *line) {
    int pid, stream_gpu, is_privileged;
    if (sscanf(name, "%d-%d-%d", &pid, &stream_gpu, &is_privileged) != 3 || stream_gpu != gpu) return;
    // This fails with ENXIO once every reader has closed the stream.
    int fd = openat(dirfd(streams), name, O_WRONLY | O_NONBLOCK);
    if (fd < 0) return;
    struct stat status;
    fstat(fd, &status);
    uint64_t mask = load_event_mask(status.st_ino);
    bool has_all_processes = is_privileged && mask & KFD_SMI_EVENT_MASK_FROM_INDEX(KFD_SMI_EVENT_ALL_PROCESS);
    if (mask & KFD_SMI_EVENT_MASK_FROM_INDEX(event) && (pid == getpid() || has_all_processes)) {
        // As in the driver, a full FIFO drops the line.
        syscall(SYS_write, fd, line, strlen(line));
    }
    close(fd);
}

__attribute__((format(printf, 5, 6)))
static void raise_event(DIR *streams, int gpu, int event, uint64_t ns, const char *format, ...) {
    char line[KFD_SMI_EVENT_MSG_SIZE];
    int length = sprintf(line, "%x %lu -%lu ", event, ns, getpid() + settings.pid_offset);
    va_list arguments;
    va_start(arguments, format);
    vsprintf(line + length, format, arguments);
    va_end(arguments);
    rewinddir(streams);
    for (struct dirent *entry; (entry = readdir(streams));) send_line(streams, entry->d_name, gpu, event, line);
}

// Raises events within the kernel's execution. In eighths of its duration, these are a fault from 1 to 4, a migration
// of 2 MiB from 2 to 3, and an eviction from 5 to 7.
void raise_kernel_events(int gpu, uint64_t start_ns, uint64_t end_ns) {
    // The queue's thread opens files in a private descriptor table, which the program cannot affect.
    if (close_range(3, ~0u, CLOSE_RANGE_UNSHARE)) abort_with_message("close_range failed: %m");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/streams", settings.root);
    DIR *streams = opendir(path);
    if (!streams) abort_with_message("cannot open %s: %m", path);

    uint64_t eighth_ns = (end_ns - start_ns) / 8, page = FAULTING_PAGE;
    int gpu_id = FIRST_GPU_ID + gpu;
#define RAISE(event, eighths, ...) \
    raise_event(streams, gpu, KFD_SMI_EVENT_##event, start_ns + eighths * eighth_ns, __VA_ARGS__)
    RAISE(PAGE_FAULT_START, 1, "@%lx(%x) W\n", page, gpu_id);
    RAISE(MIGRATE_START, 2, "@%lx(%x) 0->%x %x:0 %d\n", page, MIGRATED_PAGES, gpu_id, gpu_id,
          KFD_MIGRATE_TRIGGER_PAGEFAULT_GPU);
    RAISE(MIGRATE_END, 3, "@%lx(%x) 0->%x %d\n", page, MIGRATED_PAGES, gpu_id, KFD_MIGRATE_TRIGGER_PAGEFAULT_GPU);
    RAISE(PAGE_FAULT_END, 4, "@%lx(%x) M\n", page, gpu_id);
    RAISE(QUEUE_EVICTION, 5, "%x %d\n", gpu_id, KFD_QUEUE_EVICTION_TRIGGER_SVM);
    RAISE(QUEUE_RESTORE, 7, "%x\n", gpu_id);
    closedir(streams);
}
