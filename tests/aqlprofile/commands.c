// The PM4 commands that start, read and stop counters.
#include <stdlib.h>
#include <string.h>

#include "standin.h"

#define BROADCAST_INDEX (ALL_ENGINES | ALL_ARRAYS | ALL_INSTANCES)
#define APPEND_COMMAND(commands, opcode, ...) \
    append_command(commands, opcode, (uint32_t[]){__VA_ARGS__}, sizeof(uint32_t[]){__VA_ARGS__} / sizeof(uint32_t))

static uint32_t encode_header(enum opcode opcode, uint32_t body_word_count) {
    return 3u << 30 | (body_word_count - 1) << 16 | opcode << 8;
}

static void append_command(struct commands *commands, enum opcode opcode, const uint32_t *body, uint32_t count) {
    if (commands->words) {
        commands->words[commands->count] = encode_header(opcode, count);
        memcpy(commands->words + commands->count + 1, body, count * sizeof *body);
    }
    commands->count += 1 + count;
}

static void append_register_write(struct commands *commands, uint32_t address, uint32_t value) {
    APPEND_COMMAND(commands, SET_UCONFIG_REG, address - UCONFIG_REGISTERS, value);
}

static void append_register_copy(struct commands *commands, uint32_t xcc, uint32_t address, uintptr_t destination) {
    enum { COPY_WORDS = 6 };
    APPEND_COMMAND(commands, PRED_EXEC, 1u << (24 + xcc) | COPY_WORDS);
    APPEND_COMMAND(commands, COPY_DATA, MEMORY << 8 | REGISTER, address, 0, destination, destination >> 32);
}

void write_start_commands(struct commands *commands, const struct profile *profile) {
    append_register_write(commands, CP_PERFMON_CNTL, PERFMON_RESET);
    for (uint32_t i = 0; i < profile->count; i++) {
        event_t event = profile->events[i];
        enum register_file_id file = get_register_file(&profile->gpu, event);
        append_register_write(commands, GRBM_GFX_INDEX,
                              file == SQ_GFX11 ? BROADCAST_INDEX : ALL_ENGINES | ALL_ARRAYS | event.block_index);
        append_register_write(commands, REGISTER_FILES[file].select[get_counter_index(profile, i)], event.counter_id);
    }
    append_register_write(commands, GRBM_GFX_INDEX, BROADCAST_INDEX);
    APPEND_COMMAND(commands, SET_SH_REG, COMPUTE_PERFCOUNT_ENABLE - SH_REGISTERS, 1);
    append_register_write(commands, CP_PERFMON_CNTL, PERFMON_START);
}

void write_read_commands(struct commands *commands, const struct profile *profile, uint64_t *output) {
    struct sample *samples = calloc(list_samples(profile, NULL), sizeof *samples);
    uint32_t count = list_samples(profile, samples);
    append_register_write(commands, CP_PERFMON_CNTL, PERFMON_START | PERFMON_SAMPLE);
    for (uint32_t i = 0; i < count; i++) {
        const struct register_file *registers = &REGISTER_FILES[get_register_file(&profile->gpu, samples[i].event)];
        uint32_t low_address = registers->low[samples[i].counter];
        uintptr_t destination = (uintptr_t)output + i * sizeof *output;
        append_register_write(commands, GRBM_GFX_INDEX, samples[i].grbm_index);
        append_register_copy(commands, samples[i].xcc, low_address, destination);
        if (registers->high_word_offset) {
            append_register_copy(commands, samples[i].xcc, low_address + registers->high_word_offset, destination + 4);
        }
    }
    append_register_write(commands, GRBM_GFX_INDEX, BROADCAST_INDEX);
    free(samples);
}

void write_stop_commands(struct commands *commands) { append_register_write(commands, CP_PERFMON_CNTL, PERFMON_STOP); }

// Makes `packet` execute the `count` command words at `words`. Its header and completion signal are unchanged.
void build_indirect_packet(packet_t *packet, const uint32_t *words, uint32_t count) {
    enum { FORMAT_PM4 = 1, VALID = 1 << 23, REMAINING_WORD_COUNT = 10 };
    uintptr_t address = (uintptr_t)words;
    uint32_t body[] = {encode_header(INDIRECT_BUFFER, 3), address, address >> 32, VALID | count, REMAINING_WORD_COUNT};
    memset(packet->pm4_command, 0, sizeof packet->pm4_command);
    packet->pm4_command[0] = FORMAT_PM4;
    memcpy(packet->pm4_command + 1, body, sizeof body);
}
