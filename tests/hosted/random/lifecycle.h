// The main function of a random program: the worker threads, the printed results and the exit path.
#pragma once
#include "generator.h"
#include "manifest.h"

#include <pthread.h>
#include <signal.h>

enum { MAX_WORKER_COUNT = 4, TIMEOUT_SECONDS = 180 };

enum exit_path { EXIT_RETURN, EXIT_HANDLER, EXIT_SHUT_DOWN, EXIT_IMMEDIATE, EXIT_EXEC, EXIT_SIGTERM, EXIT_SIGKILL };
static const char *const EXIT_PATH_NAMES[] = {"return", "exit handler", "shut down", "_exit", "exec", "SIGTERM", "SIGKILL"};

// The state of the kernels that the program does not wait for before it exits.
enum backlog { BACKLOG_NONE, BACKLOG_RUNNING, BACKLOG_BLOCKED, BACKLOG_GROWING };
static const char *const BACKLOG_NAMES[] = {"none", "running", "blocked", "growing"};

// Each program defines these.
static void initialize_runtime(char **arguments);
static void run_worker_steps(void);
static void submit_backlog(enum backlog backlog);
static void submit_and_wait_last(void);
static void shut_down_runtime(enum backlog backlog);

// What this thread observes, which must not depend on timing or on tracing.
static __thread FILE *results;

static uint64_t program_seed;
static enum backlog exit_backlog;

static void *run_worker(void *worker_index) {
    char *text;
    size_t length;
    seed_generator(program_seed, 1 + (uintptr_t)worker_index);
    results = open_memstream(&text, &length);
    run_worker_steps();
    fclose(results);
    return text;
}

// Keeps submitting until the process ends, within the manifest's capacity.
static void *grow_backlog(void *unused) {
    seed_generator(program_seed, 1 + MAX_WORKER_COUNT);
    for (int round = 0; round < 100; round++) submit_backlog(BACKLOG_GROWING);
    return NULL;
}

static void run_last_steps(void) {
    pthread_t thread;
    if (exit_backlog == BACKLOG_GROWING) {
        REQUIRE(pthread_create(&thread, NULL, grow_backlog, NULL) == 0);
    } else if (exit_backlog != BACKLOG_NONE) {
        submit_backlog(exit_backlog);
    }
    submit_and_wait_last();
}

static void run_workers(void) {
    pthread_t threads[MAX_WORKER_COUNT];
    uintptr_t worker_count = draw_between(1, MAX_WORKER_COUNT);
    for (uintptr_t index = 0; index < worker_count; index++) {
        REQUIRE(pthread_create(&threads[index], NULL, run_worker, (void *)index) == 0);
    }
    for (uintptr_t index = 0; index < worker_count; index++) {
        void *text;
        REQUIRE(pthread_join(threads[index], &text) == 0);
        printf("worker %lu\n%s", index, (char *)text);
    }
}

// usage: PROGRAM SEED MANIFEST [ARGUMENT...]
int main(int argument_count, char **arguments) {
    alarm(TIMEOUT_SECONDS);
    setlinebuf(stdout);
    results = stdout;
    program_seed = strtoull(arguments[1], NULL, 10);
    seed_generator(program_seed, 0);
    open_manifest(arguments[2]);

    enum exit_path exit_path = draw_below(COUNT_OF(EXIT_PATH_NAMES));
    // The runtimes do not support submission during their destructors.
    enum backlog last_backlog = exit_path >= EXIT_IMMEDIATE ? BACKLOG_GROWING : BACKLOG_BLOCKED;
    exit_backlog = draw_one_in(2) ? BACKLOG_NONE : draw_between(BACKLOG_RUNNING, last_backlog);
    int status = draw_one_in(2) ? 0 : draw_between(2, 9);
    printf("exit path: %s, backlog: %s\n", EXIT_PATH_NAMES[exit_path], BACKLOG_NAMES[exit_backlog]);
    // Registered before the runtime starts, it runs after the exit handlers of the runtime's tools.
    if (exit_path == EXIT_HANDLER) atexit(run_last_steps);

    initialize_runtime(arguments + 3);
    run_workers();
    if (exit_path != EXIT_HANDLER) run_last_steps();
    switch (exit_path) {
    case EXIT_SHUT_DOWN: shut_down_runtime(exit_backlog); break;
    case EXIT_IMMEDIATE: _exit(status);
    case EXIT_EXEC: REQUIRE(execlp("echo", "echo", "after exec", NULL) == 0); break;
    case EXIT_SIGTERM: raise(SIGTERM); break;
    case EXIT_SIGKILL: raise(SIGKILL); break;
    default: break;
    }
    return status;
}
