//! Encodes the packets of a trace: track descriptors, interned names and events.

use prost::Message;
use rocscope_core::record::Field;
use rocscope_core::{Kind, Record, Timestamp};

use super::messages::*;
use crate::fields::{self, FieldWriter};
use crate::names::Names;

/// A track's uuid.
pub(super) type TrackUuid = u64;

/// The state that persists between packets. Interned ids and uuids start at 1.
#[derive(Debug, Default)]
pub(super) struct Sequence {
    last_track_uuid: u64,
    last_name_id: u64,
    /// Every event reuses this message and `string_pool`, so that encoding does not allocate.
    event: Trace,
    string_pool: Vec<String>,
}

pub(super) struct PacketWriter<'a> {
    pub(super) bytes: &'a mut Vec<u8>,
    pub(super) sequence: &'a mut Sequence,
}

/// The contents of a slice or an instant event.
pub(super) struct EventContents<'a> {
    pub(super) record: &'a Record,
    pub(super) names: &'a Names,
    pub(super) title_id: u64,
    pub(super) flow_id: Option<u64>,
    /// Whether to annotate the event with the record's operation, pid and GPU, because its track and name lack them.
    pub(super) needs_keys: bool,
}

impl PacketWriter<'_> {
    /// Writes the first packet, which interns the categories and the annotation names.
    pub(super) fn write_preamble(&mut self) {
        let names = InternedData {
            event_categories: Kind::ALL.iter().map(|&kind| make_interned_name(kind as u64 + 1, kind.name())).collect(),
            debug_annotation_names: (1..)
                .zip(Field::ALL)
                .map(|(id, field)| make_interned_name(id, field.get_name()))
                .collect(),
            ..Default::default()
        };
        let sequence_flags = Some(SEQ_INCREMENTAL_STATE_CLEARED);
        self.write_packet(TracePacket { sequence_flags, interned_data: Some(names), ..Default::default() });
    }

    pub(super) fn intern_title(&mut self, title: &str) -> u64 {
        self.sequence.last_name_id += 1;
        let names = InternedData {
            event_names: vec![make_interned_name(self.sequence.last_name_id, title)],
            ..Default::default()
        };
        self.write_packet(TracePacket { interned_data: Some(names), ..Default::default() });
        self.sequence.last_name_id
    }

    /// Writes the descriptor of a new process or, with `track_and_name`, names an existing one.
    pub(super) fn describe_process(&mut self, track_and_name: Option<(TrackUuid, &str)>, pid: u32) -> TrackUuid {
        let (track, name) = track_and_name.unzip();
        let process = Some(ProcessDescriptor { pid: pid as i32, process_name: name.map(Into::into) });
        self.write_descriptor(track, TrackDescriptor { process, ..Default::default() })
    }

    pub(super) fn describe_thread(&mut self, pid: u32, tid: u32) -> TrackUuid {
        let thread = Some(ThreadDescriptor { pid: pid as i32, tid: tid as i32 });
        self.write_descriptor(None, TrackDescriptor { thread, ..Default::default() })
    }

    pub(super) fn describe_track(&mut self, parent_uuid: Option<TrackUuid>, name: &str, is_counter: bool) -> TrackUuid {
        let counter = is_counter.then_some(CounterDescriptor {});
        self.write_descriptor(
            None,
            TrackDescriptor { name: Some(name.into()), parent_uuid, counter, ..Default::default() },
        )
    }

    pub(super) fn write_slice(
        &mut self,
        track: TrackUuid,
        start: Timestamp,
        end: Timestamp,
        contents: &EventContents<'_>,
    ) {
        self.write_event(EventType::SliceBegin, track, start, Some(contents), None);
        self.write_event(EventType::SliceEnd, track, end, None, None);
    }

    pub(super) fn write_instant(&mut self, track: TrackUuid, time: Timestamp, contents: &EventContents<'_>) {
        self.write_event(EventType::Instant, track, time, Some(contents), None);
    }

    /// Writes an instant event that has only a name.
    pub(super) fn write_marker(&mut self, track_uuid: TrackUuid, time: Timestamp, name: &str) {
        let name_iid = Some(self.intern_title(name));
        let track_event =
            Some(TrackEvent { r#type: EventType::Instant as i32, name_iid, track_uuid, ..Default::default() });
        self.write_packet(TracePacket { timestamp: Some(clamp_timestamp(time)), track_event, ..Default::default() });
    }

    pub(super) fn write_counter_value(&mut self, track: TrackUuid, time: Timestamp, value: f64) {
        self.write_event(EventType::Counter, track, time, None, Some(value));
    }

    fn write_event(
        &mut self,
        event_type: EventType,
        track: TrackUuid,
        time: Timestamp,
        contents: Option<&EventContents<'_>>,
        value: Option<f64>,
    ) {
        let Sequence { event: trace, string_pool, .. } = self.sequence;
        trace.packet.timestamp = Some(clamp_timestamp(time));
        let event = trace.packet.track_event.get_or_insert_default();
        event.r#type = event_type as i32;
        event.track_uuid = track;
        event.double_counter_value = value;
        event.category_iid = contents.map(|contents| contents.record.kind() as u64 + 1);
        event.name_iid = contents.map(|contents| contents.title_id);
        event.flow_id = contents.and_then(|contents| contents.flow_id);

        let annotations = &mut event.debug_annotations;
        while let Some(DebugAnnotation { value, .. }) = annotations.pop() {
            if let Some(Value::String(string)) = value {
                string_pool.push(string);
            }
        }
        if let Some(&EventContents { record, names, needs_keys, .. }) = contents {
            let is_name_in_title = record.symbol_key().is_some();
            let mut writer = Annotations { annotations, string_pool, is_name_in_title };
            if needs_keys {
                writer.write_keys(record);
            }
            fields::write_details(record, names, &mut writer);
        }
        encode_trace(trace, self.bytes);
    }

    fn write_descriptor(&mut self, existing_uuid: Option<TrackUuid>, track: TrackDescriptor) -> TrackUuid {
        self.sequence.last_track_uuid += 1;
        let uuid = existing_uuid.unwrap_or(self.sequence.last_track_uuid);
        self.write_packet(TracePacket {
            track_descriptor: Some(TrackDescriptor { uuid, ..track }),
            ..Default::default()
        });
        uuid
    }

    fn write_packet(&mut self, packet: TracePacket) {
        encode_trace(&Trace { packet }, self.bytes);
    }
}

/// Perfetto's timestamps are signed.
fn clamp_timestamp(time: Timestamp) -> u64 {
    time.0.min(i64::MAX as u64)
}

fn encode_trace(trace: &Trace, bytes: &mut Vec<u8>) {
    trace.encode(bytes).expect("a `Vec` has no capacity limit");
}

fn make_interned_name(iid: u64, name: &str) -> InternedName {
    InternedName { iid, name: name.into() }
}

struct Annotations<'a> {
    annotations: &'a mut Vec<DebugAnnotation>,
    string_pool: &'a mut Vec<String>,
    is_name_in_title: bool,
}

