//! The rows that a recording's records refer to: strings, processes, agents, kernels and so on.
//!
//! AMD's views use inner joins, so they omit a record whose process or thread has no row.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use hashbrown::{HashMap, HashSet};
use rocscope_core::record::{Launch, Thread};
use rocscope_core::{
    Agent, AgentKind, CounterId, Details, GpuId, KernelId, Kind, NodeId, Pid, Properties, Property, QueueId, Record,
    SymbolKey, Tid, Timestamp,
};
use rusqlite::{Connection, ToSql, params};
use serde_json::json;

use super::extensions::{self, ENDING_TAG, HEADER_TAG, SYMBOL_TAG, TIME_TAG, VERSION_TAG};
use super::payload::KINDS;
use super::{agents, schema};
use crate::names::Names;
use crate::{Ending, Header, Result};

/// Returns the `info_pmc` id of the KFD kind whose payload has `index`.
pub(super) const fn get_kfd_pmc_id(index: u8) -> u64 {
    0x7000_0000_0000_0000 + index as u64 - 1
}

#[derive(Debug)]
pub(super) struct Info {
    guid: String,
    machine_hash: i64,
    pub(super) nid: i64,
    /// The latest `Item::Time`.
    pub(super) last_time: Option<Timestamp>,
    /// The pid of the rows whose record has none.
    default_pid: Option<Pid>,
    recorder_pid: Pid,
    strings: HashMap<String, u64>,
    /// For each kind, the string ids of its name and of its operations' names.
    name_ids: Vec<(u64, Vec<u64>)>,
    threads: HashSet<Thread>,
    tracks: HashMap<(Thread, u64), u64>,
    agents: Vec<Agent>,
    queues: BTreeMap<QueueId, Pid>,
    kernels: BTreeMap<KernelId, Launch>,
    counters: HashMap<(GpuId, CounterId), u64>,
}

impl Info {
    pub(super) const EMPTY_STRING_ID: u64 = 1;

    pub(super) fn new(guid: String, header: &Header) -> Self {
        let machine_hash = (BuildHasherDefault::<DefaultHasher>::new().hash_one(&header.host) >> 1) as i64;
        let mut nodes = HashSet::new();
        let mut info = Self {
            guid,
            machine_hash,
            nid: machine_hash % i64::from(u32::MAX),
            last_time: None,
            default_pid: header.traced,
            recorder_pid: header.recorder.unwrap_or_default(),
            strings: HashMap::from([(String::new(), Self::EMPTY_STRING_ID)]),
            name_ids: Vec::new(),
            threads: HashSet::new(),
            tracks: HashMap::new(),
            agents: header.agents.iter().filter(|agent| nodes.insert(agent.node)).copied().collect(),
            queues: BTreeMap::new(),
            kernels: BTreeMap::new(),
            counters: HashMap::new(),
        };
        for kind in Kind::ALL {
            let category_id = info.intern_string(kind.name());
            let operation_ids = kind.operation_names().iter().map(|name| info.intern_string(name)).collect();
            info.name_ids.push((category_id, operation_ids));
        }
        info
    }

    pub(super) fn get_table_name(&self, name: &str) -> String {
        name.to_owned() + &schema::make_suffix(&self.guid)
    }

    pub(super) fn get_default_pid(&mut self) -> Pid {
        *self.default_pid.get_or_insert(self.recorder_pid)
    }

    pub(super) fn intern_string(&mut self, text: &str) -> u64 {
        let next_id = self.strings.len() as u64 + 1;
        *self.strings.entry_ref(text).or_insert(next_id)
    }

    #[inline]
    pub(super) fn get_category_id(&self, kind: Kind) -> u64 {
        self.name_ids[kind as usize].0
    }

    /// Returns the string id of the record's operation or, if it has none, of its kind.
    #[inline]
    pub(super) fn get_operation_name_id(&self, record: &Record) -> u64 {
        let (category_id, operation_ids) = &self.name_ids[record.kind() as usize];
        *record.operation().and_then(|operation| operation_ids.get(operation as usize)).unwrap_or(category_id)
    }

    #[inline]
    pub(super) fn add_thread(&mut self, thread: Thread) {
        self.default_pid.get_or_insert(thread.pid);
        self.threads.insert(thread);
    }

    pub(super) fn intern_track(&mut self, thread: Thread, name: u64) -> u64 {
        self.add_thread(thread);
        let next_id = self.tracks.len() as u64 + 1;
        *self.tracks.entry((thread, name)).or_insert(next_id)
    }

    /// Adds the thread, queue, kernel and agent of `launch`, and returns the agent.
    pub(super) fn add_launch(&mut self, launch: &Launch) -> NodeId {
        self.add_thread(launch.thread);
        self.queues.entry(launch.queue).or_insert(launch.thread.pid);
        self.kernels.entry(launch.kernel).or_insert(*launch);
        self.intern_agent(launch.gpu)
    }

