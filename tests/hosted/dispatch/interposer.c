// A tool that stands in for rocprofiler-sdk's queue interposition, by its two rules:
//
// 1. The write-index functions act on a shadow index, for every queue, including one whose creation the tool did not see.
// 2. Only a store to a hardware doorbell copies the shadow index to the queue.
#include "../gpu.h"

#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <pthread.h>

enum { TABLE_HEADER_WORDS = 2, MAX_QUEUE_COUNT = 16 };
// Slots of the core table.
enum { FIRST_LOAD = 13, FIRST_STORE = 15, FIRST_CAS = 17, FIRST_ADD = 21, END_OF_ADDS = 25, FIRST_SIGNAL_STORE = 41 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct {
    const amd_queue_t *queue;
    _Atomic uint64_t write_index;
} shadows[MAX_QUEUE_COUNT];
static typeof(hsa_signal_store_screlease) *next_signal_store;

static _Atomic uint64_t *get_shadow_index(const amd_queue_t *queue) {
    pthread_mutex_lock(&mutex);
    int index = 0;
    while (shadows[index].queue && shadows[index].queue != queue) REQUIRE(++index < MAX_QUEUE_COUNT);
    if (!shadows[index].queue) shadows[index].write_index = queue->write_dispatch_id;
    shadows[index].queue = queue;
    pthread_mutex_unlock(&mutex);
    return &shadows[index].write_index;
}

static uint64_t load_write_index(const amd_queue_t *queue) { return *get_shadow_index(queue); }

static void store_write_index(const amd_queue_t *queue, uint64_t value) { *get_shadow_index(queue) = value; }

static uint64_t cas_write_index(const amd_queue_t *queue, uint64_t expected, uint64_t value) {
    __atomic_compare_exchange_n(get_shadow_index(queue), &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return expected;
}

static uint64_t add_write_index(const amd_queue_t *queue, uint64_t count) {
    return (*get_shadow_index(queue) += count) - count;
}

static void store_signal(hsa_signal_t signal, hsa_signal_value_t value) {
    const amd_signal_t *fields = (const amd_signal_t *)signal.handle;
    if (fields->kind == AMD_SIGNAL_KIND_DOORBELL || fields->kind == AMD_SIGNAL_KIND_LEGACY_DOORBELL) {
        amd_queue_t *queue = (amd_queue_t *)fields->queue_ptr;
        __atomic_store_n(&queue->write_dispatch_id, load_write_index(queue), __ATOMIC_RELEASE);
    }
    next_signal_store(signal, value);
}

bool OnLoad(void ***root_table) {
    void **core = root_table[TABLE_HEADER_WORDS] + TABLE_HEADER_WORDS;
    for (int slot = FIRST_LOAD; slot < FIRST_STORE; slot++) core[slot] = load_write_index;
    for (int slot = FIRST_STORE; slot < FIRST_CAS; slot++) core[slot] = store_write_index;
    for (int slot = FIRST_CAS; slot < FIRST_ADD; slot++) core[slot] = cas_write_index;
    for (int slot = FIRST_ADD; slot < END_OF_ADDS; slot++) core[slot] = add_write_index;
    next_signal_store = core[FIRST_SIGNAL_STORE + 1];
    core[FIRST_SIGNAL_STORE] = core[FIRST_SIGNAL_STORE + 1] = store_signal;
    return true;
}
