// A stand-in for HIP in the virtual machine. A prefetch raises the events of the migration that it would cause.
#include <stdio.h>
#include <stdlib.h>

enum { GPU_ID = 0xb3a0, PAGE_BYTES = 4096 };

int hipMallocManaged(void **memory, size_t size, unsigned flags) {
    return !(*memory = aligned_alloc(PAGE_BYTES, size));
}

int hipMemPrefetchAsync(const void *memory, size_t size, int device, void *stream) {
    unsigned source = device < 0 ? GPU_ID : 0, destination = GPU_ID - source;
    FILE *control_file = fopen("/dev/rig", "w");
    for (int is_end = 0; control_file && is_end < 2; is_end++)
        fprintf(control_file, "migrate_%s %x %zx %zx %x %x 0 %x\n", is_end ? "end" : "start", GPU_ID,
                (size_t)memory / PAGE_BYTES, size / PAGE_BYTES, source, destination, is_end ? 0 : destination);
    return !control_file || fclose(control_file);
}

int hipDeviceSynchronize(void) { return 0; }

int hipFree(void *memory) {
    free(memory);
    return 0;
}
