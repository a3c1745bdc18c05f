// The counter part of the v2 API. No package has AMD's aql_profile_v2.h, so its sizes and offsets are asserted here.
#pragma once

#include <hsa/hsa_ven_amd_aqlprofile.h>
#include <stddef.h>

struct v2_handle {
    uint64_t handle;
};

struct v2_agent_info {
    const char *name;
    uint32_t xcc_count, engine_count, compute_unit_count, arrays_per_engine;
    uint32_t domain, location_id;  // From version 2 of this struct.
};

struct v2_event {
    uint32_t instance, id, flags, block;
};

struct v2_profile {
    struct v2_handle agent;
    const struct v2_event *events;
    uint32_t count;
};

struct v2_packets {
    hsa_ext_amd_aql_pm4_packet_t start, stop, read;
};

_Static_assert(sizeof(struct v2_agent_info) == 32 && offsetof(struct v2_agent_info, domain) == 24, "agent_info_v1_t");
_Static_assert(sizeof(struct v2_event) == 16 && offsetof(struct v2_event, block) == 12, "pmc_event_t");
_Static_assert(sizeof(struct v2_profile) == 24 && offsetof(struct v2_profile, count) == 16, "pmc_profile_t");
_Static_assert(offsetof(struct v2_packets, stop) == 64 && offsetof(struct v2_packets, read) == 128, "aql_packets_t");

typedef hsa_status_t v2_allocate(void **address, uint64_t size, uint32_t flags, void *data);
typedef void v2_free(void *address, void *data);
typedef hsa_status_t v2_copy(void *to, const void *from, size_t size, void *data);
typedef hsa_status_t v2_visit(struct v2_event event, uint64_t sample_id, uint64_t value, void *data);

hsa_status_t aqlprofile_register_agent_info(struct v2_handle *agent, const struct v2_agent_info *info, int version);
hsa_status_t aqlprofile_pmc_create_packets(struct v2_handle *handle, struct v2_packets *packets,
                                           struct v2_profile profile, v2_allocate *allocate, v2_free *release,
                                           v2_copy *copy, void *data);
hsa_status_t aqlprofile_pmc_iterate_data(struct v2_handle handle, v2_visit *visit, void *data);
void aqlprofile_pmc_delete_packets(struct v2_handle handle);