    pub(super) fn intern_counter(&mut self, gpu: GpuId, counter: CounterId) -> u64 {
        let next_id = self.counters.len() as u64 + 1;
        *self.counters.entry((gpu, counter)).or_insert(next_id)
    }

    /// A dispatch must have an agent, so a GPU that the header lacks is given the first free node.
    fn intern_agent(&mut self, gpu: GpuId) -> NodeId {
        if let Some(agent) = self.agents.iter().find(|agent| agent.kind == AgentKind::Gpu && agent.gpu_id == Some(gpu))
        {
            return agent.node;
        }
        let used_nodes: HashSet<_> = self.agents.iter().map(|agent| agent.node).collect();
        let node = (0..).map(NodeId).find(|node| !used_nodes.contains(node)).unwrap_or_default();
        self.agents.push(Agent::gpu(node, gpu, Properties::NONE));
        node
    }

    pub(super) fn write_tables(mut self, db: &Connection, names: &Names, ending: Ending) -> Result<()> {
        let pid = self.get_default_pid();
        self.add_thread(Thread { pid, tid: Tid(pid.0) });
        let inserter = Inserter { db, suffix: schema::make_suffix(&self.guid), nid: self.nid, pid };
        self.write_identity(&inserter, &names.header, ending)?;
        for symbol in names.get_symbols() {
            inserter.insert_row("metadata", "tag, value", params![SYMBOL_TAG, json!(symbol).to_string()])?;
        }
        self.write_threads(&inserter, &names.header)?;
        self.write_kernels(&inserter, names)?;
        self.write_counters(&inserter, names)?;
        self.write_agents(&inserter)?;
        for (text, &id) in &self.strings {
            inserter.insert_row("string", "id, string", params![id as i64, text])?;
        }
        Ok(())
    }

    fn write_identity(&self, inserter: &Inserter<'_>, header: &Header, ending: Ending) -> Result<()> {
        let [major, minor, patch] = schema::VERSION.map(|part| part.to_string());
        let tags = [
            ("schema_version", format!("{major}.{minor}.{patch}")),
            ("schema_version_major", major),
            ("schema_version_minor", minor),
            ("schema_version_patch", patch),
            ("schema_creation_time", inserter.db.query_row("SELECT CURRENT_TIMESTAMP", [], |row| row.get(0))?),
            ("uuid", inserter.suffix.clone()),
            ("guid", self.guid.clone()),
            (VERSION_TAG, extensions::VERSION.to_string()),
            (HEADER_TAG, json!(header).to_string()),
            (TIME_TAG, json!(self.last_time).to_string()),
            (ENDING_TAG, json!(ending).to_string()),
        ];
        for (tag, value) in tags {
            inserter.insert_row("metadata", "tag, value", params![tag, value])?;
        }
        let machine_id = format!("{:032x}", self.machine_hash);
        let node = params![self.nid, self.machine_hash, machine_id, "Linux", header.host];
        inserter.insert_row("info_node", "id, hash, machine_id, system_name, hostname", node)
    }

    fn write_threads(&self, inserter: &Inserter<'_>, header: &Header) -> Result<()> {
        for pid in self.threads.iter().map(|thread| thread.pid).collect::<BTreeSet<_>>() {
            let command = if header.traced == Some(pid) { Some(header.command.join(" ")) } else { None };
            inserter.insert_process_row(pid, "info_process", "id, command", params![pid.0, command])?;
        }
        // In a container, a tid of the program can equal the pid of another process of the host.
        let threads: BTreeSet<_> = self.threads.iter().collect();
        for (tid, pid) in threads.iter().map(|thread| (thread.tid, thread.pid)).collect::<BTreeMap<_, _>>() {
            inserter.insert_process_row(pid, "info_thread", "id, tid", params![tid.0, tid.0])?;
        }
        for (&(thread, name_id), &id) in &self.tracks {
            inserter.insert_process_row(
                thread.pid,
                "track",
                "id, tid, name_id",
                params![id as i64, thread.tid.0, name_id as i64],
            )?;
        }
        Ok(())
    }

