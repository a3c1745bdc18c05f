// Calls `exit` from a signal handler, at an arbitrary instruction of the main thread.
#pragma once
#include "scenario.h"

#include <signal.h>
#include <time.h>

static void exit_from_handler(int signal_number) { exit(0); }

static void set_sigterm_blocked(bool is_blocked) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(is_blocked ? SIG_BLOCK : SIG_UNBLOCK, &signals, NULL);
}

// Sends SIGTERM to the calling thread after `delay_us`, which is less than a second.
static void start_exit_timer(long delay_us) {
    timer_t timer;
    signal(SIGTERM, exit_from_handler);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGTERM, ._sigev_un._tid = gettid()};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    REQUIRE(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000 * delay_us}, NULL) == 0);
}
