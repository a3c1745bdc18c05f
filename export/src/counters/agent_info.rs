//! rocprofv3's `agent_info.csv`.

use std::io::Read;

use csv::StringRecord;
use rocscope_core::{Agent, Arch, GpuId, NodeId, Properties, Property};

use super::csv_table::{CsvTable, create_row_error, normalize_title, parse_id, parse_integer};
use super::text::{create_invalid_error, decode_text};
use crate::Result;

const MAX_AGENTS: usize = 4096;

/// Reads the CPUs and GPUs that rocprofv3 found, with the properties that metrics use as constants.
///
/// An agent's node is its `Logical_Node_Id`, by which the run's other files refer to it.
pub fn read_agent_info(reader: impl Read) -> Result<Vec<Agent>> {
    let mut table = CsvTable::new(decode_text(reader)?, "Agent_Type", "an agent_info.csv of rocprofv3")?;
    let node_column = table.find_column("Logical_Node_Id").map_or_else(|| table.require_column("Node_Id"), Ok)?;
    let type_column = table.require_column("Agent_Type")?;
    let gpu_id_column = table.find_column("Gpu_Id");
    let name_column = table.find_column("Name");
    let titles = table.get_header().iter().map(|title| Property::from_name(&normalize_title(title)));
    let columns: Vec<_> = titles.enumerate().filter_map(|(column, property)| Some((column, property?))).collect();

    let mut agents = Vec::new();
    let mut row = StringRecord::new();
    while table.read_row(&mut row)? {
        if agents.len() == MAX_AGENTS {
            return Err(create_invalid_error(format_args!("the file lists more than {MAX_AGENTS} agents")));
        }
        let node = NodeId(parse_id(&row, node_column, "the node id")?);
        let mut properties = Properties::NONE;
        for &(column, property) in columns.iter().filter(|(column, _)| !row[*column].trim().is_empty()) {
            if let Some(value) = parse_integer(&row, column, property.name())? {
                properties = properties.with(property, value);
            }
        }
        if let Some(arch) = name_column.and_then(|column| row[column].parse::<Arch>().ok()) {
            properties = properties.with(Property::GfxTargetVersion, arch.to_target_version());
        }
        let gpu_id = gpu_id_column.and_then(|column| parse_id(&row, column, "Gpu_Id").ok()).map(GpuId);
        agents.push(match row[type_column].trim().to_ascii_uppercase().as_str() {
            "GPU" => Agent { gpu_id, ..Agent::gpu(node, GpuId(0), properties) },
            "CPU" | "UNK" => Agent::cpu(node, properties),
            other => return Err(create_row_error(&row, format_args!("Agent_Type is \"{other:.40}\", not CPU or GPU"))),
        });
    }
    if agents.is_empty() { Err(create_invalid_error("the file lists no agents")) } else { Ok(agents) }
}