    fn write_kernels(&mut self, inserter: &Inserter<'_>, names: &Names) -> Result<()> {
        inserter.insert_process_row(inserter.pid, "info_stream", "id, name", params![0, "Default Stream"])?;
        self.queues.entry(QueueId(0)).or_insert(inserter.pid);
        for (queue, &pid) in &self.queues {
            let name = if queue.0 == 0 { "Default Queue".into() } else { format!("Queue {queue}") };
            inserter.insert_process_row(pid, "info_queue", "id, name", params![queue.0, name])?;
        }
        // A recording has no code objects, so the kernels of a GPU share an empty row.
        let mut code_objects = HashSet::new();
        for (id, launch) in std::mem::take(&mut self.kernels) {
            let pid = launch.thread.pid;
            let agent = self.intern_agent(launch.gpu).0;
            let code_object = i64::from(agent) + 1;
            if code_objects.insert(agent) {
                inserter.insert_process_row(pid, "info_code_object", "id, agent_id", params![code_object, agent])?;
            }
            let name = names.get_name(SymbolKey::Kernel(id));
            let kernel = names.get_kernel_details(id).cloned().unwrap_or_default();
            let short_name = name.split(['<', '(']).next().and_then(|name| name.rsplit([' ', ':']).next());
            let extdata = json!({
                "kernel_id": id, "formatted_kernel_name": name, "demangled_kernel_name": name,
                "truncated_kernel_name": short_name.filter(|name| !name.is_empty()).unwrap_or(&name),
            });
            let columns = "id, code_object_id, kernel_name, display_name, kernel_object, kernarg_segment_size, \
                sgpr_count, arch_vgpr_count, accum_vgpr_count, extdata";
            let values = params![
                id.0,
                code_object,
                kernel.mangled,
                name,
                kernel.object as i64,
                kernel.kernarg_bytes,
                kernel.sgprs,
                kernel.vgprs,
                kernel.agprs,
                extdata.to_string()
            ];
            inserter.insert_process_row(pid, "info_kernel_symbol", columns, values)?;
        }
        Ok(())
    }

    fn write_counters(&mut self, inserter: &Inserter<'_>, names: &Names) -> Result<()> {
        for (index, (kind, description)) in (1..).zip(KINDS) {
            inserter.insert_counter(
                get_kfd_pmc_id(index),
                None,
                kind.name(),
                [Some(description), Some("KFD"), None],
                "{}",
            )?;
        }
        for ((gpu, counter), id) in self.counters.drain().collect::<BTreeMap<_, _>>() {
            let key = SymbolKey::Counter(gpu, counter);
            let details = match names.get_symbol(key).map(|symbol| &symbol.details) {
                Some(Details::Counter { description, block, expression }) => {
                    [Some(description.as_str()), block.as_deref(), expression.as_deref()]
                }
                _ => [None; 3],
            };
            let extdata = json!({"rocscope": counter}).to_string();
            inserter.insert_counter(id, Some(self.intern_agent(gpu).0), &names.get_name(key), details, &extdata)?;
        }
        Ok(())
    }

    fn write_agents(&self, inserter: &Inserter<'_>) -> Result<()> {
        let mut type_counts = [0; 2];
        for (logical_index, agent) in self.agents.iter().enumerate() {
            let is_gpu = agent.kind == AgentKind::Gpu;
            let type_index = type_counts[usize::from(is_gpu)];
            type_counts[usize::from(is_gpu)] += 1;
            let columns = "id, type, absolute_index, logical_index, type_index, uuid, name, model_name, vendor_name, \
                product_name, user_name, extdata";
            let name = agents::get_name(agent);
            let values = params![
                agent.node.0,
                if is_gpu { "GPU" } else { "CPU" },
                agent.node.0,
                logical_index as i64,
                type_index as i64,
                agent.properties.get(Property::DeviceId).map(|id| id as i64),
                name,
                agent.name.to_string(),
                agents::get_vendor(agent),
                name,
                name,
                agents::to_json(agent, logical_index, type_index).to_string()
            ];
            inserter.insert_process_row(inserter.pid, "info_agent", columns, values)?;
        }
        Ok(())
    }
}

struct Inserter<'a> {
    db: &'a Connection,
    suffix: String,
    nid: i64,
    pid: Pid,
}

impl Inserter<'_> {
    fn insert_row(&self, table: &str, columns: &str, values: &[&dyn ToSql]) -> Result<()> {
        let placeholders = vec!["?"; values.len()].join(",");
        let sql = format!("INSERT INTO rocpd_{table}{} ({columns}) VALUES ({placeholders})", self.suffix);
        self.db.prepare_cached(&sql)?.execute(values)?;
        Ok(())
    }

    fn insert_counter(
        &self,
        id: u64,
        agent: Option<u32>,
        name: &str,
        [description, block, expression]: [Option<&str>; 3],
        extdata: &str,
    ) -> Result<()> {
        let columns = "id, agent_id, target_arch, name, symbol, description, block, expression, is_derived, extdata, \
            component, value_type, is_constant";
        let arch = agent.and(Some("GPU"));
        let is_derived = expression.is_some();
        let values = params![
            id as i64,
            agent,
            arch,
            name,
            name,
            description,
            block,
            expression,
            is_derived,
            extdata,
            "rocm",
            "ABS",
            0
        ];
        self.insert_process_row(self.pid, "info_pmc", columns, values)
    }

    /// Inserts a row that has the columns `nid` and `pid`.
    fn insert_process_row(&self, pid: Pid, table: &str, columns: &str, values: &[&dyn ToSql]) -> Result<()> {
        self.insert_row(table, &format!("nid, pid, {columns}"), &[params![self.nid, pid.0], values].concat())
    }
}
