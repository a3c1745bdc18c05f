//! The tables and views of schema 3.0.0.
//!
//! AMD's strictest reader compares each column's type and default as text, the tokens of each check, and the order of
//! the foreign keys, and it refuses any additional table, view or index.

use std::fmt::Write;

pub(super) const VERSION: [u32; 3] = [3, 0, 0];

/// A table's name, the columns that follow `id` and `guid`, and its foreign keys.
///
/// A column is an integer unless it names a type, and `!` means `NOT NULL`.
const TABLES: [(&str, &[&str], &str); 20] = [
    ("metadata", &["tag! TEXT", "value! TEXT"], ""),
    ("string", &["string! TEXT UNIQUE ON CONFLICT ABORT"], ""),
    (
        "info_node",
        &[
            "hash! BIGINT UNIQUE",
            "machine_id! TEXT UNIQUE",
            "system_name,hostname,release,version,hardware_name,domain_name TEXT",
        ],
        "",
    ),
    (
        "info_process",
        &[
            "nid!,ppid,pid!",
            "init,fini,start,end BIGINT",
            "command TEXT",
            r#"environment! JSONB DEFAULT "{}""#,
            EXTDATA,
        ],
        "nid",
    ),
    ("info_thread", &["nid!,ppid,pid!,tid!", "name TEXT", "start,end BIGINT", EXTDATA], "nid pid"),
    (
        "info_agent",
        &[
            "nid!,pid!",
            r#"type TEXT CHECK ("type" IN ('CPU', 'GPU'))"#,
            "absolute_index,logical_index,type_index,uuid",
            "name,model_name,vendor_name,product_name,user_name TEXT",
            EXTDATA,
        ],
        "nid pid",
    ),
    ("info_queue", &["nid!,pid!", "name TEXT", EXTDATA], "nid pid"),
    ("info_stream", &["nid!,pid!", "name TEXT", EXTDATA], "nid pid"),
    (
        "info_pmc",
        &[
            "nid!,pid!,agent_id",
            r#"target_arch TEXT CHECK ("target_arch" IN ('CPU', 'GPU'))"#,
            "event_code INT",
            "instance_id",
            "name!,symbol!,description TEXT",
            r#"long_description TEXT DEFAULT """#,
            "component TEXT",
            r#"units TEXT DEFAULT """#,
            r#"value_type TEXT CHECK ("value_type" IN ('ABS', 'ACCUM', 'RELATIVE'))"#,
            "block,expression TEXT",
            "is_constant,is_derived",
            EXTDATA,
        ],
        "nid pid agent_id",
    ),
    (
        "info_code_object",
        &[
            "nid!,pid!,agent_id",
            "uri TEXT",
            "load_base,load_size,load_delta BIGINT",
            r#"storage_type TEXT CHECK ("storage_type" IN ('FILE', 'MEMORY'))"#,
            EXTDATA,
        ],
        "nid pid agent_id",
    ),
    (
        "info_kernel_symbol",
        &[
            "nid!,pid!,code_object_id!",
            "kernel_name,display_name TEXT",
            "kernel_object,kernarg_segment_size,kernarg_segment_alignment,group_segment_size,private_segment_size",
            "sgpr_count,arch_vgpr_count,accum_vgpr_count",
            EXTDATA,
        ],
        "nid pid code_object_id",
    ),
    ("track", &["nid!,pid,tid,name_id", EXTDATA], "nid pid tid name_id"),
    (
        "event",
        &[
            "category_id,stack_id,parent_stack_id,correlation_id",
            r#"call_stack!,line_info! JSONB DEFAULT "{}""#,
            EXTDATA,
        ],
        "category_id",
    ),
    ("arg", &["event_id!,position!", "type!,name!,value TEXT", EXTDATA], "event_id"),
    ("pmc_event", &["event_id,pmc_id!", "value REAL DEFAULT 0.0", r#"extdata JSONB DEFAULT "{}""#], "pmc_id event_id"),
    ("region", &["nid!,pid!,tid!", SPAN, "name_id!,event_id", EXTDATA], "nid pid tid name_id event_id"),
    ("sample", &["track_id!", "timestamp! BIGINT", "event_id", EXTDATA], "track_id event_id"),
    (
        "kernel_dispatch",
        &[
            "nid!,pid!,tid,agent_id!,kernel_id!,dispatch_id!,queue_id!,stream_id!",
            SPAN,
            "private_segment_size,group_segment_size,workgroup_size_x!,workgroup_size_y!,workgroup_size_z!",
            "grid_size_x!,grid_size_y!,grid_size_z!,region_name_id,event_id",
            EXTDATA,
        ],
        "nid pid tid agent_id kernel_id queue_id stream_id region_name_id event_id",
    ),
    (
        "memory_copy",
        &[
            "nid!,pid!,tid",
            SPAN,
            "name_id!,dst_agent_id,dst_address,src_agent_id,src_address,size!,queue_id,stream_id,region_name_id,event_id",
            EXTDATA,
        ],
        "nid pid tid name_id dst_agent_id src_agent_id stream_id queue_id region_name_id event_id",
    ),
    (
        "memory_allocate",
        &[
            "nid!,pid!,tid,agent_id",
            r#"type TEXT CHECK ("type" IN ('ALLOC', 'FREE', 'REALLOC', 'RECLAIM'))"#,
            r#"level TEXT CHECK ("level" IN ('REAL', 'VIRTUAL', 'SCRATCH'))"#,
            SPAN,
            "address,size!,queue_id,stream_id,event_id",
            EXTDATA,
        ],
        "nid pid tid agent_id stream_id queue_id event_id",
    ),
];

/// The maximum number of terms in a compound `SELECT` (`SQLITE_MAX_COMPOUND_SELECT`).
const MAX_UNION_TERMS: usize = 500;

const SPAN: &str = "start!,end! BIGINT";
const EXTDATA: &str = r#"extdata! JSONB DEFAULT "{}""#;

pub(super) fn get_table_names() -> impl Iterator<Item = &'static str> {
    TABLES.iter().map(|(name, ..)| *name)
}

fn get_referenced_table(column: &str) -> String {
    match column.trim_end_matches("_id") {
        "nid" => "info_node".into(),
        "pid" => "info_process".into(),
        "tid" => "info_thread".into(),
        "kernel" => "info_kernel_symbol".into(),
        "dst_agent" | "src_agent" => "info_agent".into(),
        "name" | "region_name" | "category" => "string".into(),
        name @ ("event" | "track") => name.into(),
        name => format!("info_{name}"),
    }
}

/// Returns the suffix of the table names of the recording `guid`.
pub(super) fn make_suffix(guid: &str) -> String {
    format!("_{}", guid.replace('-', "_"))
}

/// Returns the SQL that creates the tables of one recording.
pub(super) fn format_tables(guid: &str) -> String {
    let suffix = make_suffix(guid);
    let mut sql = String::new();
    for (table, groups, references) in TABLES {
        let mut definitions = vec!["id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT".to_owned()];
        if table != "metadata" {
            definitions.push(format!(r#"guid TEXT NOT NULL DEFAULT "{guid}""#));
        }
        for group in groups {
            let (columns, sql_type) = group.split_once(' ').unwrap_or((group, "INTEGER"));
            definitions.extend(columns.split(',').map(|column| match column.strip_suffix('!') {
                Some(column) => format!(r#""{column}" {sql_type} NOT NULL"#),
                None => format!(r#""{column}" {sql_type}"#),
            }));
        }
        definitions.extend(references.split_whitespace().map(|column| {
            format!(
                "FOREIGN KEY ({column}) REFERENCES rocpd_{}{suffix} (id) ON UPDATE CASCADE",
                get_referenced_table(column)
            )
        }));
        let _ = writeln!(sql, "CREATE TABLE rocpd_{table}{suffix} (\n  {}\n);", definitions.join(",\n  "));
    }
    sql
}

/// Returns the SQL that creates the views over the tables of all the recordings.
pub(super) fn format_views(suffixes: &[String]) -> String {
    let mut sql = String::new();
    for table in get_table_names() {
        let selects: Vec<_> = suffixes.iter().map(|suffix| format!("SELECT * FROM rocpd_{table}{suffix}")).collect();
        let mut unions: Vec<_> = selects.chunks(MAX_UNION_TERMS).map(|selects| selects.join(" UNION ALL ")).collect();
        if unions.len() > 1 {
            for union in &mut unions {
                *union = format!("SELECT * FROM ({union})");
            }
        }
        let _ = writeln!(sql, "CREATE VIEW rocpd_{table} AS {};", unions.join(" UNION ALL "));
    }
    sql + include_str!("views.sql")
}
