//! Captures that a later release could write, assembled by hand from the documented format.

use rocscope_core::record::{Dropped, Loss, LossCause, Origin};
use rocscope_core::{Agent, BlobId, GpuId, Kinds, NodeId, PageSize, Pid, Properties, Record, Timestamp};
use rocscope_export::{Ending, Format, Header, Input, Item};

const DROPPED: Record = Record::Dropped(Dropped { time: Timestamp(5), pid: Pid(7), count: 3 });
const DROPPED_BODY: &[u8] = b"\x05\0\0\0\0\0\0\0\x07\0\0\0\x03\0\0\0\0\0\0\0";
const COMPLETE: (&str, &[u8]) = ("DONE", br#"{"ending":"complete"}"#);

#[derive(Debug, Default, PartialEq)]
struct Contents {
    header: Header,
    names: Vec<String>,
    records: Vec<Record>,
    blobs: Vec<(u64, Vec<u8>)>,
    endings: Vec<Ending>,
}

fn assemble_capture(blocks: &[(&str, &[u8])]) -> Vec<u8> {
    let mut capture = b"\x89RSCAP\r\n\x02\0\0\0".to_vec();
    for (kind, payload) in blocks {
        let prefix = [kind.as_bytes(), &(payload.len() as u32).to_le_bytes()].concat();
        let checksum = crc32fast::hash(&[&prefix[..], payload].concat());
        capture.extend([&prefix[..], &checksum.to_le_bytes(), payload].concat());
    }
    capture
}

fn frame_record(tag: u8, body: &[u8]) -> Vec<u8> {
    [&[0x80 | tag, body.len() as u8], body].concat()
}

fn create_loss(cause: LossCause) -> Record {
    Loss { origin: Origin::default(), cause }.into()
}

/// Returns the contents of `capture`, and its conversion to another capture.
fn convert_capture(capture: &[u8]) -> (Contents, Vec<u8>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, capture).unwrap();
    let mut input = Input::open(file.path(), PageSize::DEFAULT).unwrap();
    let (mut contents, mut converted) = (Contents::default(), Vec::new());
    let mut writer = Format::Capture.writer(&mut converted).unwrap();
    while let Some(item) = input.read().unwrap() {
        writer.write(item).unwrap();
        match item {
            Item::Begin(header) => contents.header = header.clone(),
            Item::Symbols(symbols) => contents.names.extend(symbols.values().map(|symbol| symbol.name.clone())),
            Item::Records(records) => contents.records.extend(records),
            Item::Blob { id, offset: 0, bytes } => contents.blobs.push((id.0, bytes.to_vec())),
            Item::Blob { id, offset, bytes } => {
                let (last_id, blob) = contents.blobs.last_mut().unwrap();
                assert_eq!((id, offset), (BlobId(*last_id), blob.len() as u64));
                blob.extend(bytes);
            }
            Item::End(ending) => contents.endings.push(ending),
            _ => {}
        }
    }
    writer.finish().unwrap();
    drop(writer);
    (contents, converted)
}

/// Also checks that a conversion keeps the contents, and counts nothing twice.
fn read_capture(blocks: &[(&str, &[u8])]) -> Contents {
    let (contents, converted) = convert_capture(&assemble_capture(blocks));
    assert_eq!(convert_capture(&converted).0, contents);
    contents
}

#[test]
fn unknown_kinds_fields_and_values_are_counted_and_the_rest_is_read() {
    let known = frame_record(5, DROPPED_BODY);
    let unknown_kind = frame_record(120, &[7; 200]);
    let unknown_field = frame_record(5, &[DROPPED_BODY, b"more"].concat());
    let unknown_cause = frame_record(13, b"\0\0\xc8\x09\0\0\0\0\0\0\0");
    let unknown_access = frame_record(7, &[&[0; 32][..], &[2, 0]].concat());
    let records = [&unknown_kind[..], &known, &unknown_field, &unknown_kind, &unknown_cause, &unknown_access, &known];
    let contents = read_capture(&[("HEAD", b"{}"), ("RECS", &records.concat()), COMPLETE]);
    let expected = [
        DROPPED,
        DROPPED,
        create_loss(LossCause::Unknown { code: 200, value: 9 }),
        DROPPED,
        create_loss(LossCause::UnknownRecords(3)),
        create_loss(LossCause::UnknownFields(1)),
    ];
    assert_eq!(contents.records, expected);
    assert_eq!(contents.endings, [Ending::Complete]);
}

#[test]
fn unknown_blocks_symbols_and_header_keys_are_counted() {
    let header = br#"{"host":"a","rank":3,"page_size":"huge","requested":["KFD_QUEUE","A_LATER_KIND"]}"#;
    let contents = read_capture(&[
        ("HEAD", header),
        ("SYMB", br#"[{"stream":1},{"name":"skipped","details":"stream"}]"#),
        ("SYMB", br#"[{"label":1},{"name":"kept","details":"label"}]"#),
        ("NEWS", b"anything"),
        COMPLETE,
    ]);
    assert_eq!(
        contents.header,
        Header { host: Some("a".into()), requested: Some(Kinds::EVICTION), ..Header::default() }
    );
    assert_eq!(contents.names, ["kept"]);
    assert_eq!(contents.records, [LossCause::UnknownRecords(2), LossCause::UnknownFields(1)].map(create_loss));
}

#[test]
fn an_unknown_part_of_an_agent_or_an_unknown_agent_is_counted_and_the_other_agents_are_kept() {
    let gpu = Agent::gpu(NodeId(1), GpuId(9), Properties::NONE);
    let known = serde_json::to_value(gpu).unwrap();
    for (key, value, expected_count) in [("kind", "npu", 1), ("vendor", "later", 2)] {
        let mut later = known.clone();
        later[key] = value.into();
        let header = serde_json::json!({ "agents": [known, later] }).to_string();
        let contents = read_capture(&[("HEAD", header.as_bytes()), COMPLETE]);
        assert_eq!(contents.header.agents, vec![gpu; expected_count]);
        assert_eq!(contents.records, [create_loss(LossCause::UnknownFields(1))]);
    }
}

#[test]
fn a_cut_capture_still_counts_its_unknown_records() {
    let records = frame_record(120, b"");
    let offset = assemble_capture(&[("HEAD", b"{}"), ("RECS", &records)]).len() as u64;
    let contents = read_capture(&[("HEAD", b"{}"), ("RECS", &records)]);
    assert_eq!(contents.records, [create_loss(LossCause::UnknownRecords(1))]);
    assert_eq!(contents.endings, [Ending::Cut { offset }]);
}

#[test]
fn blobs_of_any_size_survive_a_conversion() {
    let data = Vec::from_iter((0..300_000u32).map(|index| (index % 251) as u8));
    let large = [&4u64.to_le_bytes()[..], &[0; 8], &data].concat();
    let empty = [&5u64.to_le_bytes()[..], &[0; 8]].concat();
    let contents = read_capture(&[("HEAD", b"{}"), ("BLOB", &large), ("BLOB", &empty), COMPLETE]);
    assert_eq!(contents.blobs, [(4, data), (5, Vec::new())]);
}
