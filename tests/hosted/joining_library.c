// A library whose constructor holds the dynamic loader's lock while it joins a thread that waits for a signal.
#include <pthread.h>
#include <stdbool.h>

#include "gpu.h"

void roctxMarkA(const char *message);

static void *wait_for_signal(void *unused) {
    wait_until_zero(create_signal(0));
    return NULL;
}

__attribute__((constructor)) static void join_waiting_thread(void) {
    roctxMarkA("constructor");
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, wait_for_signal, NULL) == 0 && pthread_join(thread, NULL) == 0);
}
