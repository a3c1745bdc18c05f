// The wait loops of a queue's thread. A doorbell or a signal store wakes no thread, so the thread polls.
#include "queue.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>

// The polling interval is a quarter of the time already waited, within these limits.
static const uint64_t MIN_SLEEP_NS = 20000, MAX_SLEEP_NS = 10000000;
// A waiting queue publishes its read index this long after its last completion.
static const uint64_t READ_INDEX_DELAY_NS = 2000000;

static uint32_t wakeup_count, sleeper_count;

void wake_queues(void) {
    __atomic_fetch_add(&wakeup_count, 1, __ATOMIC_SEQ_CST);
    if (LOAD(&sleeper_count)) syscall(SYS_futex, &wakeup_count, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void publish_overdue_read_index(struct queue *queue) {
    if (queue->descriptor->read_dispatch_id != queue->next_index &&
        read_clock_ns(CLOCK_BOOTTIME) - queue->last_completion_ns >= READ_INDEX_DELAY_NS) {
        STORE(&queue->descriptor->read_dispatch_id, queue->next_index);
    }
}

static struct timespec limit_sleep(uint64_t ns) { return convert_to_timespec(ns < MAX_SLEEP_NS ? ns : MAX_SLEEP_NS); }

bool wait_until(struct queue *queue, condition *is_true, const void *argument) {
    for (uint64_t start_ns = read_clock_ns(CLOCK_MONOTONIC); LOAD(&queue->is_running);) {
        uint32_t previous_wakeup_count = LOAD(&wakeup_count);
        poll_doorbell(queue);
        if (is_true(queue, argument)) return true;
        publish_overdue_read_index(queue);
        struct timespec timeout = limit_sleep(MIN_SLEEP_NS + (read_clock_ns(CLOCK_MONOTONIC) - start_ns) / 4);
        __atomic_fetch_add(&sleeper_count, 1, __ATOMIC_SEQ_CST);
        syscall(SYS_futex, &wakeup_count, FUTEX_WAIT_PRIVATE, previous_wakeup_count, &timeout);
        __atomic_fetch_sub(&sleeper_count, 1, __ATOMIC_SEQ_CST);
    }
    return false;
}

bool sleep_until(struct queue *queue, uint64_t boottime_ns) {
    for (uint64_t now; (now = read_clock_ns(CLOCK_BOOTTIME)) < boottime_ns && LOAD(&queue->is_running);) {
        if (boottime_ns - now <= MIN_SLEEP_NS) continue;
        publish_overdue_read_index(queue);
        struct timespec duration = limit_sleep(boottime_ns - now);
        nanosleep(&duration, NULL);
    }
    return LOAD(&queue->is_running);
}

// A child of `fork` has none of the threads.
static void reset_after_fork(void) { sleeper_count = 0; }

__attribute__((constructor)) static void register_fork_handler(void) { pthread_atfork(NULL, NULL, reset_after_fork); }
