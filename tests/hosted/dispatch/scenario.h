// Selects one function of a program by the first argument, with a timeout that turns a hang into SIGALRM.
#pragma once
#include "../gpu.h"

#include <pthread.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 180, POLL_INTERVAL_US = 50 };

struct scenario {
    const char *name;
    void (*run)(void);
};

// The arguments after the scenario's name.
static char **scenario_arguments;

static inline long get_number_argument(int index) { return atol(scenario_arguments[index]); }

// The last element of `scenarios` has no name.
static inline int run_scenario(char **arguments, const struct scenario *scenarios) {
    alarm(TIMEOUT_SECONDS);
    scenario_arguments = arguments + 2;
    while (scenarios->name && strcmp(scenarios->name, arguments[1])) scenarios++;
    REQUIRE(scenarios->name);
    scenarios->run();
    return 0;
}

#define SCENARIO(function) {#function, function}
#define DEFINE_MAIN(...) \
    int main(int argument_count, char **arguments) { return run_scenario(arguments, (struct scenario[]){__VA_ARGS__, {0}}); }

// Returns a grid size that no other kernel of the process has, and that identifies the kernel in the device's journal.
// It is odd, and the runtimes' own kernels have even sizes.
static inline uint32_t allocate_grid_size(void) {
    static _Atomic uint32_t kernel_count;
    return 2 * kernel_count++ + 1;
}

static inline void launch_and_wait(hsa_queue_t *queue, uint64_t kernel_object, int kernel_count) {
    while (kernel_count--) launch_kernel(queue, kernel_object, allocate_grid_size(), NO_SIGNAL);
    synchronize_queue(queue);
}

// Runs `function` on `thread_count` threads, and passes each its index.
static inline void run_threads(void *(*function)(void *), long thread_count, const pthread_attr_t *attributes) {
    pthread_t threads[thread_count];
    for (long index = 0; index < thread_count; index++) {
        REQUIRE(!pthread_create(&threads[index], attributes, function, (void *)index));
    }
    for (long index = 0; index < thread_count; index++) REQUIRE(!pthread_join(threads[index], NULL));
}

static inline bool is_queue_full(hsa_queue_t *queue) {
    return hsa_queue_load_write_index_relaxed(queue) - hsa_queue_load_read_index_scacquire(queue) >= queue->size;
}
