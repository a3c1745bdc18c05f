// usage: hip_cost CODE_OBJECT [COUNT...]. Runs the kernel `empty` once. Then, for each COUNT, makes COUNT calls and
// COUNT launches, and has callgrind dump this thread's instruction count after each of the two.
#include "../../hosted/hip_calls.h"

#include <unistd.h>
#include <valgrind/callgrind.h>

// Far less than HIP's ring, so that no launch spins for a free slot.
enum { BATCH_SIZE = 250 };

struct dimensions {
    uint32_t x, y, z;
};

static void *kernel;

static void call_once(void) {
    int device;
    CHECK_HIP(hipGetDevice, &device);
}

// Three HIP calls, as in the code that hipcc generates for `empty<<<1, 64>>>()`.
static void launch_once(void) {
    struct dimensions grid = {1, 1, 1}, workgroup = {64, 1, 1};
    size_t shared_bytes = 0;
    void *stream = NULL;
    CHECK_HIP(__hipPushCallConfiguration, grid, workgroup, shared_bytes, stream);
    CHECK_HIP(__hipPopCallConfiguration, &grid, &workgroup, &shared_bytes, &stream);
    launch_hip_kernel(kernel, grid.x, workgroup.x, stream);
}

static void count_instructions(void (*operation)(void), long count) {
    for (long done_count = 0; done_count < count; done_count += BATCH_SIZE) {
        CALLGRIND_TOGGLE_COLLECT;
        for (int index = 0; index < BATCH_SIZE; index++) operation();
        CALLGRIND_TOGGLE_COLLECT;
        while (CALL_HIP(hipStreamQuery, NULL) == HIP_ERROR_NOT_READY) usleep(1000);
    }
    CALLGRIND_DUMP_STATS;
}

int main(int argument_count, char **arguments) {
    kernel = load_hip_kernel(arguments[1], "empty");
    launch_once();
    CHECK_HIP(hipDeviceSynchronize);
    CALLGRIND_START_INSTRUMENTATION;
    for (char **count = arguments + 2; *count; count++) {
        count_instructions(call_once, atol(*count));
        count_instructions(launch_once, atol(*count));
    }
    CALLGRIND_STOP_INSTRUMENTATION;
}
