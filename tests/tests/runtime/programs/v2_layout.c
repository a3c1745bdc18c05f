// usage: v2_layout LIBRARY GFX XCCS ENGINES CUS ARRAYS (BLOCK INSTANCE EVENT)...
// Prints the size of aqlprofile's output buffer, then each sample's block, instance, event, id and output slot.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../../../aqlprofile/v2.h"

#define CHECK(function, ...)                                                  \
    if (((__typeof__(&function))dlsym(library, #function))(__VA_ARGS__) != 0) \
    return fprintf(stderr, "%s failed\n", #function), 1

static hsa_status_t allocate_buffer(void **address, uint64_t size, uint32_t flags, void *data) {
    enum { OUTPUT_FLAGS = 0x0b };
    uint64_t *words = *address = malloc(size);
    for (uint64_t slot = 0; slot < size / sizeof *words; slot++) words[slot] = slot;
    if (flags == OUTPUT_FLAGS) printf("%lu\n", size);
    return HSA_STATUS_SUCCESS;
}

static void skip_free(void *address, void *data) {}

static hsa_status_t copy_bytes(void *destination, const void *source, size_t size, void *data) {
    memcpy(destination, source, size);
    return HSA_STATUS_SUCCESS;
}

static hsa_status_t print_sample(struct v2_event event, uint64_t id, uint64_t slot, void *data) {
    printf("%u %u %u %lu %lu\n", event.block, event.instance, event.id, id, slot);
    return HSA_STATUS_SUCCESS;
}

int main(int argc, char **argv) {
    // The library needs the runtime's symbols, though this API calls none.
    hsa_status_string(HSA_STATUS_SUCCESS, &(const char *){0});
    void *library = dlopen(argv[1], RTLD_NOW);
    if (!library) return fprintf(stderr, "%s\n", dlerror()), 1;

    struct v2_agent_info info = {argv[2], atoi(argv[3]), atoi(argv[4]), atoi(argv[5]), atoi(argv[6])};
    struct v2_event events[argc];
    struct v2_profile profile = {.events = events};
    for (char **word = argv + 7; *word; word += 3) {
        events[profile.count++] = (struct v2_event){atoi(word[1]), atoi(word[2]), .block = atoi(word[0])};
    }
    struct v2_handle handle;
    struct v2_packets packets;
    CHECK(aqlprofile_register_agent_info, &profile.agent, &info, 2);
    CHECK(aqlprofile_pmc_create_packets, &handle, &packets, profile, allocate_buffer, skip_free, copy_bytes, NULL);
    CHECK(aqlprofile_pmc_iterate_data, handle, print_sample, NULL);
}
