// The v2 API. A build with V1_ONLY omits it, like an old release.
#ifndef V1_ONLY
#include "v2.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

enum { OUTPUT_FLAGS = 0x0b, COMMAND_FLAGS = 0x13, PADDING_WORD_COUNT = 1 };

// As in the library, an agent is never freed.
static struct agent {
    struct gpu gpu;
    struct agent *next;
} *agents;

struct packets {
    struct sample *samples;
    uint32_t count;
    void *output, *commands, *data;
    v2_free *release;
};

static const struct gpu *get_gpu(struct v2_handle agent) { return &((struct agent *)agent.handle)->gpu; }

static event_t convert_event(struct v2_event event) { return (event_t){event.block, event.instance, event.id}; }

EXPORT hsa_status_t aqlprofile_register_agent(struct v2_handle *handle, const struct v2_agent_info *info) {
    struct agent *agent = malloc(sizeof *agent);
    agent->gpu = (struct gpu){"", info->xcc_count, info->engine_count, info->compute_unit_count,
                              info->arrays_per_engine};
    snprintf(agent->gpu.name, sizeof agent->gpu.name, "%s", info->name);
    agent->next = __atomic_exchange_n(&agents, agent, __ATOMIC_RELAXED);
    handle->handle = (uint64_t)agent;
    return HSA_STATUS_SUCCESS;
}

EXPORT hsa_status_t aqlprofile_register_agent_info(struct v2_handle *agent, const struct v2_agent_info *info,
                                                   int version) {
    return version == 1 || version == 2 ? aqlprofile_register_agent(agent, info) : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

EXPORT hsa_status_t aqlprofile_get_pmc_info(const struct v2_profile *profile, int attribute, void *value) {
    bool is_found = attribute == HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID && find_block(get_gpu(profile->agent), value);
    return is_found ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
}

EXPORT hsa_status_t aqlprofile_validate_pmc_event(struct v2_handle agent, const struct v2_event *event,
                                                  bool *is_valid) {
    // Like AMD's library, this validates a gfx1201 with the 16 instances of a gfx1200, but builds packets for all 32.
    bool is_out_of_range = strcmp(get_gpu(agent)->name, "gfx1201") == 0 && event->instance >= 16;
    *is_valid = !is_out_of_range && is_event_valid(get_gpu(agent), convert_event(*event));
    return *is_valid ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR;
}

static void write_all_commands(struct commands *commands, const struct profile *profile, uint64_t *output,
                               uint32_t end_offsets[3]) {
    write_read_commands(commands, profile, output);
    end_offsets[0] = commands->count;
    write_start_commands(commands, profile);
    end_offsets[1] = commands->count;
    write_stop_commands(commands);
    end_offsets[2] = commands->count;
}

EXPORT hsa_status_t aqlprofile_pmc_create_packets(struct v2_handle *handle, struct v2_packets *output_packets,
                                                  struct v2_profile v2, v2_allocate *allocate, v2_free *release,
                                                  v2_copy *copy, void *data) {
    event_t events[v2.count + 1];
    for (uint32_t i = 0; i < v2.count; i++) {
        // The accumulation flags are not implemented, because rocscope never sets them.
        if (v2.events[i].flags) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
        events[i] = convert_event(v2.events[i]);
    }
    struct profile profile = {*get_gpu(v2.agent), events, v2.count};
    if (!is_profile_supported(&profile)) return HSA_STATUS_ERROR;

    struct packets packets = {.count = list_samples(&profile, NULL), .data = data, .release = release};
    uint32_t end_offsets[3];
    write_all_commands(&(struct commands){0}, &profile, NULL, end_offsets);
    size_t command_bytes = end_offsets[2] * sizeof(uint32_t);
    size_t output_bytes = (packets.count + PADDING_WORD_COUNT) * sizeof(uint64_t);
    hsa_status_t status = allocate(&packets.output, output_bytes, OUTPUT_FLAGS, data);
    if (status || (status = allocate(&packets.commands, command_bytes, COMMAND_FLAGS, data))) return status;

    struct commands commands = {malloc(command_bytes), 0};
    write_all_commands(&commands, &profile, packets.output, end_offsets);
    copy(packets.commands, commands.words, command_bytes, data);
    free(commands.words);
    uint32_t *words = packets.commands;
    build_indirect_packet(&output_packets->read, words, end_offsets[0]);
    build_indirect_packet(&output_packets->start, words + end_offsets[0], end_offsets[1] - end_offsets[0]);
    build_indirect_packet(&output_packets->stop, words + end_offsets[1], end_offsets[2] - end_offsets[1]);

    packets.samples = calloc(packets.count, sizeof *packets.samples);
    list_samples(&profile, packets.samples);
    handle->handle = (uint64_t)malloc(sizeof packets);
    *(struct packets *)handle->handle = packets;
    return HSA_STATUS_SUCCESS;
}

EXPORT hsa_status_t aqlprofile_pmc_iterate_data(struct v2_handle handle, v2_visit *visit, void *data) {
    const struct packets *packets = (void *)handle.handle;
    hsa_status_t status = HSA_STATUS_SUCCESS;
    for (uint32_t i = 0; i < packets->count && status == HSA_STATUS_SUCCESS; i++) {
        const struct sample *sample = &packets->samples[i];
        struct v2_event event = {sample->event.block_index, sample->event.counter_id, 0, sample->event.block_name};
        status = visit(event, sample->id, ((uint64_t *)packets->output)[i], data);
    }
    return status;
}

EXPORT void aqlprofile_pmc_delete_packets(struct v2_handle handle) {
    struct packets *packets = (void *)handle.handle;
    packets->release(packets->output, packets->data);
    packets->release(packets->commands, packets->data);
    free(packets->samples);
    free(packets);
}
#endif
