// usage: hip_scenarios SCENARIO CODE_OBJECT [ARGUMENT...]. HIP programs that launch the kernel `empty`.
#define _GNU_SOURCE
#include "../hip_calls.h"
#include "exit_timer.h"

enum { HANDLER_KERNEL_COUNT = 25 };

static void *kernel, *stream;
static _Atomic long launch_count;

static void start_hip(void) {
    kernel = load_hip_kernel(scenario_arguments[0], "empty");
    CHECK_HIP(hipStreamCreate, &stream);
}

static void launch_kernels(long count) {
    for (; count > 0; count--, launch_count++) launch_hip_kernel(kernel, allocate_grid_size(), 1, stream);
}

// A host function that blocks the stream until the launching thread blocks on HIP's limit of pending launches.
static void wait_until_launches_stall(void *unused) {
    for (long previous_count = -1; previous_count != launch_count;) {
        previous_count = launch_count;
        usleep(200000);
    }
}

// KERNEL_COUNT: launches them all before its first wait.
static void launch_ahead(void) {
    start_hip();
    CHECK_HIP(hipLaunchHostFunc, stream, wait_until_launches_stall, NULL);
    launch_kernels(get_number_argument(1));
    CHECK_HIP(hipStreamSynchronize, stream);
}

// KERNEL_COUNT REPLAY_COUNT: launches every replay of a graph before its first wait.
static void replay_graph_ahead(void) {
    void *graph, *executable;
    start_hip();
    CHECK_HIP(hipStreamBeginCapture, stream, 0);
    launch_kernels(get_number_argument(1));
    CHECK_HIP(hipStreamEndCapture, stream, &graph);
    CHECK_HIP(hipGraphInstantiate, &executable, graph, NULL, NULL, (size_t)0);
    CHECK_HIP(hipLaunchHostFunc, stream, wait_until_launches_stall, NULL);
    for (long count = get_number_argument(2); count > 0; count--, launch_count++) {
        CHECK_HIP(hipGraphLaunch, executable, stream);
    }
    CHECK_HIP(hipStreamSynchronize, stream);
}

static void launch_in_exit_handler(void) {
    launch_kernels(HANDLER_KERNEL_COUNT);
    CHECK_HIP(hipStreamSynchronize, stream);
}

static void launch_at_exit(void) {
    atexit(launch_in_exit_handler);
    start_hip();
    launch_kernels(10);
    CHECK_HIP(hipStreamSynchronize, stream);
}

// DELAY_US: a signal handler calls `exit`. During a launch that can deadlock on HIP's own locks, traced or not, so the
// signal interrupts other calls only.
static void exit_during_query(void) {
    launch_at_exit();
    start_exit_timer(get_number_argument(1));
    for (int device;;) {
        set_sigterm_blocked(true);
        launch_kernels(1);
        set_sigterm_blocked(false);
        for (int index = 0; index < 200; index++) CHECK_HIP(hipGetDevice, &device);
    }
}

DEFINE_MAIN(SCENARIO(launch_ahead), SCENARIO(replay_graph_ahead), SCENARIO(launch_at_exit), SCENARIO(exit_during_query))
