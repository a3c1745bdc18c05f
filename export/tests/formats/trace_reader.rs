//! Decodes a Perfetto trace with a general protobuf library and its own message definitions.

use std::collections::{BTreeMap, HashMap};

use prost::Message;

#[derive(Message)]
struct Trace {
    #[prost(message, repeated, tag = "1")]
    packets: Vec<Packet>,
}

#[derive(Message)]
struct Packet {
    #[prost(uint64, tag = "8")]
    timestamp: u64,
    #[prost(message, tag = "11")]
    event: Option<TrackEvent>,
    #[prost(message, tag = "12")]
    interned_data: Option<InternedData>,
    #[prost(message, tag = "60")]
    track: Option<TrackDescriptor>,
}

#[derive(Message)]
struct TrackEvent {
    #[prost(uint64, tag = "3")]
    category_id: u64,
    #[prost(message, repeated, tag = "4")]
    annotations: Vec<Annotation>,
    #[prost(uint64, tag = "9")]
    event_type: u64,
    #[prost(uint64, tag = "10")]
    name_id: u64,
    #[prost(uint64, tag = "11")]
    track_uuid: u64,
    #[prost(double, optional, tag = "44")]
    counter_value: Option<f64>,
}

#[derive(Message)]
struct Annotation {
    #[prost(uint64, tag = "1")]
    name_id: u64,
    #[prost(uint64, optional, tag = "3")]
    unsigned: Option<u64>,
    #[prost(int64, optional, tag = "4")]
    signed: Option<i64>,
    #[prost(double, optional, tag = "5")]
    real: Option<f64>,
    #[prost(string, optional, tag = "6")]
    text: Option<String>,
    #[prost(uint64, optional, tag = "7")]
    pointer: Option<u64>,
}

#[derive(Message)]
struct InternedData {
    #[prost(message, repeated, tag = "1")]
    categories: Vec<InternedName>,
    #[prost(message, repeated, tag = "2")]
    event_names: Vec<InternedName>,
    #[prost(message, repeated, tag = "3")]
    annotation_names: Vec<InternedName>,
}

#[derive(Message)]
struct InternedName {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(string, tag = "2")]
    text: String,
}

#[derive(Message)]
struct TrackDescriptor {
    #[prost(uint64, tag = "1")]
    uuid: u64,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(message, tag = "3")]
    process: Option<ProcessDescriptor>,
    #[prost(message, tag = "4")]
    thread: Option<ProcessDescriptor>,
    #[prost(uint64, tag = "5")]
    parent_uuid: u64,
}

/// It also decodes the pid of a `ThreadDescriptor`, which has the same field number.
#[derive(Message)]
struct ProcessDescriptor {
    #[prost(uint32, tag = "1")]
    pid: u32,
    #[prost(string, tag = "6")]
    name: String,
}

/// A slice, an instant event or a counter value.
#[derive(Debug)]
pub(crate) struct Event {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) name: String,
    pub(crate) category: String,
    pub(crate) track_name: String,
    /// The pid and the name of the track's process.
    pub(crate) process: Option<(u32, String)>,
    pub(crate) annotations: BTreeMap<String, String>,
    pub(crate) counter_value: Option<f64>,
}

/// Returns the events in the order of their start, end and name. Like Perfetto, it keeps a stack of slices per track.
pub(crate) fn decode_trace(bytes: &[u8]) -> Vec<Event> {
    let mut packets = Trace::decode(bytes).unwrap().packets;
    let mut names: [HashMap<u64, String>; 3] = Default::default();
    let mut tracks = HashMap::new();
    let mut process_names = HashMap::new();
    for packet in &mut packets {
        let InternedData { categories, event_names, annotation_names } =
            packet.interned_data.take().unwrap_or_default();
        for (map, list) in names.iter_mut().zip([categories, event_names, annotation_names]) {
            map.extend(list.into_iter().map(|name| (name.id, name.text)));
        }
        if let Some(track) = packet.track.take() {
            if let Some(process) = &track.process {
                process_names.insert(process.pid, process.name.clone());
            }
            tracks.insert(track.uuid, track);
        }
    }
    let [categories, event_names, annotation_names] = names;
    let format_annotation = |annotation: Annotation| {
        let Annotation { name_id, unsigned, signed, real, text, pointer } = annotation;
        let integer = unsigned.or(pointer).map(i128::from).or(signed.map(i128::from));
        let number = integer.map(|number| number.to_string()).or(real.map(|number| number.to_string()));
        (annotation_names[&name_id].clone(), number.or(text).unwrap())
    };

    packets.sort_by_key(|packet| packet.timestamp);
    let mut stacks = HashMap::<_, Vec<_>>::new();
    let mut events = Vec::new();
    for Packet { timestamp, event, .. } in packets {
        let Some(event) = event else { continue };
        let stack = stacks.entry(event.track_uuid).or_default();
        let (start, event) = match event.event_type {
            1 => {
                stack.push((timestamp, event));
                continue;
            }
            2 => stack.pop().unwrap(),
            _ => (timestamp, event),
        };
        let track = &tracks[&event.track_uuid];
        let parent = &tracks[&track.parent_uuid];
        let pid = parent.process.as_ref().or(parent.thread.as_ref()).map(|descriptor| descriptor.pid);
        events.push(Event {
            start,
            end: timestamp,
            name: event_names.get(&event.name_id).cloned().unwrap_or_default(),
            category: categories.get(&event.category_id).cloned().unwrap_or_default(),
            track_name: track.name.clone(),
            process: pid.map(|pid| (pid, process_names[&pid].clone())),
            annotations: event.annotations.into_iter().map(format_annotation).collect(),
            counter_value: event.counter_value,
        });
    }
    assert!(stacks.values().all(Vec::is_empty), "a slice has no end");
    events.sort_by_key(|event| (event.start, event.end, event.name.clone()));
    events
}
