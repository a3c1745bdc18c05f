//! Reads what a recording's rows refer to: its header, agents, strings and symbols.

use hashbrown::HashMap;
use rocscope_core::record::{Api, Skipped};
use rocscope_core::{
    Agent, CounterId, Details, GpuId, KernelDetails, KernelId, Kind, LabelId, NodeId, Pid, Symbol, SymbolKey, Symbols,
    Timestamp,
};
use rusqlite::{Connection, OptionalExtension, Row};
use serde::de::DeserializeOwned;

use super::extensions::{self, ENDING_TAG, HEADER_TAG, SYMBOL_TAG, TIME_TAG, VERSION_TAG, parse_extension};
use super::kfd::Nodes;
use super::{agents, payload, schema};
use crate::metadata::{parse_header, parse_known_value};
use crate::{Ending, Error, Header, Result};

/// The program that wrote a recording's tables.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Producer {
    /// rocscope, with the current version of the extensions.
    Rocscope,
    /// rocscope 0.1.0, which stored health and gap records in their serde form, and stored no symbols.
    RocscopeVersion1,
    /// rocprofv3 or another of AMD's tools.
    Other,
}

/// How the regions and samples of one event category are decoded.
#[derive(Debug, Clone, Copy)]
pub(super) enum Category {
    /// One of AMD's eight KFD kinds.
    Kfd,
    Call(Api),
    Range,
    /// rocscope's samples of device counters.
    DeviceCounters,
    /// The event has a complete record if rocscope wrote it, and is unsupported otherwise.
    Other,
}

/// A row of `info_pmc`.
#[derive(Debug, Clone, Copy)]
pub(super) enum CounterDefinition {
    Gpu(GpuId, CounterId),
    /// The values of a KFD kind, which repeat a number from the event's payload.
    Kfd,
}

pub(super) struct Lookup {
    pub(super) suffix: String,
    pub(super) producer: Producer,
    pub(super) header: Header,
    pub(super) ending: Ending,
    pub(super) last_time: Option<Timestamp>,
    pub(super) nodes: Nodes,
    /// The supported rows of `info_pmc`, by id.
    pub(super) counters: HashMap<i64, CounterDefinition>,
    /// Whether `info_pmc` has a row, supported or not, other than those of the KFD kinds.
    pub(super) has_counters: bool,
    /// The symbols that have not been yielded yet.
    pub(super) new_symbols: Symbols,
    pub(super) unread_row_count: u64,
    /// The packed records of a later release that were not read completely.
    pub(super) skipped: Skipped,
    strings: HashMap<i64, (String, Category)>,
    /// The numbers that are assigned if the database has only names: by API and string id, and by label text.
    function_numbers: HashMap<(Api, i64), u32>,
    label_ids: HashMap<String, LabelId>,
    /// The names of the functions whose parameters have not been read yet.
    incomplete_functions: HashMap<SymbolKey, String>,
}

impl Lookup {
    pub(super) fn new(db: &Connection, suffix: String) -> Result<Self> {
        let schema_version = read_tag(db, &suffix, "schema_version")?;
        let major_version = schema_version.and_then(|version| version.split('.').next()?.parse().ok());
        check_version("rocpd database", major_version, schema::VERSION[0])?;
        let version = read_json_tag(db, &suffix, VERSION_TAG)?;
        check_version("rocscope database", version, extensions::VERSION)?;
        let mut skipped = Skipped::default();
        let header = read_tag_with(db, &suffix, HEADER_TAG, |json| parse_header(json, &mut skipped))?;
        let ending = read_tag_with(db, &suffix, ENDING_TAG, |json| parse_known_value(json, &mut skipped))?;
        let mut lookup = Self {
            producer: match (&header, version) {
                (None, _) => Producer::Other,
                (Some(_), None) => Producer::RocscopeVersion1,
                (Some(_), Some(_)) => Producer::Rocscope,
            },
            header: header.unwrap_or_default(),
            ending: ending.flatten().unwrap_or_default(),
            last_time: read_json_tag(db, &suffix, TIME_TAG)?.flatten(),
            suffix,
            nodes: Nodes::default(),
            counters: HashMap::new(),
            has_counters: false,
            new_symbols: Symbols::new(),
            unread_row_count: skipped.record_count,
            skipped,
            strings: HashMap::new(),
            function_numbers: HashMap::new(),
            label_ids: HashMap::new(),
            incomplete_functions: HashMap::new(),
        };
        let agents = lookup.select_rows(db, "id, type = 'GPU', extdata", "info_agent", |row| {
            let object = parse_json("the `extdata` of an agent", &row.get::<_, String>(2)?)?;
            Ok(agents::from_json(NodeId(row.get(0)?), row.get::<_, Option<bool>>(1)? == Some(true), &object))
        })?;
        lookup.nodes = Nodes::from_agents(&agents);
        if lookup.producer == Producer::Other {
            lookup.header = lookup.infer_header(db, agents)?;
        }
        lookup.read_counters(db)?;
        if lookup.producer == Producer::Rocscope {
            lookup.read_symbols(db)?;
        } else {
            lookup.read_kernels(db)?;
        }
        Ok(lookup)
    }

