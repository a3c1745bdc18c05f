// usage: scenarios NAME [ARGUMENT...]. HSA programs that contain no tracing code.
#define _GNU_SOURCE
#include "gpu.h"
#include "newer.h"
#include "queue_creation.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREAD_COUNT = 4 };

static char **arguments;

// CODE_OBJECT SYMBOL: runs the kernel with 640 work items, and prints the duration from its completion signal.
static void run_named_kernel(void) {
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    hsa_signal_t completion_signal = create_signal(1);
    hsa_amd_profiling_dispatch_time_t time;
    CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
    launch_kernel(queue, load_kernel(arguments[0], arguments[1]), 640, completion_signal);
    wait_until_zero(completion_signal);
    CHECK(hsa_amd_profiling_get_dispatch_time(gpu, completion_signal, &time));
    printf("%lu\n", time.end - time.start);
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_shut_down());
}

// COUNT: the threads together launch one kernel with each grid size from 1 to COUNT.
static void *launch_on_own_queue(void *thread_index) {
    hsa_queue_t *queue = create_queue_serially(gpu, SMALL_QUEUE_SIZE, HSA_QUEUE_TYPE_SINGLE);
    hsa_signal_t completion_signal = create_signal(0);
    for (long grid = 1 + (long)thread_index; grid <= atol(arguments[0]); grid += THREAD_COUNT) {
        bool should_wait = grid % 101 == 0;
        if (should_wait) hsa_signal_store_relaxed(completion_signal, 1);
        launch_kernel(queue, 0, grid, should_wait ? completion_signal : NO_SIGNAL);
        if (should_wait) wait_until_zero(completion_signal);
    }
    synchronize_queue(queue);
    CHECK(hsa_queue_destroy(queue));
    return NULL;
}

static void launch_from_threads(void) {
    pthread_t threads[THREAD_COUNT];
    for (long i = 0; i < THREAD_COUNT; i++) pthread_create(&threads[i], NULL, launch_on_own_queue, (void *)i);
    for (long i = 0; i < THREAD_COUNT; i++) pthread_join(threads[i], NULL);
}

// GRID...: runs one kernel with each grid size, in order.
static void run_kernels(void) {
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    // A program may disable profiling on its queue. The trace must still have timestamps.
    CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 0));
    for (char **grid = arguments; *grid; grid++) launch_kernel(queue, 0, atol(*grid), NO_SIGNAL);
    synchronize_queue(queue);
}

// When a barrier's signal has completed, the signal of the preceding kernel must have completed too.
static void check_completion_order(void) {
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    hsa_signal_t kernel_signal = create_signal(0), barrier_signal = create_signal(0);
    for (int round = 0; round < 500; round++) {
        hsa_signal_store_relaxed(kernel_signal, 1);
        hsa_signal_store_relaxed(barrier_signal, 1);
        launch_kernel(queue, 0, 1, kernel_signal);
        submit_barrier(queue, NO_SIGNAL, barrier_signal);
        while (hsa_signal_load_scacquire(barrier_signal)) sched_yield();
        REQUIRE(hsa_signal_load_scacquire(kernel_signal) == 0);
    }
}

// The first kernel that is submitted depends on the second.
static void run_dependent_kernels(void) {
    hsa_queue_t *dependent_queue = create_hsa_queue(SMALL_QUEUE_SIZE),
            *producer_queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    hsa_signal_t dependency_signal = create_signal(1);
    submit_barrier(dependent_queue, dependency_signal, NO_SIGNAL);
    launch_kernel(dependent_queue, 0, 128, NO_SIGNAL);
    launch_kernel(producer_queue, 0, 64, dependency_signal);
    synchronize_queue(dependent_queue);
}

// Returns a queue with one completed kernel, and one kernel behind a barrier that never completes.
static hsa_queue_t *create_blocked_queue(void) {
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    launch_kernel(queue, 0, 64, NO_SIGNAL);
    synchronize_queue(queue);
    submit_barrier(queue, create_signal(1), NO_SIGNAL);
    launch_kernel(queue, 0, 128, create_signal(1));
    return queue;
}

static void exit_in_flight(void) {
    create_blocked_queue();
    printf("out\n");
    fprintf(stderr, "err\n");
    exit(7);
}

static void shut_down_in_flight(void) {
    CHECK(hsa_queue_destroy(create_blocked_queue()));
    run_kernels();
    CHECK(hsa_shut_down());
}

static void fork_between_kernels(void) {
    run_kernels();
    pid_t child = fork();
    if (child == 0) {
        uint64_t now;
        CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP, &now));
        exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    run_kernels();
}

static void kill_after_kernels(void) {
    run_kernels();
    sleep(2);
    raise(SIGKILL);
}

static void restart_runtime(void) {
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    launch_kernel(queue, 0, 1, NO_SIGNAL);
    synchronize_queue(queue);
    CHECK(hsa_queue_destroy(queue));
    CHECK(hsa_shut_down());
    start_runtime();
    run_kernels();
}

// Like a graph launch, submits almost a full ring of kernels per doorbell. They have distinct grid sizes, and share one
// completion signal.
static void launch_batches(void) {
    enum { BATCH_SIZE = SMALL_QUEUE_SIZE - 4 };
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    hsa_signal_t completion_signal = create_signal(10 * BATCH_SIZE);
    for (int grid = 1; grid <= 10 * BATCH_SIZE; grid++) {
        is_doorbell_deferred = grid % BATCH_SIZE;
        launch_kernel(queue, 0, grid, completion_signal);
    }
    wait_until_zero(completion_signal);
}

