"""usage: DEV=HIP tinygrad_steps.py WARMUP_COUNT KERNEL_COUNT TIMEOUT_SECONDS

Repeats a model's forward pass until it has launched at least KERNEL_COUNT kernels, and synchronizes only at the end.
Python launches more slowly than the simulated device runs, so the device is stalled after WARMUP_COUNT kernels. It
resumes after the last launch, or when a launch has blocked for TIMEOUT_SECONDS.

Prints the number of launches during the stall, and then the total, both by tinygrad's own count.
"""

import ctypes
import sys
import threading

from tinygrad import Device, GlobalCounters, Tensor, TinyJit


@TinyJit
def run_forward_pass(activations: Tensor, weights: Tensor) -> Tensor:
    for _ in range(10):
        activations = (activations @ weights).gelu().layernorm().realize()
    return activations


def launch_until(kernel_count: int, activations: Tensor, weights: Tensor) -> None:
    while GlobalCounters.kernel_count < kernel_count:
        run_forward_pass(activations, weights)


def resume_device(finished: threading.Event, initial_count: int, timeout_seconds: float) -> None:
    previous_count = initial_count
    while not finished.wait(timeout_seconds) and GlobalCounters.kernel_count != previous_count:
        previous_count = GlobalCounters.kernel_count
    print(GlobalCounters.kernel_count - initial_count)
    ctypes.CDLL(None).simulated_stall(False)


def main() -> None:
    warmup_count, kernel_count, timeout_seconds = map(int, sys.argv[1:])
    activations, weights = Tensor.empty(32, 64).realize(), Tensor.empty(64, 64).realize()
    launch_until(warmup_count, activations, weights)

    ctypes.CDLL(None).simulated_stall(True)
    finished = threading.Event()
    thread = threading.Thread(target=resume_device, args=(finished, GlobalCounters.kernel_count, timeout_seconds))
    thread.start()
    launch_until(kernel_count, activations, weights)
    finished.set()
    thread.join()
    Device[Device.DEFAULT].synchronize()
    print(GlobalCounters.kernel_count)


if __name__ == "__main__":
    main()
