// The settings, the clocks, and the error and resource reports for tests.
#include "device.h"

#include <stdarg.h>

// The GPU's clock has a different epoch from the host's, so that tests detect a tick count that is used as a host time.
static const uint64_t TICKS_AT_BOOT = 500000000000;

struct settings settings;
struct usage usage;

static uint64_t read_number_variable(const char *variable, uint64_t default_value) {
    const char *text = getenv(variable);
    return text ? strtoull(text, NULL, 10) : default_value;
}

__attribute__((constructor)) static void read_settings(void) {
    const char *root = getenv("SIMULATED_ROOT");
    settings = (struct settings){
        .root = root ? strdup(root) : NULL,
        .gpu_count = read_number_variable("SIMULATED_GPUS", 0),
        .is_partitioned = read_number_variable("SIMULATED_PARTITIONED", 0),
        .generation = read_number_variable("SIMULATED_GENERATION", 0),
        .wave_size = read_number_variable("SIMULATED_WAVE_SIZE", 0),
        .kfd_minor = read_number_variable("SIMULATED_KFD_MINOR", 0),
        .lock_request = read_number_variable("SIMULATED_LOCK_REQUEST", 0),
        .lock_errno = read_number_variable("SIMULATED_LOCK_ERRNO", 0),
        .events_errno = read_number_variable("SIMULATED_EVENTS_ERRNO", 0),
        .kernel_ns = read_number_variable("SIMULATED_KERNEL_NS", 0),
        .work_item_ns = read_number_variable("SIMULATED_WORK_ITEM_NS", 0),
        .waves_per_read = read_number_variable("SIMULATED_WORK_PER_READ", 0),
        .faulting_grid = read_number_variable("SIMULATED_FAULTING_GRID", 0),
        .pid_offset = read_number_variable("SIMULATED_PID_OFFSET", 0),
        .read_index_lag = read_number_variable("SIMULATED_READ_INDEX_LAG", 4),
        .jitter_seed = read_number_variable("SIMULATED_JITTER_SEED", 1),
        .exact_doorbells = read_number_variable("SIMULATED_EXACT_DOORBELLS", 0),
        .unwritten_timestamps_period = read_number_variable("SIMULATED_UNWRITTEN_TIMESTAMPS_PERIOD", 0),
        .reversed_timestamps_period = read_number_variable("SIMULATED_REVERSED_TIMESTAMPS_PERIOD", 0),
        .collective_grid = read_number_variable("SIMULATED_COLLECTIVE_GRID", 0),
        .collective_size = read_number_variable("SIMULATED_COLLECTIVE_SIZE", 0),
    };
}

uint64_t read_clock_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

struct timespec convert_to_timespec(uint64_t ns) { return (struct timespec){ns / 1000000000, ns % 1000000000}; }

uint64_t convert_to_ticks(uint64_t boottime_ns) { return TICKS_AT_BOOT + boottime_ns / NS_PER_TICK; }

int find_gpu_index(uint32_t gpu_id) {
    return gpu_id - FIRST_GPU_ID < settings.gpu_count ? (int)(gpu_id - FIRST_GPU_ID) : -1;
}

void abort_with_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("simulated device: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    abort();
}

EXPORT void simulated_usage(struct usage *copy) { *copy = usage; }
