// usage: random_hsa SEED MANIFEST. Runs the random HSA program of SEED.
//
// No such program deadlocks: a barrier depends either on a packet that was reserved before it, or on a signal that its
// own thread completes next, without waiting for any packet behind the barrier.
#define _GNU_SOURCE
#include "lifecycle.h"
#include "waiting.h"

enum { MAX_SHARED_QUEUE_COUNT = 2, PRIVATE_QUEUE_COUNT = 2, MAX_PENDING_COUNT = 6, MAX_STEP_COUNT = 16 };

// A batch with a signal that its thread has yet to wait for.
struct pending_batch {
    struct batch batch;
    hsa_signal_value_t final_value;
    enum wait_method method;
};

static struct queue shared_queues[MAX_SHARED_QUEUE_COUNT], backlog_queue, last_queue;
static uint32_t shared_queue_count;

// The latest batch that any thread may depend on. Its signal is never reused or destroyed.
static pthread_mutex_t export_mutex = PTHREAD_MUTEX_INITIALIZER;
static hsa_signal_t exported_signal;
static uint32_t exported_row;

static __thread struct queue private_queues[PRIVATE_QUEUE_COUNT];
static __thread struct pending_batch pending_batches[MAX_PENDING_COUNT];
static __thread uint32_t pending_count;
// A signal with interrupts that has completed, and its value then.
static __thread hsa_signal_t reusable_signal;
static __thread hsa_signal_value_t reusable_value;

static struct queue *choose_queue(void) {
    if (shared_queue_count && !draw_one_in(3)) return &shared_queues[draw_below(shared_queue_count)];
    return &CHOOSE_ELEMENT(private_queues);
}

static struct batch draw_batch(struct queue *queue) {
    uint32_t size = queue->handle->size, size_class = draw_below(16), packet_count;
    if (size_class < 6) {
        packet_count = 1;
    } else if (size_class < 13) {
        packet_count = draw_between(2, 24);
    } else if (size_class < 15) {
        packet_count = draw_between(size / 4, size);
    } else {
        packet_count = size + draw_between(1, 200);
    }
    return (struct batch){.queue = queue, .packet_count = packet_count, .signal_stride = packet_count};
}

static hsa_signal_t acquire_signal(hsa_signal_value_t value, enum wait_method method) {
    hsa_signal_t signal = reusable_signal;
    if (method == WAIT_VALUE_POINTER || (method > WAIT_VALUE_POINTER && draw_one_in(4))) {
        CHECK(hsa_amd_signal_create(value, 0, NULL, HSA_AMD_SIGNAL_AMD_GPU_ONLY, &signal));
        return signal;
    }
    if (!signal.handle) return create_signal(value);
    fprintf(results, "reused signal changed by %ld\n", hsa_signal_load_relaxed(signal) - reusable_value);
    reusable_signal = NO_SIGNAL;
    (draw_one_in(2) ? hsa_signal_store_screlease : hsa_signal_silent_store_relaxed)(signal, value);
    return signal;
}

static struct pending_batch submit_with_signal(struct batch batch) {
    struct pending_batch pending = {.final_value = draw_below(3)};
    pending.method = draw_below(WAIT_METHOD_COUNT);
    if (draw_one_in(3)) batch.signal_stride = draw_between(1, 9);
    batch.signal = acquire_signal(pending.final_value + count_signalling_packets(&batch), pending.method);
    submit_batch(&batch);
    pending.batch = batch;
    return pending;
}

static hsa_signal_value_t wait_for_batch(const struct pending_batch *pending) {
    const struct batch *batch = &pending->batch;
    hsa_signal_value_t value = wait_for_signal(batch->signal, pending->final_value, pending->method);
    for (uint32_t offset = 0; offset < batch->packet_count; offset++) {
        if (has_signal(batch, offset)) set_packet_state(batch->first_row + offset, PACKET_OBSERVED);
    }
    return value;
}

static void store_duration(const struct batch *batch) {
    struct row *row = &rows[get_last_row(batch)];
    if (!batch->queue->is_profiled || !row->work_item_count || count_signalling_packets(batch) != 1) return;
    hsa_amd_profiling_dispatch_time_t time;
    CHECK(hsa_amd_profiling_get_dispatch_time(batch->queue->agent, batch->signal, &time));
    REQUIRE(time.end > time.start);
    row->duration_ns = time.end - time.start;
}

