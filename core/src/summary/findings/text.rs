//! The English text of findings.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::evidence::{Evidence, Problem};
use crate::record::EvictionTrigger;
use crate::summary::statistics::ProcessReport;
use crate::summary::units::Quantity::{self, Bytes, Nanoseconds, Of};
use crate::{Pid, Printable, Record};

/// The process that the evidence describes. The default is for evidence that concerns no process.
#[derive(Debug, Default)]
pub(super) struct Subject {
    pub(super) pid: Option<Pid>,
    name: Option<String>,
    observed_ns: u64,
    /// The number of processes that have the problem, including this one.
    pub(super) process_count: u64,
}

impl Subject {
    pub(super) fn new(process: &ProcessReport, process_count: u64) -> Self {
        Self { pid: process.pid, name: process.name.clone(), observed_ns: process.observed_ns, process_count }
    }

    /// Returns a sentence that consists of the process's name and `predicate`.
    fn format_sentence(&self, predicate: &str) -> String {
        let mut text = match (self.pid, &self.name) {
            (Some(pid), Some(name)) => format!("Process {pid} ({}) {predicate}.", Printable(name)),
            (Some(pid), None) => format!("Process {pid} {predicate}."),
            (None, _) => format!("The group of other processes {predicate}."),
        };
        if self.process_count > 1 {
            text += &format!(" The problem also affects {}.", Of(self.process_count - 1, "other process"));
        }
        text
    }

    fn format_duration(&self, ns: u64) -> String {
        // Faults and migrations can overlap, so their sum can exceed the elapsed time.
        if ns > self.observed_ns {
            return format!("{} in total", Nanoseconds(ns));
        }
        format!("{} of the {} that it was observed for", Nanoseconds(ns), Nanoseconds(self.observed_ns))
    }
}

pub(super) fn describe_evidence(evidence: &Evidence, subject: &Subject) -> String {
    let predicate = match *evidence {
        Evidence::Thrashing { range_count, bytes, ns, worst_range } => format!(
            "moved {} back and forth in {}, which took {}. The worst, {} at {}, made {}",
            Bytes(bytes),
            Of(range_count, "range"),
            subject.format_duration(ns),
            Bytes(worst_range.range.bytes()),
            worst_range.range.start,
            Of(worst_range.round_trips, "round trip"),
        ),
        Evidence::Oversubscription { evicted, to_gpu_bytes } => format!(
            "had {} evicted from GPU memory, and {} migrated to it. The {} took {}",
            Bytes(evicted.bytes),
            Bytes(to_gpu_bytes),
            Of(evicted.count, "migration"),
            subject.format_duration(evicted.ns),
        ),
        Evidence::GpuDemandPaging { faults, bytes, prefetched_bytes } => {
            let fault_count = Of(faults.count, "GPU fault");
            let duration = subject.format_duration(faults.ns);
            match (bytes, prefetched_bytes) {
                // The input has faults, and no migration that gives their size.
                (0, _) => format!("fetched pages through {fault_count}, which took {duration}"),
                (_, 0) => format!(
                    "fetched {} through {fault_count}, which took {duration}. No prefetch was recorded",
                    Bytes(bytes)
                ),
                _ => format!(
                    "fetched {} through {fault_count}, which took {duration}. It prefetched {}",
                    Bytes(bytes),
                    Bytes(prefetched_bytes)
                ),
            }
        }
        Evidence::CpuDemandPaging(migrations) => format!(
            "fetched {} back through {}, which took {}",
            Bytes(migrations.bytes),
            Of(migrations.count, "CPU fault"),
            subject.format_duration(migrations.ns),
        ),
        Evidence::MappingFaults(faults) => format!(
            "had {} that migrated nothing, which took {}",
            Of(faults.count, "GPU fault"),
            subject.format_duration(faults.ns),
        ),
        Evidence::FailedMigrations { count } => format!("had {} end with an error", Of(count, "migration")),
        Evidence::Evictions(group) => {
            format!("was stopped {}, for {}", Of(group.totals.count, "time"), subject.format_duration(group.totals.ns))
        }
        Evidence::StillEvicted(eviction) => format!(
            "was stopped ({}) {} before the end. Since then, {} and no successful one were recorded",
            eviction.trigger,
            Nanoseconds(eviction.ns),
            Of(eviction.retries, "failed restore"),
        ),
        Evidence::RestoreRetries { retry_count, eviction_count } => format!(
            "had {} fail ({}), with {} recorded",
            Of(retry_count, "restore"),
            Quantity::from_count_and_duration(retry_count, subject.observed_ns),
            Of(eviction_count, "completed eviction"),
        ),
        Evidence::Health { count, first_record } => return describe_health_events(count, &first_record),
        Evidence::Loss { possible_loss, dropped, discarded, failed_streams } => {
            let sentences = [
                (possible_loss, format!("A FIFO was found nearly full {}.", Of(possible_loss, "time"))),
                (dropped, format!("The driver dropped {}.", Of(dropped, "event"))),
                (discarded, format!("A full buffer discarded {}.", Of(discarded, "record"))),
                (failed_streams, format!("{} failed.", Of(failed_streams, "stream"))),
            ];
            let sentences = sentences.into_iter().filter(|&(count, _)| count != 0).map(|(_, sentence)| sentence);
            return Vec::from_iter(sentences).join(" ");
        }
    };
    subject.format_sentence(&predicate)
}

