//! A reference model of the pairing rules, implemented with a vector.

use rocscope_core::record::UnpairedReason::{Loss, NoStart, Replaced, TableFull};
use rocscope_core::record::*;
use rocscope_core::{Kind, Kinds};

struct OpenSpan {
    half: Half,
    stream: u16,
    depth: u32,
    retries: u32,
}

pub(crate) struct Model {
    capacity: usize,
    /// Oldest first.
    open_spans: Vec<OpenSpan>,
    pub(crate) records: Vec<Record>,
}

fn get_span_kind(half: Half) -> Kind {
    match half {
        Half::Migration(_) => Kind::Migration,
        Half::Fault(_) => Kind::Fault,
        Half::Eviction(_) => Kind::Eviction,
    }
}

fn has_same_key(a: Half, b: Half) -> bool {
    match (a, b) {
        (Half::Migration(a), Half::Migration(b)) => (a.pid, a.range, a.from, a.to) == (b.pid, b.range, b.from, b.to),
        (Half::Fault(a), Half::Fault(b)) => (a.pid, a.gpu, a.address) == (b.pid, b.gpu, b.address),
        (Half::Eviction(a), Half::Eviction(b)) => (a.pid, a.gpu) == (b.pid, b.gpu),
        _ => false,
    }
}

fn create_span(open: &OpenSpan, end: Half) -> Record {
    match (open.half, end) {
        (
            Half::Migration(MigrationEvent {
                time: start,
                trigger,
                phase: MigrationPhase::Start { prefetch, preferred },
                ..
            }),
            Half::Migration(MigrationEvent {
                time: end,
                pid,
                range,
                from,
                to,
                phase: MigrationPhase::End { error },
                ..
            }),
        ) => Migration { start, end, pid, range, from, to, prefetch, preferred, trigger, error }.into(),
        (
            Half::Fault(FaultEvent { time: start, phase: FaultPhase::Start(access), .. }),
            Half::Fault(FaultEvent { time: end, pid, gpu, address, phase: FaultPhase::End(resolution) }),
        ) => Fault { start, end, pid, gpu, address, access, resolution }.into(),
        (
            Half::Eviction(QueueEvent { time: start, pid, gpu, phase: QueuePhase::Evicted(trigger) }),
            Half::Eviction(end),
        ) => Eviction { start, end: end.time, pid, gpu, trigger, retries: open.retries }.into(),
        events => panic!("expected a start event and an end event, got {events:?}"),
    }
}

impl Model {
    pub(crate) fn new(capacity: usize) -> Self {
        Self { capacity, open_spans: Vec::new(), records: Vec::new() }
    }

    pub(crate) fn add_event(&mut self, stream: u16, event: Record) {
        if event.kind() == Kind::Dropped {
            self.close(Kinds::EVICTION, Some(stream), Loss);
        }
        self.records.push(event);
        let (half, is_start) = match event {
            Record::MigrationEvent(event) => {
                (Half::Migration(event), matches!(event.phase, MigrationPhase::Start { .. }))
            }
            Record::FaultEvent(event) => (Half::Fault(event), matches!(event.phase, FaultPhase::Start(_))),
            Record::QueueEvent(event) => (Half::Eviction(event), matches!(event.phase, QueuePhase::Evicted(_))),
            _ => return,
        };
        let matching_index = self.open_spans.iter().position(|open| has_same_key(open.half, half));
        match (half, matching_index) {
            (Half::Eviction(QueueEvent { phase: QueuePhase::Rescheduled, .. }), _) => {
                if let Some(index) = matching_index {
                    self.open_spans[index].retries += 1;
                }
            }
            (Half::Eviction(_), Some(index)) if is_start => self.open_spans[index].depth += 1,
            _ if is_start => {
                if let Some(index) = matching_index {
                    self.close_as_unpaired(index, Replaced);
                }
                self.open_spans.push(OpenSpan { half, stream, depth: 1, retries: 0 });
                let family_indices = self.find_indices(get_span_kind(half), None);
                if family_indices.len() > self.capacity {
                    self.close_as_unpaired(family_indices[0], TableFull);
                }
            }
            (_, Some(index)) if Record::from(self.open_spans[index].half).times() <= event.times() => {
                self.open_spans[index].depth -= 1;
                if self.open_spans[index].depth == 0 {
                    self.records.push(create_span(&self.open_spans.remove(index), half));
                }
            }
            _ => self.records.push(Unpaired { half, reason: NoStart }.into()),
        }
    }

    pub(crate) fn close(&mut self, spans: Kinds, stream: Option<u16>, reason: UnpairedReason) {
        for kind in [Kind::Migration, Kind::Fault, Kind::Eviction].into_iter().filter(|kind| spans.has(*kind)) {
            while let ref indices @ [oldest, ..] = self.find_indices(kind, stream)[..] {
                self.close_as_unpaired(if stream.is_some() { indices[indices.len() - 1] } else { oldest }, reason);
            }
        }
    }

    fn find_indices(&self, kind: Kind, stream: Option<u16>) -> Vec<usize> {
        let is_match =
            |open: &OpenSpan| get_span_kind(open.half) == kind && stream.is_none_or(|stream| stream == open.stream);
        (0..self.open_spans.len()).filter(|index| is_match(&self.open_spans[*index])).collect()
    }

    fn close_as_unpaired(&mut self, index: usize, reason: UnpairedReason) {
        self.records.push(Unpaired { half: self.open_spans.remove(index).half, reason }.into());
    }
}
