//! The rate of each event in one synthetic kernel. The rates are consistent, so that derived metrics are plausible.

use rocscope_core::counters::{Accumulate, Catalogue, HardwareEvent, Source};

/// The rate at which a counter increments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Rate {
    /// Every instance counts every cycle.
    Clock,
    /// Every instance counts this number of events in 1,000 busy cycles.
    Busy(u64),
    /// The GPU counts this number of events for each compute unit in 1,000 busy cycles.
    PerUnit(u64),
    /// The GPU counts one event for this number of waves.
    Waves(u64),
}

use Rate::{Busy, Clock, PerUnit, Waves};

/// A compute unit starts a wave once in this many busy cycles.
pub(super) const CYCLES_PER_WAVE: u64 = 2_000;

/// Returns the rate of `event`. One that the built-in catalogue lacks has a small rate that is derived from its number.
pub(super) fn get_rate(catalogue: Option<&Catalogue>, event: HardwareEvent, cycles_per_time_unit: u64) -> Rate {
    let source = Source::Hardware { block: event.block, event: event.id };
    let counter = catalogue.and_then(|known| known.counters().find(|counter| counter.definition.source == source));
    let rate = counter.and_then(|counter| get_named_rate(counter.definition.name, cycles_per_time_unit));
    match (rate.unwrap_or(PerUnit(1 + u64::from(event.id) % 7)), event.accumulate) {
        (PerUnit(rate), Accumulate::LowRes) => PerUnit(rate / 4),
        (rate, _) => rate,
    }
}

