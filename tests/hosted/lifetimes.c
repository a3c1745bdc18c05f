// usage: lifetimes NAME [ARGUMENT...]. HSA programs whose process ends, detaches or changes its descriptors abruptly.
#define _GNU_SOURCE
#include "gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static char **arguments;
static char *program_path;

// Launches `count` kernels with a grid of `grid_size`, and waits for them.
static void run_kernels(long count, long grid_size) {
    static hsa_queue_t *queue;
    if (!queue) queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    for (long index = 0; index < count; index++) launch_kernel(queue, 0, grid_size, NO_SIGNAL);
    synchronize_queue(queue);
}

static void create_file(const char *path) { REQUIRE(close(creat(path, 0600)) == 0); }

static void wait_for_file(const char *path) {
    while (access(path, F_OK) != 0) usleep(5000);
}

// COUNT GRID ENDING: the process ends directly after its wait.
static void end_after_kernels(void) {
    start_runtime();
    run_kernels(atol(arguments[0]), atol(arguments[1]));
    const char *ending = arguments[2];
    if (strcmp(ending, "_exit") == 0) _exit(0);
    if (strcmp(ending, "exec") == 0) execl(program_path, program_path, "end_after_kernels", "3", "9", "return", NULL);
    if (strcmp(ending, "sigterm") == 0) raise(SIGTERM);
    if (strcmp(ending, "sigkill") == 0) raise(SIGKILL);
    if (strcmp(ending, "kill_group") == 0) kill(0, SIGKILL);
    REQUIRE(strcmp(ending, "return") == 0);
}

// GRID READY_FILE RESUME_FILE: runs one kernel, creates the first file, waits for the second, and runs another kernel.
static void pause_between_kernels(void) {
    start_runtime();
    run_kernels(1, atol(arguments[0]));
    create_file(arguments[1]);
    wait_for_file(arguments[2]);
    run_kernels(1, atol(arguments[0]));
}

// RESUME_FILE: becomes a daemon, and starts the runtime once the file exists.
static void start_as_daemon(void) {
    REQUIRE(daemon(1, 0) == 0);
    alarm(240);
    wait_for_file(arguments[0]);
    start_runtime();
    run_kernels(4, 7);
}

// Starts the runtime, and prints the targets of the process's descriptors and the names of its threads.
static void print_resources(void) {
    start_runtime();
    char command[128];
    snprintf(command, sizeof command, "readlink /proc/%d/fd/*; cat /proc/%d/task/*/comm", getpid(), getpid());
    REQUIRE(system(command) >= 0);
}

// Replaces every descriptor but the device's with a file, which must stay empty and open.
static void reuse_descriptors(void) {
    enum { DESCRIPTOR_LIMIT = 256 };
    start_runtime();
    run_kernels(10, 1);
    int file = creat("own_file", 0600);
    for (int descriptor = 3; descriptor < DESCRIPTOR_LIMIT; descriptor++) {
        REQUIRE(dup2(file, descriptor) == descriptor);
    }
    run_kernels(10, 1);
    usleep(600000);
    struct stat status;
    REQUIRE(fstat(file, &status) == 0 && status.st_size == 0);
    for (int descriptor = 3; descriptor < DESCRIPTOR_LIMIT; descriptor++) REQUIRE(fcntl(descriptor, F_GETFD) >= 0);
}

// LIBRARY: loads it after the runtime has loaded its tools, so that it is finalized after them.
static void load_library(void) {
    start_runtime();
    REQUIRE(dlopen(arguments[0], RTLD_NOW));
}

static volatile sig_atomic_t fork_count;

static void fork_child(int signal_number) {
    pid_t child = fork();
    if (child == 0) _exit(0);
    waitpid(child, NULL, 0);
    fork_count++;
}

// COUNT: a signal handler forks that many times, each time interrupting a loop of waits.
static void fork_in_signal_handler(void) {
    start_runtime();
    run_kernels(1, 1);
    hsa_signal_t completed_signal = create_signal(0);
    signal(SIGVTALRM, fork_child);
    for (long index = 0; index < atol(arguments[0]); index++) {
        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 1000}, NULL);
        while (fork_count == index) wait_until_zero(completed_signal);
    }
}

static void *query_clock(void *count) {
    uint64_t frequency_hz;
    for (long index = 0; index < (long)count; index++) {
        CHECK(hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, &frequency_hz));
    }
    return NULL;
}

// ROUNDS THREADS CALLS [READY_FILE RESUME_FILE]: in each round, new threads each make that many calls.
static void flood_calls(void) {
    start_runtime();
    if (arguments[3]) {
        create_file(arguments[3]);
        wait_for_file(arguments[4]);
    }
    long thread_count = atol(arguments[1]);
    pthread_t threads[thread_count];
    for (long round = 0; round < atol(arguments[0]); round++) {
        for (long index = 0; index < thread_count; index++) {
            REQUIRE(pthread_create(&threads[index], NULL, query_clock, (void *)atol(arguments[2])) == 0);
        }
        for (long index = 0; index < thread_count; index++) pthread_join(threads[index], NULL);
    }
    puts("done");
}

int main(int argument_count, char **program_arguments) {
#define SCENARIO(function) {#function, function}
    static const struct {
        const char *name;
        void (*run)(void);
    } SCENARIOS[] = {
        SCENARIO(end_after_kernels), SCENARIO(pause_between_kernels), SCENARIO(start_as_daemon),
        SCENARIO(print_resources),   SCENARIO(reuse_descriptors),     SCENARIO(flood_calls),
        SCENARIO(load_library),      SCENARIO(fork_in_signal_handler),
    };
    // A hang must fail the test.
    alarm(240);
    program_path = program_arguments[0];
    arguments = program_arguments + 2;
    for (size_t index = 0; index < sizeof SCENARIOS / sizeof *SCENARIOS; index++) {
        if (strcmp(SCENARIOS[index].name, program_arguments[1]) != 0) continue;
        SCENARIOS[index].run();
        return 0;
    }
    return 98;
}