// Waits for `pending_batches[index]`, and prints the values of the signals that must have completed before it.
static void complete_pending_batch(uint32_t index) {
    struct pending_batch pending = pending_batches[index];
    struct batch *batch = &pending.batch;
    fprintf(results, "wait method %d returned %ld\n", pending.method, wait_for_batch(&pending));
    if (batch->dependency.handle) fprintf(results, "dependency is %ld\n", hsa_signal_load_scacquire(batch->dependency));
    for (struct pending_batch *earlier = pending_batches; earlier < &pending_batches[index]; earlier++) {
        if (earlier->batch.queue != batch->queue || !rows[get_last_row(batch)].has_barrier_bit) continue;
        fprintf(results, "earlier signal is %ld\n", hsa_signal_load_scacquire(earlier->batch.signal));
    }
    store_duration(batch);
    if (pending.method < WAIT_VALUE_POINTER && !reusable_signal.handle && draw_one_in(2)) {
        reusable_signal = batch->signal;
        reusable_value = pending.final_value;
    } else {
        CHECK(hsa_signal_destroy(batch->signal));
    }
    pending_count--;
    memmove(&pending_batches[index], &pending_batches[index + 1], (pending_count - index) * sizeof pending);
}

// `run_worker_steps` keeps an element of `pending_batches` free.
static void add_pending_batch(struct batch batch) { pending_batches[pending_count++] = submit_with_signal(batch); }

static void complete_all_pending_batches(void) {
    while (pending_count) complete_pending_batch(draw_below(pending_count));
}

static void drain_queue(struct queue *queue) {
    add_pending_batch((struct batch){.queue = queue, .packet_count = 1, .signal_stride = 1, .is_ordered = true});
    complete_pending_batch(pending_count - 1);
}

static void step_submit_without_signal(void) {
    struct batch batch = draw_batch(choose_queue());
    submit_batch(&batch);
}

// A launch loop: one reservation and one doorbell for each packet.
static void step_submit_singly(void) {
    struct batch batch = {.queue = choose_queue(), .packet_count = 1};
    for (uint32_t count = draw_between(2, 100); count > 0; count--) submit_batch(&batch);
}

static void step_submit_with_signal(void) { add_pending_batch(draw_batch(choose_queue())); }

static void step_wait(void) {
    if (pending_count) complete_pending_batch(draw_below(pending_count));
}

static void step_export_signal(void) {
    struct batch batch = draw_batch(choose_queue());
    batch.signal = create_signal(1);
    submit_batch(&batch);
    pthread_mutex_lock(&export_mutex);
    exported_signal = batch.signal;
    exported_row = get_last_row(&batch);
    pthread_mutex_unlock(&export_mutex);
}

static void step_depend_on_export(void) {
    struct batch batch = draw_batch(choose_queue());
    pthread_mutex_lock(&export_mutex);
    batch.dependency = exported_signal;
    batch.dependency_row = exported_row;
    pthread_mutex_unlock(&export_mutex);
    add_pending_batch(batch);
}

// A batch behind a barrier on a new signal. It fits in the ring while the barrier blocks the queue.
static struct batch draw_blocked_batch(struct queue *queue) {
    uint32_t packet_count = draw_between(2, queue->handle->size < 128 ? queue->handle->size / 2 : 64);
    hsa_signal_t signal = create_signal(1);
    return (struct batch){.queue = queue, .packet_count = packet_count, .signal_stride = packet_count, .dependency = signal};
}

// The dependency is completed later, by the host or by a packet in another queue.
static void step_depend_on_later_work(void) {
    struct batch blocked_batch = draw_blocked_batch(choose_queue());
    add_pending_batch(blocked_batch);
    if (draw_one_in(2)) {
        usleep(draw_below(500));
        hsa_signal_store_screlease(blocked_batch.dependency, 0);
        return;
    }
    struct batch batch = draw_batch(&private_queues[blocked_batch.queue == &private_queues[0]]);
    batch.signal = blocked_batch.dependency;
    submit_batch(&batch);
    rows[pending_batches[pending_count - 1].batch.first_row].dependency_row = get_last_row(&batch);
}