fn describe_health_events(count: u64, first_record: &Record) -> String {
    let (noun, detail) = match first_record {
        Record::Reset(reset) if reset.cause.is_empty() => ("reset", " with no cause given".into()),
        Record::Reset(reset) => ("reset", format!(" with the cause \"{}\"", Printable(reset.cause))),
        Record::VmFault(fault) => ("VM fault", format!(" in thread {} ({})", fault.tid, Printable(fault.task))),
        Record::Throttle(throttle) => ("throttling event", format!(" with the reason bits {:#x}", throttle.reasons)),
        _ => ("event", String::new()),
    };
    let location = first_record.gpu().map(|gpu| format!(" on GPU {gpu}")).unwrap_or_default();
    let qualifier = if count > 1 { ", the first" } else { "" };
    format!("The driver reported {}{qualifier}{location}{detail}.", Of(count, noun))
}

pub(super) const fn get_title_and_remedy(problem: Problem) -> (&'static str, &'static str) {
    match problem {
        Problem::Thrashing => (
            "Pages thrash: they move back and forth",
            "Keep shared data in one memory. With hipMemAdvise(hipMemAdviseSetPreferredLocation, \
             hipCpuDeviceId) the GPU maps it in system memory and stops fetching it. Or keep the other side off \
             it between kernels, and put what each side writes in allocations of its own.",
        ),
        Problem::Oversubscription => (
            "GPU memory is oversubscribed",
            "Process the data in chunks that fit, and free or prefetch back finished ones. Give seldom-used data a \
             preferred location of hipCpuDeviceId with hipMemAdvise, and check what else uses this GPU's memory.",
        ),
        Problem::GpuDemandPaging => (
            "The GPU fetches its data one fault at a time",
            "Call hipMemPrefetchAsync on the data before the kernel that first accesses it. The range then moves \
             in bulk, and no wave waits for a fault.",
        ),
        Problem::CpuDemandPaging => (
            "The CPU fetches results one fault at a time",
            "Call hipMemPrefetchAsync with hipCpuDeviceId on the results before the host reads them.",
        ),
        Problem::MappingFaults => (
            "The GPU faults on pages that only need mapping",
            "Use hipHostMalloc for data that stays on the host, or hipMalloc for data that does not: both are \
             mapped at once. If there are many MMU notifier unmaps too, Linux is moving the pages: try sysctl \
             kernel.numa_balancing=0.",
        ),
        Problem::FailedMigrations => (
            "Migrations fail",
            "Each migration's record has its error code. -12 (ENOMEM) usually means that the host could not allocate a \
             page, or could not map one for DMA: free host memory, and see the kernel's log. A full GPU is not the \
             cause, since the driver then starts no migration.",
        ),
        Problem::Evictions(Some(EvictionTrigger::SVM)) => (
            "Queues stop when unified memory changes (SVM evictions)",
            "Without retry faults the driver stops every queue whenever a mapped page moves. Run with HSA_XNACK=1 \
             on a GPU that supports it. Otherwise keep the CPU off managed memory while kernels run, and try \
             sysctl kernel.numa_balancing=0.",
        ),
        Problem::Evictions(Some(EvictionTrigger::USERPTR)) => (
            "Queues stop when Linux moves registered host memory (userptr evictions)",
            "Swapping, NUMA balancing, compaction and fork all invalidate such pages. Leave the host enough free \
             memory, try sysctl kernel.numa_balancing=0, and call hipHostUnregister before freeing. \
             HSA_USERPTR_FOR_PAGED_MEM=0 makes the runtime take its own host memory from the driver.",
        ),
        Problem::Evictions(Some(EvictionTrigger::TTM)) => (
            "Queues stop when GPU memory is reclaimed (TTM evictions)",
            "The processes on this GPU need more memory than it has, so they evict each other. \
             Run fewer at once, make them allocate less, or give each its own GPU with ROCR_VISIBLE_DEVICES.",
        ),
        Problem::Evictions(Some(EvictionTrigger::SUSPEND)) => (
            "Queues stop for a suspend or a GPU reset",
            "Keep the machine awake during the job, as with systemd-inhibit. If it did not sleep, look for a GPU \
             reset in the kernel's log: one stops every process in the same way.",
        ),
        Problem::Evictions(Some(EvictionTrigger::CRIU_CHECKPOINT)) => (
            "Queues stop for checkpoints",
            "CRIU stops the queues while it saves the process. Checkpoint less often, or when less GPU memory is \
             allocated.",
        ),
        Problem::Evictions(Some(EvictionTrigger::CRIU_RESTORE)) => (
            "Queues wait for a restore from a checkpoint",
            "The queues stay stopped until CRIU has put all memory back. Leave that time out of measurements, or \
             keep the image on faster storage.",
        ),
        Problem::Evictions(_) => (
            "Queues stop for a reason that this release does not know",
            "Each eviction's record has the trigger's number. Look it up under KFD_QUEUE_EVICTION_TRIGGERS in your \
             driver's kfd_ioctl.h.",
        ),
        Problem::StillEvicted => (
            "Queues are still stopped",
            "If the process is alive, it can run nothing until the driver gets all its pages back: free host and \
             GPU memory, or restart it. If it has exited, or events were lost, the restore was not recorded.",
        ),
        Problem::RestoreRetries => (
            "The driver keeps failing to restore queues",
            "Pages are invalidated again before they are all back, as when the host swaps, and a kernel worker \
             stays busy retrying. Free host memory or keep the process out of swap (memory.swap.max of its cgroup).",
        ),
        Problem::VmFault => (
            "A GPU made an invalid memory access",
            "Look for an access out of bounds, a use after free, a write to read-only memory, or a plain host pointer \
             passed to a kernel without HSA_XNACK=1. The kernel's log has the page's address.",
        ),
        Problem::Reset => (
            "A GPU was reset",
            "Work that was running is lost, and GPU memory may be too. Look in the kernel's log for the hang or the \
             hardware error behind it.",
        ),
        Problem::Throttling => (
            "A GPU was throttled",
            "Durations from this run may not be typical. The kernel's log names the limit that was reached: check the \
             GPU's cooling and its power limit, as with `amd-smi metric`.",
        ),
        Problem::Loss => (
            "Events may be missing",
            "Treat the statistics as lower bounds. If a stream failed, check that its GPU is still present. The driver drops \
             the events that do not fit a FIFO: if one was nearly full, give the \
             recorder an idle core, record fewer processes, or poll more often. With KFD 1.18 or later, a FIFO has \
             eight times the capacity that it has in Linux 6.12.",
        ),
    }
}
