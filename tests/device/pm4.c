// Executes an indirect buffer. Only the commands that write registers or copy them to memory have an effect.
#include "device.h"
#include "pm4.h"

static void copy_data(int gpu, unsigned xcc, const uint32_t *body, struct range *writable_range) {
    enum selector source = body[0] & 0xf, destination = body[0] >> 8 & 0xf;
    uint32_t value = source == IMMEDIATE ? body[1] : read_register(gpu, xcc, body[1]);
    if (destination == REGISTER || destination == PERFCOUNTER) return write_register(gpu, body[3], value);
    if (destination != MEMORY && destination != L2_CACHE) {
        abort_with_message("COPY_DATA has the unsupported destination selector %d", destination);
    }
    uint64_t address = (uint64_t)body[4] << 32 | body[3];
    if (address - writable_range->start >= writable_range->size) {
        *writable_range = require_mapped_range(gpu, address, sizeof value, KFD_IOC_ALLOC_MEM_FLAGS_WRITABLE);
    }
    *(uint32_t *)address = value;
}

void run_commands(int gpu, bool *is_queue_counting, uint64_t address, uint32_t dword_count) {
    // The command processor of one GPU runs one buffer at a time.
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    require_mapped_range(gpu, address, dword_count * sizeof(uint32_t), KFD_IOC_ALLOC_MEM_FLAGS_EXECUTABLE);
    const uint32_t *command = (uint32_t *)address, *end = command + dword_count, *predicated_end = command;
    unsigned predicated_xcc = 0;
    struct range writable_range = {0};

    pthread_mutex_lock(&mutex);
    while (command < end) {
        const uint32_t *body = command + 1, *next = body + (*command >> 16 & 0x3fff) + 1;
        if (*command >> 30 != 3 || next > end) {
            abort_with_message("%#x is not the header of a type-3 PM4 command that fits in the buffer", *command);
        }
        switch (*command >> 8 & 0xff) {
        case PRED_EXEC:
            predicated_xcc = __builtin_ctz(body[0] >> 24);
            predicated_end = next + (body[0] & 0x3fff);
            break;
        case SET_SH_REG:
            if (SH_REGISTERS + (body[0] & 0xffff) == COMPUTE_PERFCOUNT_ENABLE) *is_queue_counting = body[1] & 1;
            break;
        case SET_UCONFIG_REG: write_register(gpu, UCONFIG_REGISTERS + (body[0] & 0xffff), body[1]); break;
        case COPY_DATA: copy_data(gpu, command < predicated_end ? predicated_xcc : 0, body, &writable_range); break;
        }
        command = next;
    }
    pthread_mutex_unlock(&mutex);
}
