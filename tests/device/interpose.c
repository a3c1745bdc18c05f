// Interposes the libc functions through which a process accesses the driver.
#include "device.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define NEXT_FUNCTION(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define REDIRECT_PATH(path) redirect_path(path, (char[PATH_MAX]){0})

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static bool is_device_path(const char *path) {
    return settings.root && path && (strcmp(path, "/dev/kfd") == 0 || starts_with(path, "/dev/dri/renderD"));
}

static const char *redirect_path(const char *path, char *buffer) {
    static const char *const SIMULATED_PREFIXES[] = {"/sys/devices/virtual/kfd", "/sys/class/kfd", "/sys/class/drm",
                                            "/sys/module/amdgpu"};
    if (is_device_path(path)) return "/dev/null";
    for (size_t i = 0; settings.root && path && i < sizeof SIMULATED_PREFIXES / sizeof *SIMULATED_PREFIXES; i++) {
        if (!starts_with(path, SIMULATED_PREFIXES[i])) continue;
        snprintf(buffer, PATH_MAX, "%s%s", settings.root, path);
        return buffer;
    }
    return path;
}

EXPORT int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, int) : 0;
    va_end(arguments);
    return is_device_path(path) ? open_device() : openat(AT_FDCWD, REDIRECT_PATH(path), flags, mode);
}
EXPORT int open64(const char *path, int flags, ...) __attribute__((alias("open")));

EXPORT FILE *fopen(const char *path, const char *mode) { return NEXT_FUNCTION(fopen)(REDIRECT_PATH(path), mode); }

EXPORT DIR *opendir(const char *path) { return NEXT_FUNCTION(opendir)(REDIRECT_PATH(path)); }

EXPORT int access(const char *path, int mode) { return NEXT_FUNCTION(access)(REDIRECT_PATH(path), mode); }

EXPORT int stat(const char *path, struct stat *result) { return fstatat(AT_FDCWD, REDIRECT_PATH(path), result, 0); }
EXPORT int stat64(const char *path, struct stat64 *result) {
    return fstatat64(AT_FDCWD, REDIRECT_PATH(path), result, 0);
}

EXPORT int statx(int directory, const char *path, int flags, unsigned mask, struct statx *result) {
    return syscall(SYS_statx, directory, REDIRECT_PATH(path), flags, mask, result);
}

EXPORT int ioctl(int fd, unsigned long request, ...) {
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    pid_t owner = _IOC_TYPE(request) == AMDKFD_IOCTL_BASE ? get_device_owner(fd) : 0;
    if (!owner) return syscall(SYS_ioctl, fd, request, argument);
    // The driver refuses a descriptor that another process opened.
    int error = owner == getpid() ? handle_driver_ioctl(fd, (uint32_t)request, argument) : EBADF;
    if (error) errno = error;
    return error ? -1 : 0;
}

// The C library exports `write` under this name too.
ssize_t __write(int fd, const void *buffer, size_t size);

EXPORT ssize_t write(int fd, const void *buffer, size_t size) {
    if (settings.root && size == sizeof(uint64_t) && store_event_mask(fd, buffer)) return size;
    return __write(fd, buffer, size);
}
