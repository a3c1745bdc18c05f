//! Reads the journal that `tests/device/journal.c` writes.

use std::fs::{File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// The size of a record and of the header.
const RECORD_SIZE: usize = 128;
/// The size of the sparse file: about two million records.
const FILE_SIZE: u64 = 1 << 28;

const RECORD_DISPATCH: u64 = 1;
const RECORD_LOCK: u64 = 2;
const RECORD_UNLOCK: u64 = 3;

/// The timestamps that the device wrote to a kernel's completion signal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Timestamps {
    /// The kernel's start and end.
    Valid,
    /// The timestamps are unchanged.
    Unwritten,
    /// An end before the start.
    Reversed,
}

/// The journal record of a completed kernel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dispatch {
    /// The process that submitted it.
    pub pid: u32,
    /// The GPU that ran it.
    pub gpu_id: u32,
    /// The driver's id of the queue, which is not the runtime's.
    pub queue: u32,
    /// The address of the kernel's descriptor.
    pub kernel_object: u64,
    /// The product of the grid's three sizes.
    pub work_items: u64,
    /// The start time in `CLOCK_BOOTTIME`.
    pub start_ns: u64,
    /// The end time in `CLOCK_BOOTTIME`.
    pub end_ns: u64,
    /// Whether the signal received `start_ns` and `end_ns`.
    pub timestamps: Timestamps,
    /// The packet's `kernarg_address`, which the device never dereferences. It is 0 for an extended dispatch packet.
    pub kernarg_address: u64,
}

impl Dispatch {
    /// Returns the kernel's execution time in nanoseconds.
    pub fn get_duration_ns(&self) -> u64 {
        self.end_ns - self.start_ns
    }
}

pub(super) fn create_journal(root: &Path) {
    let file = File::create(root.join("journal")).unwrap();
    file.set_len(FILE_SIZE).unwrap();
    file.set_permissions(Permissions::from_mode(0o666)).unwrap();
}

pub(super) fn read_dispatches(root: &Path) -> Vec<Dispatch> {
    let mut dispatches = Vec::new();
    for record in read_records(root) {
        let [kind, pid, gpu_id, queue, kernel_object, work_items, start_ns, end_ns, timestamps, kernarg_address] =
            record;
        if kind == RECORD_DISPATCH {
            dispatches.push(Dispatch {
                pid: pid as u32,
                gpu_id: gpu_id as u32,
                queue: queue as u32,
                kernel_object,
                work_items,
                start_ns,
                end_ns,
                timestamps: [Timestamps::Valid, Timestamps::Unwritten, Timestamps::Reversed][timestamps as usize],
                kernarg_address,
            });
        }
    }
    dispatches
}

pub(super) fn read_lock_changes(root: &Path) -> Vec<(u32, bool)> {
    let records = read_records(root).into_iter().filter(|&[kind, ..]| matches!(kind, RECORD_LOCK | RECORD_UNLOCK));
    records.map(|[kind, _, gpu_id, ..]| (gpu_id as u32, kind == RECORD_LOCK)).collect()
}

/// Returns the words of each record, without its padding.
fn read_records(root: &Path) -> Vec<[u64; 10]> {
    let mut file = File::open(root.join("journal")).unwrap();
    let mut header = [0; RECORD_SIZE];
    file.read_exact(&mut header).unwrap();
    let [record_count] = decode_words(&header);
    let mut bytes = vec![0; record_count as usize * RECORD_SIZE];
    file.read_exact(&mut bytes).unwrap();
    bytes.as_chunks().0.iter().map(decode_words).collect()
}

fn decode_words<const N: usize>(record: &[u8; RECORD_SIZE]) -> [u64; N] {
    std::array::from_fn(|index| u64::from_ne_bytes(record.as_chunks().0[index]))
}
