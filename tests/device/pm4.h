// The PM4 commands and the registers that counting uses, on gfx9 and gfx11.
#pragma once

#include <stdint.h>

enum opcode {
    PRED_EXEC = 0x23,
    INDIRECT_BUFFER = 0x3f,
    COPY_DATA = 0x40,
    SET_SH_REG = 0x76,
    SET_UCONFIG_REG = 0x79,
};

// The source and destination selectors of COPY_DATA.
enum selector { REGISTER = 0, L2_CACHE = 2, PERFCOUNTER = 4, IMMEDIATE = 5, MEMORY = 5 };

enum {
    SH_REGISTERS = 0x2c00,
    COMPUTE_PERFCOUNT_ENABLE = 0x2e0b,
    UCONFIG_REGISTERS = 0xc000,
    GRBM_GFX_INDEX = 0xc200,
    CP_PERFMON_CNTL = 0xd808,
};

// CP_PERFMON_CNTL
enum { PERFMON_RESET = 0, PERFMON_START = 1, PERFMON_STOP = 2, PERFMON_STATE = 0xf, PERFMON_SAMPLE = 1 << 10 };

// GRBM_GFX_INDEX has the instance in byte 0, the shader array in byte 1 and the shader engine in byte 2.
static const uint32_t ALL_ARRAYS = 1u << 29, ALL_INSTANCES = 1u << 30, ALL_ENGINES = 1u << 31;

enum { MAX_COUNTERS = 8 };

// A counter has a register that selects its event, and two that hold its value.
struct register_file {
    uint32_t select[MAX_COUNTERS], low[MAX_COUNTERS];
    int high_word_offset;
};

// gfx11's GL2C registers have the addresses of gfx9's TCC registers, and its SQ select registers have a stride of 2.
enum register_file_id { CPC, CPF, GRBM, SPI, SQ_GFX9, SQ_GFX11, TA, TD, TCP, L2, TCA, REGISTER_FILE_COUNT };

static const struct register_file REGISTER_FILES[REGISTER_FILE_COUNT] = {
    [CPC] = {{0xd809, 0xd803}, {0xd006, 0xd004}, 1},
    [CPF] = {{0xd807, 0xd805}, {0xd00a, 0xd008}, 1},
    [GRBM] = {{0xd840, 0xd841}, {0xd040, 0xd043}, 1},
    [SPI] = {{0xd980, 0xd981, 0xd982, 0xd983, 0xd988, 0xd989}, {0xd181, 0xd183, 0xd185, 0xd187, 0xd189, 0xd18b}, -1},
    [SQ_GFX9] = {{0xd9c0, 0xd9c1, 0xd9c2, 0xd9c3, 0xd9c4, 0xd9c5, 0xd9c6, 0xd9c7},
                 {0xd1c0, 0xd1c2, 0xd1c4, 0xd1c6, 0xd1c8, 0xd1ca, 0xd1cc, 0xd1ce}, 1},
    [SQ_GFX11] = {{0xd9c0, 0xd9c2, 0xd9c4, 0xd9c6, 0xd9c8, 0xd9ca, 0xd9cc, 0xd9ce},
                  {0xd1c0, 0xd1c2, 0xd1c4, 0xd1c6, 0xd1c8, 0xd1ca, 0xd1cc, 0xd1ce}, 0},
    [TA] = {{0xdac0, 0xdac2}, {0xd2c0, 0xd2c2}, 1},
    [TD] = {{0xdb00, 0xdb02}, {0xd300, 0xd302}, 1},
    [TCP] = {{0xdb40, 0xdb42, 0xdb44, 0xdb45}, {0xd340, 0xd342, 0xd344, 0xd346}, 1},
    [L2] = {{0xdb80, 0xdb82, 0xdb84, 0xdb85}, {0xd380, 0xd382, 0xd384, 0xd386}, 1},
    [TCA] = {{0xdb90, 0xdb92, 0xdb94, 0xdb95}, {0xd390, 0xd392, 0xd394, 0xd396}, 1},
};
