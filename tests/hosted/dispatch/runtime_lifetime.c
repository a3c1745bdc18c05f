// HSA programs that run kernels close to the start or the end of the runtime or the process.
#define _GNU_SOURCE
#include "exit_timer.h"

#include <dlfcn.h>

enum { HANDLER_KERNEL_COUNT = 25, SMALL_STACK_SIZE = 32 << 10 };

static hsa_queue_t *main_queue, *handler_queue;
static hsa_signal_t handler_signal;

static void shut_down_after_wait(void) {
    start_runtime();
    hsa_signal_t signal = create_signal(1);
    launch_kernel(create_hsa_queue(SMALL_QUEUE_SIZE), 0, allocate_grid_size(), signal);
    wait_until_zero(signal);
    CHECK(hsa_shut_down());
}

// Starts the runtime three times, and runs 0, 10 and 20 kernels.
static void restart_runtime(void) {
    for (int round = 0; round < 3; round++) {
        start_runtime();
        hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
        launch_and_wait(queue, 0, 10 * round);
        CHECK(hsa_queue_destroy(queue));
        CHECK(hsa_shut_down());
    }
}

// Three kernels complete, and 50 stay behind a barrier.
static void exit_with_blocked_kernels(void) {
    start_runtime();
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    launch_and_wait(queue, 0, 3);
    submit_barrier(queue, create_signal(1), NO_SIGNAL);
    for (int index = 0; index < 50; index++) launch_kernel(queue, 0, allocate_grid_size(), NO_SIGNAL);
}

// It uses only functions that take no lock in the runtime, so it may interrupt them.
static void launch_in_exit_handler(void) {
    is_doorbell_deferred = false;
    for (int index = 0; index < HANDLER_KERNEL_COUNT; index++) {
        launch_kernel(handler_queue, 0, allocate_grid_size(), NO_SIGNAL);
    }
    submit_barrier(handler_queue, NO_SIGNAL, handler_signal);
    while (hsa_signal_load_scacquire(handler_signal)) usleep(POLL_INTERVAL_US);
}

// The handler stands for the destructor of a global object that was constructed before the runtime started.
static void launch_at_exit(void) {
    atexit(launch_in_exit_handler);
    start_runtime();
    main_queue = create_hsa_queue(4096);
    handler_queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    handler_signal = create_signal(1);
    launch_and_wait(main_queue, 0, 10);
}

// The runtime lists the CPU first.
static hsa_status_t select_last_gpu(hsa_agent_t agent, void *unused) {
    gpu = agent;
    return HSA_STATUS_SUCCESS;
}

// The exit handler launches the first kernels of the last GPU, after the destructors of libraries that were loaded later.
static void launch_on_last_gpu_at_exit(void) {
    launch_at_exit();
    CHECK(hsa_iterate_agents(select_last_gpu, NULL));
    handler_queue = create_hsa_queue(SMALL_QUEUE_SIZE);
}

// DELAY_US SHARES_QUEUE: launches kernels until a signal handler calls `exit`.
static void exit_in_signal_handler(void) {
    launch_at_exit();
    bool shares_queue = get_number_argument(1);
    if (shares_queue) handler_queue = main_queue;
    start_exit_timer(get_number_argument(0));
    for (;;) {
        while (is_queue_full(main_queue)) usleep(POLL_INTERVAL_US);
        // A reserved slot with no valid header would block the handler's kernels, traced or not.
        if (shares_queue) set_sigterm_blocked(true);
        is_doorbell_deferred = true;
        launch_kernel(main_queue, 0, allocate_grid_size(), NO_SIGNAL);
        is_doorbell_deferred = false;
        if (shares_queue) set_sigterm_blocked(false);
        hsa_signal_store_screlease(main_queue->doorbell_signal, hsa_queue_load_write_index_relaxed(main_queue) - 1);
    }
}

// LIBRARY STARTS_RUNTIME: loads a library whose constructor launches kernels.
static void load_library(void) {
    if (get_number_argument(1)) start_runtime();
    REQUIRE(dlopen(scenario_arguments[0], RTLD_NOW));
}

static uint64_t kernel_objects[8];

static void *start_runtime_on_thread(void *unused) {
    start_runtime();
    main_queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    return NULL;
}

static void *launch_loaded_kernels(void *unused) {
    for (uint64_t *object = kernel_objects; *object; object++) launch_and_wait(main_queue, *object, 1);
    return NULL;
}

// STARTS_ON_SMALL_STACK CODE_OBJECT SYMBOL...: launches each kernel, and waits for it, on a thread with a small stack.
static void use_small_stack(void) {
    pthread_attr_t attributes;
    REQUIRE(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, SMALL_STACK_SIZE));
    run_threads(start_runtime_on_thread, 1, get_number_argument(0) ? &attributes : NULL);
    for (int index = 0; scenario_arguments[2 + index]; index++) {
        kernel_objects[index] = load_kernel(scenario_arguments[1], scenario_arguments[2 + index]);
    }
    run_threads(launch_loaded_kernels, 1, &attributes);
}

DEFINE_MAIN(SCENARIO(shut_down_after_wait), SCENARIO(restart_runtime), SCENARIO(exit_with_blocked_kernels),
            SCENARIO(launch_at_exit), SCENARIO(launch_on_last_gpu_at_exit), SCENARIO(exit_in_signal_handler),
            SCENARIO(load_library), SCENARIO(use_small_stack))