static void step_recreate_queue(void) {
    struct queue *queue = &CHOOSE_ELEMENT(private_queues);
    complete_all_pending_batches();
    drain_queue(queue);
    fprintf(results, "write index is %lu\n", hsa_queue_load_write_index_relaxed(queue->handle));
    CHECK(hsa_queue_destroy(queue->handle));
    *queue = create_random_queue(false);
}

static void submit_without_waiting(struct queue *queue, bool is_blocked) {
    struct batch batch = is_blocked ? draw_blocked_batch(queue) : draw_batch(queue);
    if (draw_one_in(2)) batch.signal = create_signal(1);
    submit_batch(&batch);
}

static void step_destroy_busy_queue(void) {
    if (!draw_one_in(4)) return;
    struct queue queue = create_random_queue(false);
    submit_without_waiting(&queue, draw_one_in(2));
    CHECK(hsa_queue_destroy(queue.handle));
}

static void run_worker_steps(void) {
    static void (*const STEPS[])(void) = {
        step_submit_without_signal, step_submit_singly, step_submit_with_signal, step_submit_with_signal,
        step_submit_with_signal, step_wait, step_wait, step_export_signal, step_depend_on_export,
        step_depend_on_later_work, step_recreate_queue, step_destroy_busy_queue,
    };
    for (int index = 0; index < PRIVATE_QUEUE_COUNT; index++) private_queues[index] = create_random_queue(false);
    for (uint32_t count = draw_between(1, MAX_STEP_COUNT); count > 0; count--) {
        CHOOSE_ELEMENT(STEPS)();
        if (pending_count == MAX_PENDING_COUNT) step_wait();
    }
    complete_all_pending_batches();
    for (uint32_t index = 0; index < shared_queue_count; index++) drain_queue(&shared_queues[index]);
    for (int index = 0; index < PRIVATE_QUEUE_COUNT; index++) {
        drain_queue(&private_queues[index]);
        CHECK(hsa_queue_destroy(private_queues[index].handle));
    }
}

static void initialize_runtime(char **arguments) {
    CHECK(hsa_init());
    CHECK(hsa_iterate_agents(register_agent, NULL));
    idle_signal = create_signal(1000);
    exported_signal = create_signal(0);
    shared_queue_count = draw_below(MAX_SHARED_QUEUE_COUNT + 1);
    for (uint32_t index = 0; index < shared_queue_count; index++) shared_queues[index] = create_random_queue(true);
    backlog_queue = create_random_queue(false);
    last_queue = create_random_queue(false);
}

static void submit_backlog(enum backlog backlog) { submit_without_waiting(&backlog_queue, backlog == BACKLOG_BLOCKED); }

// Makes no call of the runtime after the wait, so that a tool has no later opportunity to record the kernels.
static void submit_and_wait_last(void) {
    for (uint32_t index = 0; index < shared_queue_count; index++) {
        printf("shared write index is %lu\n", hsa_queue_load_write_index_scacquire(shared_queues[index].handle));
    }
    struct batch batch = draw_batch(&last_queue);
    batch.is_ordered = true;
    // With a dependency, the wait also covers the kernels of another queue.
    if (shared_queue_count && draw_one_in(2)) {
        struct batch other_batch = draw_batch(&shared_queues[0]);
        other_batch.is_ordered = true;
        other_batch.signal = batch.dependency = create_signal(1);
        submit_batch(&other_batch);
        batch.dependency_row = get_last_row(&other_batch);
    }
    struct pending_batch pending = submit_with_signal(batch);
    REQUIRE(wait_for_batch(&pending) == pending.final_value);
}

static void shut_down_runtime(enum backlog backlog) {
    // The runtime frees signals that a queue with a backlog would still access. Idle queues may remain.
    if (backlog != BACKLOG_NONE) CHECK(hsa_queue_destroy(backlog_queue.handle));
    printf("hsa_shut_down returned %d\n", hsa_shut_down());
}
