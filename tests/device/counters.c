// The counter registers and the profiler lock.
//
// A counter's value is the number of waves since its reset, times a weight that encodes its event and position. A test
// can therefore check which register a sample was read from. tests/src/simulated/gpu.rs has the same formula.
#include "device.h"
#include "pm4.h"

enum { MAX_INSTANCE_COUNT = 32, EVENT_MASK = 0x1ff };
enum { OP_PMC = 0, OP_VERSION = 2, PROFILER_VERSION = 1 };

static struct gpu {
    uint32_t grbm_gfx_index;
    uint16_t events[REGISTER_FILE_COUNT][MAX_COUNTERS][MAX_INSTANCE_COUNT];
    bool is_running, is_locked, is_counting_all_queues;
    uint64_t wave_count, latched_wave_count;
} gpus[MAX_GPUS];

static bool has_register_file(enum register_file_id file) {
    return file != (settings.generation == 9 ? SQ_GFX11 : SQ_GFX9);
}

void add_waves(int gpu_index, bool is_queue_counting, uint64_t wave_count) {
    struct gpu *gpu = &gpus[gpu_index];
    if (LOAD(&gpu->is_running) && (is_queue_counting || LOAD(&gpu->is_counting_all_queues))) {
        __atomic_fetch_add(&gpu->wave_count, wave_count, __ATOMIC_RELAXED);
    }
}

static void write_perfmon_control(int gpu_index, uint32_t value) {
    struct gpu *gpu = &gpus[gpu_index];
    if (value & PERFMON_SAMPLE) {
        // Simulates the waves of other processes, whose queues are counted only while the profiler lock is held.
        add_waves(gpu_index, false, settings.waves_per_read * (gpu_index + 1));
        gpu->latched_wave_count = LOAD(&gpu->wave_count);
    }
    if ((value & PERFMON_STATE) == PERFMON_RESET) STORE(&gpu->wave_count, gpu->latched_wave_count = 0);
    STORE(&gpu->is_running, (value & PERFMON_STATE) == PERFMON_START);
}

void write_register(int gpu_index, uint32_t address, uint32_t value) {
    struct gpu *gpu = &gpus[gpu_index];
    if (address == CP_PERFMON_CNTL) return write_perfmon_control(gpu_index, value);
    if (address == GRBM_GFX_INDEX) {
        gpu->grbm_gfx_index = value;
        return;
    }
    for (enum register_file_id file = 0; file < REGISTER_FILE_COUNT; file++) {
        for (int counter = 0; counter < MAX_COUNTERS; counter++) {
            if (REGISTER_FILES[file].select[counter] != address) continue;
            for (unsigned instance = 0; instance < MAX_INSTANCE_COUNT; instance++) {
                if (gpu->grbm_gfx_index & ALL_INSTANCES || (uint8_t)gpu->grbm_gfx_index == instance) {
                    gpu->events[file][counter][instance] = value & EVENT_MASK;
                }
            }
        }
    }
}

static uint64_t compute_counter_value(const struct gpu *gpu, unsigned xcc, enum register_file_id file, int counter) {
    uint8_t instance = gpu->grbm_gfx_index % MAX_INSTANCE_COUNT;
    uint8_t array = gpu->grbm_gfx_index >> 8, engine = gpu->grbm_gfx_index >> 16;
    uint64_t position_index = ((xcc * 8 + engine) * 2 + array) * MAX_INSTANCE_COUNT + instance;
    return gpu->latched_wave_count * (1 + gpu->events[file][counter][instance] + (EVENT_MASK + 1) * position_index);
}

uint32_t read_register(int gpu_index, unsigned xcc, uint32_t address) {
    for (enum register_file_id file = 0; file < REGISTER_FILE_COUNT; file++) {
        const struct register_file *registers = &REGISTER_FILES[file];
        for (int counter = 0; has_register_file(file) && counter < MAX_COUNTERS && registers->low[counter]; counter++) {
            uint32_t low_address = registers->low[counter];
            if (address != low_address && address != low_address + registers->high_word_offset) continue;
            uint64_t value = compute_counter_value(&gpus[gpu_index], xcc, file, counter);
            // A counter with no high word saturates at UINT32_MAX.
            if (!registers->high_word_offset && value > UINT32_MAX) return UINT32_MAX;
            return address == low_address ? value : value >> 32;
        }
    }
    abort_with_message("the register %#x is not simulated", address);
}

int handle_profiler_ioctl(unsigned long request, uint32_t *arguments) {
    if (_IOC_NR(request) != _IOC_NR(settings.lock_request)) return EINVAL;
    // The driver copies the size that `request` encodes, and interprets the bytes with its own layout. The 40-byte
    // layout has a 64-bit member, which moves the union from offset 4 to offset 8.
    uint32_t words[16] = {0};
    size_t size = _IOC_SIZE(request) < sizeof words ? _IOC_SIZE(request) : sizeof words;
    memcpy(words, arguments, size);
    uint32_t *body = words + (_IOC_SIZE(settings.lock_request) > 16 ? 2 : 1);
    if (words[0] == OP_VERSION) {
        body[0] = PROFILER_VERSION;
        memcpy(arguments, words, size);
        return 0;
    }
    if (words[0] != OP_PMC) return EINVAL;
    if (settings.lock_errno == EPERM) return EPERM;
    if (find_gpu_index(body[0]) < 0) return EINVAL;
    if (settings.lock_errno) return settings.lock_errno;

    struct gpu *gpu = &gpus[find_gpu_index(body[0])], *card = settings.is_partitioned ? gpus : gpu;
    bool is_lock_request = body[1];
    if (is_lock_request == card->is_locked) return is_lock_request ? EALREADY : EINVAL;
    card->is_locked = is_lock_request;
    STORE(&gpu->is_counting_all_queues, body[2]);
    ADJUST_USAGE(locks, is_lock_request ? 1 : -1);
    append_journal_record(is_lock_request ? RECORD_LOCK : RECORD_UNLOCK, (struct journal_record){.gpu_id = body[0]});
    return 0;
}
