// A tool that is loaded first, and gives one signal the restrictions of a signal in GPU memory: the runtime returns no
// pointer to its value, and aborts on a read-modify-write by the host.
#include "../gpu.h"

enum { TABLE_HEADER_WORDS = 2, SIGNAL_DESTROY = 38, SIGNAL_SUBTRACT_RELEASE = 67, VALUE_POINTER = 45 };

// The handle of the restricted signal, until `hsa_signal_destroy` is called on it.
_Atomic uint64_t device_signal;

static typeof(hsa_signal_destroy) *next_destroy;
static typeof(hsa_signal_subtract_screlease) *next_subtract;
static typeof(hsa_amd_signal_value_pointer) *next_get_pointer;

static hsa_status_t destroy_signal(hsa_signal_t signal) {
    if (signal.handle == device_signal) device_signal = 0;
    return next_destroy(signal);
}

static void subtract_value(hsa_signal_t signal, hsa_signal_value_t value) {
    if (signal.handle == device_signal) abort();
    next_subtract(signal, value);
}

static hsa_status_t get_pointer(hsa_signal_t signal, volatile hsa_signal_value_t **pointer) {
    return signal.handle == device_signal ? HSA_STATUS_ERROR_INVALID_SIGNAL : next_get_pointer(signal, pointer);
}

int OnLoad(void ***root_table) {
    void **core = root_table[TABLE_HEADER_WORDS] + TABLE_HEADER_WORDS;
    void **amd = root_table[TABLE_HEADER_WORDS + 1] + TABLE_HEADER_WORDS;
    next_destroy = core[SIGNAL_DESTROY];
    next_subtract = core[SIGNAL_SUBTRACT_RELEASE];
    next_get_pointer = amd[VALUE_POINTER];
    core[SIGNAL_DESTROY] = destroy_signal;
    core[SIGNAL_SUBTRACT_RELEASE] = subtract_value;
    amd[VALUE_POINTER] = get_pointer;
    return 1;
}