    /// Caches the string `id`, and returns its meaning as a category.
    pub(super) fn load_string(&mut self, db: &Connection, id: i64) -> Result<Category> {
        if let Some((_, category)) = self.strings.get(&id) {
            return Ok(*category);
        }
        let mut select = db.prepare_cached(&format!("SELECT string FROM rocpd_string{} WHERE id = ?", self.suffix))?;
        let text: String = select.query_row([id], |row| row.get(0)).optional()?.unwrap_or_default();
        let category = parse_category(&text, self.producer);
        self.strings.insert(id, (text, category));
        Ok(category)
    }

    /// Returns a string that [`load_string`](Self::load_string) has cached.
    pub(super) fn get_string(&self, id: i64) -> &str {
        self.strings.get(&id).map_or("", |(text, _)| text)
    }

    /// Assigns a number to the function of `api` whose name is the cached string `name_id`.
    pub(super) fn intern_function(&mut self, api: Api, name_id: i64) -> u32 {
        if let Some(&number) = self.function_numbers.get(&(api, name_id)) {
            return number;
        }
        let number = self.function_numbers.len() as u32;
        self.function_numbers.insert((api, name_id), number);
        let key = SymbolKey::Function(api, number);
        let name = self.get_string(name_id).to_owned();
        self.incomplete_functions.insert(key, name.clone());
        self.new_symbols.insert(key, Symbol { name, details: Details::Function { parameters: Vec::new() } });
        number
    }

    /// Yields the symbol of an interned function again, with `details`. Only the first call for `key` has an effect.
    pub(super) fn set_details(&mut self, key: SymbolKey, details: Details) {
        if let Some(name) = self.incomplete_functions.remove(&key) {
            self.new_symbols.insert(key, Symbol { name, details });
        }
    }

    /// Assigns an id to the label `text`.
    pub(super) fn intern_label(&mut self, text: String) -> LabelId {
        let next_id = LabelId(self.label_ids.len() as u32);
        *self.label_ids.entry(text).or_insert_with_key(|text| {
            self.new_symbols.insert(SymbolKey::Label(next_id), Symbol { name: text.clone(), details: Details::Label });
            next_id
        })
    }

    pub(super) fn get_gpu(&self, agent_id: u32) -> GpuId {
        self.nodes.get_location(Some(NodeId(agent_id))).gpu().unwrap_or_default()
    }

    fn infer_header(&self, db: &Connection, agents: Vec<Agent>) -> Result<Header> {
        let hosts = self.select_rows(db, "hostname", "info_node", |row| Ok(row.get::<_, Option<String>>(0)?))?;
        let processes = self.select_rows(db, "pid, command", "info_process", |row| {
            Ok((Pid(row.get(0)?), row.get::<_, Option<String>>(1)?.unwrap_or_default()))
        })?;
        let mut header = Header { host: hosts.into_iter().flatten().next(), agents, ..Header::default() };
        if let [(pid, command)] = &processes[..] {
            header.traced = Some(*pid);
            header.command = command.split_whitespace().map(String::from).collect();
        }
        Ok(header)
    }

    fn read_symbols(&mut self, db: &Connection) -> Result<()> {
        let mut select = db.prepare(&format!("SELECT value FROM rocpd_metadata{} WHERE tag = ?", self.suffix))?;
        for value in select.query_map([SYMBOL_TAG], |row| row.get::<_, String>(0))? {
            if let Ok((key, symbol)) = serde_json::from_str(&value?) {
                self.new_symbols.insert(key, symbol);
            } else {
                self.unread_row_count += 1;
            }
        }
        Ok(())
    }

