// usage: range_steps STEP... An HSA program that calls roctx. A step is a word, or a word, `=` and a text; see `run_step`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <unistd.h>

#include "gpu.h"

enum { MAX_OPEN_RANGES = 65536 };

#define ROCTX(function, ...) ((uint64_t(*)())dlsym(roctx, #function))(__VA_ARGS__)

static void *roctx;
static hsa_queue_t *queue;
static uint64_t range_id;
static int callback_count;

static int count_call(uint32_t domain, uint32_t operation, void *data) { return callback_count++, 0; }
static void *push_range(void *text) { return ROCTX(roctxRangePushA, text), NULL; }
static void pop_range(void) { ROCTX(roctxRangePop); }

static void print_library_path(void) {
    Dl_info library;
    REQUIRE(dladdr(dlsym(roctx, "roctxMarkA"), &library));
    puts(library.dli_fname);
}

static void run_step(const char *name, char *text) {
    pthread_t thread;
    if (!strcmp(name, "init")) start_runtime(), queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    else if (!strcmp(name, "kernel")) launch_kernel(queue, 0, 64, NO_SIGNAL), synchronize_queue(queue);
    else if (!strcmp(name, "load")) REQUIRE(roctx = dlopen(text, RTLD_NOW));
    else if (!strcmp(name, "print_path")) print_library_path();
    else if (!strcmp(name, "mark")) ROCTX(roctxMarkA, text);
    else if (!strcmp(name, "push")) push_range(text);
    else if (!strcmp(name, "pop")) pop_range();
    else if (!strcmp(name, "start")) range_id = ROCTX(roctxRangeStartA, text);
    else if (!strcmp(name, "stop")) ROCTX(roctxRangeStop, range_id);
    else if (!strcmp(name, "fill_table")) for (int i = 0; i < MAX_OPEN_RANGES; i++) ROCTX(roctxRangeStartA, "leaked");
    else if (!strcmp(name, "fill_stack")) for (int i = 0; i < MAX_OPEN_RANGES; i++) push_range("leaked");
    else if (!strcmp(name, "push_in_thread")) pthread_create(&thread, NULL, push_range, text), pthread_join(thread, NULL);
    else if (!strcmp(name, "pop_at_exit")) atexit(pop_range);
    else if (!strcmp(name, "register")) ROCTX(roctxRegisterTracerCallback, count_call);
    else if (!strcmp(name, "clear")) ROCTX(roctxRegisterTracerCallback, NULL);
    else if (!strcmp(name, "kill")) raise(SIGKILL);
    else exit(2);
}

int main(int argument_count, char **arguments) {
    alarm(120);
    for (char **step = arguments + 1; *step; step++) {
        char *text = *step, *name = strsep(&text, "=");
        run_step(name, text);
    }
    printf("%d\n", callback_count);
}
