// The blocks of each generation, and the order of their values in the output.
#include <string.h>

#include "standin.h"

enum granularity { DIE, ENGINE, ARRAY, WGP };
enum { PER_COMPUTE_UNIT = 0, L2_CHANNELS = 1000 };

#define BLOCK(name, ...) {#name, HSA_VEN_AMD_AQLPROFILE_BLOCK_NAME_##name, __VA_ARGS__}
static const struct block {
    const char *name;
    uint32_t id;
    int generation;  // 0 matches every generation.
    enum register_file_id file;
    enum granularity granularity;
    uint32_t instance_count;
} BLOCKS[] = {
    BLOCK(CPC, 0, CPC, DIE, 1),
    BLOCK(CPF, 0, CPF, DIE, 1),
    BLOCK(GRBM, 0, GRBM, DIE, 1),
    BLOCK(SPI, 0, SPI, ENGINE, 1),
    BLOCK(SQ, 9, SQ_GFX9, ENGINE, 1),
    BLOCK(TA, 9, TA, ENGINE, PER_COMPUTE_UNIT),
    BLOCK(TD, 9, TD, ENGINE, PER_COMPUTE_UNIT),
    BLOCK(TCP, 9, TCP, ENGINE, PER_COMPUTE_UNIT),
    BLOCK(TCC, 9, L2, DIE, L2_CHANNELS),
    BLOCK(TCA, 9, TCA, DIE, 32),
    BLOCK(SQ, 11, SQ_GFX11, WGP, 1),
    BLOCK(TA, 11, TA, ENGINE, 16),
    BLOCK(TCP, 11, TCP, ARRAY, 16),
    BLOCK(GL2C, 11, L2, DIE, 32),
    BLOCK(GL2C, 12, L2, DIE, 32),
};

static bool has_prefix(const struct gpu *gpu, const char *prefix) {
    return strncmp(gpu->name, prefix, strlen(prefix)) == 0;
}

// Returns the block called `name`, or the block with `id` if `name` is null. Returns null if `gpu` has no such block.
static const struct block *look_up_block(const struct gpu *gpu, uint32_t id, const char *name) {
    int generation = has_prefix(gpu, "gfx9") ? 9 : has_prefix(gpu, "gfx11") ? 11 : has_prefix(gpu, "gfx12") ? 12 : 0;
    for (const struct block *block = BLOCKS; generation && block < BLOCKS + sizeof BLOCKS / sizeof *BLOCKS; block++) {
        bool is_match = name ? strcmp(block->name, name) == 0 : block->id == id;
        if (is_match && (!block->generation || block->generation == generation)) return block;
    }
    return NULL;
}

static uint32_t divide_among_arrays(const struct gpu *gpu, uint32_t total) {
    uint32_t array_count = gpu->engine_count * gpu->arrays_per_engine;
    return (total + array_count - 1) / array_count;
}

static uint32_t get_instance_count(const struct gpu *gpu, const struct block *block) {
    if (block->instance_count == L2_CHANNELS) return has_prefix(gpu, "gfx90") ? 32 : 16;
    if (block->instance_count != PER_COMPUTE_UNIT) return block->instance_count;
    uint32_t unit_count = divide_among_arrays(gpu, gpu->compute_unit_count) + 1;
    return unit_count < 16 ? unit_count : 16;
}

bool is_event_valid(const struct gpu *gpu, event_t event) {
    const struct block *block = look_up_block(gpu, event.block_name, NULL);
    return block && event.block_index < get_instance_count(gpu, block);
}

bool find_block(const struct gpu *gpu, hsa_ven_amd_aqlprofile_id_query_t *query) {
    const struct block *block = look_up_block(gpu, 0, query->name);
    if (block) query->id = block->id, query->instance_count = get_instance_count(gpu, block);
    return block;
}

enum register_file_id get_register_file(const struct gpu *gpu, event_t event) {
    return look_up_block(gpu, event.block_name, NULL)->file;
}

uint32_t get_counter_index(const struct profile *profile, uint32_t event) {
    uint32_t counter = 0;
    const event_t *events = profile->events;
    for (uint32_t i = 0; i < event; i++) {
        counter += events[i].block_name == events[event].block_name &&
                   events[i].block_index == events[event].block_index;
    }
    return counter;
}

bool is_profile_supported(const struct profile *profile) {
    for (uint32_t i = 0; i < profile->count; i++) {
        uint32_t counter = get_counter_index(profile, i);
        if (!is_event_valid(&profile->gpu, profile->events[i]) || counter >= MAX_COUNTERS) return false;
        if (!REGISTER_FILES[get_register_file(&profile->gpu, profile->events[i])].select[counter]) return false;
    }
    return profile->count > 0;
}

uint32_t list_samples(const struct profile *profile, struct sample *samples) {
    const struct gpu *gpu = &profile->gpu;
    uint32_t count = 0;
    for (uint32_t xcc = 0; xcc < gpu->xcc_count; xcc++) {
        for (uint32_t i = 0; i < profile->count; i++) {
            event_t event = profile->events[i];
            const struct block *block = look_up_block(gpu, event.block_name, NULL);
            uint32_t engine_count = block->granularity >= ENGINE ? gpu->engine_count / gpu->xcc_count : 1;
            uint32_t array_count = block->granularity >= ARRAY ? 2 : 1;
            uint32_t wgp_count = block->granularity == WGP ? divide_among_arrays(gpu, gpu->compute_unit_count / 2) : 1;
            uint32_t samples_per_instance = engine_count * array_count * wgp_count;
            uint32_t counter = get_counter_index(profile, i);
            for (uint32_t id_in_instance = 0; id_in_instance < samples_per_instance; id_in_instance++, count++) {
                if (!samples) continue;
                uint32_t instance = block->granularity == WGP ? id_in_instance % wgp_count << 2 : event.block_index;
                uint32_t index = id_in_instance / wgp_count / array_count << 16 |
                        id_in_instance / wgp_count % array_count << 8 | instance;
                uint32_t id = (xcc * get_instance_count(gpu, block) + event.block_index) * samples_per_instance +
                        id_in_instance;
                samples[count] = (struct sample){event, counter, xcc, id_in_instance, id, index};
            }
        }
    }
    return count;
}
