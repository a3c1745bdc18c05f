// The driver's events, on which the runtime sleeps while it waits for a signal.
#include "device.h"

enum { MAX_EVENT_COUNT = KFD_SIGNAL_EVENT_LIMIT, EVENT_PAGE_OFFSET = 1 << 16, FIRST_MINOR_VERSION_WITH_AGES = 14 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct event {
    bool is_allocated, is_set, auto_reset, is_signal;
    uint64_t age;  // One more than the number of times it was set.
} events[MAX_EVENT_COUNT];

static struct waiter {
    struct kfd_ioctl_wait_events_args *arguments;
    pthread_cond_t wakeup_condition;
    bool *has_fired;
    struct waiter *next;
} *waiters;

static void reset_after_fork(void) {
    mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    waiters = NULL;
}

__attribute__((constructor)) static void register_fork_handler(void) { pthread_atfork(NULL, NULL, reset_after_fork); }

int create_event(struct kfd_ioctl_create_event_args *arguments) {
    pthread_mutex_lock(&mutex);
    uint32_t id = 1;
    while (id < MAX_EVENT_COUNT && events[id].is_allocated) id++;
    bool is_signal = arguments->event_type == KFD_IOC_EVENT_SIGNAL;
    if (id < MAX_EVENT_COUNT) events[id] = (struct event){true, false, arguments->auto_reset, is_signal, 1};
    pthread_mutex_unlock(&mutex);
    if (id == MAX_EVENT_COUNT) return ENOMEM;
    arguments->event_id = arguments->event_slot_index = arguments->event_trigger_data = id;
    arguments->event_page_offset = EVENT_PAGE_OFFSET;
    ADJUST_USAGE(events, 1);
    return 0;
}

int destroy_event(uint32_t id) {
    if (id >= MAX_EVENT_COUNT) return EINVAL;
    pthread_mutex_lock(&mutex);
    events[id].is_allocated = false;
    pthread_mutex_unlock(&mutex);
    ADJUST_USAGE(events, -1);
    return 0;
}

static struct kfd_event_data *get_event_entries(const struct waiter *waiter) {
    return (void *)waiter->arguments->events_ptr;
}

// Newer headers name the entry's first word `last_event_age`.
static uint64_t *get_last_age_pointer(struct kfd_event_data *entry) {
    uint64_t *age = (uint64_t *)entry;
    bool has_ages = settings.kfd_minor >= FIRST_MINOR_VERSION_WITH_AGES;
    return has_ages && events[entry->event_id].is_signal && *age ? age : NULL;
}

// As in the driver, an auto-reset event stays set only if it has no waiter.
int set_event(uint32_t id, bool is_set) {
    if (id >= MAX_EVENT_COUNT) return EINVAL;
    pthread_mutex_lock(&mutex);
    bool has_waiter = false;
    for (struct waiter *waiter = waiters; is_set && waiter; waiter = waiter->next) {
        for (uint32_t i = 0; i < waiter->arguments->num_events; i++) {
            if (get_event_entries(waiter)[i].event_id != id) continue;
            has_waiter = waiter->has_fired[i] = true;
            pthread_cond_signal(&waiter->wakeup_condition);
        }
    }
    events[id].is_set = is_set && !(has_waiter && events[id].auto_reset);
    events[id].age += is_set;
    pthread_mutex_unlock(&mutex);
    return 0;
}

static bool is_wait_complete(const struct waiter *waiter) {
    uint32_t fired_count = 0;
    for (uint32_t i = 0; i < waiter->arguments->num_events; i++) fired_count += waiter->has_fired[i];
    return waiter->arguments->wait_for_all ? fired_count == waiter->arguments->num_events : fired_count > 0;
}

int wait_events(struct kfd_ioctl_wait_events_args *arguments) {
    // A thread that is about to block has probably just submitted a packet.
    wake_queues();
    struct timespec deadline = convert_to_timespec(read_clock_ns(CLOCK_MONOTONIC) + arguments->timeout * 1000000ull);
    bool has_fired[arguments->num_events + 1];

    pthread_mutex_lock(&mutex);
    struct waiter waiter = {arguments, PTHREAD_COND_INITIALIZER, has_fired, waiters};
    waiters = &waiter;
    for (uint32_t i = 0; i < arguments->num_events; i++) {
        struct event *event = &events[get_event_entries(&waiter)[i].event_id];
        uint64_t *age = get_last_age_pointer(&get_event_entries(&waiter)[i]);
        has_fired[i] = event->is_set || (age && *age != event->age);
        event->is_set &= !event->auto_reset;
    }
    while (!is_wait_complete(&waiter) &&
           pthread_cond_clockwait(&waiter.wakeup_condition, &mutex, CLOCK_MONOTONIC, &deadline) == 0) {}

    arguments->wait_result = is_wait_complete(&waiter) ? KFD_IOC_WAIT_RESULT_COMPLETE : KFD_IOC_WAIT_RESULT_TIMEOUT;
    for (uint32_t i = 0; i < arguments->num_events; i++) {
        uint64_t *age = get_last_age_pointer(&get_event_entries(&waiter)[i]);
        if (age && has_fired[i]) *age = events[get_event_entries(&waiter)[i].event_id].age;
    }
    struct waiter **link = &waiters;
    while (*link != &waiter) link = &(*link)->next;
    *link = waiter.next;
    pthread_mutex_unlock(&mutex);
    return 0;
}
