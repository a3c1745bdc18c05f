// A library whose constructor, which runs under the dynamic loader's lock, launches 201 kernels and waits for them.
#include "scenario.h"

__attribute__((constructor)) static void launch_kernels(void) {
    start_runtime();
    hsa_queue_t *queue = create_hsa_queue(SMALL_QUEUE_SIZE);
    hsa_signal_t signal = create_signal(1);
    launch_kernel(queue, 0, allocate_grid_size(), signal);
    wait_until_zero(signal);
    launch_and_wait(queue, 0, 200);
}
