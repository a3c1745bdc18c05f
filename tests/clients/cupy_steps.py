"""usage: cupy_steps.py STEP_COUNT

Each step runs an elementwise kernel and a reduction of CuPy, and one user-defined kernel, within a roctx range.
"""

import sys

import cupy
from cupy.cuda import nvtx


def main() -> None:
    square = cupy.ElementwiseKernel("float32 x", "float32 y", "y = x * x", "client_square")
    with cupy.cuda.Stream(non_blocking=True) as stream:
        values = cupy.arange(4096, dtype=cupy.float32).reshape(64, 64)
        for _ in range(int(sys.argv[1])):
            nvtx.RangePush("step")
            values = square(values - values.max(axis=1, keepdims=True))
            nvtx.RangePop()
        stream.synchronize()


if __name__ == "__main__":
    main()
