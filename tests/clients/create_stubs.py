"""usage: create_stubs.py PACKAGE_DIRECTORY OUTPUT_DIRECTORY

Builds stubs of the ROCm libraries that the wheels of CuPy and JAX link but that the tests do not use. Each stub defines
the symbols that the shared libraries under PACKAGE_DIRECTORY import from it. A call prints the function's name and
aborts, unless the function is in RETURN_VALUES.
"""

import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

SYMBOL_PATTERNS: dict[str, str] = {
    "libMIOpen.so.1": "miopen",
    "libhipblas.so.3": "hipblas(?!Lt)",
    "libhipblaslt.so.1": "hipblasLt|_ZNK?13hipblaslt_ext",
    "libhipfft.so.0": "hipfft",
    "libhiprand.so.1": "hiprand",
    "libhipsolver.so.1": "hipsolver",
    "libhipsparse.so.4": "hipsparse",
    "librccl.so.1": "nccl",
    "librocblas.so.5": "rocblas_",
    "librocfft.so.0": "rocfft_",
    "librocm_smi64.so.1": "rsmi_",
    "librocprofiler-sdk.so.1": "rocprofiler_",
    "librocsolver.so.0": "rocsolver_",
    "libroctracer64.so.4": "roctracer_",
}

RETURN_VALUES: dict[str, int] = {
    # JAX registers its profiler when it loads. 1 is ROCPROFILER_STATUS_ERROR.
    "rocprofiler_force_configure": 1,
    # JAX initializes BLAS and MIOpen for each device.
    "rocblas_create_handle": 0,
    "rocblas_destroy_handle": 0,
    "hipblasLtCreate": 0,
    "hipblasLtDestroy": 0,
    "miopenCreateWithStream": 0,
    "miopenDestroy": 0,
    # JAX queries the links between GPUs. 2 is RSMI_STATUS_NOT_SUPPORTED.
    "rsmi_init": 0,
    "rsmi_num_monitor_devices": 2,
}


def find_imported_symbols(package_directory: Path) -> set[str]:
    """Returns each symbol as NAME or NAME@VERSION."""
    libraries = list(package_directory.rglob("*.so"))
    command = ["nm", "--dynamic", "--undefined-only", "--format=just-symbols", *libraries]
    return set(subprocess.check_output(command, text=True).split())


def build_stub(path: Path, symbols: list[str]) -> None:
    source = "#include <stdio.h>\n#include <stdlib.h>\n"
    names_by_version: dict[str, list[str]] = defaultdict(list)
    for symbol in symbols:
        name, _, version = symbol.partition("@")
        if name in RETURN_VALUES:
            source += f"int {name}(void) {{ return {RETURN_VALUES[name]}; }}\n"
        else:
            source += f'void {name}(void) {{ fputs("{name} is a stub\\n", stderr); abort(); }}\n'
        if version:
            names_by_version[version].append(name)

    command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", str(path), "-x", "c", "-"]
    if names_by_version:
        script = path.with_suffix(".map")
        script.write_text("".join(f"{version} {{ {'; '.join(names)}; }};\n" for version, names in names_by_version.items()))
        command.append(f"-Wl,--version-script={script}")
    subprocess.run(command, input=source, text=True, check=True)


def main() -> None:
    package_directory, output_directory = map(Path, sys.argv[1:])
    output_directory.mkdir(exist_ok=True)
    symbols = sorted(find_imported_symbols(package_directory))
    for soname, pattern in SYMBOL_PATTERNS.items():
        build_stub(output_directory / soname, [symbol for symbol in symbols if re.match(pattern, symbol)])


if __name__ == "__main__":
    main()
