// A library whose destructor launches 5 kernels with a grid of 3 and waits for them.
#include <stdbool.h>

#include "gpu.h"

static hsa_queue_t *queue;

__attribute__((constructor)) static void create_queue(void) {
    start_runtime();
    queue = create_hsa_queue(SMALL_QUEUE_SIZE);
}

__attribute__((destructor)) static void launch_kernels(void) {
    for (int index = 0; index < 5; index++) launch_kernel(queue, 0, 3, NO_SIGNAL);
    synchronize_queue(queue);
}
