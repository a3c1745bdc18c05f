"""usage: triton_launches.py KERNEL_COUNT

Launches a Triton kernel KERNEL_COUNT times with no wait, through Triton's own compiler and launcher.
"""

import ctypes
import sys
from dataclasses import dataclass

import triton
import triton.language as tl
from hip_runtime import call_hip
from triton.backends.amd.driver import HIPDriver, HIPLauncher, HIPUtils

BLOCK_SIZE = 256
BLOCK_COUNT = 8


class DriverWithoutTorch(HIPDriver):
    """The base class asks PyTorch for the current device and stream. No registry has PyTorch for ROCm."""

    def __init__(self) -> None:
        self.utils = HIPUtils()
        self.launcher_cls = HIPLauncher

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0


@dataclass
class DeviceArray:
    """The part of a tensor's interface that Triton uses."""

    address: int
    dtype: tl.dtype

    def data_ptr(self) -> int:
        return self.address


@triton.jit
def client_increment(values: tl.tensor, block_size: tl.constexpr) -> None:
    pointers = values + block_size * tl.program_id(0) + tl.arange(0, block_size)
    tl.store(pointers, tl.load(pointers) + 1)


def main() -> None:
    triton.runtime.driver.set_active(DriverWithoutTorch())
    address = ctypes.c_uint64()
    call_hip("hipMalloc", ctypes.byref(address), ctypes.c_size_t(4 * BLOCK_SIZE * BLOCK_COUNT))
    values = DeviceArray(address.value, tl.int32)
    for index in range(int(sys.argv[1])):
        client_increment[(1 + index % BLOCK_COUNT,)](values, BLOCK_SIZE)
    call_hip("hipDeviceSynchronize")


if __name__ == "__main__":
    main()
