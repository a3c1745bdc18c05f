//! Databases as other programs write them.

use rocscope_core::record::*;
use rocscope_core::{Address, GpuId, Kind, PageSize, Pid, Record, Timestamp};
use rocscope_export::{Error, Input};

use crate::rocpd::Database;
use crate::samples::{GPU, Recording, make_sample_recording, read_recordings};

/// Runs `sql` on the tables, replacing each `{}` that precedes a space with their suffix.
fn modify_tables(database: &Database, sql: &str) {
    let suffix = database.query_rows("SELECT value FROM rocpd_metadata WHERE tag = 'uuid'").remove(0);
    database.db.execute_batch(&format!("PRAGMA foreign_keys = OFF; {}", sql.replace("{} ", &(suffix + " ")))).unwrap();
}

/// Creates a database of the sample's runtime records without rocscope's extensions, and appends `regions` as rocprofv3
/// appends its KFD rows. Each is a category, a name, an end time and a payload.
fn create_rocprofv3_database(regions: &[(&str, &str, u64, &str)]) -> Database {
    let runtime = make_sample_recording().records.into_iter().filter(|record| record.symbol_key().is_some());
    let database = Database::create(&[Recording::from_records(runtime)]);
    modify_tables(
        &database,
        "DELETE FROM rocpd_metadata{} WHERE tag NOT IN ('schema_version', 'uuid', 'guid');
         UPDATE rocpd_metadata{} SET value = '3' WHERE tag = 'schema_version';
         UPDATE rocpd_region{} SET extdata = '{}'; UPDATE rocpd_pmc_event{} SET extdata = '{}';
         UPDATE rocpd_string{} SET string = 'HIP_RUNTIME_API_EXT' WHERE string = 'HIP_RUNTIME_API';
         UPDATE rocpd_string{} SET string = 'amd_smi' WHERE string = 'COUNTER'",
    );
    for (category, name, end, record) in regions {
        let select_string_id = |text| format!("(SELECT id FROM rocpd_string WHERE string = '{text}')");
        let (category_id, name_id, start) = (select_string_id(category), select_string_id(name), end - 10);
        let sql = format!(
            "INSERT OR IGNORE INTO rocpd_string{{}} (string) VALUES ('{category}'), ('{name}');
             INSERT INTO rocpd_event{{}} (category_id, extdata) VALUES ({category_id}, '{{\"kfd\":{{\"record\":{record}}}}}');
             INSERT INTO rocpd_region{{}} (nid, pid, tid, start, end, name_id, event_id)
             VALUES (1, 4242, 900001, {start}, {end}, {name_id}, last_insert_rowid())"
        );
        modify_tables(&database, &sql);
    }
    database
}

#[test]
fn kfd_rows_of_rocprofv3_are_merged_by_timestamp() {
    let fault = r#"{"index":7,"data":{"agent_id":2,"address":8192}}"#;
    let migration =
        r#"{"index":6,"data":{"start_address":0,"end_address":4096,"src_agent_id":3,"dst_agent_id":0,"error_code":0}}"#;
    let database = create_rocprofv3_database(&[
        ("KFD_PAGE_FAULT", "ROCPROFILER_KFD_PAGE_FAULT_READ_FAULT_UPDATED", 6500, fault),
        ("KFD_PAGE_MIGRATE", "ROCPROFILER_KFD_PAGE_MIGRATE_PAGEFAULT_CPU", 7500, migration),
        ("RCCL_API", "ncclAllReduce", 7600, "0"),
    ]);
    let Recording { header, records, .. } = database.read_recordings().unwrap().remove(0);
    assert_eq!((header.host.as_deref(), header.traced, header.detects_loss), (Some("node1"), Some(Pid(4242)), false));
    assert_eq!(header.agent(GPU).unwrap().arch().unwrap().to_string(), "gfx942");

    use Kind::{Counter, Dispatch, HipCall};
    let expected_kinds =
        [HipCall, Kind::Fault, Dispatch, Counter, Counter, Kind::Range, Kind::Migration, Counter, Kind::Loss];
    assert_eq!(records.iter().map(Record::kind).collect::<Vec<_>>(), expected_kinds);
    let (start, end, access, resolution) = (Timestamp(6490), Timestamp(6500), Access::Read, Resolution::Updated);
    assert_eq!(
        records[1],
        Fault { start, end, pid: Pid(900001), gpu: GPU, address: Address(8192), access, resolution }.into()
    );
    assert!(matches!(records[4], Record::Counter(CounterValue { instance: 1, value: 12.0, dispatch: Some(_), .. })));
    let Record::Migration(Migration { from, to, prefetch, trigger, range, .. }) = records[6] else { panic!() };
    assert_eq!((from, to, prefetch), (Location::Gpu(GpuId(7)), Location::System, Location::Unset));
    assert_eq!((trigger, range.bytes()), (MigrationTrigger::CPU_FAULT, 4096));
    assert_eq!(records[8], make_unread_rows(1));
}

fn make_unread_rows(row_count: u64) -> Record {
    Loss { origin: Origin::default(), cause: LossCause::UnreadRows(row_count) }.into()
}

