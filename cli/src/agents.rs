//! `rocscope agents`.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use rocscope_backend_kfd::topology;
use rocscope_core::{Agent, AgentKind, ErrorKind, Printable, Properties};
use serde::Serialize;

use crate::machine;
use crate::messages::print_message;

/// List the CPUs and GPUs, from sysfs alone
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A copy of /sys/class/kfd/kfd/topology to read instead [env: ROCSCOPE_TOPOLOGY]
    #[arg(long, value_name = "DIR")]
    topology: Option<PathBuf>,
    /// Print JSON, with every property
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    node_id: u32,
    gpu_id: Option<u32>,
    kind: AgentKind,
    arch: Option<String>,
    pci: Option<String>,
    compute_units: Option<u64>,
    unified_memory: Option<bool>,
    name: Option<String>,
    properties: &'a Properties,
}

impl<'a> Row<'a> {
    fn from_agent(agent: &'a Agent) -> Self {
        Self {
            node_id: agent.node.0,
            gpu_id: agent.gpu_id.map(|id| id.0),
            kind: agent.kind,
            arch: agent.arch().map(|arch| arch.to_string()),
            pci: agent.pci().map(|pci| pci.to_string()),
            compute_units: agent.compute_units(),
            unified_memory: agent.has_unified_memory(),
            name: if agent.name.is_empty() { None } else { Some(agent.name.to_string()) },
            properties: &agent.properties,
        }
    }

    fn format_cells(&self) -> [String; 8] {
        let format_cell = |value: Option<String>| value.unwrap_or_else(|| "-".into());
        let is_hidden = self.kind == AgentKind::Gpu && self.gpu_id.is_none() && *self.properties == Properties::NONE;
        [
            self.node_id.to_string(),
            if self.kind == AgentKind::Gpu { "GPU" } else { "CPU" }.into(),
            format_cell(self.gpu_id.map(|id| id.to_string())),
            format_cell(self.arch.clone()),
            format_cell(self.pci.clone()),
            format_cell(self.compute_units.map(|unit_count| unit_count.to_string())),
            format_cell(self.unified_memory.map(|is_supported| if is_supported { "yes" } else { "no" }.into())),
            format_cell(if is_hidden {
                Some("(not given to this container or job)".into())
            } else {
                self.name.clone()
            }),
        ]
    }
}

pub(crate) fn run_agents(args: Args) -> anyhow::Result<ExitCode> {
    let selected_path = args.topology.or_else(machine::get_topology_override);
    let topology_path = selected_path.clone().unwrap_or_else(|| topology::DEFAULT_ROOT.into());
    let agents = match topology::read_agents(&topology_path) {
        Err(error) if error.kind() == ErrorKind::NoDevice && selected_path.is_none() => Vec::new(),
        Err(error) if error.kind() == ErrorKind::NoDevice => {
            anyhow::bail!("{} does not exist", topology_path.display())
        }
        agents => agents?,
    };
    let rows: Vec<_> = agents.iter().map(Row::from_agent).collect();

    let mut stdout = BufWriter::new(io::stdout().lock());
    if args.json {
        serde_json::to_writer(&mut stdout, &rows)?;
        writeln!(stdout)?;
    } else if !rows.is_empty() {
        let headings = ["Node", "Kind", "GPU id", "Arch", "PCI", "CUs", "Unified memory", "Name"].map(String::from);
        for [node, kind, id, arch, pci, unit_count, unified, name] in
            [headings].into_iter().chain(rows.iter().map(Row::format_cells))
        {
            let name = Printable(name);
            writeln!(
                stdout,
                "{node:>4}  {kind:4}  {id:>6}  {arch:7}  {pci:12}  {unit_count:>3}  {unified:14}  {name}"
            )?;
        }
    }
    stdout.flush()?;
    if agents.iter().all(|agent| agent.kind == AgentKind::Cpu) {
        print_message(format_args!("no AMD GPU is listed in {}; `rocscope doctor` says why", topology_path.display()));
    }
    Ok(ExitCode::SUCCESS)
}
