// The functions of libdrm that the runtime calls, and the dma-bufs that its virtual memory API passes to them.
#include "device.h"

#include <fcntl.h>
#include <libdrm/amdgpu.h>
#include <libdrm/amdgpu_drm.h>
#include <sys/mman.h>

// A device handle is the descriptor of the render node.
EXPORT int drmOpenRender(int minor) { return open_device(); }

EXPORT int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, amdgpu_device_handle *device) {
    *major = 3;
    *minor = 57;
    *device = (amdgpu_device_handle)(intptr_t)fcntl(fd, F_DUPFD_CLOEXEC, 3);
    return 0;
}

EXPORT int amdgpu_device_get_fd(amdgpu_device_handle device) { return (intptr_t)device; }

EXPORT int amdgpu_device_deinitialize(amdgpu_device_handle device) {
    close((intptr_t)device);
    return 0;
}

EXPORT const char *amdgpu_get_marketing_name(amdgpu_device_handle device) { return "Simulated GPU"; }

EXPORT int amdgpu_query_gpu_info(amdgpu_device_handle device, struct amdgpu_gpu_info *info) {
    enum { FAMILY_VEGA = 141, FAMILY_GFX11 = 145 };
    *info = (struct amdgpu_gpu_info){
        .family_id = settings.generation == 9 ? FAMILY_VEGA : FAMILY_GFX11,
        .gpu_counter_freq = 1000000 / NS_PER_TICK,  // In kHz.
    };
    return 0;
}

// A dma-buf is a file that contains the allocation's offset in the device's file. A buffer handle is that offset, and
// a GEM handle is the offset divided by ALLOCATION_ALIGNMENT.
int export_dmabuf(struct export_dmabuf_args *arguments) {
    uint64_t offset = get_allocation_offset(arguments->handle);
    int fd = memfd_create("simulated-dmabuf", MFD_CLOEXEC);
    if (fd < 0) return errno;
    if (pwrite(fd, &offset, sizeof offset, 0) < 0) abort_with_message("cannot write a dma-buf: %m");
    arguments->dmabuf_fd = fd;
    return 0;
}

EXPORT int amdgpu_bo_import(amdgpu_device_handle device, enum amdgpu_bo_handle_type type, uint32_t fd,
                            struct amdgpu_bo_import_result *result) {
    uint64_t offset;
    if (type != amdgpu_bo_handle_type_dma_buf_fd || pread(fd, &offset, sizeof offset, 0) != sizeof offset) {
        return -EINVAL;
    }
    *result = (struct amdgpu_bo_import_result){.buf_handle = (amdgpu_bo_handle)offset};
    return 0;
}

EXPORT int amdgpu_bo_export(amdgpu_bo_handle buffer, enum amdgpu_bo_handle_type type, uint32_t *gem_handle) {
    if (type != amdgpu_bo_handle_type_kms) return -EINVAL;
    *gem_handle = (uint64_t)buffer / ALLOCATION_ALIGNMENT;
    return 0;
}

EXPORT int drmCommandWriteRead(int fd, unsigned long command, void *data, unsigned long size) {
    if (command != DRM_AMDGPU_GEM_MMAP) return -EINVAL;
    union drm_amdgpu_gem_mmap *arguments = data;
    arguments->out.addr_ptr = (uint64_t)arguments->in.handle * ALLOCATION_ALIGNMENT;
    return 0;
}

// Kernels do not execute, so a buffer needs no GPU mapping.
EXPORT int amdgpu_bo_va_op(amdgpu_bo_handle buffer, uint64_t offset, uint64_t size, uint64_t address, uint64_t flags,
                           uint32_t operation) {
    return 0;
}

EXPORT int amdgpu_bo_free(amdgpu_bo_handle buffer) { return 0; }
