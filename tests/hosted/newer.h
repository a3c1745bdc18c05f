// Declarations that AMD's headers have added since ROCm 6.3.
#pragma once
#include <hsa/hsa.h>

enum { QUEUE_CREATE_SLOT = 86, NEWER_SLOT_COUNT = 93, ENGINE_COMPUTE = 0, ENGINE_COPY = 1, FORMAT_EXTENDED_KERNEL = 3 };

// hsa_amd_queue_create_desc_t, with the compute member of its union.
struct queue_descriptor {
    uint16_t version, flags;
    uint8_t engine;
    uint32_t ring_bytes, priority;
    void (*on_error)(hsa_status_t, hsa_queue_t *, void *);
    void *data;
    hsa_queue_t *queue;
    const uint32_t *mask;
    uint32_t type, private_bytes, mask_bits, reserved[9];
};

// hsa_amd_ext_kernel_dispatch_packet_t.
struct extended_kernel {
    uint16_t header;
    uint8_t format, setup;
    uint16_t workgroup[3], reserved;
    uint32_t clusters_x;
    uint16_t clusters_y, clusters_z;
    uint8_t cluster_size[3], hint;
    uint32_t private_bytes, group_bytes;
    uint64_t kernel_object, arguments;
    hsa_signal_t dependency, completion_signal;
};
