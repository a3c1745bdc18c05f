// usage: device_checks NAME [ARGUMENT]. Observes one behaviour of the simulated device, and prints numbers.
#define _GNU_SOURCE
#include "../../../hosted/gpu.h"

#include <fcntl.h>
#include <hsa/amd_hsa_signal.h>
#include <linux/kfd_ioctl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FIRST_GPU_ID = 4242, IDLE_US = 300000 };

static const char *argument;

static hsa_queue_t *start_queue(void) {
    start_runtime();
    return create_hsa_queue(SMALL_QUEUE_SIZE);
}

static void run_kernel(hsa_queue_t *queue, uint32_t work_items) {
    hsa_signal_t done = create_signal(1);
    launch_kernel(queue, 0, work_items, done);
    wait_until_zero(done);
}

// Prints how many of 1001 kernels completed before the read index passed them, then waits for the final index.
static void count_late_read_indices(void) {
    hsa_queue_t *queue = start_queue();
    int late_count = 0;
    for (uint64_t index = 0; index < 1001; index++) {
        run_kernel(queue, 1);
        late_count += hsa_queue_load_read_index_scacquire(queue) <= index;
    }
    while (hsa_queue_load_read_index_scacquire(queue) != 1001) usleep(100);
    printf("%d\n", late_count);
}

// Writes three kernels and rings the doorbell with ARGUMENT. Once that kernel is done, writes a fourth with no doorbell.
// Prints how many kernels have run after an idle period.
static void ring_one_doorbell(void) {
    hsa_queue_t *queue = start_queue();
    hsa_signal_t pending = create_signal(4);
    is_doorbell_deferred = true;
    for (int i = 0; i < 3; i++) launch_kernel(queue, 0, 1, pending);
    hsa_signal_store_screlease(queue->doorbell_signal, atol(argument));
    while (hsa_signal_load_scacquire(pending) > 3 - atol(argument)) usleep(100);
    launch_kernel(queue, 0, 1, pending);
    usleep(IDLE_US);
    printf("%ld\n", 4 - hsa_signal_load_scacquire(pending));
}

// Prints the start and end ticks in the signals of six kernels.
static void print_timestamps(void) {
    hsa_queue_t *queue = start_queue();
    CHECK(hsa_amd_profiling_set_profiler_enabled(queue, 1));
    for (int i = 0; i < 6; i++) {
        hsa_signal_t done = create_signal(1);
        launch_kernel(queue, 0, 1, done);
        wait_until_zero(done);
        printf("%lu %lu\n", ((amd_signal_t *)done.handle)->start_ts, ((amd_signal_t *)done.handle)->end_ts);
    }
}

// Prints the signal of a kernel of 77 work items before its peer is launched.
static void run_collective(void) {
    hsa_queue_t *first_queue = start_queue(), *second_queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    hsa_signal_t done = create_signal(1);
    launch_kernel(first_queue, 0, 77, done);
    run_kernel(second_queue, 1);
    usleep(IDLE_US);
    printf("%ld\n", hsa_signal_load_scacquire(done));
    run_kernel(second_queue, 77);
    wait_until_zero(done);
}

// Two processes each run 100 kernels, and end as ARGUMENT says directly after the last wait.
static void end_abruptly(void) {
    pid_t child = fork();
    if (child) REQUIRE(waitpid(child, NULL, 0) == child);
    hsa_queue_t *queue = start_queue();
    for (int i = 0; i < 100; i++) run_kernel(queue, 1);
    if (strcmp(argument, "kill") == 0) raise(SIGKILL);
    if (strcmp(argument, "exec") == 0) execl("/bin/true", "true", NULL);
    _exit(0);
}

// Replaces every descriptor with the file ARGUMENT, runs kernels, and prints the file's size.
static void reuse_descriptors(void) {
    hsa_queue_t *queue = start_queue();
    run_kernel(queue, 1);
    closefrom(3);
    for (int fd = 3; fd < 64; fd++) REQUIRE(open(argument, O_RDWR | O_CREAT | O_APPEND, 0600) == fd);
    run_kernel(queue, 1);
    run_kernel(queue, 777);
    struct stat status;
    REQUIRE(stat(argument, &status) == 0);
    printf("%ld\n", status.st_size);
    fflush(stdout);
    // The runtime's own shutdown would use the descriptors.
    _exit(0);
}

union descriptor_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

// Sends `fd` if it is not -1, and otherwise receives a descriptor and returns it.
static int transfer_descriptor(int socket, int fd) {
    union descriptor_message control = {{CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec data = {&(char){0}, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    REQUIRE((fd < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) == 1);
    memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
    return fd;
}

// A child passes an event stream to its parent, closes it, runs a faulting kernel and exits. The parent writes the mask.
// Prints the number of lines that the parent then reads, and the stream's poll events after that.
static void pass_event_stream(void) {
    int sockets[2], status;
    char text[4096];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    if (fork() == 0) {
        struct kfd_ioctl_smi_events_args request = {.gpuid = FIRST_GPU_ID};
        REQUIRE(ioctl(open("/dev/kfd", O_RDWR), AMDKFD_IOC_SMI_EVENTS, &request) == 0);
        transfer_descriptor(sockets[1], request.anon_fd);
        REQUIRE(read(sockets[1], text, 1) == 1);
        closefrom(3);
        run_kernel(start_queue(), 777);
        _exit(0);
    }
    struct pollfd stream = {transfer_descriptor(sockets[0], -1), POLLIN};
    uint64_t mask = KFD_SMI_EVENT_MASK_FROM_INDEX(KFD_SMI_EVENT_PAGE_FAULT_START) |
                    KFD_SMI_EVENT_MASK_FROM_INDEX(KFD_SMI_EVENT_PAGE_FAULT_END);
    REQUIRE(write(stream.fd, &mask, sizeof mask) == sizeof mask && write(sockets[0], "", 1) == 1);
    REQUIRE(wait(&status) > 0 && status == 0);
    int line_count = 0;
    for (ssize_t length = read(stream.fd, text, sizeof text); length > 0; length--) line_count += text[length - 1] == '\n';
    poll(&stream, 1, 0);
    printf("%d %d\n", line_count, stream.revents);
}

static void initialize_twice(void) {
    for (int i = 0; i < 2; i++) {
        hsa_queue_t *queue = start_queue();
        synchronize_queue(queue);
        CHECK(hsa_queue_destroy(queue));
        CHECK(hsa_shut_down());
    }
}

int main(int argc, char **argv) {
    alarm(60);
    argument = argv[2];
#define RUN_IF_NAMED(function) \
    if (strcmp(argv[1], #function) == 0) return function(), 0
    RUN_IF_NAMED(count_late_read_indices);
    RUN_IF_NAMED(ring_one_doorbell);
    RUN_IF_NAMED(print_timestamps);
    RUN_IF_NAMED(run_collective);
    RUN_IF_NAMED(end_abruptly);
    RUN_IF_NAMED(reuse_descriptors);
    RUN_IF_NAMED(pass_event_stream);
    RUN_IF_NAMED(initialize_twice);
    return 2;
}