// Forks after the runtime has shut down, like a launcher that counts the GPUs before it forks a worker.
static void fork_after_shutdown(void) {
    CHECK(hsa_shut_down());
    pid_t child = fork();
    if (child == 0) {
        start_runtime();
        run_kernels();
        exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

// Requires `newer.c` as an earlier tool. The descriptors are for two compute queues, one queue with an invalid size,
// and one copy queue. An extended kernel is submitted first, and depends on the second kernel.
static void use_queue_descriptors(void) {
    void ***slots = dlsym(dlopen(getenv("EARLIER"), RTLD_NOW), "newer_slots");
    hsa_status_t (*create_function)(hsa_agent_t, struct queue_descriptor *, uint32_t) = (*slots)[QUEUE_CREATE_SLOT];
    uint32_t mask = 0xf0;
    struct queue_descriptor descriptors[] = {
        {.version = 1, .ring_bytes = 64 * 128, .priority = 2, .mask = &mask, .mask_bits = 32, .flags = 3},
        {.version = 1, .ring_bytes = 64 * 100, .priority = 1, .queue = (hsa_queue_t *)8},
        {.version = 1, .ring_bytes = 64 * SMALL_QUEUE_SIZE, .priority = 1},
        {.version = 1, .ring_bytes = 64 * SMALL_QUEUE_SIZE, .priority = 1, .engine = ENGINE_COPY},
    };
    REQUIRE(create_function(gpu, descriptors, 4) == HSA_STATUS_ERROR_INVALID_ARGUMENT);
    REQUIRE(descriptors[0].queue->size == 128 && !descriptors[1].queue);
    // The intercept queue is in the host's memory, whatever the program asked for.
    REQUIRE(descriptors[0].flags == 0);

    hsa_signal_t dependency_signal = create_signal(1), completion_signal = create_signal(1);
    struct extended_kernel kernel = {
        .format = FORMAT_EXTENDED_KERNEL,
        .workgroup = {64, 2, 1},
        .clusters_x = 3,
        .clusters_y = 5,
        .clusters_z = 7,
        .cluster_size = {2, 4, 1},
        .group_bytes = 512,
        .dependency = dependency_signal,
        .completion_signal = completion_signal,
    };
    submit_packet(descriptors[0].queue, HSA_PACKET_TYPE_VENDOR_SPECIFIC, &kernel);
    synchronize_queue(descriptors[3].queue);
    usleep(50000);
    launch_kernel(descriptors[2].queue, 0, 64, dependency_signal);
    wait_until_zero(completion_signal);
    for (int i = 0; i < 4; i++) {
        REQUIRE(!descriptors[i].queue || hsa_queue_destroy(descriptors[i].queue) == HSA_STATUS_SUCCESS);
    }
}

static hsa_queue_t *stream_queue;

static void launch_on_stream(void) { launch_kernel(stream_queue, 0, 64, NO_SIGNAL); }

// HIP ROCTX: launches a kernel through `later_hip.c`, in a range that starts before roctx is hooked. Prints the result
// of `hipLaunchKernel`.
static void call_hip_and_roctx(void) {
    void *hip = dlopen(arguments[0], RTLD_NOW), *roctx = dlopen(arguments[1], RTLD_NOW);
    ((void (*)(const char *))dlsym(roctx, "roctxRangePushA"))("early");
    stream_queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    printf("%d\n", ((int (*)(void (*)(void)))dlsym(hip, "hipLaunchKernel"))(launch_on_stream));
    synchronize_queue(stream_queue);
    ((void (*)(void))dlsym(roctx, "roctxRangePop"))();
}

// Requires `bypass.c` as an earlier tool. Creates a queue without calling the tracer's hook.
static void use_untraced_queue(void) {
    typeof(hsa_queue_create) **create_function = dlsym(dlopen(getenv("EARLIER"), RTLD_NOW), "untraced_queue_create");
    hsa_queue_t *queue;
    CHECK((*create_function)(gpu, SMALL_QUEUE_SIZE, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    launch_kernel(queue, 0, 64, NO_SIGNAL);
    synchronize_queue(queue);
}

int main(int argument_count, char **program_arguments) {
    static const struct {
        const char *name;
        void (*run)(void);
    } SCENARIOS[] = {
        {"named", run_named_kernel},
        {"flood", launch_from_threads},
        {"kernels", run_kernels},
        {"order", check_completion_order},
        {"dependent", run_dependent_kernels},
        {"forking", fork_between_kernels},
        {"restart", restart_runtime},
        {"crash", kill_after_kernels},
        {"unseen", use_untraced_queue},
        {"exit_in_flight", exit_in_flight},
        {"shut_down_in_flight", shut_down_in_flight},
        {"batches", launch_batches},
        {"fork_later", fork_after_shutdown},
        {"described", use_queue_descriptors},
        {"libraries", call_hip_and_roctx},
    };
    // A hang must fail the test.
    alarm(240);
    arguments = program_arguments + 2;
    for (size_t i = 0; i < sizeof SCENARIOS / sizeof *SCENARIOS; i++) {
        if (strcmp(SCENARIOS[i].name, program_arguments[1])) continue;
        start_runtime();
        SCENARIOS[i].run();
        return 0;
    }
    return 98;
}
