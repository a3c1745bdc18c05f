//! The databases that rocscope writes.

use rocscope_core::record::*;
use rocscope_core::{CorrelationId, DispatchId, GpuId, Kind, Kinds, NodeId, PageSize, Timestamp};
use rocscope_export::rocpd::{Payload, QueueData};
use rocscope_export::{Ending, Error, Format, Header, Input, Item, Output, Sink};
use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::NamedTempFile;

use crate::samples::{
    Recording, SPECIAL_NAMES, assert_same_recordings, collect_recordings, get_sample_call, make_fault, make_migration,
    make_named_recording, make_random_recording, make_sample_recording, read_recordings, write_recordings,
};

pub(crate) struct Database {
    pub(crate) file: NamedTempFile,
    pub(crate) db: Connection,
}

impl Database {
    pub(crate) fn create(recordings: &[Recording]) -> Self {
        let file = NamedTempFile::new().unwrap();
        write_recordings(&mut Output::create_with_format(file.path(), Format::Rocpd).unwrap(), recordings);
        let database = Self { db: Connection::open(file.path()).unwrap(), file };
        assert_eq!(database.query_rows("PRAGMA integrity_check"), ["ok"]);
        assert_eq!(database.query_rows("PRAGMA foreign_key_check"), [""; 0]);
        database
    }

    /// Returns each row of `sql`, with `|` between its cells.
    pub(crate) fn query_rows(&self, sql: &str) -> Vec<String> {
        let mut select = self.db.prepare(sql).unwrap();
        let column_count = select.column_count();
        let format_cell = |value| match value {
            Value::Text(text) => text,
            Value::Integer(number) => number.to_string(),
            Value::Real(number) => number.to_string(),
            _ => String::new(),
        };
        let rows = select.query_map([], |row| {
            Ok((0..column_count).map(|column| format_cell(row.get_unwrap(column))).collect::<Vec<_>>())
        });
        rows.unwrap().map(|row| row.unwrap().join("|")).collect()
    }

    pub(crate) fn read_recordings(&self) -> Result<Vec<Recording>, Error> {
        collect_recordings(Input::open(self.file.path(), PageSize::DEFAULT)?)
    }
}

fn assert_round_trip(recordings: &[Recording]) {
    assert_same_recordings(&Database::create(recordings).read_recordings().unwrap(), recordings);
}

