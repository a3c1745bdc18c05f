// usage: random_hip SEED MANIFEST CODE_OBJECT. Runs the random HIP program of SEED, with the kernel `empty`.
//
// The manifest describes each stream as a queue. HIP maps the streams to at most four HSA queues, which threads then share.
#define _GNU_SOURCE
#include "../hip_calls.h"
#include "lifecycle.h"

#include <semaphore.h>

enum { STREAM_COUNT = 2, MAX_STEP_COUNT = 6, STREAM_NON_BLOCKING = 1, CAPTURE_THREAD_LOCAL = 1, POLL_INTERVAL_US = 100 };

struct stream {
    void *handle;
    uint32_t number, packet_count;
};

static void *kernel;
static struct stream backlog_stream, last_stream;
static __thread struct stream streams[STREAM_COUNT];

// HIP refuses a device-wide wait while any thread captures a graph.
static pthread_mutex_t capture_mutex = PTHREAD_MUTEX_INITIALIZER;

static struct stream create_stream(void) {
    struct stream stream = {.number = next_queue_number++};
    CHECK_HIP(hipStreamCreateWithFlags, &stream.handle, STREAM_NON_BLOCKING);
    return stream;
}

static uint32_t append_row(struct stream *stream, uint32_t work_item_count, uint32_t dependency_row) {
    uint32_t row = allocate_rows(1);
    prepare_row(row, (struct row){
        .queue_number = stream->number,
        .packet_index = stream->packet_count++,
        .work_item_count = work_item_count,
        .has_barrier_bit = true,
        .dependency_row = dependency_row,
    });
    return row;
}

static void launch_kernels(struct stream *stream, uint32_t count) {
    while (count--) {
        uint32_t work_item_count = get_work_item_count(allocate_rows(1)), row = append_row(stream, work_item_count, 0);
        launch_hip_kernel(kernel, work_item_count / WORKGROUP_SIZE, WORKGROUP_SIZE, stream->handle);
        set_packet_state(row, PACKET_SUBMITTED);
    }
}

// Each replay has rows of its own, with the same work item counts.
static void replay_graph(struct stream *stream, uint32_t kernel_count, uint32_t replay_count) {
    void *graph, *executable;
    uint32_t first_id = allocate_rows(kernel_count);
    pthread_mutex_lock(&capture_mutex);
    CHECK_HIP(hipStreamBeginCapture, stream->handle, CAPTURE_THREAD_LOCAL);
    for (uint32_t id = first_id; id < first_id + kernel_count; id++) {
        launch_hip_kernel(kernel, get_work_item_count(id) / WORKGROUP_SIZE, WORKGROUP_SIZE, stream->handle);
    }
    CHECK_HIP(hipStreamEndCapture, stream->handle, &graph);
    pthread_mutex_unlock(&capture_mutex);
    CHECK_HIP(hipGraphInstantiate, &executable, graph, NULL, NULL, (size_t)0);
    while (replay_count--) {
        uint32_t replay_rows[kernel_count];
        for (uint32_t index = 0; index < kernel_count; index++) {
            replay_rows[index] = append_row(stream, get_work_item_count(first_id + index), 0);
        }
        CHECK_HIP(hipGraphLaunch, executable, stream->handle);
        for (uint32_t index = 0; index < kernel_count; index++) set_packet_state(replay_rows[index], PACKET_SUBMITTED);
    }
}

static void *record_event(struct stream *stream) {
    void *event;
    CHECK_HIP(hipEventCreate, &event);
    CHECK_HIP(hipEventRecord, event, stream->handle);
    return event;
}

static void post_semaphore(void *semaphore) { sem_post(semaphore); }

static void wait_for_stream(struct stream *stream) {
    uint32_t row = append_row(stream, 0, 0);
    sem_t semaphore;
    void *event;
    switch (draw_below(6)) {
    case 0: CHECK_HIP(hipStreamSynchronize, stream->handle); break;
    case 1: CHECK_HIP(hipEventSynchronize, record_event(stream)); break;
    case 2:
        while (CALL_HIP(hipStreamQuery, stream->handle) == HIP_ERROR_NOT_READY) usleep(POLL_INTERVAL_US);
        break;
    case 3:
        event = record_event(stream);
        while (CALL_HIP(hipEventQuery, event) == HIP_ERROR_NOT_READY) usleep(POLL_INTERVAL_US);
        break;
    case 4:
        pthread_mutex_lock(&capture_mutex);
        CHECK_HIP(hipDeviceSynchronize);
        pthread_mutex_unlock(&capture_mutex);
        break;
    default:
        sem_init(&semaphore, 0, 0);
        CHECK_HIP(hipLaunchHostFunc, stream->handle, post_semaphore, &semaphore);
        while (sem_wait(&semaphore)) {}
    }
    set_packet_state(row, PACKET_OBSERVED);
}

// Makes `stream` wait for `producer`, then waits for `stream`.
static void wait_through_event(struct stream *stream, struct stream *producer) {
    void *event = record_event(producer);
    append_row(stream, 0, append_row(producer, 0, 0));
    CHECK_HIP(hipStreamWaitEvent, stream->handle, event, 0);
    launch_kernels(stream, 1);
    wait_for_stream(stream);
    fprintf(results, "the producer's event has status %d\n", CALL_HIP(hipEventQuery, event));
}

static void run_worker_steps(void) {
    for (int index = 0; index < STREAM_COUNT; index++) streams[index] = create_stream();
    for (uint32_t count = draw_between(1, MAX_STEP_COUNT); count > 0; count--) {
        uint32_t index = draw_below(STREAM_COUNT), replay_count = draw_between(1, 8);
        struct stream *stream = &streams[index];
        switch (draw_below(6)) {
        case 0: launch_kernels(stream, draw_between(1, 100)); break;
        case 1: replay_graph(stream, draw_between(1, 20), replay_count); break;
        case 2: replay_graph(stream, draw_between(250, 300), 1 + replay_count / 7); break;
        case 3: wait_through_event(stream, &streams[(index + 1) % STREAM_COUNT]); break;
        case 4: wait_for_stream(stream); break;
        default:
            wait_for_stream(stream);
            CHECK_HIP(hipStreamDestroy, stream->handle);
            *stream = create_stream();
        }
    }
    for (int index = 0; index < STREAM_COUNT; index++) {
        wait_for_stream(&streams[index]);
        fprintf(results, "stream %d had %u operations\n", index, streams[index].packet_count);
    }
}

static void initialize_runtime(char **arguments) {
    kernel = load_hip_kernel(arguments[0], "empty");
    backlog_stream = create_stream();
    last_stream = create_stream();
}

// HIP's destructors wait for every stream, so no stream is ever blocked.
static void submit_backlog(enum backlog backlog) { launch_kernels(&backlog_stream, draw_between(1, 200)); }

static void submit_and_wait_last(void) {
    if (draw_one_in(2)) {
        launch_kernels(&last_stream, draw_between(1, 50));
    } else {
        replay_graph(&last_stream, draw_between(1, 50), 2);
    }
    wait_for_stream(&last_stream);
}

static void shut_down_runtime(enum backlog backlog) { printf("hipDeviceReset returned %d\n", CALL_HIP(hipDeviceReset)); }