    fn read_kernels(&mut self, db: &Connection) -> Result<()> {
        let columns = "id, coalesce(display_name, kernel_name, ''), coalesce(kernel_name, ''), \
            coalesce(CAST(kernel_object AS INTEGER), 0), coalesce(kernarg_segment_size, 0), \
            sgpr_count, arch_vgpr_count, accum_vgpr_count";
        let kernels = self.select_rows(db, columns, "info_kernel_symbol", |row| {
            let details = Details::Kernel(KernelDetails {
                mangled: row.get(2)?,
                object: row.get::<_, i64>(3)? as u64,
                kernarg_bytes: row.get(4)?,
                sgprs: row.get(5)?,
                vgprs: row.get(6)?,
                agprs: row.get(7)?,
            });
            Ok((SymbolKey::Kernel(KernelId(row.get(0)?)), Symbol { name: row.get(1)?, details }))
        })?;
        self.new_symbols.extend(kernels);
        Ok(())
    }

    fn read_counters(&mut self, db: &Connection) -> Result<()> {
        let mut select = db.prepare(&format!(
            "SELECT id, agent_id, name, coalesce(description, ''), nullif(block, ''), nullif(expression, ''), extdata \
             FROM rocpd_info_pmc{}",
            self.suffix
        ))?;
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let id: i64 = row.get(0)?;
            let agent_id: Option<u32> = row.get(1)?;
            let name: String = row.get(2)?;
            if agent_id.is_none() && Kind::from_name(&name).is_some_and(payload::has_payload) {
                self.counters.insert(id, CounterDefinition::Kfd);
                continue;
            }
            self.has_counters = true;
            let Some(gpu) = self.nodes.get_location(agent_id.map(NodeId)).gpu() else { continue };
            let counter = parse_extension(&row.get::<_, String>(6)?).flatten().unwrap_or(CounterId(id as u32));
            self.counters.insert(id, CounterDefinition::Gpu(gpu, counter));
            if self.producer != Producer::Rocscope {
                let details =
                    Details::Counter { description: row.get(3)?, block: row.get(4)?, expression: row.get(5)? };
                self.new_symbols.insert(SymbolKey::Counter(gpu, counter), Symbol { name, details });
            }
        }
        Ok(())
    }

    fn select_rows<T>(
        &self,
        db: &Connection,
        columns: &str,
        table: &str,
        convert_row: impl Fn(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut select = db.prepare(&format!("SELECT {columns} FROM rocpd_{table}{} ORDER BY id", self.suffix))?;
        select.query_and_then([], convert_row)?.collect()
    }
}

fn read_tag(db: &Connection, suffix: &str, tag: &str) -> Result<Option<String>> {
    let sql = format!("SELECT value FROM rocpd_metadata{suffix} WHERE tag = ?");
    Ok(db.query_row(&sql, [tag], |row| row.get(0)).optional()?)
}

fn read_json_tag<T: DeserializeOwned>(db: &Connection, suffix: &str, tag: &str) -> Result<Option<T>> {
    read_tag_with(db, suffix, tag, |json| serde_json::from_slice(json))
}

fn read_tag_with<T>(
    db: &Connection,
    suffix: &str,
    tag: &str,
    parse: impl FnOnce(&[u8]) -> serde_json::Result<T>,
) -> Result<Option<T>> {
    let value = read_tag(db, suffix, tag)?.map(|text| parse(text.as_bytes())).transpose();
    value.map_err(|error| Error::Invalid(format!("the metadata tag `{tag}` has invalid JSON: {error}")))
}

fn parse_json<T: DeserializeOwned>(description: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| Error::Invalid(format!("{description} has invalid JSON: {error}")))
}

fn check_version(format: &'static str, version: Option<u32>, supported: u32) -> Result<()> {
    match version {
        Some(found) if found > supported => Err(Error::NewerVersion { format, found, supported }),
        _ => Ok(()),
    }
}

fn parse_category(name: &str, producer: Producer) -> Category {
    let kind = Kind::from_name(name.trim_end_matches("_EXT"));
    if let Some(api) = Api::ALL.into_iter().find(|api| Some(api.kind()) == kind) {
        return Category::Call(api);
    }
    match kind {
        Some(kind) if payload::has_payload(kind) => Category::Kfd,
        Some(Kind::Counter) if producer != Producer::Other => Category::DeviceCounters,
        _ if name.starts_with("HIP_COMPILER_API") => Category::Call(Api::Hip),
        _ if name.starts_with("MARKER_CORE") => Category::Range,
        _ => Category::Other,
    }
}
