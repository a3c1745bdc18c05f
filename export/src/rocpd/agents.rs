//! Converts between an agent and the JSON of `rocpd_info_agent.extdata`.

use rocscope_core::{Agent, AgentKind, GpuId, NodeId, Properties, Property};
use serde_json::{Map, Value, json};

/// The bit fields of `HSA_CAPABILITY` in libhsakmt's `hsakmttypes.h`: name, first bit and width.
const CAPABILITY_FIELDS: [(&str, u32, u32); 23] = [
    ("HotPluggable", 0, 1),
    ("HSAMMUPresent", 1, 1),
    ("SharedWithGraphics", 2, 1),
    ("QueueSizePowerOfTwo", 3, 1),
    ("QueueSize32bit", 4, 1),
    ("QueueIdleEvent", 5, 1),
    ("VALimit", 6, 1),
    ("WatchPointsSupported", 7, 1),
    ("WatchPointsTotalBits", 8, 4),
    ("DoorbellType", 12, 2),
    ("AQLQueueDoubleMap", 14, 1),
    ("DebugTrapSupported", 15, 1),
    ("WaveLaunchTrapOverrideSupported", 16, 1),
    ("WaveLaunchModeSupported", 17, 1),
    ("PreciseMemoryOperationsSupported", 18, 1),
    ("DEPRECATED_SRAM_EDCSupport", 19, 1),
    ("Mem_EDCSupport", 20, 1),
    ("RASEventNotify", 21, 1),
    ("ASICRevision", 22, 4),
    ("SRAM_EDCSupport", 26, 1),
    ("SVMAPISupported", 27, 1),
    ("CoherentHostAccess", 28, 1),
    ("DebugSupportedFirmware", 29, 1),
];

pub(super) fn get_name(agent: &Agent) -> String {
    agent.arch().map_or_else(|| agent.name.to_string(), |arch| arch.to_string())
}

pub(super) fn get_vendor(agent: &Agent) -> &'static str {
    if agent.kind == AgentKind::Cpu { "CPU" } else { "AMD" }
}

/// AMD's reader fails on any missing key, so an unknown property is 0, as in rocprofv3's own files.
pub(super) fn to_json(agent: &Agent, logical_index: usize, type_index: usize) -> Value {
    let get_property = |property| agent.properties.get(property).unwrap_or(0);
    let is_gpu = agent.kind == AgentKind::Gpu;
    let compute_unit_count = agent.compute_units().unwrap_or(get_property(Property::CpuCoresCount));
    let engine_count =
        get_property(Property::ArrayCount).checked_div(get_property(Property::SimdArraysPerEngine)).unwrap_or(0);
    let extract_field = |&(name, first, width): &(&str, u32, u32)| {
        (name.to_owned(), (get_property(Property::Capability) >> first & ((1 << width) - 1)).into())
    };
    let unique_bytes = u128::from(get_property(Property::UniqueId)).to_le_bytes().into_iter().enumerate();
    let uuid_bytes: Map<_, _> = unique_bytes.map(|(index, byte)| (format!("value{index}"), byte.into())).collect();
    let unknown_size = json!({"x": 0, "y": 0, "z": 0});
    let mut object = json!({
        "size": 0, "id": {"handle": u64::from(agent.node.0) + 1}, "type": if is_gpu { 2 } else { 1 },
        "node_id": agent.node, "logical_node_id": logical_index, "logical_node_type_id": type_index,
        "gpu_id": agent.gpu_id.unwrap_or_default(), "gpu_index": if is_gpu { type_index as i64 } else { -1 },
        "name": get_name(agent), "vendor_name": get_vendor(agent),
        "product_name": get_name(agent), "model_name": agent.name.to_string(),
        "cu_count": compute_unit_count, "num_shader_banks": engine_count,
        "cu_per_engine": compute_unit_count.checked_div(engine_count).unwrap_or(0),
        "max_waves_per_cu": get_property(Property::MaxWavesPerSimd).saturating_mul(get_property(Property::SimdPerCu)),
        "family_id": 0, "workgroup_max_size": 0, "grid_max_size": 0,
        "workgroup_max_dim": unknown_size, "grid_max_dim": unknown_size,
        "sdma_fw_version": {"uCodeSDMA": get_property(Property::SdmaFwVersion), "uCodeRes": 0},
        "fw_version": {"uCode": get_property(Property::FwVersion), "Major": 0, "Minor": 0, "Stepping": 0},
        "capability": CAPABILITY_FIELDS.iter().map(extract_field).collect::<Map<_, _>>(),
        "runtime_visibility": {"hsa": 1, "hip": 1, "rccl": 1, "rocdecode": 1},
        "uuid": {"bytes": uuid_bytes},
        "mem_banks": [], "caches": [], "io_links": [],
    });
    for &property in Property::ALL {
        if object[property.name()].is_null() {
            object[property.name()] = get_property(property).into();
        }
    }
    object
}

pub(super) fn from_json(node: NodeId, is_gpu: bool, object: &Value) -> Agent {
    let scalar_properties =
        Property::ALL.iter().filter_map(|&property| Some((property, object[property.name()].as_u64()?)));
    let mut properties: Properties = scalar_properties.collect();
    let shift_field = |&(name, first, _): &(&str, u32, u32)| Some(object["capability"][name].as_u64()? << first);
    if let Some(capability) = CAPABILITY_FIELDS.iter().filter_map(shift_field).reduce(|mask, bits| mask | bits) {
        properties = properties.with(Property::Capability, capability);
    }
    let gpu_id = GpuId(object["gpu_id"].as_u64().and_then(|id| id.try_into().ok()).unwrap_or(node.0));
    let agent = if is_gpu { Agent::gpu(node, gpu_id, properties) } else { Agent::cpu(node, properties) };
    Agent { name: object["model_name"].as_str().unwrap_or_default().into(), ..agent }
}
