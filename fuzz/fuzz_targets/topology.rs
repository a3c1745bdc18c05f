//! A node's three files, separated by NULs. What parses must survive being written out as the driver would.
#![no_main]

use libfuzzer_sys::fuzz_target;
use rocscope_backend_kfd::topology::parse_node;
use rocscope_core::NodeId;
use rocscope_core::counters::GpuShape;

fuzz_target!(|data: &[u8]| {
    let mut files = data.splitn(3, |&byte| byte == 0);
    let mut next = || files.next().unwrap_or_default();
    let (gpu_id, name, properties) = (next(), next(), next());
    let Ok(agent) = parse_node(NodeId(1), gpu_id, name, properties) else { return };

    let _ = format!("{} {:?} {:?}", agent.name, agent.compute_units(), agent.has_unified_memory());
    let _ = (agent.arch().map(|arch| arch.to_string()), agent.pci().map(|pci| pci.to_string()), GpuShape::of(&agent));

    let written: String = agent.properties.iter().map(|(key, value)| format!("{} {value}\n", key.name())).collect();
    assert_eq!(parse_node(NodeId(1), gpu_id, name, written.as_bytes()), Ok(agent));
});
