// The v1 API. AMD's own header declares it, so the compiler checks every signature and layout.
#include <hsa/hsa_ext_amd.h>
#include <stdlib.h>
#include <string.h>

#include "standin.h"

typedef hsa_ven_amd_aqlprofile_profile_t v1_profile;

static hsa_status_t convert_to_status(bool succeeded) { return succeeded ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR; }

// Without the read API, the stop commands copy the counter values to the output buffer.
static bool has_read_api(void) {
    const char *setting = getenv("AQLPROFILE_READ_API");
    return !setting || atoi(setting);
}

static struct gpu query_gpu(hsa_agent_t agent) {
    struct gpu gpu = {0};
    hsa_agent_get_info(agent, HSA_AGENT_INFO_NAME, gpu.name);
    hsa_agent_get_info(agent, (int)HSA_AMD_AGENT_INFO_NUM_XCC, &gpu.xcc_count);
    hsa_agent_get_info(agent, (int)HSA_AMD_AGENT_INFO_NUM_SHADER_ENGINES, &gpu.engine_count);
    hsa_agent_get_info(agent, (int)HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT, &gpu.compute_unit_count);
    hsa_agent_get_info(agent, (int)HSA_AMD_AGENT_INFO_NUM_SHADER_ARRAYS_PER_SE, &gpu.arrays_per_engine);
    return gpu;
}

static struct profile convert_profile(const v1_profile *profile) {
    return (struct profile){query_gpu(profile->agent), profile->events, profile->event_count};
}

// Writes the start, read and stop commands to `words`, in that order, and the end of each section to `end_offsets`.
static void write_all_commands(const v1_profile *v1, uint32_t *words, uint32_t end_offsets[3]) {
    struct profile profile = convert_profile(v1);
    struct commands commands = {words, 0};
    write_start_commands(&commands, &profile);
    end_offsets[0] = commands.count;
    write_read_commands(&commands, &profile, v1->output_buffer.ptr);
    end_offsets[1] = has_read_api() ? commands.count : end_offsets[0];
    write_stop_commands(&commands);
    end_offsets[2] = commands.count;
}

static hsa_status_t build_section_packet(const v1_profile *profile, int section_index, packet_t *packet) {
    uint32_t end_offsets[3];
    write_all_commands(profile, NULL, end_offsets);
    uint32_t start_offset = section_index ? end_offsets[section_index - 1] : 0;
    build_indirect_packet(packet, (uint32_t *)profile->command_buffer.ptr + start_offset,
                          end_offsets[section_index] - start_offset);
    return HSA_STATUS_SUCCESS;
}

// The runtime checks these before it fills in the extension table.
EXPORT uint32_t hsa_ven_amd_aqlprofile_version_major(void) { return HSA_AQLPROFILE_VERSION_MAJOR; }
EXPORT uint32_t hsa_ven_amd_aqlprofile_version_minor(void) { return HSA_AQLPROFILE_VERSION_MINOR; }

EXPORT hsa_status_t hsa_ven_amd_aqlprofile_validate_event(hsa_agent_t agent, const event_t *event, bool *is_valid) {
    struct gpu gpu = query_gpu(agent);
    *is_valid = is_event_valid(&gpu, *event);
    return HSA_STATUS_SUCCESS;
}

EXPORT hsa_status_t hsa_ven_amd_aqlprofile_start(v1_profile *v1, packet_t *packet) {
    struct profile profile = convert_profile(v1);
    if (v1->type != HSA_VEN_AMD_AQLPROFILE_EVENT_TYPE_PMC || !is_profile_supported(&profile)) return HSA_STATUS_ERROR;
    uint32_t end_offsets[3];
    write_all_commands(v1, NULL, end_offsets);
    uint32_t command_bytes = end_offsets[2] * sizeof(uint32_t);
    uint32_t output_bytes = list_samples(&profile, NULL) * sizeof(uint64_t);
    if (!v1->command_buffer.ptr) {
        v1->command_buffer.size = command_bytes;
        v1->output_buffer.size = output_bytes;
        return HSA_STATUS_SUCCESS;
    }
    if (v1->command_buffer.size < command_bytes || v1->output_buffer.size < output_bytes) {
        return HSA_STATUS_ERROR_INVALID_ARGUMENT;
    }
    write_all_commands(v1, v1->command_buffer.ptr, end_offsets);
    return build_section_packet(v1, 0, packet);
}

EXPORT hsa_status_t hsa_ven_amd_aqlprofile_read(const v1_profile *profile, packet_t *packet) {
    return has_read_api() ? build_section_packet(profile, 1, packet) : HSA_STATUS_ERROR;
}

EXPORT hsa_status_t hsa_ven_amd_aqlprofile_stop(const v1_profile *profile, packet_t *packet) {
    return build_section_packet(profile, 2, packet);
}

EXPORT hsa_status_t hsa_ven_amd_aqlprofile_get_info(const v1_profile *profile,
                                                    hsa_ven_amd_aqlprofile_info_type_t attribute, void *value) {
    struct gpu gpu = query_gpu(profile->agent);
    return convert_to_status(attribute == HSA_VEN_AMD_AQLPROFILE_INFO_BLOCK_ID && find_block(&gpu, value));
}

EXPORT hsa_status_t hsa_ven_amd_aqlprofile_iterate_data(const v1_profile *v1,
                                                        hsa_ven_amd_aqlprofile_data_callback_t callback, void *data) {
    struct profile profile = convert_profile(v1);
    struct sample *samples = calloc(list_samples(&profile, NULL), sizeof *samples);
    hsa_status_t status = HSA_STATUS_SUCCESS;
    for (uint32_t i = 0, count = list_samples(&profile, samples); i < count && status == HSA_STATUS_SUCCESS; i++) {
        hsa_ven_amd_aqlprofile_info_data_t info = {
            .sample_id = samples[i].id_in_instance,
            .pmc_data = {samples[i].event, ((uint64_t *)v1->output_buffer.ptr)[i]},
        };
        status = callback(HSA_VEN_AMD_AQLPROFILE_INFO_PMC_DATA, &info, data);
    }
    free(samples);
    return status;
}
