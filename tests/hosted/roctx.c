// A stand-in for libroctx64 with the same functions and callback, for the ROCm releases whose packages lack it.
#include <stdint.h>

enum { DOMAIN = 6, MARK = 0, PUSH, POP, START, STOP };

struct callback_data {
    const char *message;
    uint64_t id;
};

static int (*callback)(uint32_t, uint32_t, void *);

static void invoke_callback(uint32_t operation, const char *message, uint64_t id) {
    if (callback) callback(DOMAIN, operation, &(struct callback_data){message, id});
}

void roctxRegisterTracerCallback(typeof(callback) function) { callback = function; }
void roctxMarkA(const char *message) { invoke_callback(MARK, message, 0); }
void roctxRangePushA(const char *message) { invoke_callback(PUSH, message, 0); }
void roctxRangePop(void) { invoke_callback(POP, 0, 0); }
void roctxRangeStop(uint64_t id) { invoke_callback(STOP, 0, id); }

uint64_t roctxRangeStartA(const char *message) {
    static uint64_t last_id;
    uint64_t id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);
    invoke_callback(START, message, id);
    return id;
}
