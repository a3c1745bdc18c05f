//! The rows of the built-in catalogue. Names, event numbers and formulas agree with ROCm's definition files.

use super::row::{NO, Row, RowKind};
use crate::arch::Block::*;
use crate::arch::BuiltInColumn;

// Bit masks of columns.
const MI200: u8 = 1 << BuiltInColumn::Mi200 as u8;
const MI300: u8 = 1 << BuiltInColumn::Mi300 as u8;
const MI350: u8 = 1 << BuiltInColumn::Mi350 as u8;
const RDNA2: u8 = 1 << BuiltInColumn::Rdna2 as u8;
const RDNA3: u8 = 1 << BuiltInColumn::Rdna3 as u8;
const RDNA4: u8 = 1 << BuiltInColumn::Rdna4 as u8;
const CDNA: u8 = MI200 | MI300 | MI350;
const RDNA: u8 = RDNA2 | RDNA3 | RDNA4;

/// A hardware counter with `+ sum` also gives the metric `NAME_sum`.
macro_rules! rows {
    (
        hardware { $($name:ident $(+ $sum:ident)?: $block:ident $events:tt $description:literal;)* }
        derived { $($metric:ident $metric_description:literal { $($columns:expr => $formula:literal,)* })* }
    ) => {
        &[
            $(
                Row { name: stringify!($name), description: $description, kind: RowKind::Hardware($block, $events) },
                $(Row {
                    name: concat!(stringify!($name), "_", stringify!($sum)),
                    description: concat!($description, ", over the whole GPU"),
                    kind: RowKind::Sum(concat!("reduce(", stringify!($name), ",sum)"), $events),
                },)?
            )*
            $(Row {
                name: stringify!($metric),
                description: $metric_description,
                kind: RowKind::Derived(&[$(($columns, $formula)),*]),
            },)*
        ]
    };
}

