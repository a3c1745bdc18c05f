//! A database with any values in its cells is read or refused. Damage to the file itself is SQLite's to find.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use rocscope_core::PageSize;
use rocscope_export::{Input, Output, Sink};
use rusqlite::Connection;
use rusqlite::types::Value;
use tempfile::TempDir;

const COLUMNS: &str = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c \
                       WHERE t.type = 'table' AND t.name LIKE 'rocpd%'";

/// A database with every kind of record, and each column of its tables that have rows.
static ORIGINAL: LazyLock<(Vec<u8>, Vec<(String, String)>)> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("original.db");
    let capture = &include_bytes!("../../export/tests/fixtures/version-1.rscap")[..];
    let (mut input, mut output) =
        (Input::from_reader(capture, PageSize::DEFAULT).unwrap(), Output::create(&path).unwrap());
    while let Some(item) = input.read().unwrap() {
        output.write(item).unwrap();
    }
    output.finish().unwrap();
    let database = Connection::open(&path).unwrap();
    let mut query = database.prepare(COLUMNS).unwrap();
    let mut columns: Vec<(String, String)> = query.query_map([], |row| row.try_into()).unwrap().flatten().collect();
    columns.retain(|(table, _)| database.prepare(&format!("SELECT 1 FROM {table}")).unwrap().exists([]).unwrap());
    (fs::read(&path).unwrap(), columns)
});

// Each line is a column, a choice of rows, a type, and the value.
fuzz_target!(|bytes: &[u8]| {
    let ((original, columns), folder) = (&*ORIGINAL, TempDir::new().unwrap());
    let path = folder.path().join("changed.db");
    fs::write(&path, original).unwrap();
    let database = Connection::open(&path).unwrap();
    database.execute_batch("PRAGMA foreign_keys = OFF; PRAGMA synchronous = OFF; BEGIN").unwrap();
    for line in bytes.split(|&byte| byte == b'\n').take(16) {
        let [column, rows, kind, rest @ ..] = line else { continue };
        let (table, column) = &columns[usize::from(*column) % columns.len()];
        let bits = rest.iter().fold(0u64, |bits, &byte| bits << 8 | u64::from(byte));
        let value = match kind % 5 {
            0 => Value::Null,
            1 => Value::Integer(bits as i64),
            2 => Value::Real(f64::from_bits(bits)),
            3 => Value::Blob(rest.into()),
            _ => Value::Text(String::from_utf8_lossy(rest).into()),
        };
        let update = format!("UPDATE OR IGNORE {table} SET \"{column}\" = ?1 WHERE id % {} = 0", rows % 4 + 1);
        _ = database.execute(&update, [value]);
    }
    database.execute_batch("COMMIT").unwrap();
    drop(database);
    if let Ok(mut input) = Input::open(&path, PageSize::DEFAULT) {
        while let Ok(Some(_)) = input.read() {}
    }
});
