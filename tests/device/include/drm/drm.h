// linux/kfd_ioctl.h includes this header for the integer types alone, and Debian keeps the real one elsewhere.
#include <linux/types.h>