pub(in crate::counters) static ROWS: &[Row] = rows! {
    // Event numbers are for gfx90a, gfx942, gfx950, gfx1030, gfx1100 and gfx1201.
    hardware {
        GRBM_COUNT: Grbm [0, 0, 0, 0, 0, 0] "GPU clock cycles, busy or idle";
        GRBM_GUI_ACTIVE: Grbm [2, 2, 2, 2, 2, 2] "Cycles in which the GPU has work";
        GRBM_CP_BUSY: Grbm [3, 3, 3, 3, NO, NO] "Cycles in which the command processor has work";
        GRBM_SPI_BUSY: Grbm [11, 11, 11, 11, NO, NO] "Cycles in which a workgroup launcher has work";
        GRBM_TA_BUSY: Grbm [13, 13, 13, 13, NO, NO] "Cycles in which an address unit has work";
        GRBM_TC_BUSY: Grbm [28, 28, 28, NO, NO, NO] "Cycles in which a vector cache or the L2 has work";
        GRBM_EA_BUSY: Grbm [35, 35, 35, 35, NO, NO] "Cycles in which the path to memory has work";
        CPC_CPC_STAT_BUSY: Cpc [25, 25, 25, NO, NO, NO] "Cycles that the compute command processor works";
        CPC_CPC_STAT_STALL: Cpc [27, 27, 27, NO, NO, NO] "Cycles that the compute command processor is held up";
        CPF_CPF_STAT_BUSY: Cpf [23, 23, 23, NO, NO, NO] "Cycles that the command fetcher works";
        CPF_CPF_STAT_STALL: Cpf [25, 25, 25, NO, NO, NO] "Cycles that the command fetcher is held up";
        SPI_CSN_BUSY: Spi [48, 48, 48, NO, NO, NO] "Cycles with compute waves launched and not yet finished";
        SPI_CSN_NUM_THREADGROUPS: Spi [49, 49, 49, NO, NO, NO] "Workgroups launched";
        SPI_CSN_WAVE: Spi [52, 52, 52, NO, NO, NO] "Compute waves launched";
        SPI_RA_LDS_CU_FULL_CSN: Spi [120, 120, 120, NO, NO, NO]
            "Times that a compute unit had too little LDS free for a workgroup";
        SPI_RA_VGPR_SIMD_FULL_CSN: Spi [109, 109, 109, NO, NO, NO]
            "Times that a SIMD had too few vector registers free for a wave";
        SPI_RA_SGPR_SIMD_FULL_CSN: Spi [115, 115, 115, NO, NO, NO]
            "Times that a SIMD had too few scalar registers free for a wave";
        SPI_RA_WAVE_SIMD_FULL_CSN: Spi [103, 103, 103, NO, NO, NO] "Times that a SIMD had no slot free for a wave";
        SQ_ACCUM_PREV: Sq [1, 1, 1, 1, 1, 1] "Adds up the SQ counter named before it, every fourth cycle";
        SQ_ACCUM_PREV_HIRES: Sq [185, 184, 200, NO, NO, NO] "Adds up the SQ counter named before it, every cycle";
        SQ_CYCLES: Sq [2, 2, 2, NO, NO, NO] "Clock cycles of the sequencer";
        SQ_BUSY_CYCLES: Sq [3, 3, 3, 3, 3, 3] "Cycles in which the sequencer has waves";
        SQ_BUSY_CU_CYCLES: Sq [13, 13, 13, NO, NO, NO] "Time that compute units have waves, added over the units";
        SQ_WAVES + sum: Sq [4, 4, 4, 4, 4, 4] "Waves started";
        SQ_LEVEL_WAVES: Sq [5, 5, 5, 7, NO, NO] "Waves in flight; a level, to be accumulated";
        SQ_WAVE_CYCLES: Sq [74, 79, 95, 26, 24, 24] "Lifetimes of all waves; up to gfx9 in fours of cycles";
        SQ_WAIT_ANY: Sq [85, 90, 106, 37, 35, 27]
            "Wave time spent waiting for anything; up to gfx9 in fours of cycles";
        SQ_WAIT_INST_ANY: Sq [88, 93, 109, 28, 26, 26]
            "Wave time spent waiting for a turn to issue; up to gfx9 in fours of cycles";
        SQ_WAIT_INST_LDS: Sq [91, 96, 112, 31, 29, NO]
            "Wave time spent waiting to issue to the LDS; up to gfx9 in fours of cycles";
        SQ_ACTIVE_INST_ANY: Sq [96, 101, 117, NO, NO, NO] "Wave time spent executing instructions, in fours of cycles";
        SQ_ACTIVE_INST_VALU: Sq [99, 104, 120, NO, NO, NO]
            "Wave time spent executing vector arithmetic, in fours of cycles";
        SQ_ACTIVE_INST_SCA: Sq [100, 105, 121, NO, NO, NO]
            "Wave time spent executing scalar instructions, in fours of cycles";
        SQ_ACTIVE_INST_LDS: Sq [98, 103, 119, NO, NO, NO]
            "Wave time spent executing LDS instructions, in fours of cycles";
        SQ_ACTIVE_INST_VMEM: Sq [97, 102, 118, NO, NO, NO]
            "Wave time spent executing vector memory instructions, in fours of cycles";
        SQ_INST_CYCLES_SALU: Sq [112, 117, 133, NO, NO, NO] "Time that scalar arithmetic takes, in fours of cycles";
        SQ_INST_CYCLES_VMEM: Sq [NO, NO, NO, 120, 106, 102] "Cycles spent sending addresses and data to vector memory";
        SQ_THREAD_CYCLES_VALU: Sq [113, 118, 134, NO, NO, NO]
            "Time in vector arithmetic, weighted by the lanes that are on";
        SQ_VALU_MFMA_BUSY_CYCLES: Sq [72, 77, 93, NO, NO, NO] "Cycles that the matrix units work";
        SQ_IFETCH: Sq [115, 120, 136, NO, NO, NO] "Instruction fetches";
        SQ_IFETCH_LEVEL: Sq [116, 121, 137, NO, NO, NO] "Instruction fetches in flight; a level, to be accumulated";
        SQ_INST_LEVEL_LDS: Sq [69, 74, 90, 99, 88, 75] "LDS instructions in flight; a level, to be accumulated";
        SQ_INST_LEVEL_SMEM: Sq [68, 73, 89, NO, NO, NO]
            "Scalar memory instructions in flight; a level, to be accumulated";
        SQ_INST_LEVEL_VMEM: Sq [67, 72, 88, NO, NO, NO]
            "Vector memory instructions in flight; a level, to be accumulated";
        SQ_INSTS: Sq [25, 25, 25, NO, NO, NO] "Instructions of every kind";
        SQ_INSTS_VALU: Sq [26, 26, 26, 64, 62, 50] "Vector arithmetic instructions";
        SQ_INSTS_SALU: Sq [56, 60, 62, 60, 58, 46] "Scalar arithmetic instructions";
        SQ_INSTS_SMEM: Sq [57, 61, 63, 61, 59, 47] "Scalar memory instructions";
        SQ_INSTS_SMEM_NORM: Sq [188, 187, 203, NO, NO, NO]
            "Scalar memory instructions, weighted as SQ_INST_LEVEL_SMEM weights them";
        SQ_INSTS_VMEM: Sq [55, 59, 61, NO, NO, NO] "Vector memory instructions";
        SQ_INSTS_VMEM_RD: Sq [54, 58, 60, NO, NO, NO] "Vector memory loads, flat ones included";
        SQ_INSTS_VMEM_WR: Sq [53, 57, 59, NO, NO, NO] "Vector memory stores, flat ones included";
        SQ_INSTS_FLAT: Sq [58, 62, 64, 57, 56, 44] "Instructions with flat addresses";
        SQ_INSTS_LDS: Sq [60, 65, 67, 59, 57, 45] "LDS instructions";
        SQ_INSTS_GDS: Sq [61, 66, 68, 55, 54, NO] "GDS instructions";
        SQ_INSTS_BRANCH: Sq [64, 69, 71, NO, NO, NO] "Branches";
        SQ_INSTS_MFMA: Sq [52, 56, 58, NO, NO, NO] "Matrix instructions";
        SQ_INSTS_TEX_LOAD: Sq [NO, NO, NO, NO, 66, 54] "Loads through the texture path";
        SQ_INSTS_TEX_STORE: Sq [NO, NO, NO, NO, 67, 55] "Stores through the texture path";
        SQ_WAVE32_INSTS: Sq [NO, NO, NO, 84, 82, 70] "Instructions of 32-lane waves";
        SQ_WAVE64_INSTS: Sq [NO, NO, NO, 85, 83, 71] "Instructions of 64-lane waves";
        SQ_INSTS_VALU_INT32: Sq [39, 39, 39, NO, NO, NO] "Vector instructions on 32-bit integers";
        SQ_INSTS_VALU_INT64: Sq [40, 40, 40, NO, NO, NO] "Vector instructions on 64-bit integers";
        SQ_INSTS_VALU_ADD_F16: Sq [27, 27, 27, NO, NO, NO] "Vector additions and subtractions on 16-bit floats";
        SQ_INSTS_VALU_MUL_F16: Sq [28, 28, 28, NO, NO, NO] "Vector multiplications on 16-bit floats";
        SQ_INSTS_VALU_FMA_F16: Sq [29, 29, 29, NO, NO, NO] "Vector multiply-adds on 16-bit floats";
        SQ_INSTS_VALU_TRANS_F16: Sq [30, 30, 30, NO, NO, NO] "Vector transcendental functions on 16-bit floats";
        SQ_INSTS_VALU_ADD_F32: Sq [31, 31, 31, NO, NO, NO] "Vector additions and subtractions on 32-bit floats";
        SQ_INSTS_VALU_MUL_F32: Sq [32, 32, 32, NO, NO, NO] "Vector multiplications on 32-bit floats";
        SQ_INSTS_VALU_FMA_F32: Sq [33, 33, 33, NO, NO, NO] "Vector multiply-adds on 32-bit floats";
        SQ_INSTS_VALU_TRANS_F32: Sq [34, 34, 34, NO, NO, NO] "Vector transcendental functions on 32-bit floats";
        SQ_INSTS_VALU_ADD_F64: Sq [35, 35, 35, NO, NO, NO] "Vector additions and subtractions on 64-bit floats";
        SQ_INSTS_VALU_MUL_F64: Sq [36, 36, 36, NO, NO, NO] "Vector multiplications on 64-bit floats";
        SQ_INSTS_VALU_FMA_F64: Sq [37, 37, 37, NO, NO, NO] "Vector multiply-adds on 64-bit floats";
        SQ_INSTS_VALU_TRANS_F64: Sq [38, 38, 38, NO, NO, NO] "Vector transcendental functions on 64-bit floats";
        SQ_INSTS_VALU_MFMA_MOPS_I8: Sq [47, 49, 50, NO, NO, NO] "Matrix operations on 8-bit integers, in 512s";
        SQ_INSTS_VALU_MFMA_MOPS_F8: Sq [NO, 55, 56, NO, NO, NO] "Matrix operations on 8-bit floats, in 512s";
        SQ_INSTS_VALU_MFMA_MOPS_F16: Sq [48, 50, 51, NO, NO, NO] "Matrix operations on 16-bit floats, in 512s";
        SQ_INSTS_VALU_MFMA_MOPS_BF16: Sq [49, 51, 52, NO, NO, NO] "Matrix operations on bfloat16, in 512s";
        SQ_INSTS_VALU_MFMA_MOPS_F32: Sq [50, 52, 53, NO, NO, NO] "Matrix operations on 32-bit floats, in 512s";
        SQ_INSTS_VALU_MFMA_MOPS_F64: Sq [51, 53, 54, NO, NO, NO] "Matrix operations on 64-bit floats, in 512s";
        SQ_LDS_BANK_CONFLICT: Sq [121, 126, 142, NO, NO, NO] "Cycles that the LDS loses to bank conflicts";
        SQ_LDS_IDX_ACTIVE: Sq [126, 131, 147, NO, NO, NO] "Cycles that the LDS works on indexed accesses";
        SQC_LDS_BANK_CONFLICT: Sq [NO, NO, NO, 285, 256, 288] "Cycles that the LDS loses to bank conflicts";
        SQC_LDS_IDX_ACTIVE: Sq [NO, NO, NO, 290, 261, 293] "Cycles that the LDS works on indexed accesses";
        SQC_ICACHE_REQ: Sq [270, 270, 270, NO, NO, NO] "Lookups in the instruction cache";
        SQC_ICACHE_HITS: Sq [271, 271, 271, NO, NO, NO] "Hits in the instruction cache";
        SQC_ICACHE_MISSES: Sq [272, 272, 272, NO, NO, NO] "Misses in the instruction cache";
        SQC_DCACHE_REQ: Sq [290, 290, 290, NO, NO, NO] "Lookups in the scalar data cache";
        SQC_DCACHE_HITS: Sq [291, 291, 291, NO, NO, NO] "Hits in the scalar data cache";
        SQC_DCACHE_MISSES: Sq [292, 292, 292, NO, NO, NO] "Misses in the scalar data cache";
        TA_TA_BUSY + sum: Ta [15, 13, 13, 15, 15, 15] "Cycles that the address unit works";
        TA_TOTAL_WAVEFRONTS + sum: Ta [32, 29, 29, NO, NO, NO] "Wave instructions through the address unit";
        TA_FLAT_READ_WAVEFRONTS + sum: Ta [101, 52, 52, NO, NO, NO] "Flat loads through the address unit";
        TA_FLAT_WRITE_WAVEFRONTS + sum: Ta [102, 53, 53, NO, NO, NO] "Flat stores through the address unit";
        TA_BUFFER_READ_WAVEFRONTS + sum: Ta [45, 33, 33, NO, NO, NO] "Buffer loads through the address unit";
        TA_BUFFER_WRITE_WAVEFRONTS + sum: Ta [46, 34, 34, NO, NO, NO] "Buffer stores through the address unit";
        TA_BUFFER_LOAD_WAVEFRONTS + sum: Ta [NO, NO, NO, NO, 45, 45] "Buffer loads through the address unit";
        TA_BUFFER_STORE_WAVEFRONTS + sum: Ta [NO, NO, NO, NO, 46, 46] "Buffer stores through the address unit";
        TD_TD_BUSY + sum: Td [1, 1, 1, NO, NO, NO] "Cycles that the data return unit works or waits for data";
        TD_TC_STALL + sum: Td [15, 12, 12, NO, NO, NO] "Cycles that the data return unit waits for the cache";
        TCP_GATE_EN1 + sum: Tcp [0, 0, 0, NO, NO, NO] "Cycles that the vector cache's interface is clocked";
        TCP_GATE_EN2 + sum: Tcp [1, 1, 1, NO, NO, NO] "Cycles that the vector cache's core is clocked";
        TCP_TOTAL_ACCESSES + sum: Tcp [29, 27, 27, NO, NO, NO] "Accesses by lanes to the vector cache";
        TCP_TOTAL_CACHE_ACCESSES + sum: Tcp [60, 60, 58, NO, NO, NO] "Lines looked up in the vector cache";
        TCP_TCC_READ_REQ + sum: Tcp [69, 65, 68, NO, NO, NO] "Reads from the vector cache to the L2";
        TCP_TCC_WRITE_REQ + sum: Tcp [70, 66, 69, NO, NO, NO] "Writes from the vector cache to the L2";
        TCP_PENDING_STALL_CYCLES + sum: Tcp [22, 21, 21, NO, NO, NO]
            "Cycles that the vector cache waits for data from the L2";
        TCP_TCP_TA_DATA_STALL_CYCLES + sum: Tcp [6, 6, 6, NO, NO, NO]
            "Cycles that the vector cache holds up the address unit";
        TCP_ATOMIC_TAGCONFLICT_STALL_CYCLES + sum: Tcp [13, 12, 12, NO, NO, NO]
            "Cycles that atomics lose to tag conflicts in the vector cache";
        TCP_UTCL1_REQUEST + sum: Tcp [47, 45, 43, NO, NO, NO] "Address translations that the vector cache asks for";
        TCP_UTCL1_TRANSLATION_HIT + sum: Tcp [49, 48, 46, NO, NO, NO] "Hits in the vector cache's TLB";
        TCP_UTCL1_TRANSLATION_MISS + sum: Tcp [48, 47, 45, NO, NO, NO] "Misses in the vector cache's TLB";
        TCC_CYCLE + sum: Tcc [1, 1, 1, NO, NO, NO] "Clock cycles of an L2 channel";
        TCC_BUSY + sum: Tcc [2, 2, 2, NO, NO, NO] "Cycles that an L2 channel has a request to serve";
        TCC_REQ + sum: Tcc [3, 3, 6, NO, NO, NO] "Requests to the L2";
        TCC_READ + sum: Tcc [12, 12, 16, NO, NO, NO] "Reads from the L2";
        TCC_WRITE + sum: Tcc [13, 13, 17, NO, NO, NO] "Writes to the L2";
        TCC_ATOMIC + sum: Tcc [14, 14, 18, NO, NO, NO] "Atomic operations in the L2";
        TCC_HIT + sum: Tcc [17, 17, 21, NO, NO, NO] "Hits in the L2";
        TCC_MISS + sum: Tcc [19, 19, 23, NO, NO, NO] "Misses in the L2";
        TCC_WRITEBACK + sum: Tcc [22, 22, 26, NO, NO, NO] "Lines that the L2 writes back";
        TCC_BUBBLE + sum: Tcc [56, 56, 62, NO, NO, NO] "Reads of 128 bytes from the L2 to memory, from gfx942 on";
        TCC_EA_RDREQ + sum: Tcc [38, NO, NO, NO, NO, NO] "Reads from the L2 to memory, of any size";
        TCC_EA_RDREQ_32B + sum: Tcc [39, NO, NO, NO, NO, NO] "Reads of 32 bytes from the L2 to memory";
        TCC_EA_WRREQ + sum: Tcc [26, NO, NO, NO, NO, NO] "Writes from the L2 to memory, of any size";
        TCC_EA_WRREQ_64B + sum: Tcc [27, NO, NO, NO, NO, NO] "Writes of 64 bytes from the L2 to memory";
        TCC_EA_WRREQ_STALL + sum: Tcc [30, NO, NO, NO, NO, NO] "Cycles that writes from the L2 to memory are held up";
        TCC_EA0_RDREQ + sum: Tcc [NO, 38, 42, NO, NO, NO] "Reads from the L2 to memory, of any size";
        TCC_EA0_RDREQ_32B + sum: Tcc [NO, 39, 43, NO, NO, NO] "Reads of 32 bytes from the L2 to memory";
        TCC_EA0_RDREQ_64B + sum: Tcc [NO, NO, 44, NO, NO, NO] "Reads of 64 bytes from the L2 to memory";
        TCC_EA0_RDREQ_128B + sum: Tcc [NO, NO, 45, NO, NO, NO] "Reads of 128 bytes from the L2 to memory";
        TCC_EA0_WRREQ + sum: Tcc [NO, 26, 30, NO, NO, NO] "Writes from the L2 to memory, of any size";
        TCC_EA0_WRREQ_64B + sum: Tcc [NO, 27, 31, NO, NO, NO] "Writes of 64 bytes from the L2 to memory";
        TCC_EA0_WRREQ_STALL + sum: Tcc [NO, 30, 34, NO, NO, NO] "Cycles that writes from the L2 to memory are held up";
        GL2C_HIT + sum: Gl2c [NO, NO, NO, 42, 42, 41] "Hits in the L2";
        GL2C_MISS + sum: Gl2c [NO, NO, NO, 43, 43, 42] "Misses in the L2";
        GL2C_EA_RDREQ_32B + sum: Gl2c [NO, NO, NO, 99, 99, 146] "Reads of 32 bytes from the L2 to memory";
        GL2C_EA_RDREQ_64B + sum: Gl2c [NO, NO, NO, 100, 100, 147] "Reads of 64 bytes from the L2 to memory";
        GL2C_EA_RDREQ_96B + sum: Gl2c [NO, NO, NO, 101, 101, NO] "Reads of 96 bytes from the L2 to memory";
        GL2C_EA_RDREQ_128B + sum: Gl2c [NO, NO, NO, 102, 102, 148] "Reads of 128 bytes from the L2 to memory";
        GL2C_EA_RDREQ_256B + sum: Gl2c [NO, NO, NO, NO, NO, 149] "Reads of 256 bytes from the L2 to memory";
        GL2C_EA_RDREQ + sum: Gl2c [NO, NO, NO, NO, NO, 140] "Reads from the L2 to memory, of any size";
        GL2C_MC_RDREQ + sum: Gl2c [NO, NO, NO, 96, 96, NO] "Reads from the L2 to memory, of any size";
        GL2C_EA_WRREQ + sum: Gl2c [NO, NO, NO, NO, NO, 108] "Writes from the L2 to memory, of any size";
        GL2C_MC_WRREQ + sum: Gl2c [NO, NO, NO, 83, 83, NO] "Writes from the L2 to memory, of any size";
        GL2C_EA_WRREQ_64B + sum: Gl2c [NO, NO, NO, 85, 85, 114] "Writes of 64 bytes from the L2 to memory";
        GL2C_MC_WRREQ_STALL + sum: Gl2c [NO, NO, NO, 88, 88, NO]
            "Cycles that writes from the L2 to memory are held up";
    }
    derived {
        CU_NUM "Compute units" {
            CDNA | RDNA => "simd_count/simd_per_cu",
        }
        SIMD_NUM "SIMDs" {
            CDNA | RDNA => "simd_count",
        }
        SE_NUM "Shader engines" {
            CDNA | RDNA => "array_count/simd_arrays_per_engine",
        }
        MAX_WAVE_SIZE "Lanes in a wave" {
            CDNA | RDNA => "wave_front_size",
        }
        GPU_UTIL "Percent of the time that the GPU has work" {
            CDNA | RDNA => "100*reduce(GRBM_GUI_ACTIVE,max)/reduce(GRBM_COUNT,max)",
        }
        GPUBusy "Percent of the time that the GPU has work" {
            CDNA | RDNA => "100*reduce(GRBM_GUI_ACTIVE,max)/reduce(GRBM_COUNT,max)",
        }
        Wavefronts "Waves started, over the whole GPU" {
            CDNA | RDNA => "reduce(SQ_WAVES,sum)",
        }
        OccupancyPercent "Mean share of the wave slots in use while the GPU has work, in percent" {
            CDNA => "400*reduce(SQ_WAVE_CYCLES,sum)/reduce(GRBM_GUI_ACTIVE,max)/CU_NUM/32",
            RDNA => "100*reduce(SQ_WAVE_CYCLES,sum)/reduce(GRBM_GUI_ACTIVE,max)/CU_NUM/32",
        }
        MeanOccupancyPerCU "Mean waves on a compute unit while the GPU has work" {
            CDNA | RDNA2 => "reduce(accumulate(SQ_LEVEL_WAVES,HIGH_RES),sum)/reduce(GRBM_GUI_ACTIVE,max)/CU_NUM",
            RDNA3 | RDNA4 => "reduce(SQ_WAVE_CYCLES,sum)/reduce(GRBM_GUI_ACTIVE,max)/CU_NUM",
        }
        MeanOccupancyPerActiveCU "Mean waves on a compute unit while that unit has any" {
            CDNA => "reduce(accumulate(SQ_LEVEL_WAVES,LOW_RES),sum)/reduce(SQ_BUSY_CU_CYCLES,sum)",
            RDNA3 | RDNA4 => "reduce(SQ_WAVE_CYCLES,sum)/reduce(SQ_BUSY_CYCLES,sum)",
        }
        SIMD_UTILIZATION "Share of the time that a compute unit has waves, from 0 to 1" {
            CDNA => "reduce(SQ_BUSY_CU_CYCLES,sum)/reduce(GRBM_COUNT,max)/CU_NUM",
        }
        VALUBusy "Percent of the busy time spent on vector arithmetic" {
            CDNA => "100*reduce(SQ_ACTIVE_INST_VALU,sum)/CU_NUM/reduce(GRBM_GUI_ACTIVE,max)",
        }
        SALUBusy "Percent of the busy time spent on scalar arithmetic" {
            CDNA => "100*reduce(SQ_INST_CYCLES_SALU,sum)/CU_NUM/reduce(GRBM_GUI_ACTIVE,max)",
        }
        VALUUtilization "Percent of lanes that are on in vector arithmetic; divergence lowers it" {
            CDNA => "100*reduce(SQ_THREAD_CYCLES_VALU,sum)/(reduce(SQ_ACTIVE_INST_VALU,sum)*MAX_WAVE_SIZE)",
        }
        ValuPipeIssueUtil "Percent of the vector issue slots in use" {
            MI200 | MI300 => "100*reduce(SQ_ACTIVE_INST_VALU,sum)/(reduce(GRBM_GUI_ACTIVE,max)*CU_NUM)",
        }
        VALUInsts "Vector arithmetic instructions per wave" {
            CDNA | RDNA => "reduce(SQ_INSTS_VALU,sum)/reduce(SQ_WAVES,sum)",
        }
        SALUInsts "Scalar arithmetic instructions per wave" {
            CDNA | RDNA => "reduce(SQ_INSTS_SALU,sum)/reduce(SQ_WAVES,sum)",
        }
        SFetchInsts "Scalar memory instructions per wave" {
            CDNA | RDNA => "reduce(SQ_INSTS_SMEM,sum)/reduce(SQ_WAVES,sum)",
        }
        VFetchInsts "Vector loads per wave, without flat ones" {
            CDNA => "(reduce(SQ_INSTS_VMEM_RD,sum)-TA_FLAT_READ_WAVEFRONTS_sum)/reduce(SQ_WAVES,sum)",
        }
        VWriteInsts "Vector stores per wave, without flat ones" {
            CDNA => "(reduce(SQ_INSTS_VMEM_WR,sum)-TA_FLAT_WRITE_WAVEFRONTS_sum)/reduce(SQ_WAVES,sum)",
        }
        WAVE_DEP_WAIT "Percent of wave time spent waiting for anything" {
            RDNA => "100*reduce(SQ_WAIT_ANY,sum)/reduce(SQ_WAVE_CYCLES,sum)",
        }
        WAVE_ISSUE_WAIT "Percent of wave time spent waiting for a turn to issue" {
            RDNA => "100*reduce(SQ_WAIT_INST_ANY,sum)/reduce(SQ_WAVE_CYCLES,sum)",
        }
        MfmaUtil "Percent of the busy time that the matrix units work" {
            CDNA => "reduce(SQ_VALU_MFMA_BUSY_CYCLES,sum)/(reduce(GRBM_GUI_ACTIVE,max)*SIMD_NUM)*100",
        }
        MfmaFlops "Floating-point operations of matrix instructions" {
            CDNA => "(SQ_INSTS_VALU_MFMA_MOPS_F16+SQ_INSTS_VALU_MFMA_MOPS_BF16+SQ_INSTS_VALU_MFMA_MOPS_F32\
                +SQ_INSTS_VALU_MFMA_MOPS_F64)*512",
        }
        MfmaFlopsF16 "Operations of matrix instructions on 16-bit floats" {
            CDNA => "SQ_INSTS_VALU_MFMA_MOPS_F16*512",
        }
        MfmaFlopsBF16 "Operations of matrix instructions on bfloat16" {
            CDNA => "SQ_INSTS_VALU_MFMA_MOPS_BF16*512",
        }
        MfmaFlopsF32 "Operations of matrix instructions on 32-bit floats" {
            CDNA => "SQ_INSTS_VALU_MFMA_MOPS_F32*512",
        }
        MfmaFlopsF64 "Operations of matrix instructions on 64-bit floats" {
            CDNA => "SQ_INSTS_VALU_MFMA_MOPS_F64*512",
        }
        TOTAL_16_OPS "Vector and matrix operations on 16 bits, as if every lane were on" {
            CDNA => "(SQ_INSTS_VALU_FMA_F16*2+SQ_INSTS_VALU_ADD_F16+SQ_INSTS_VALU_MUL_F16+SQ_INSTS_VALU_TRANS_F16)*64\
                +((SQ_INSTS_VALU_MFMA_MOPS_F16+SQ_INSTS_VALU_MFMA_MOPS_BF16)*512)",
        }
        TOTAL_32_OPS "Vector and matrix operations on 32 bits, as if every lane were on" {
            CDNA => "(SQ_INSTS_VALU_FMA_F32*2+SQ_INSTS_VALU_INT32+SQ_INSTS_VALU_ADD_F32+SQ_INSTS_VALU_MUL_F32\
                +SQ_INSTS_VALU_TRANS_F32)*64+(SQ_INSTS_VALU_MFMA_MOPS_F32*512)",
        }
        TOTAL_64_OPS "Vector and matrix operations on 64 bits, as if every lane were on" {
            CDNA => "(SQ_INSTS_VALU_FMA_F64*2+SQ_INSTS_VALU_INT64+SQ_INSTS_VALU_ADD_F64+SQ_INSTS_VALU_MUL_F64)*64\
                +(SQ_INSTS_VALU_MFMA_MOPS_F64*512)",
        }
        FETCH_SIZE "KiB that the L2 reads from memory" {
            MI200 => "(TCC_EA_RDREQ_32B_sum*32+(TCC_EA_RDREQ_sum-TCC_EA_RDREQ_32B_sum)*64)/1024",
            MI300 => "(TCC_BUBBLE_sum*128+(TCC_EA0_RDREQ_sum-TCC_BUBBLE_sum-TCC_EA0_RDREQ_32B_sum)*64\
                +TCC_EA0_RDREQ_32B_sum*32)/1024",
            MI350 => "(TCC_EA0_RDREQ_128B_sum*128+TCC_EA0_RDREQ_64B_sum*64+TCC_EA0_RDREQ_32B_sum*32)/1024",
            RDNA2 | RDNA3 => "(GL2C_EA_RDREQ_32B_sum*32+GL2C_EA_RDREQ_64B_sum*64+GL2C_EA_RDREQ_96B_sum*96\
                +GL2C_EA_RDREQ_128B_sum*128)/1024",
            RDNA4 => "(GL2C_EA_RDREQ_32B_sum*32+GL2C_EA_RDREQ_64B_sum*64+GL2C_EA_RDREQ_128B_sum*128\
                +GL2C_EA_RDREQ_256B_sum*256)/1024",
        }
        WRITE_SIZE "KiB that the L2 writes to memory" {
            MI200 => "((TCC_EA_WRREQ_sum-TCC_EA_WRREQ_64B_sum)*32+TCC_EA_WRREQ_64B_sum*64)/1024",
            MI300 | MI350 => "((TCC_EA0_WRREQ_sum-TCC_EA0_WRREQ_64B_sum)*32+TCC_EA0_WRREQ_64B_sum*64)/1024",
            RDNA2 | RDNA3 => "((GL2C_MC_WRREQ_sum-GL2C_EA_WRREQ_64B_sum)*32+GL2C_EA_WRREQ_64B_sum*64)/1024",
        }
        BANDWIDTH_EA "Bytes between the L2 and memory per busy cycle; approximate from gfx940" {
            MI200 => "1024*(WRITE_SIZE+FETCH_SIZE)/reduce(GRBM_GUI_ACTIVE,max)",
            MI300 => "(WRITE_SIZE*1024+TCC_BUBBLE_sum*128+(TCC_EA0_RDREQ_sum-TCC_BUBBLE_sum)*64)\
                /reduce(GRBM_GUI_ACTIVE,max)",
            MI350 => "(WRITE_SIZE*1024+TCC_EA0_RDREQ_128B_sum*128+TCC_EA0_RDREQ_64B_sum*64)\
                /reduce(GRBM_GUI_ACTIVE,max)",
        }
        FetchSize "Another name for FETCH_SIZE" {
            CDNA | RDNA => "FETCH_SIZE",
        }
        WriteSize "Another name for WRITE_SIZE" {
            CDNA | RDNA2 | RDNA3 => "WRITE_SIZE",
        }
        L2CacheHit "Percent of L2 lookups that hit" {
            CDNA => "100*reduce(TCC_HIT,sum)/(reduce(TCC_HIT,sum)+reduce(TCC_MISS,sum))",
            RDNA => "100*reduce(GL2C_HIT,sum)/(reduce(GL2C_HIT,sum)+reduce(GL2C_MISS,sum))",
        }
        L1iCacheHitRate "Percent of instruction cache lookups that hit" {
            CDNA => "100*reduce(SQC_ICACHE_HITS,sum)/reduce(SQC_ICACHE_REQ,sum)",
        }
        sL1dCacheHitRate "Percent of scalar data cache lookups that hit" {
            CDNA => "100*reduce(SQC_DCACHE_HITS,sum)/reduce(SQC_DCACHE_REQ,sum)",
        }
        MemUnitBusy "Percent of the busy time that the busiest address unit works" {
            CDNA | RDNA => "100*reduce(TA_TA_BUSY,max)/reduce(GRBM_GUI_ACTIVE,max)",
        }
        MemUnitStalled "How much the vector cache holds up its address unit, in percent" {
            CDNA => "100*TCP_TCP_TA_DATA_STALL_CYCLES_max/reduce(GRBM_GUI_ACTIVE,max)/SE_NUM",
        }
        SerializedAtomicRatio "Share of the vector cache's time lost to conflicts between atomics, from 0 to 1" {
            CDNA => "TCP_ATOMIC_TAGCONFLICT_STALL_CYCLES_sum/TCP_GATE_EN1_sum",
        }
        LDSBankConflict "Time lost to LDS bank conflicts: percent of the busy time, or from gfx10 of the LDS's time" {
            CDNA => "100*reduce(SQ_LDS_BANK_CONFLICT,sum)/reduce(GRBM_GUI_ACTIVE,max)/CU_NUM",
            RDNA => "100*reduce(SQC_LDS_BANK_CONFLICT,sum)/reduce(SQC_LDS_IDX_ACTIVE,sum)",
        }
        LdsBankConflict "Cycles lost to LDS bank conflicts for each useful cycle" {
            CDNA => "reduce(SQ_LDS_BANK_CONFLICT,sum)/(reduce(SQ_LDS_IDX_ACTIVE,sum)-reduce(SQ_LDS_BANK_CONFLICT,sum))",
        }
        ALUStalledByLDS "Percent of the busy time that a wave waits to issue to the LDS" {
            MI200 | RDNA2 | RDNA3 => "400*reduce(SQ_WAIT_INST_LDS,sum)/reduce(SQ_WAVES,sum)\
                /reduce(GRBM_GUI_ACTIVE,max)",
        }
        LdsLatency "Mean cycles that an LDS instruction takes" {
            CDNA | RDNA2 | RDNA3 => "reduce(accumulate(SQ_INST_LEVEL_LDS,HIGH_RES),sum)/reduce(SQ_INSTS_LDS,sum)",
        }
        SmemLatency "Mean cycles that a scalar memory instruction takes" {
            CDNA => "reduce(accumulate(SQ_INST_LEVEL_SMEM,HIGH_RES),sum)/reduce(SQ_INSTS_SMEM_NORM,sum)",
        }
        VmemLatency "Mean cycles that a vector memory instruction takes" {
            CDNA => "reduce(accumulate(SQ_INST_LEVEL_VMEM,HIGH_RES),sum)/reduce(SQ_INSTS_VMEM,sum)",
        }
        InstrFetchLatency "Mean cycles that an instruction fetch takes" {
            CDNA => "reduce(accumulate(SQ_IFETCH_LEVEL,HIGH_RES),sum)/reduce(SQ_IFETCH,sum)",
        }
        TA_BUSY_avr "Mean cycles that an address unit works" {
            CDNA | RDNA => "reduce(TA_TA_BUSY,avr)",
        }
        TA_BUSY_max "Cycles that the busiest address unit works" {
            CDNA | RDNA => "reduce(TA_TA_BUSY,max)",
        }
        TA_BUSY_min "Cycles that the idlest address unit works" {
            CDNA | RDNA => "reduce(TA_TA_BUSY,min)",
        }
        TCC_BUSY_avr "Mean cycles that an L2 channel has a request to serve" {
            CDNA => "reduce(TCC_BUSY,avr)",
        }
        TCP_TCP_TA_DATA_STALL_CYCLES_max "The most cycles that one vector cache holds up its address unit" {
            CDNA => "reduce(TCP_TCP_TA_DATA_STALL_CYCLES,max)",
        }
    }
};
