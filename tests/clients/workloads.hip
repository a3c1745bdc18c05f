// usage: workloads NAME. HIP workloads for hipcc. The names of their kernels start with "client_".
#include <hip/hip_ext.h>
#include <hip/hip_runtime.h>
#include <roctracer/roctx.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

#define CHECK(call)                                                                    \
    do {                                                                               \
        hipError_t status = (call);                                                    \
        if (status != hipSuccess) {                                                    \
            fprintf(stderr, "%s returned %s\n", #call, hipGetErrorName(status));       \
            _exit(99);                                                                 \
        }                                                                              \
    } while (0)

__global__ void client_fill(int *values) { values[threadIdx.x] = blockIdx.x; }

template <typename T> __global__ void client_negate(T *values) { values[threadIdx.x] = -values[threadIdx.x]; }

namespace {

constexpr size_t BUFFER_SIZE = 1 << 20;

int *allocate_buffer() {
    int *buffer;
    CHECK(hipMalloc(&buffer, BUFFER_SIZE));
    return buffer;
}

hipStream_t create_stream() {
    hipStream_t stream;
    CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    return stream;
}

hipEvent_t create_event() {
    hipEvent_t event;
    CHECK(hipEventCreate(&event));
    return event;
}

// Consecutive kernels have different grid sizes.
void launch_kernels(hipStream_t stream, int *buffer, int kernel_count) {
    for (int index = 0; index < kernel_count; index++) {
        client_fill<<<1 + index % 100, 64, 0, stream>>>(buffer);
    }
    CHECK(hipGetLastError());
}

void add_dependency(hipStream_t earlier, hipStream_t later) {
    hipEvent_t event = create_event();
    CHECK(hipEventRecord(event, earlier));
    CHECK(hipStreamWaitEvent(later, event));
}

// Ends the capture on `stream`, and launches the graph `replay_count` times.
void replay_capture(hipStream_t stream, int replay_count) {
    hipGraph_t graph;
    hipGraphExec_t executable;
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiateWithFlags(&executable, graph, 0));
    for (int replay = 0; replay < replay_count; replay++) CHECK(hipGraphLaunch(executable, stream));
    CHECK(hipStreamSynchronize(stream));
}

void launch_backlog() {
    launch_kernels(nullptr, allocate_buffer(), 45000);
    CHECK(hipDeviceSynchronize());
}

void replay_linear_graph() {
    int *buffer = allocate_buffer();
    hipStream_t stream = create_stream();
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
    launch_kernels(stream, buffer, 300);
    replay_capture(stream, 150);
}

// One kernel, three branches of 20, and one more kernel, replayed 25 times.
void replay_branched_graph() {
    int *buffer = allocate_buffer();
    hipStream_t origin = create_stream(), branches[] = {create_stream(), create_stream(), create_stream()};
    CHECK(hipStreamBeginCapture(origin, hipStreamCaptureModeThreadLocal));
    launch_kernels(origin, buffer, 1);
    for (hipStream_t branch : branches) {
        add_dependency(origin, branch);
        launch_kernels(branch, buffer, 20);
    }
    for (hipStream_t branch : branches) add_dependency(branch, origin);
    launch_kernels(origin, buffer, 1);
    replay_capture(origin, 25);
}

// Twelve threads on all GPUs, with more streams than HIP has hardware queues. Thread N uses workgroups of 64 + N work
// items, and prints that size and its thread id.
void launch_from_threads() {
    int gpu_count;
    CHECK(hipGetDeviceCount(&gpu_count));
    std::vector<std::thread> threads;
    for (int index = 0; index < 12; index++) {
        threads.emplace_back([=] {
            CHECK(hipSetDevice(index % gpu_count));
            int *buffer = allocate_buffer();
            hipStream_t stream = create_stream();
            for (int step = 0; step < 250; step++) {
                client_fill<<<1, 64 + index, 0, stream>>>(buffer);
                client_negate<<<2, 64 + index, 0, hipStreamPerThread>>>(buffer);
                if (step % 50 == 49) CHECK(hipStreamSynchronize(stream));
            }
            CHECK(hipStreamSynchronize(hipStreamPerThread));
            CHECK(hipStreamDestroy(stream));
            printf("%d %d\n", 64 + index, gettid());
        });
    }
    for (std::thread &thread : threads) thread.join();
}

// Two streams, one with a priority and one with a compute unit mask, depend on each other through events. Prints the
// elapsed time of each kernel of the first stream in nanoseconds, and then the number of host function calls.
void use_events_and_host_functions() {
    int *buffer = allocate_buffer();
    hipStream_t prioritized, masked;
    uint32_t mask = 0xff;
    std::atomic<int> call_count = 0;
    CHECK(hipStreamCreateWithPriority(&prioritized, hipStreamNonBlocking, -1));
    CHECK(hipExtStreamCreateWithCUMask(&masked, 1, &mask));
    hipEvent_t start = create_event(), end = create_event();
    for (int step = 0; step < 40; step++) {
        hipExtLaunchKernelGGL(client_negate<int>, 1, 64, 0, prioritized, start, end, 0, buffer);
        CHECK(hipStreamWaitEvent(masked, end));
        launch_kernels(masked, buffer, 1);
        CHECK(hipLaunchHostFunc(masked, [](void *count) { ++*static_cast<std::atomic<int> *>(count); }, &call_count));
        add_dependency(masked, prioritized);
        float milliseconds;
        CHECK(hipEventSynchronize(end));
        CHECK(hipEventElapsedTime(&milliseconds, start, end));
        printf("%.0f\n", milliseconds * 1e6);
    }
    CHECK(hipDeviceSynchronize());
    printf("%d\n", call_count.load());
}

void copy_and_prefetch() {
    int *buffer = allocate_buffer(), *managed;
    std::vector<char> host(BUFFER_SIZE);
    hipStream_t stream = create_stream();
    CHECK(hipMallocManaged(&managed, BUFFER_SIZE));
    for (size_t size : {size_t{128}, BUFFER_SIZE}) {
        CHECK(hipMemcpyAsync(buffer, host.data(), size, hipMemcpyHostToDevice, stream));
        CHECK(hipMemsetAsync(buffer, 1, size, stream));
        CHECK(hipMemPrefetchAsync(managed, BUFFER_SIZE, 0, stream));
        launch_kernels(stream, managed, 3);
        CHECK(hipMemcpyAsync(host.data(), buffer, size, hipMemcpyDeviceToHost, stream));
    }
    CHECK(hipStreamSynchronize(stream));
}

void use_memory_pool() {
    hipStream_t stream = create_stream();
    for (int step = 0; step < 10; step++) {
        int *buffer;
        CHECK(hipMallocAsync(&buffer, BUFFER_SIZE, stream));
        launch_kernels(stream, buffer, 1);
        CHECK(hipFreeAsync(buffer, stream));
    }
    CHECK(hipStreamSynchronize(stream));
}

void reset_device() {
    for (int step = 0; step < 3; step++) {
        launch_kernels(create_stream(), allocate_buffer(), 50);
        CHECK(hipDeviceSynchronize());
        CHECK(hipDeviceReset());
    }
}

void annotate_ranges() {
    int *buffer = allocate_buffer();
    roctx_range_id_t id = roctxRangeStart("epoch");
    roctxRangePush("step");
    roctxRangePush("forward");
    launch_kernels(nullptr, buffer, 2);
    roctxRangePop();
    roctxMark("checkpoint");
    launch_kernels(nullptr, buffer, 3);
    roctxRangePop();
    roctxRangeStop(id);
    CHECK(hipDeviceSynchronize());
}

void return_without_synchronizing() { launch_kernels(nullptr, allocate_buffer(), 2000); }

}  // namespace

int main(int argc, char **argv) {
#define WORKLOAD(function) {#function, function}
    const std::map<std::string, void (*)()> workloads = {
        WORKLOAD(launch_backlog),      WORKLOAD(replay_linear_graph),           WORKLOAD(replay_branched_graph),
        WORKLOAD(launch_from_threads), WORKLOAD(use_events_and_host_functions), WORKLOAD(copy_and_prefetch),
        WORKLOAD(use_memory_pool),     WORKLOAD(reset_device),                  WORKLOAD(annotate_ranges),
        WORKLOAD(return_without_synchronizing),
    };
    // SIGALRM turns a hang into a test failure.
    alarm(240);
    workloads.at(argv[1])();
}
