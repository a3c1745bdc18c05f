//! The rocpd baseline: one prepared insert for each row, in one transaction, with foreign keys on.

use std::path::Path;
use std::time::{Duration, Instant};

use rocscope_core::record::{Location, Migration, MigrationEvent, Unmap};
use rocscope_core::{AddressRange, NodeId, Record};
use rocscope_export::rocpd::{FaultData, MigrationData, Payload, QueueData, UnmapData};
use rocscope_export::{Item, Sink};
use rusqlite::{Connection, params};

use crate::workload::{self, Workload};

pub(crate) fn measure_write(path: &Path, workload: Workload) -> anyhow::Result<Duration> {
    // A short recording supplies the tables, and the rows that the others refer to.
    let mut writer = rocscope_export::Output::create(path)?;
    writer.write(Item::Begin(&workload::make_header()))?;
    Workload::Driver(1000).generate_batches(|records| writer.write(Item::Records(records)).unwrap());
    writer.finish()?;

    let db = Connection::open(path)?;
    db.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON; BEGIN")?;
    let select_ids = "SELECT value, (SELECT id FROM rocpd_info_node) FROM rocpd_metadata WHERE tag = 'uuid'";
    let (suffix, nid): (String, i64) = db.query_row(select_ids, [], |row| row.try_into())?;
    let prepare_insert = |table, columns: &str| {
        let placeholders = vec!["?"; columns.split(',').count()].join(",");
        db.prepare(&format!("INSERT INTO rocpd_{table}{suffix} ({columns}) VALUES ({placeholders})"))
    };
    let mut event = prepare_insert("event", "category_id, stack_id, parent_stack_id, correlation_id, extdata")?;
    let mut region = prepare_insert("region", "nid, pid, tid, start, end, name_id, event_id")?;
    let mut value = prepare_insert("pmc_event", "event_id, pmc_id, value")?;

    let mut elapsed = Duration::ZERO;
    workload.generate_batches(|records| {
        let start_time = Instant::now();
        for record in records {
            let (kind, pid, (start, end)) = (record.kind() as i64, record.pid().unwrap().0, record.times().unwrap());
            let id = event
                .insert(params![kind + 1, 0, 0, 0, serde_json::to_string(&make_payload(record)).unwrap()])
                .unwrap();
            region.execute(params![nid, pid, pid, start.0 as i64, end.0 as i64, kind + 9, id]).unwrap();
            value.execute(params![id, 0x7000_0000_0000_0000 + kind, record.value().unwrap() as f64]).unwrap();
        }
        elapsed += start_time.elapsed();
    });
    let start_time = Instant::now();
    db.execute_batch("COMMIT")?;
    Ok(elapsed + start_time.elapsed())
}

/// Returns a payload with a realistic structure and size. Its node ids are arbitrary.
fn make_payload(record: &Record) -> Payload {
    let agent_id = Some(NodeId(1));
    let node = |location: Location| Some(NodeId(location.gpu().map_or(0, |_| 1)));
    match *record {
        Record::Migration(Migration { range, from, to, .. })
        | Record::MigrationEvent(MigrationEvent { range, from, to, .. }) => Payload::Migration(MigrationData {
            start_address: range.start,
            end_address: range.end,
            src_agent_id: node(from),
            dst_agent_id: node(to),
            prefetch_agent_id: None,
            preferred_agent_id: agent_id,
            error_code: 0,
        }),
        Record::Unmap(Unmap { range: AddressRange { start, end }, .. }) => {
            Payload::Unmap(UnmapData { agent_id, start_address: start, end_address: end })
        }
        Record::Fault(_) | Record::FaultEvent(_) => {
            Payload::Fault(FaultData { agent_id, address: rocscope_core::Address(record.value().unwrap()) })
        }
        _ => Payload::Eviction(QueueData { agent_id }),
    }
}
