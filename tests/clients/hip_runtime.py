"""Calls the HIP runtime under ROCM_PATH through ctypes."""

import ctypes
import functools
import os
from pathlib import Path


@functools.cache
def load_library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(os.environ["ROCM_PATH"], "lib", name)))


def call_hip(function: str, *arguments: object) -> None:
    """Calls a function of HIP or hiprtc, and raises RuntimeError unless it returns success."""
    library = load_library("libhiprtc.so" if function.startswith("hiprtc") else "libamdhip64.so")
    status = getattr(library, function)(*arguments)
    if status != 0:
        raise RuntimeError(f"{function} returned {status}")


def compile_empty_kernel(name: str) -> ctypes.c_void_p:
    """Returns the hipFunction_t of a new kernel with no parameters."""
    program, module, function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    code_size = ctypes.c_size_t()
    source = f'extern "C" __global__ void {name}() {{}}'
    call_hip("hipInit", 0)
    call_hip("hiprtcCreateProgram", ctypes.byref(program), source.encode(), b"kernel.hip", 0, None, None)
    call_hip("hiprtcCompileProgram", program, 0, None)
    call_hip("hiprtcGetCodeSize", program, ctypes.byref(code_size))
    code = ctypes.create_string_buffer(code_size.value)
    call_hip("hiprtcGetCode", program, code)
    call_hip("hipModuleLoadData", ctypes.byref(module), code)
    call_hip("hipModuleGetFunction", ctypes.byref(function), module, name.encode())
    return function