/// The kernel keeps 16 waves on each compute unit, hits the L2 three times in four, and has some inactive lanes.
fn get_named_rate(name: &str, cycles_per_time_unit: u64) -> Option<Rate> {
    let wave_time = |waves: u64| PerUnit(waves / cycles_per_time_unit);
    Some(match name.strip_prefix("SQC_").or(name.strip_prefix("SQ_")).unwrap_or(name) {
        "GRBM_COUNT" | "CYCLES" | "TCC_CYCLE" => Clock,
        "GRBM_GUI_ACTIVE" | "GRBM_CP_BUSY" | "CPC_CPC_STAT_BUSY" | "CPF_CPF_STAT_BUSY" | "TCP_GATE_EN1" => Busy(1000),
        "GRBM_SPI_BUSY" | "SPI_CSN_BUSY" | "BUSY_CYCLES" | "GRBM_TA_BUSY" | "GRBM_TC_BUSY" => Busy(960),
        "TCP_GATE_EN2" | "TCC_BUSY" | "GRBM_EA_BUSY" => Busy(700),
        "TA_TA_BUSY" | "TD_TD_BUSY" => Busy(450),
        "TD_TC_STALL" | "TCP_PENDING_STALL_CYCLES" | "TCP_TCP_TA_DATA_STALL_CYCLES" => Busy(120),
        "CPC_CPC_STAT_STALL" | "CPF_CPF_STAT_STALL" | "TCP_ATOMIC_TAGCONFLICT_STALL_CYCLES" => Busy(10),
        "TCC_EA_WRREQ_STALL" | "TCC_EA0_WRREQ_STALL" | "GL2C_MC_WRREQ_STALL" => Busy(10),

        "WAVES" | "SPI_CSN_WAVE" => Waves(1),
        "SPI_CSN_NUM_THREADGROUPS" => Waves(4),
        "BUSY_CU_CYCLES" => wave_time(960),
        "LEVEL_WAVES" => PerUnit(16_000),
        "WAVE_CYCLES" => wave_time(16_000),
        "WAIT_ANY" => wave_time(9_600),
        "WAIT_INST_ANY" => wave_time(3_200),
        "WAIT_INST_LDS" => wave_time(40),
        "ACTIVE_INST_ANY" => wave_time(3_200),

        "INSTS" | "WAVE32_INSTS" => PerUnit(750),
        "WAVE64_INSTS" | "INSTS_GDS" => PerUnit(0),
        "INSTS_VALU" | "ACTIVE_INST_VALU" => PerUnit(500),
        "THREAD_CYCLES_VALU" => PerUnit(500 * 56),
        "INSTS_VALU_FMA_F32" => PerUnit(200),
        "INSTS_SALU" | "INST_CYCLES_SALU" | "ACTIVE_INST_SCA" | "INSTS_VALU_INT32" | "IFETCH" => PerUnit(100),
        "INSTS_LDS" | "ACTIVE_INST_LDS" | "INSTS_VALU_ADD_F32" | "INSTS_VALU_MUL_F32" => PerUnit(50),
        "INSTS_VMEM" | "ACTIVE_INST_VMEM" | "TA_TOTAL_WAVEFRONTS" => PerUnit(40),
        "INSTS_VMEM_RD" | "INSTS_TEX_LOAD" | "INSTS_BRANCH" | "INSTS_FLAT" => PerUnit(30),
        "TA_FLAT_READ_WAVEFRONTS" => PerUnit(24),
        "INSTS_SMEM" | "INSTS_SMEM_NORM" | "INSTS_MFMA" | "DCACHE_REQ" => PerUnit(20),
        "INSTS_VMEM_WR" | "INSTS_TEX_STORE" => PerUnit(10),
        "TA_FLAT_WRITE_WAVEFRONTS" | "TA_BUFFER_READ_WAVEFRONTS" | "TA_BUFFER_LOAD_WAVEFRONTS" => PerUnit(6),
        "TA_BUFFER_WRITE_WAVEFRONTS" | "TA_BUFFER_STORE_WAVEFRONTS" => PerUnit(4),
        "VALU_MFMA_BUSY_CYCLES" | "INSTS_VALU_MFMA_MOPS_F16" => PerUnit(640),

        // Each level is a rate above times a latency in cycles.
        "INST_LEVEL_LDS" => PerUnit(50 * 64),
        "INST_LEVEL_SMEM" => PerUnit(20 * 120),
        "INST_LEVEL_VMEM" => PerUnit(40 * 400),
        "IFETCH_LEVEL" => PerUnit(100 * 24),

        "LDS_IDX_ACTIVE" | "ICACHE_REQ" => PerUnit(200),
        "LDS_BANK_CONFLICT" => PerUnit(20),
        "ICACHE_HITS" => PerUnit(198),
        "DCACHE_HITS" => PerUnit(18),
        "ICACHE_MISSES" | "DCACHE_MISSES" | "TCP_UTCL1_TRANSLATION_MISS" => PerUnit(2),
        "TCP_TOTAL_ACCESSES" => PerUnit(40 * 56),
        "TCP_TOTAL_CACHE_ACCESSES" | "TCP_UTCL1_REQUEST" => PerUnit(320),
        "TCP_UTCL1_TRANSLATION_HIT" => PerUnit(318),

        "TCC_REQ" => PerUnit(120),
        "TCC_READ" | "TCP_TCC_READ_REQ" | "TCC_HIT" | "GL2C_HIT" => PerUnit(90),
        "TCC_WRITE" | "TCP_TCC_WRITE_REQ" | "TCC_MISS" | "GL2C_MISS" => PerUnit(30),
        "TCC_ATOMIC" | "GL2C_EA_RDREQ_96B" | "GL2C_EA_RDREQ_256B" => PerUnit(0),
        "TCC_EA_RDREQ" | "TCC_EA0_RDREQ" | "GL2C_EA_RDREQ" | "GL2C_MC_RDREQ" => PerUnit(24),
        "TCC_BUBBLE" | "TCC_EA0_RDREQ_128B" | "GL2C_EA_RDREQ_128B" => PerUnit(16),
        "TCC_EA_RDREQ_32B" | "TCC_EA0_RDREQ_32B" | "GL2C_EA_RDREQ_32B" => PerUnit(2),
        "TCC_EA0_RDREQ_64B" | "GL2C_EA_RDREQ_64B" | "TCC_WRITEBACK" => PerUnit(6),
        "TCC_EA_WRREQ" | "TCC_EA0_WRREQ" | "GL2C_EA_WRREQ" | "GL2C_MC_WRREQ" => PerUnit(12),
        "TCC_EA_WRREQ_64B" | "TCC_EA0_WRREQ_64B" | "GL2C_EA_WRREQ_64B" => PerUnit(10),
        _ => return None,
    })
}
