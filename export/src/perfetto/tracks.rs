//! Allocates the tracks of each timeline row.

use std::collections::BTreeMap;

use hashbrown::{HashMap, HashSet};
use rocscope_core::record::TaskName;
use rocscope_core::{Pid, Tid, Timestamp};

use super::packets::{PacketWriter, TrackUuid};
use super::rates::{BIN_NS, Rate};
use super::rows::Row;
use crate::Header;
use crate::names::Names;

/// The maximum number of lanes that are searched in one row. Beyond it, a new lane replaces an old one.
const MAX_LANES: usize = 1024;

/// Linux's `PID_MAX_LIMIT`. The substitutes for duplicate and invalid pids start here.
const PID_LIMIT: u32 = 1 << 22;

/// Perfetto pairs the begin and end events of a track as if they were nested, so overlapping spans get separate tracks.
/// The UI shows the tracks that share a name as one row.
#[derive(Debug, Default)]
struct Lanes {
    /// The end of each lane's last slice, and the lane's track.
    lanes: Vec<(Timestamp, TrackUuid)>,
    replacement_count: usize,
}

#[derive(Debug, Clone, Copy)]
struct Process {
    track: TrackUuid,
    /// The pid in the trace, which is unique across hosts.
    trace_pid: u32,
}

#[derive(Debug, Default)]
pub(super) struct Tracks {
    hosts: HashMap<Option<String>, Host>,
    host: Host,
    used_trace_pids: HashSet<u32>,
    substitute_pid_count: u32,
    /// The processes that this recording added, and their task names. They are named at the end, because Perfetto keeps
    /// the first name of a process.
    unnamed_processes: BTreeMap<Pid, Option<TaskName>>,
    rows: HashMap<Row, Lanes>,
    rates: HashMap<Row, (TrackUuid, Rate)>,
}

/// The tracks that the recordings of one host share.
#[derive(Debug, Default)]
struct Host {
    name: Option<String>,
    track: Option<TrackUuid>,
    processes: HashMap<Pid, Process>,
    threads: HashMap<(Pid, Tid), TrackUuid>,
}

impl Tracks {
    pub(super) fn begin_recording(&mut self, header: &Header) {
        if header.host != self.host.name {
            let new_host = Host { name: header.host.clone(), ..Host::default() };
            let previous_host = std::mem::replace(&mut self.host, self.hosts.remove(&header.host).unwrap_or(new_host));
            self.hosts.insert(previous_host.name.clone(), previous_host);
        }
        self.rows.clear();
    }

    /// Returns a track of `row` that has no slice from `start` to `end`.
    #[inline]
    pub(super) fn allocate_lane(
        &mut self,
        row: Row,
        (start, end): (Timestamp, Timestamp),
        names: &Names,
        packets: &mut PacketWriter<'_>,
    ) -> TrackUuid {
        let lanes = self.rows.get_mut(&row).into_iter().flat_map(|row| &mut row.lanes);
        if let Some((lane_end, track)) = lanes.into_iter().find(|(lane_end, _)| *lane_end <= start) {
            *lane_end = end;
            return *track;
        }
        let track = self.create_track(row, names, packets);
        let Lanes { lanes, replacement_count } = self.rows.entry(row).or_default();
        if lanes.len() < MAX_LANES {
            lanes.push((end, track));
        } else {
            lanes[*replacement_count % MAX_LANES] = (end, track);
            *replacement_count += 1;
        }
        track
    }

    /// Returns a track of `row` for instants or counter values, which cannot overlap.
    #[inline]
    pub(super) fn get_track(&mut self, row: Row, names: &Names, packets: &mut PacketWriter<'_>) -> TrackUuid {
        self.allocate_lane(row, Default::default(), names, packets)
    }