#[test]
fn unsupported_regions_are_counted_as_a_loss() {
    let mut expected = create_rocprofv3_database(&[]).read_recordings().unwrap();
    assert!(expected[0].records.iter().all(|record| record.kind() != Kind::Loss));
    expected[0].records.push(make_unread_rows(5));
    let database = create_rocprofv3_database(&[
        ("rocm_kfd_page_fault", "fault", 20, "0"),
        ("KFD_PAGE_FAULT", "invalid JSON", 20, "[]"),
        ("KFD_PAGE_FAULT", "unknown operation", 20, r#"{"index":7,"data":{"address":0}}"#),
        ("KFD_PAGE_FAULT", "unknown index", 20, r#"{"index":9,"data":{}}"#),
        ("KFD_VM_FAULT", "a category of rocscope", 20, "0"),
    ]);
    assert_eq!(database.read_recordings().unwrap(), expected);
}

#[test]
fn unsupported_rows_of_each_table_are_a_loss_that_survives_conversion() {
    let insertions = [
        (
            1000,
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
             INSERT INTO rocpd_memory_copy{} (nid, pid, start, end, name_id, size) SELECT 1, 4242, i, i + 1, 1, 64 FROM n",
        ),
        (1, "INSERT INTO rocpd_memory_allocate{} (nid, pid, start, end, size) VALUES (1, 4242, 1, 2, 64)"),
        (1, "INSERT INTO rocpd_region{} (nid, pid, tid, start, end, name_id) VALUES (1, 4242, 4242, 1, 2, 1)"),
        (2, "INSERT INTO rocpd_sample{} (track_id, timestamp) VALUES (1, 5), (1, 6)"),
        (1, "INSERT INTO rocpd_arg{} (event_id, position, type, name, value) VALUES (1, 0, 'dim3', 'grid', '{x=1}')"),
        (
            1,
            "INSERT INTO rocpd_info_pmc{} (id, nid, pid, agent_id, name, symbol) VALUES (50, 1, 4242, 0, 'cpu', 'cpu');
             INSERT INTO rocpd_pmc_event{} (pmc_id, value) VALUES (50, 1)",
        ),
        (3, "CREATE TABLE rocpd_graph_launch{} (id); INSERT INTO rocpd_graph_launch{} VALUES (1), (2), (3)"),
    ];
    for (row_count, sql) in insertions {
        for database in [create_rocprofv3_database(&[]), Database::create(&[make_sample_recording()])] {
            let mut expected = database.read_recordings().unwrap();
            expected[0].records.push(make_unread_rows(row_count));
            modify_tables(&database, sql);
            assert_eq!(database.read_recordings().unwrap(), expected, "{sql}");
            assert_eq!(Database::create(&expected).read_recordings().unwrap(), expected, "{sql}");
        }
    }
}

#[test]
fn a_record_of_an_unknown_kind_is_counted_as_a_loss() {
    let database = Database::create(&[Recording::from_records([make_sample_recording().records[0]])]);
    modify_tables(&database, "UPDATE rocpd_event{} SET extdata = json_set(extdata, '$.rocscope.packed', 'f00100')");
    assert_eq!(database.read_recordings().unwrap()[0].records, [make_unread_rows(1)]);
}

#[test]
fn unknown_fields_of_a_record_are_counted_as_a_loss() {
    let loss = Record::from(Loss { origin: Origin::default(), cause: LossCause::UntracedKernels });
    let database = Database::create(&[Recording::from_records([loss])]);
    // The tag of a loss, its length plus one, the origin, the cause and its value, and one more byte.
    let packed = concat!("8d", "0c", "0000", "03", "0000000000000000", "ff");
    modify_tables(
        &database,
        &format!("UPDATE rocpd_event{{}} SET extdata = json_set(extdata, '$.rocscope.packed', '{packed}')"),
    );
    let unknown_fields = Loss { origin: Origin::default(), cause: LossCause::UnknownFields(1) };
    assert_eq!(database.read_recordings().unwrap()[0].records, [loss, unknown_fields.into()]);
}

#[test]
fn an_unknown_ending_and_an_unknown_header_key_are_counted_as_losses() {
    let database = Database::create(&[Recording::from_records([Record::EMPTY; 0])]);
    modify_tables(
        &database,
        r#"UPDATE rocpd_metadata{} SET value = '{"ending":"killed"}' WHERE tag = 'rocscope_ending';
           UPDATE rocpd_metadata{} SET value = json_set(value, '$.rank', 3) WHERE tag = 'rocscope_header'"#,
    );
    let unknown_fields = Loss { origin: Origin::default(), cause: LossCause::UnknownFields(1) };
    assert_eq!(database.read_recordings().unwrap()[0].records, [make_unread_rows(1), unknown_fields.into()]);
}

#[test]
fn a_newer_schema_is_refused() {
    let database = create_rocprofv3_database(&[]);
    modify_tables(&database, "UPDATE rocpd_metadata{} SET value = '4.1.0' WHERE tag = 'schema_version'");
    let Err(Error::File { error, .. }) = database.read_recordings() else { panic!("expected an error with a path") };
    assert!(matches!(*error, Error::NewerVersion { found: 4, supported: 3, .. }));
}

#[test]
fn another_kind_of_database_is_an_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    rusqlite::Connection::open(file.path()).unwrap().execute_batch("CREATE TABLE contacts (name)").unwrap();
    assert!(Input::open(file.path(), PageSize::DEFAULT).unwrap_err().to_string().contains("tables of rocpd"));
}

#[test]
fn a_view_with_the_name_of_a_table_is_not_executed() {
    let database = create_rocprofv3_database(&[]);
    let infinite_query = "WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n) SELECT * FROM n";
    modify_tables(
        &database,
        &format!("DROP TABLE rocpd_region{{}} ; CREATE VIEW rocpd_region{{}} AS {infinite_query}"),
    );
    assert!(database.read_recordings().unwrap_err().to_string().contains("no rocpd_region"));
}

#[test]
fn a_truncated_database_is_an_error() {
    let bytes = std::fs::read(create_rocprofv3_database(&[]).file.path()).unwrap();
    for len in [16, 100, bytes.len() / 2, bytes.len() - 20_000] {
        assert!(read_recordings(&bytes[..len]).is_err(), "{len}");
    }
}
