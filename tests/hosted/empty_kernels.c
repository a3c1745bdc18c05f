// usage: empty_kernels OUTPUT SYMBOL... Writes a gfx90a code object that has an empty kernel for each SYMBOL.
#include "hip_calls.h"

int main(int argument_count, char **arguments) {
    char *source;
    size_t size;
    FILE *stream = open_memstream(&source, &size);
    for (char **symbol = arguments + 2; *symbol; symbol++) {
        fprintf(stream, "extern \"C\" __global__ void %s() {}\n", *symbol);
    }
    REQUIRE(fclose(stream) == 0);

    void *program;
    CHECK_HIP(hiprtcCreateProgram, &program, source, "empty.hip", 0, NULL, NULL);
    CHECK_HIP(hiprtcCompileProgram, program, 1, (const char *[]){"--offload-arch=gfx90a"});
    CHECK_HIP(hiprtcGetCodeSize, program, &size);
    char *code = malloc(size);
    CHECK_HIP(hiprtcGetCode, program, code);
    FILE *output = fopen(arguments[1], "w");
    REQUIRE(output && fwrite(code, 1, size, output) == size && fclose(output) == 0);
}
