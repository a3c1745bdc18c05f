"""usage: workers.py fork|forkserver|spawn processes|pool

Three workers each launch 50 kernels and wait for them. Under fork and forkserver, a process ends by os._exit. A pool
terminates its workers with SIGTERM.
"""

import multiprocessing
import sys

from hip_runtime import call_hip, compile_empty_kernel

WORKER_COUNT = 3
KERNEL_COUNT = 50


def launch_kernels(worker_index: int) -> None:
    kernel = compile_empty_kernel(f"client_worker_{worker_index}")
    for block_count in range(1, KERNEL_COUNT + 1):
        call_hip("hipModuleLaunchKernel", kernel, block_count, 1, 1, 64, 1, 1, 0, None, None, None)
    call_hip("hipDeviceSynchronize")


def main() -> None:
    start_method, mode = sys.argv[1:]
    context = multiprocessing.get_context(start_method)
    if mode == "pool":
        with context.Pool(WORKER_COUNT) as pool:
            pool.map(launch_kernels, range(WORKER_COUNT), chunksize=1)
        return
    processes = [context.Process(target=launch_kernels, args=(index,)) for index in range(WORKER_COUNT)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    sys.exit(any(process.exitcode for process in processes))


if __name__ == "__main__":
    main()
