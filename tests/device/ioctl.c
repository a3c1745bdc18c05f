// Dispatches the ioctls of /dev/kfd, and handles the stateless ones.
#include "device.h"

enum { EXPORT_DMABUF = 0x24, RUNTIME_ENABLE = 0x25, PROFILER_MAINLINE = 0x28, PROFILER_PACKAGED = 0x86 };

static int get_apertures(struct kfd_ioctl_get_process_apertures_new_args *arguments) {
    struct kfd_process_device_apertures *apertures = (void *)arguments->kfd_process_device_apertures_ptr;
    for (uint32_t gpu = 0; gpu < settings.gpu_count && gpu < arguments->num_of_nodes; gpu++) {
        apertures[gpu] = (struct kfd_process_device_apertures){
            .lds_base = 1ull << 48,
            .lds_limit = (1ull << 48) + UINT32_MAX,
            .scratch_base = 2ull << 48,
            .scratch_limit = (2ull << 48) + UINT32_MAX,
            .gpuvm_base = 1 << 24,
            .gpuvm_limit = (1ull << 47) - 1,
            .gpu_id = FIRST_GPU_ID + gpu,
        };
    }
    arguments->num_of_nodes = settings.gpu_count;
    return 0;
}

static int get_clocks(struct kfd_ioctl_get_clock_counters_args *arguments) {
    arguments->system_clock_counter = read_clock_ns(CLOCK_BOOTTIME) / NS_PER_TICK * NS_PER_TICK;
    arguments->system_clock_freq = 1000000000;
    arguments->gpu_clock_counter = convert_to_ticks(arguments->system_clock_counter);
    arguments->cpu_clock_counter = read_clock_ns(CLOCK_MONOTONIC_RAW);
    return 0;
}

// Mapping and unmapping take the same layout.
static int map_memory(struct kfd_ioctl_map_memory_to_gpu_args *arguments, bool is_mapped) {
    set_mapped(arguments->handle, (uint32_t *)arguments->device_ids_array_ptr, arguments->n_devices, is_mapped);
    arguments->n_success = arguments->n_devices;
    return 0;
}

// Attributes are not stored, so a query returns those of a new range.
static int handle_svm_request(struct kfd_ioctl_svm_args *arguments) {
    if (!arguments->start_addr || !arguments->size || (arguments->start_addr | arguments->size) % 4096) return EINVAL;
    if (arguments->op != KFD_IOCTL_SVM_OP_GET_ATTR) return arguments->op == KFD_IOCTL_SVM_OP_SET_ATTR ? 0 : EINVAL;
    for (struct kfd_ioctl_svm_attribute *attribute = arguments->attrs; attribute < arguments->attrs + arguments->nattr;
         attribute++) {
        switch (attribute->type) {
        case KFD_IOCTL_SVM_ATTR_PREFERRED_LOC:
        case KFD_IOCTL_SVM_ATTR_PREFETCH_LOC: attribute->value = KFD_IOCTL_SVM_LOCATION_UNDEFINED; break;
        case KFD_IOCTL_SVM_ATTR_ACCESS: attribute->type = KFD_IOCTL_SVM_ATTR_NO_ACCESS; break;
        case KFD_IOCTL_SVM_ATTR_SET_FLAGS:
            attribute->value = KFD_IOCTL_SVM_FLAG_HOST_ACCESS | KFD_IOCTL_SVM_FLAG_COHERENT;
            break;
        default: attribute->value = 0;
        }
    }
    return 0;
}

// Like the driver, this dispatches on the ioctl number only, because a structure's size depends on the caller's
// headers.
int handle_driver_ioctl(int device_fd, unsigned long request, void *arguments) {
#define CASE(name) case _IOC_NR(AMDKFD_IOC_##name)
#define ARGUMENTS_AS(type) ((struct kfd_ioctl_##type##_args *)arguments)
    switch (_IOC_NR(request)) {
    CASE(GET_VERSION):
        *ARGUMENTS_AS(get_version) = (struct kfd_ioctl_get_version_args){1, settings.kfd_minor};
        return 0;
    CASE(SET_XNACK_MODE):
        if (ARGUMENTS_AS(set_xnack_mode)->xnack_enabled < 0) ARGUMENTS_AS(set_xnack_mode)->xnack_enabled = 0;
        return 0;
    CASE(AVAILABLE_MEMORY):
        ARGUMENTS_AS(get_available_memory)->available = 16ull << 30;
        return 0;
    CASE(GET_TILE_CONFIG):
        ARGUMENTS_AS(get_tile_config)->num_tile_configs = ARGUMENTS_AS(get_tile_config)->num_macro_tile_configs = 0;
        return 0;
    CASE(ALLOC_QUEUE_GWS):
        ARGUMENTS_AS(alloc_queue_gws)->first_gws = 0;
        return 0;
    CASE(SVM): return handle_svm_request(arguments);
    CASE(GET_PROCESS_APERTURES_NEW): return get_apertures(arguments);
    CASE(GET_CLOCK_COUNTERS): return get_clocks(arguments);
    CASE(ALLOC_MEMORY_OF_GPU): return allocate_memory(arguments);
    CASE(FREE_MEMORY_OF_GPU): return free_memory(device_fd, ARGUMENTS_AS(free_memory_of_gpu)->handle);
    CASE(MAP_MEMORY_TO_GPU): return map_memory(arguments, true);
    CASE(UNMAP_MEMORY_FROM_GPU): return map_memory(arguments, false);
    CASE(CREATE_EVENT): return create_event(arguments);
    CASE(DESTROY_EVENT): return destroy_event(ARGUMENTS_AS(destroy_event)->event_id);
    CASE(SET_EVENT): return set_event(ARGUMENTS_AS(set_event)->event_id, true);
    CASE(RESET_EVENT): return set_event(ARGUMENTS_AS(reset_event)->event_id, false);
    CASE(WAIT_EVENTS): return wait_events(arguments);
    CASE(CREATE_QUEUE): return create_queue(device_fd, arguments);
    CASE(DESTROY_QUEUE): return destroy_queue(ARGUMENTS_AS(destroy_queue)->queue_id);
    CASE(SMI_EVENTS): return open_event_stream(arguments);
    case EXPORT_DMABUF: return export_dmabuf(arguments);
    case PROFILER_MAINLINE:
    case PROFILER_PACKAGED: return handle_profiler_ioctl(request, arguments);
    CASE(ACQUIRE_VM):
    CASE(SET_MEMORY_POLICY):
    CASE(SET_SCRATCH_BACKING_VA):
    CASE(SET_TRAP_HANDLER):
    CASE(SET_CU_MASK):
    CASE(UPDATE_QUEUE):
    case RUNTIME_ENABLE: return 0;
    default: return EINVAL;
    }
}