impl Annotations<'_> {
    fn write_keys(&mut self, record: &Record) {
        if let Some(name) = record.operation_name() {
            self.write_keyword(Field::Operation, name);
        }
        if let Some(pid) = record.pid() {
            self.write_unsigned(Field::Pid, pid.0.into());
        }
        if let Some(gpu) = record.gpu() {
            self.write_unsigned(Field::Gpu, gpu.0.into());
        }
    }

    #[inline]
    fn add_annotation(&mut self, field: Field, value: Value) {
        self.annotations.push(DebugAnnotation { name_iid: field as u64 + 1, value: Some(value) });
    }
}

impl FieldWriter for Annotations<'_> {
    fn write_unsigned(&mut self, field: Field, value: u64) {
        self.add_annotation(field, Value::Uint(value));
    }

    fn write_signed(&mut self, field: Field, value: i64) {
        self.add_annotation(field, Value::Int(value));
    }

    fn write_real(&mut self, field: Field, value: f64) {
        self.add_annotation(field, Value::Double(value));
    }

    fn write_bits(&mut self, field: Field, value: u64) {
        self.add_annotation(field, Value::Pointer(value));
    }

    fn write_keyword(&mut self, field: Field, value: &str) {
        let mut string = self.string_pool.pop().unwrap_or_default();
        value.clone_into(&mut string);
        self.add_annotation(field, Value::String(string));
    }

    fn write_text(&mut self, field: Field, value: &str) {
        if !(self.is_name_in_title && field == Field::Name) {
            self.write_keyword(field, value);
        }
    }
}
