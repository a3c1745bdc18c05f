// hsa_queue_create appends to a list of the agent's with no lock, so concurrent calls can corrupt the heap.
#pragma once
#include "gpu.h"

#include <pthread.h>

static inline hsa_queue_t *create_queue_serially(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type) {
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    hsa_queue_t *queue;
    pthread_mutex_lock(&mutex);
    CHECK(hsa_queue_create(agent, size, type, NULL, NULL, UINT32_MAX, UINT32_MAX, &queue));
    pthread_mutex_unlock(&mutex);
    return queue;
}