    #[inline]
    pub(super) fn add_to_rate(
        &mut self,
        row: Row,
        (start, end): (Timestamp, Timestamp),
        amount: u64,
        names: &Names,
        packets: &mut PacketWriter<'_>,
    ) {
        let (track, rate) = match self.rates.get_mut(&row) {
            Some(entry) => entry,
            None => {
                let track = self.create_track(row, names, packets);
                self.rates.entry(row).or_insert((track, Rate::default()))
            }
        };
        rate.add_span(start, end, amount);
        write_rate(row, *track, rate, false, packets);
    }

    /// Writes the names of the processes, and the rates that are still open.
    pub(super) fn end_recording(&mut self, header: &Header, packets: &mut PacketWriter<'_>) {
        for (pid, task) in std::mem::take(&mut self.unnamed_processes) {
            let Some(&Process { track, trace_pid }) = self.host.processes.get(&pid) else { continue };
            packets.describe_process(Some((track, &format_process_name(task, pid, trace_pid, header))), trace_pid);
        }
        let mut rates: Vec<_> = self.rates.drain().collect();
        rates.sort_by_key(|(_, (track, _))| *track);
        for (row, (track, mut rate)) in rates {
            write_rate(row, track, &mut rate, true, packets);
        }
    }

    pub(super) fn set_task_name(&mut self, pid: Pid, task: TaskName) {
        if let Some(name) = self.unnamed_processes.get_mut(&pid) {
            *name = Some(task);
        }
    }

    #[cold]
    fn create_track(&mut self, row: Row, names: &Names, packets: &mut PacketWriter<'_>) -> TrackUuid {
        let (pid, name) = row.format_name(names);
        let parent = match (pid.map(|pid| self.get_process(pid, packets)), row) {
            (Some(process), Row::Thread(pid, tid)) => {
                // The tid of a main thread is its pid.
                let trace_tid = if tid.0 == pid.0 { process.trace_pid } else { tid.0 };
                *self
                    .host
                    .threads
                    .entry((pid, tid))
                    .or_insert_with(|| packets.describe_thread(process.trace_pid, trace_tid))
            }
            (Some(process), _) => process.track,
            (None, _) => {
                let name = self.host.name.as_deref().unwrap_or("machine");
                *self.host.track.get_or_insert_with(|| packets.describe_track(None, name, false))
            }
        };
        packets.describe_track(Some(parent), &name, row.is_counter())
    }

    fn get_process(&mut self, pid: Pid, packets: &mut PacketWriter<'_>) -> Process {
        *self.host.processes.entry(pid).or_insert_with(|| {
            let mut trace_pid = pid.0;
            if !(1..PID_LIMIT).contains(&pid.0) || !self.used_trace_pids.insert(pid.0) {
                trace_pid = PID_LIMIT + self.substitute_pid_count;
                self.substitute_pid_count += 1;
            }
            self.unnamed_processes.insert(pid, None);
            Process { track: packets.describe_process(None, trace_pid), trace_pid }
        })
    }
}

fn format_process_name(task: Option<TaskName>, pid: Pid, trace_pid: u32, header: &Header) -> String {
    let task = match (task, header.command.first()) {
        (Some(task), _) => task.to_string(),
        (None, Some(path)) if header.traced == Some(pid) => path.rsplit('/').next().unwrap_or(path).into(),
        (None, _) => "process".into(),
    };
    let host = header.host.as_ref().map(|host| format!("{host}: ")).unwrap_or_default();
    let real_pid = if trace_pid == pid.0 { String::new() } else { format!(" (pid {pid})") };
    format!("{host}{task}{real_pid}{}", if header.simulated { " (simulated)" } else { "" })
}

#[inline]
fn write_rate(row: Row, track: TrackUuid, rate: &mut Rate, is_final: bool, packets: &mut PacketWriter<'_>) {
    // One byte per nanosecond is 1 GB/s.
    let scale = if matches!(row, Row::FaultRate(..)) { 1e9 } else { 1.0 };
    while let Some((time, amount)) = rate.pop_step(is_final) {
        packets.write_counter_value(track, time, amount * scale / BIN_NS as f64);
    }
}
