// A stand-in for AMD's aqlprofile, for the ROCm releases whose packages lack it. It has the library's ABI and output
// layout, and generates real PM4 commands for the blocks that the simulated device counts.
#pragma once

#include <hsa/hsa_ven_amd_aqlprofile.h>
#include <stdbool.h>
#include <stddef.h>

#include "../device/pm4.h"

#define EXPORT __attribute__((visibility("default")))

typedef hsa_ven_amd_aqlprofile_event_t event_t;
typedef hsa_ext_amd_aql_pm4_packet_t packet_t;

struct gpu {
    char name[64];
    // `engine_count` and `compute_unit_count` are totals over all XCCs.
    uint32_t xcc_count, engine_count, compute_unit_count, arrays_per_engine;
};

struct profile {
    struct gpu gpu;
    const event_t *events;
    uint32_t count;
};

// One word of the output.
struct sample {
    event_t event;
    uint32_t counter;  // The index among the block's counter registers.
    uint32_t xcc, id_in_instance, id;
    uint32_t grbm_index;
};

// A command buffer under construction. If `words` is null, appending only increments `count`.
struct commands {
    uint32_t *words;
    uint32_t count;
};

// layout.c
bool is_event_valid(const struct gpu *gpu, event_t event);
bool is_profile_supported(const struct profile *profile);
bool find_block(const struct gpu *gpu, hsa_ven_amd_aqlprofile_id_query_t *query);
enum register_file_id get_register_file(const struct gpu *gpu, event_t event);
uint32_t get_counter_index(const struct profile *profile, uint32_t event);
// Returns the number of samples of `profile`, and writes them to `samples` unless it is null.
uint32_t list_samples(const struct profile *profile, struct sample *samples);

// commands.c
void write_start_commands(struct commands *commands, const struct profile *profile);
void write_read_commands(struct commands *commands, const struct profile *profile, uint64_t *output);
void write_stop_commands(struct commands *commands);
void build_indirect_packet(packet_t *packet, const uint32_t *words, uint32_t count);