#[test]
fn each_kfd_kind_has_amds_three_rows() {
    let rows = Database::create(&[make_sample_recording()]).query_rows(
        "SELECT category, r.name, r.pid, tid, start, duration, stack_id + parent_stack_id + corr_id,
            pmc_id - 0x7000000000000000, value, r.extdata
         FROM regions r JOIN rocpd_pmc_event USING (event_id) JOIN rocpd_info_pmc i ON i.id = pmc_id
         WHERE i.name = category AND i.symbol = category GROUP BY pmc_id HAVING r.id = min(r.id)",
    );
    let range = r#""start_address":139637976727552,"end_address":139637978824704"#;
    let migration_data = format!(r#"{range},"src_agent_id":0,"dst_agent_id":2,"preferred_agent_id":3,"error_code":0"#);
    let (fault_data, agent) = (r#""agent_id":2,"address":139637976727552"#, r#""agent_id":2"#);
    let expected = [
        ("EVENT_PAGE_MIGRATE", "_PAGEFAULT_GPU", 1100, 0, 2u64 << 20, &migration_data[..]),
        ("EVENT_PAGE_FAULT", "_START_WRITE_FAULT", 1000, 0, 139637976727552, fault_data),
        ("EVENT_QUEUE", "_EVICT_TTM", 3000, 0, 1, agent),
        ("EVENT_UNMAP_FROM_GPU", "_UNMAP_FROM_CPU", 2000, 0, 2 << 20, &format!("{agent},{range}")),
        ("EVENT_DROPPED_EVENTS", "", 4000, 0, 12, r#""count":12"#),
        ("PAGE_MIGRATE", "_PAGEFAULT_GPU", 1100, 500, 2 << 20, &migration_data),
        ("PAGE_FAULT", "_WRITE_FAULT_MIGRATED", 1000, 800, 139637976727552, fault_data),
        ("QUEUE", "_EVICT_TTM", 3000, 900, 1, agent),
    ];
    assert_eq!(rows.len(), 8);
    for (n, (row, (kind, operation, start, duration, value, data))) in rows.iter().zip(expected).enumerate() {
        let json = format!(r#"{{"kfd":{{"record":{{"index":{},"data":{{{data}}}}}}}}}"#, n + 1);
        let names = format!("KFD_{kind}|ROCPROFILER_KFD_{kind}{operation}");
        assert_eq!(*row, format!("{names}|4242|4242|{start}|{duration}|0|{n}|{value}|{json}"));
        let payload: Payload = serde_json::from_str(&json).unwrap();
        assert_eq!((payload.kind().name(), serde_json::to_string(&payload).unwrap()), (&*format!("KFD_{kind}"), json));
    }
}

#[test]
fn a_payload_accepts_an_unknown_agent_and_rejects_missing_keys() {
    let parse_payload =
        |record: &str| serde_json::from_str::<Payload>(&format!(r#"{{"kfd": {{"record": {record}}}}}"#));
    let make_eviction = |agent_id| Payload::Eviction(QueueData { agent_id });
    assert_eq!(parse_payload(r#"{"data": {"agent_id": 3}, "index": 8}"#).unwrap(), make_eviction(Some(NodeId(3))));
    assert_eq!(parse_payload(r#"{"index": 8, "data": {"agent_id": -1}}"#).unwrap(), make_eviction(None));
    assert_eq!(parse_payload(r#"{"index": 8, "data": {}}"#).unwrap(), make_eviction(None));
    assert!(parse_payload(r#"{"index": 7, "data": {}}"#).unwrap_err().to_string().contains("address"));
    assert!(parse_payload(r#"{"index": 9, "data": {}}"#).is_err());
}

#[test]
fn the_views_show_every_record() {
    let recording = make_sample_recording();
    let database = Database::create(std::slice::from_ref(&recording));
    let count_records =
        |kinds: Kinds| recording.records.iter().filter(|record| kinds.has(record.kind())).count().to_string();
    let kfd = Kinds::EVENTS | Kinds::SPANS | Kinds::HEALTH | Kinds::DROPPED;
    assert_eq!(database.query_rows("SELECT count(*) FROM regions WHERE category GLOB 'KFD_*'"), [count_records(kfd)]);
    assert_eq!(
        database.query_rows("SELECT count(*) FROM samples WHERE category != 'COUNTER'"),
        [count_records(Kinds::GAPS - kfd)]
    );
    assert_eq!(
        database.query_rows("SELECT category, name, tid, duration, stack_id, parent_stack_id, corr_id, extdata FROM regions WHERE stack_id"),
        [
            "HIP_RUNTIME_API|hipLaunchKernel|4243|100|2|1|77|{}",
            r#"MARKER_CORE_RANGE_API|roctxThreadRangeA|4243|1000|1|0|77|{"message":"step 1"}"#
        ]
    );
    assert_eq!(
        database.query_rows("SELECT type, name, value FROM region_args"),
        ["const void*|function|0x1000", "size_t|shared|0x200"]
    );
    assert_eq!(
        database.query_rows(
            "SELECT name, agent_abs_index, queue, stream, duration, grid_y, lds_size, vgpr_count, stack_id FROM kernels"
        ),
        ["saxpy(float, float*)|2|Queue 1|Default Stream|600|2|512|8|2"]
    );
    assert_eq!(
        database.query_rows("SELECT dispatch_id, counter_name, block, value FROM counters_collection"),
        ["1|SQ_WAVES|SQ|32"]
    );
    assert_eq!(database.query_rows("SELECT * FROM top_kernels"), ["saxpy(float, float*)|1|0.6|0.6|100"]);
    assert_eq!(database.query_rows("SELECT hostname, pid, command FROM processes"), ["node1|4242|./saxpy -n 4"]);
    let views = database.query_rows("SELECT name FROM sqlite_schema WHERE type = 'view'");
    assert_eq!(views.len(), 20 + 18 + 3);
    for view in views {
        database.query_rows(&format!("SELECT * FROM {view}"));
    }
}

#[test]
fn the_tables_have_amds_columns_and_metadata() {
    let database = Database::create(&[]);
    let [guid] = &database.query_rows("SELECT value FROM rocpd_metadata WHERE tag = 'guid'")[..] else { panic!() };
    let suffix = format!("_{}", guid.replace('-', "_"));
    assert_eq!((guid.len(), &guid[14..15]), (36, "7"));
    assert_eq!(
        database.query_rows("SELECT value FROM rocpd_metadata WHERE tag GLOB 'schema_version*' OR tag = 'uuid'"),
        ["3.0.0", "3", "0", "0", &suffix]
    );
    let list_columns = |table| {
        database
            .query_rows(&format!(
                "SELECT name || iif(\"notnull\", '*', '') FROM pragma_table_info('rocpd_{table}{suffix}')"
            ))
            .join(" ")
    };
    assert_eq!(list_columns("region"), "id* guid* nid* pid* tid* start* end* name_id* event_id extdata*");
    assert_eq!(list_columns("pmc_event"), "id* guid* event_id pmc_id* value extdata");
    assert_eq!(
        list_columns("event"),
        "id* guid* category_id stack_id parent_stack_id correlation_id call_stack* line_info* extdata*"
    );
    assert_eq!(
        database.query_rows("SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name GLOB 'rocpd_*'"),
        ["20"]
    );
    assert_eq!(
        database.query_rows("SELECT count(*) FROM rocpd_info_pmc WHERE block = 'KFD' AND agent_id IS NULL"),
        ["8"]
    );
}

#[test]
fn recordings_round_trip_with_or_without_agents() {
    let no_agents =
        Recording { header: Header::default(), ending: Ending::Cut { offset: 7 }, ..make_sample_recording() };
    assert_round_trip(&[make_sample_recording(), no_agents, Recording::default()]);
}

#[test]
fn an_unknown_agent_is_omitted_from_the_payload() {
    let database = Database::create(&[Recording::from_records([Fault { gpu: GpuId(99), ..make_fault(1, 2) }])]);
    assert_eq!(
        database.query_rows("SELECT extdata -> '$.kfd.record.data' FROM regions"),
        [r#"{"address":139637976727552}"#]
    );
}

#[test]
fn unknown_triggers_and_extreme_numbers_round_trip() {
    let unknown_trigger =
        Migration { trigger: MigrationTrigger(77), error: None, to: Location::Gpu(GpuId(0)), ..make_migration(9, 3) };
    let mut recording =
        Recording::from_records([Record::from(unknown_trigger), make_fault(u64::MAX - 1, u64::MAX).into()]);
    for record in make_sample_recording().records {
        recording.records.push(match record {
            Record::MigrationEvent(event) => MigrationEvent { trigger: MigrationTrigger(4), ..event }.into(),
            Record::QueueEvent(event) => QueueEvent { phase: QueuePhase::Evicted(EvictionTrigger(6)), ..event }.into(),
            Record::Eviction(eviction) => Eviction { trigger: EvictionTrigger(7), ..eviction }.into(),
            Record::Unmap(unmap) => Unmap { trigger: UnmapTrigger(3), ..unmap }.into(),
            Record::Dropped(dropped) => Dropped { count: u64::MAX, ..dropped }.into(),
            Record::Call(call) => Call { end: call.start, result: None, ..call }.into(),
            Record::Range(range) => Range { end: range.start, style: RangeStyle::Mark, ..range }.into(),
            other => other,
        });
    }
    assert_round_trip(&[recording]);
}

#[test]
fn many_records_keep_their_order() {
    let make_loss = |n| Loss { origin: Origin { time: Some(Timestamp(n)), gpu: None }, cause: LossCause::Discarded(n) };
    let records = (0..1500).flat_map(|n| [Record::from(make_fault(n, 5000 - n)), make_loss(n).into()]);
    assert_round_trip(&[Recording::from_records(records)]);
}

#[test]
fn counters_are_stored_before_or_without_their_dispatch() {
    let mut recording = make_sample_recording();
    recording.records.reverse();
    assert_eq!(
        Database::create(&[recording.clone()]).query_rows("SELECT value, stack_id FROM counters_collection"),
        ["32|2"]
    );
    assert_round_trip(std::slice::from_ref(&recording));
    recording.records.retain(|record| record.kind() == Kind::Counter);
    assert_round_trip(&[recording]);
}

#[test]
fn special_characters_in_names_stay_text() {
    let recordings = SPECIAL_NAMES.map(make_named_recording);
    assert_round_trip(&recordings);
    let database = Database::create(&recordings);
    assert_eq!(database.query_rows("SELECT hostname FROM rocpd_info_node"), SPECIAL_NAMES);
    assert_eq!(database.query_rows("SELECT count(DISTINCT nid), count(*) FROM kernels"), ["7|7"]);
}

#[test]
fn a_database_is_read_from_a_stream() {
    let database = Database::create(&[make_sample_recording()]);
    assert_eq!(
        read_recordings(&std::fs::read(database.file.path()).unwrap()).unwrap(),
        database.read_recordings().unwrap()
    );
}

#[test]
fn records_need_a_header() {
    let directory = tempfile::tempdir().unwrap();
    let mut output = Output::create(directory.path().join("a.db")).unwrap();
    assert_eq!(output.write(Item::Records(&[])).unwrap_err().kind(), rocscope_core::ErrorKind::InvalidArgument);
    assert!(output.finish().is_err() && output.finish().is_err());
}

#[test]
fn a_database_holds_more_recordings_than_a_compound_select_has_terms() {
    let make_recording = |n| Recording { records: vec![make_fault(n, n + 1).into()], ..Recording::default() };
    let recordings: Vec<_> = (1..=501).map(make_recording).collect();
    let file = NamedTempFile::new().unwrap();
    write_recordings(&mut Output::create_with_format(file.path(), Format::Rocpd).unwrap(), &recordings);
    let database = Database { db: Connection::open(file.path()).unwrap(), file };
    assert_eq!(database.query_rows("SELECT count(DISTINCT guid), sum(start) FROM rocpd_region"), ["501|125751"]);
    assert_eq!(
        database.query_rows("SELECT count(*), sum(seq) FROM sqlite_sequence WHERE name GLOB '*_region_*'"),
        ["501|501"]
    );
}

#[test]
fn leading_records_without_a_timestamp_get_the_first_timestamp() {
    let log = read_recordings(b"noise\n9 5000 -42 b3a7 1\n").unwrap();
    assert_eq!(
        Database::create(&log).query_rows("SELECT timestamp FROM samples WHERE name = 'MALFORMED_LINE'"),
        ["5000"]
    );
    assert_round_trip(&log);
    assert_round_trip(&[Recording { records: log[0].records[..1].into(), ..Recording::default() }]);
}

#[test]
fn random_records_round_trip() {
    assert_round_trip(&[make_random_recording(3000)]);
}

#[test]
fn counters_are_joined_to_a_dispatch_at_any_distance() {
    let mut dispatches = Vec::new();
    let mut counters = Vec::new();
    for record in make_sample_recording().records {
        for id in (1..=9000).map(DispatchId) {
            match record {
                Record::Dispatch(dispatch) => dispatches.push(Record::from(Dispatch { id, ..dispatch })),
                Record::Counter(value @ CounterValue { instance: 1, .. }) => {
                    counters.push(CounterValue { dispatch: Some(id), ..value }.into());
                }
                _ => break,
            }
        }
    }
    for records in [[&dispatches[..], &counters].concat(), [&counters[..], &dispatches].concat()] {
        let recordings = [Recording::from_records(records)];
        let database = Database::create(&recordings);
        let sql = "SELECT count(DISTINCT dispatch_id), sum(value) FROM rocpd_pmc_event JOIN rocpd_kernel_dispatch USING (event_id)";
        assert_eq!(database.query_rows(sql), ["9000|108000"]);
        assert_same_recordings(&database.read_recordings().unwrap(), &recordings);
    }
}

#[test]
fn arguments_round_trip_at_any_distance_from_their_call() {
    let call = get_sample_call();
    let make_arguments = |id, last_value| {
        Record::from(Arguments { call: CorrelationId(id), values: [id, 0, 0, 0, 0, 0, 0, 0, 0, last_value] })
    };
    let make_call = |id, operation| {
        Record::from(Call { correlation: Correlation { id: CorrelationId(id), external: 0 }, operation, ..call })
    };
    let interleaved = [make_arguments(1, 0), make_arguments(2, 0), make_call(1, 3), make_call(2, 3)];
    let more_values_than_parameters = [make_arguments(3, 9), make_call(3, 3)];
    let without_symbol = [make_arguments(4, 0), make_call(4, 99)];
    let without_call = [make_arguments(5, 0)];
    let recording = Recording::from_records(
        [&interleaved[..], &more_values_than_parameters, &without_symbol, &without_call].concat(),
    );
    assert_eq!(
        Database::create(std::slice::from_ref(&recording))
            .query_rows("SELECT name, value FROM region_args WHERE value != '0x0'"),
        ["function|0x1", "function|0x2", "function|0x3", "arg0|0x4"]
    );
    let distant = (1..=9000).map(|id| make_arguments(id, 0)).chain((1..=9000).map(|id| make_call(id, 3)));
    assert_round_trip(&[recording, Recording::from_records(distant)]);
}
