//! The tables of hosts, processes and GPUs, and their capacities.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use hashbrown::HashMap;

use super::event_stats::EventStats;
use super::evictions::{EvictionUnion, QueueState};
use super::histogram::Histogram;
use super::limits::is_large_table;
use super::statistics::Health;
use super::timeline::{TimeBins, TimeRange};
use crate::record::{Eviction, TaskName, UnmapTrigger};
use crate::{Arch, ClockOffsets, GpuId, NodeId, Pid, Timestamp};

const MAX_PROCESSES: usize = 16_384;
const MAX_GPUS: usize = 16_384;
const MAX_PAIRS: usize = 131_072;
const MAX_PENDING_EVICTIONS: usize = 131_072;

#[derive(Debug, Clone, Default)]
pub(super) struct HostEntry {
    pub(super) name: String,
    pub(super) clock: Option<ClockOffsets>,
    pub(super) agents: BTreeMap<GpuId, (NodeId, Option<Arch>)>,
    /// Covers the records that are in no process's time range.
    pub(super) time_range: TimeRange,
    pub(super) bins: TimeBins,
    /// The count and the bytes for each trigger.
    pub(super) unmaps: [(u64, u64); UnmapTrigger::KNOWN.len() + 1],
    pub(super) health: Health,
    /// A recording may have only the start or only the end of a reset.
    pub(super) reset_start_count: u64,
    pub(super) reset_end_count: u64,
}

#[derive(Debug, Clone, Default)]
pub(super) struct ProcessEntry {
    pub(super) host_index: usize,
    pub(super) pid: Option<Pid>,
    pub(super) name: Option<TaskName>,
    pub(super) end_time: Option<Timestamp>,
    pub(super) time_range: TimeRange,
    pub(super) fault_latencies: Histogram,
    pub(super) evictions: EvictionUnion,
}

#[derive(Debug, Clone, Default)]
pub(super) struct GpuEntry {
    pub(super) host_index: usize,
    pub(super) id: Option<GpuId>,
    pub(super) fault_latencies: Histogram,
}

/// One process on one GPU.
#[derive(Debug, Clone, Default)]
pub(super) struct ProcessGpuEntry {
    pub(super) process_index: usize,
    pub(super) gpu_index: usize,
    pub(super) stats: EventStats,
    pub(super) queue_state: QueueState,
}

#[derive(Debug, Clone, Default)]
pub(super) struct StatsTables {
    pub(super) processes: Vec<ProcessEntry>,
    pub(super) gpus: Vec<GpuEntry>,
    pub(super) pairs: Vec<ProcessGpuEntry>,
    pub(super) late_eviction_count: u64,
    pending_eviction_count: usize,
    process_indices: HashMap<(usize, Option<Pid>), usize>,
    gpu_indices: HashMap<(usize, Option<GpuId>), usize>,
    pair_indices: HashMap<(usize, usize), usize>,
    /// Caches the three lookups above for the current host. The key is the pid and the GPU id in one word.
    host_cache: HashMap<u64, usize>,
}

impl StatsTables {
    /// Returns an index into `pairs`, and creates the entry if needed. A GPU id of 0 means no GPU.
    #[inline]
    pub(super) fn get_pair_index(&mut self, host_index: usize, pid: Pid, gpu: GpuId) -> usize {
        let cache_key = u64::from(pid.0) << 32 | u64::from(gpu.0);
        match self.host_cache.get(&cache_key) {
            Some(&pair_index) => pair_index,
            None => self.look_up_pair(cache_key, host_index, pid, gpu),
        }
    }

    #[cold]
    fn look_up_pair(&mut self, cache_key: u64, host_index: usize, pid: Pid, gpu: GpuId) -> usize {
        let mut process_index = self.get_process_index(host_index, Some(pid));
        let gpu_index = self.get_gpu_index(host_index, gpu);
        if self.pairs.len() >= MAX_PAIRS && !self.pair_indices.contains_key(&(process_index, gpu_index)) {
            process_index = self.get_process_index(host_index, None);
        }
        let pair_index = *self.pair_indices.entry((process_index, gpu_index)).or_insert_with(|| {
            self.pairs.push(ProcessGpuEntry { process_index, gpu_index, ..ProcessGpuEntry::default() });
            self.pairs.len() - 1
        });
        if self.host_cache.len() < MAX_PAIRS {
            self.host_cache.insert(cache_key, pair_index);
        }
        pair_index
    }

    /// Must be called when the current host changes.
    pub(super) fn clear_host_cache(&mut self) {
        self.host_cache = HashMap::default();
    }

    /// Returns an index into `gpus`. Past `MAX_GPUS`, it is the index of the host's overflow entry.
    fn get_gpu_index(&mut self, host_index: usize, gpu: GpuId) -> usize {
        let has_capacity = self.gpus.len() < MAX_GPUS || self.gpu_indices.contains_key(&(host_index, Some(gpu)));
        let id = if gpu.0 != 0 && has_capacity { Some(gpu) } else { None };
        *self.gpu_indices.entry((host_index, id)).or_insert_with(|| {
            self.gpus.push(GpuEntry { host_index, id, ..GpuEntry::default() });
            self.gpus.len() - 1
        })
    }

    /// Returns an index into `processes`. Past `MAX_PROCESSES`, it is the index of the host's overflow entry.
    pub(super) fn get_process_index(&mut self, host_index: usize, mut pid: Option<Pid>) -> usize {
        if self.processes.len() >= MAX_PROCESSES && !self.process_indices.contains_key(&(host_index, pid)) {
            pid = None;
        }
        *self.process_indices.entry((host_index, pid)).or_insert_with(|| {
            self.processes.push(ProcessEntry { host_index, pid, ..ProcessEntry::default() });
            self.processes.len() - 1
        })
    }

    pub(super) fn add_to_eviction_union(&mut self, process_index: usize, eviction: &Eviction) {
        let union = &mut self.processes[process_index].evictions;
        self.late_eviction_count += u64::from(union.is_late(eviction));
        union.add(eviction);
        self.pending_eviction_count += 1;
        if self.pending_eviction_count >= MAX_PENDING_EVICTIONS {
            self.compact_eviction_unions();
        }
    }

    #[cold]
    fn compact_eviction_unions(&mut self) {
        let mut total_count = 0;
        let mut table_count = 0;
        for ProcessEntry { evictions, .. } in &mut self.processes {
            evictions.merge_overlaps();
            total_count += evictions.count_pending();
            table_count += usize::from(evictions.count_pending() != 0);
        }
        let is_nearly_full = total_count > MAX_PENDING_EVICTIONS / 4 * 3;
        self.pending_eviction_count = 0;
        for ProcessEntry { evictions, .. } in &mut self.processes {
            let count = evictions.count_pending();
            let is_halved = is_nearly_full && is_large_table(count, table_count, total_count);
            evictions.finalize_oldest(if is_halved { count / 2 } else { 0 });
            self.pending_eviction_count += evictions.count_pending();
        }
    }
}
