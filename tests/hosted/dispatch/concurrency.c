// HSA programs whose kernels run at the same time on one GPU, which counting has to serialize or exclude.
#include "../queue_creation.h"
#include "scenario.h"

#include <time.h>

enum { BUSY_QUEUE_COUNT = 4, BUSY_BATCH_SIZE = 10, MAX_BUSY_BATCH_COUNT = 20, COLLECTIVE_GRID_SIZE = 4097 };

static _Atomic bool is_finished;
static _Atomic int started_queue_count;

// The queues' kernels differ in duration, so that the queues are never idle at once.
static void keep_queue_busy(hsa_queue_t *queue, long queue_index) {
    for (int round = 0; round < MAX_BUSY_BATCH_COUNT && !is_finished; round++) {
        for (int index = 0; index < BUSY_BATCH_SIZE; index++) {
            launch_kernel(queue, 0x100, 20011 + 3702 * queue_index, NO_SIGNAL);
        }
        if (round == 0) started_queue_count++;
        synchronize_queue(queue);
    }
}

static void *run_competitor(void *queue_index) {
    hsa_queue_t *queue = create_queue_serially(gpu, 1024, HSA_QUEUE_TYPE_SINGLE);
    if ((long)queue_index < BUSY_QUEUE_COUNT) {
        keep_queue_busy(queue, (long)queue_index);
        return NULL;
    }
    while (started_queue_count < BUSY_QUEUE_COUNT) usleep(1000);
    usleep(50000);
    launch_kernel(queue, 0x200, 1, NO_SIGNAL);
    struct timespec time;
    clock_gettime(CLOCK_BOOTTIME, &time);
    synchronize_queue(queue);
    is_finished = true;
    printf("%ld\n", time.tv_sec * 1000000000 + time.tv_nsec);
    return NULL;
}

// Four queues run kernel 0x100 until one kernel 0x200 has completed. Prints when that was submitted, in CLOCK_BOOTTIME.
static void compete_with_busy_queues(void) {
    start_runtime();
    run_threads(run_competitor, BUSY_QUEUE_COUNT + 1, NULL);
}

// CODE_OBJECT SYMBOL: runs the kernel on two queues as a collective, with 5 other kernels before it and 5 after it.
static void run_collective(void) {
    start_runtime();
    hsa_queue_t *queues[] = {create_hsa_queue(SMALL_QUEUE_SIZE), create_hsa_queue(SMALL_QUEUE_SIZE)};
    uint64_t kernel_object = load_kernel(scenario_arguments[0], scenario_arguments[1]);
    launch_and_wait(queues[0], 0, 5);
    for (int index = 0; index < 2; index++) {
        launch_kernel(queues[index], kernel_object, COLLECTIVE_GRID_SIZE, NO_SIGNAL);
    }
    for (int index = 0; index < 2; index++) synchronize_queue(queues[index]);
    launch_and_wait(queues[1], 0, 5);
}

DEFINE_MAIN(SCENARIO(compete_with_busy_queues), SCENARIO(run_collective))
