// HSA programs that detect a kernel's completion by polling memory instead of its completion signal.
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

enum { ROUND_COUNT = 200, NEW_VALUE = 1000 };

// The first word of the device's journal counts its records, as a word that each kernel increments would.
static const _Atomic uint64_t *map_kernel_count(void) {
    int descriptor = openat(open(getenv("SIMULATED_ROOT"), O_DIRECTORY), "journal", O_RDONLY);
    const void *count = mmap(NULL, sizeof(uint64_t), PROT_READ, MAP_SHARED, descriptor, 0);
    REQUIRE(count != MAP_FAILED);
    return count;
}

// The second kernel has the barrier bit, so once it has run, the device has finished with the first kernel's signal.
// `recycle` then returns a signal with NEW_VALUE, which nothing may change.
static void run_rounds(hsa_signal_t (*recycle)(hsa_signal_t)) {
    start_runtime();
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    const _Atomic uint64_t *kernel_count = map_kernel_count();
    launch_and_wait(queue, 0, 1);
    for (int round = 0; round < ROUND_COUNT; round++) {
        hsa_signal_t signal = create_signal(1);
        uint64_t expected_count = *kernel_count + 2;
        launch_kernel(queue, 0, allocate_grid_size(), signal);
        launch_kernel(queue, 0, allocate_grid_size(), NO_SIGNAL);
        while (*kernel_count < expected_count) sched_yield();
        signal = recycle(signal);
        synchronize_queue(queue);
        REQUIRE(hsa_signal_load_scacquire(signal) == NEW_VALUE);
        CHECK(hsa_signal_destroy(signal));
    }
}

// The runtime's pool returns the memory that was freed last, so a late write to `signal` changes the new signal.
static hsa_signal_t replace_signal(hsa_signal_t signal) {
    CHECK(hsa_signal_destroy(signal));
    return create_signal(NEW_VALUE);
}

static hsa_signal_t reset_signal(hsa_signal_t signal) {
    hsa_signal_store_screlease(signal, NEW_VALUE);
    return signal;
}

static hsa_signal_t reset_signal_silently(hsa_signal_t signal) {
    hsa_signal_silent_store_relaxed(signal, NEW_VALUE);
    return signal;
}

static hsa_signal_t check_and_reset_signal(hsa_signal_t signal) {
    REQUIRE(hsa_signal_load_scacquire(signal) == 0);
    return reset_signal(signal);
}

static void destroy_signals(void) { run_rounds(replace_signal); }
static void store_to_signals(void) { run_rounds(reset_signal); }
static void store_to_signals_silently(void) { run_rounds(reset_signal_silently); }
static void load_signals(void) { run_rounds(check_and_reset_signal); }

// TOOL: `device_signals.c`. Its signal orders two queues, on a kernel and on a barrier behind a kernel with a host signal.
static void use_device_signal(void) {
    start_runtime();
    _Atomic uint64_t *device_signal = dlsym(dlopen(scenario_arguments[0], RTLD_NOW), "device_signal");
    hsa_queue_t *first_queue = create_hsa_queue(SMALL_QUEUE_SIZE), *second_queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    hsa_signal_t dependency_signal, host_signal = create_signal(ROUND_COUNT);
    CHECK(hsa_amd_signal_create(0, 0, NULL, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &dependency_signal));
    *device_signal = dependency_signal.handle;
    for (int round = 0; round < ROUND_COUNT; round++) {
        hsa_signal_store_screlease(dependency_signal, 2);
        submit_barrier(second_queue, dependency_signal, NO_SIGNAL);
        launch_kernel(first_queue, 0, allocate_grid_size(), host_signal);
        submit_barrier(first_queue, NO_SIGNAL, dependency_signal);
        launch_kernel(first_queue, 0, allocate_grid_size(), dependency_signal);
        launch_and_wait(second_queue, 0, 1);
        REQUIRE(hsa_signal_load_scacquire(dependency_signal) == 0);
    }
    wait_until_zero(host_signal);
    CHECK(hsa_signal_destroy(dependency_signal));
    synchronize_queue(first_queue);
    REQUIRE(*device_signal == 0);
}

DEFINE_MAIN(SCENARIO(destroy_signals), SCENARIO(store_to_signals), SCENARIO(store_to_signals_silently),
            SCENARIO(load_signals), SCENARIO(use_device_signal))
