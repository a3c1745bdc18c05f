//! Converts between AMD's eight kinds of KFD record and their rows.

use hashbrown::HashMap;
use rocscope_core::record::*;
use rocscope_core::{AddressRange, Agent, AgentKind, GpuId, NodeId, Pid, Timestamp};
use serde::{Deserialize, Serialize};

use super::extensions::is_default;
use super::payload::{DroppedData, FaultData, MigrationData, Payload, QueueData, UnmapData};

/// The trigger of a migration's end in a database of AMD's tools, which do not store it.
const UNKNOWN_TRIGGER: u32 = u32::MAX;

/// The mapping between locations and node ids.
#[derive(Debug, Default)]
pub(super) struct Nodes {
    nodes: HashMap<Location, NodeId>,
    locations: HashMap<NodeId, Location>,
}

/// The extension of a KFD record's region: the fields that its payload and its operation's name lack. The field names
/// are stored.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct KfdExtension {
    #[serde(skip_serializing_if = "is_default")]
    gpu: Option<GpuId>,
    #[serde(skip_serializing_if = "is_default")]
    from: Option<Location>,
    #[serde(skip_serializing_if = "is_default")]
    to: Option<Location>,
    #[serde(skip_serializing_if = "is_default")]
    prefetch: Option<Location>,
    #[serde(skip_serializing_if = "is_default")]
    preferred: Option<Location>,
    #[serde(skip_serializing_if = "is_default")]
    trigger: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    retries: u32,
    #[serde(skip_serializing_if = "is_default")]
    no_error_code: bool,
}

impl Nodes {
    pub(super) fn from_agents(agents: &[Agent]) -> Self {
        let mut mapping = Self::default();
        for agent in agents {
            let location =
                if agent.kind == AgentKind::Cpu { Some(Location::System) } else { agent.gpu_id.map(Location::Gpu) };
            if let Some(location) = location
                && mapping.locations.try_insert(agent.node, location).is_ok()
            {
                mapping.nodes.entry(location).or_insert(agent.node);
            }
        }
        mapping
    }

    pub(super) fn get_node(&self, location: Location) -> Option<NodeId> {
        self.nodes.get(&location).copied()
    }

    pub(super) fn get_location(&self, node: Option<NodeId>) -> Location {
        node.and_then(|node| self.locations.get(&node).copied()).unwrap_or(Location::Unset)
    }

    /// Returns the payload and the extension of `record`, or `None` for a kind that AMD's tools do not have.
    #[inline]
    pub(super) fn split_record(&self, record: &Record) -> Option<(Payload, KfdExtension)> {
        let mut extension = KfdExtension::default();
        let find_node = |location, fallback: &mut Option<Location>| {
            let node = self.get_node(location);
            if node.is_none() && location != Location::Unset {
                *fallback = Some(location);
            }
            node
        };
        let mut find_agent = |gpu| {
            let node = self.get_node(Location::Gpu(gpu));
            if node.is_none() {
                extension.gpu = Some(gpu);
            }
            node
        };
        let mut make_migration_data =
            |range: AddressRange, [from, to, prefetch, preferred]: [Location; 4], error: Option<i32>| {
                extension.no_error_code = error.is_none();
                MigrationData {
                    start_address: range.start,
                    end_address: range.end,
                    src_agent_id: find_node(from, &mut extension.from),
                    dst_agent_id: find_node(to, &mut extension.to),
                    prefetch_agent_id: find_node(prefetch, &mut extension.prefetch),
                    preferred_agent_id: find_node(preferred, &mut extension.preferred),
                    error_code: error.unwrap_or(0),
                }
            };
        let mut is_trigger_in_name = record.operation().is_some();
        let (payload, trigger) = match *record {
            Record::MigrationEvent(MigrationEvent { range, from, to, trigger, phase, .. }) => {
                let data = match phase {
                    MigrationPhase::Start { prefetch, preferred } => {
                        make_migration_data(range, [from, to, prefetch, preferred], Some(0))
                    }
                    MigrationPhase::End { error } => {
                        is_trigger_in_name = false;
                        make_migration_data(range, [from, to, Location::Unset, Location::Unset], error)
                    }
                };
                (Payload::MigrationEvent(data), trigger.0)
            }
            Record::Migration(Migration { range, from, to, prefetch, preferred, trigger, error, .. }) => {
                (Payload::Migration(make_migration_data(range, [from, to, prefetch, preferred], error)), trigger.0)
            }
            Record::FaultEvent(FaultEvent { gpu, address, .. }) => {
                (Payload::FaultEvent(FaultData { agent_id: find_agent(gpu), address }), 0)
            }
            Record::Fault(Fault { gpu, address, .. }) => {
                (Payload::Fault(FaultData { agent_id: find_agent(gpu), address }), 0)
            }
            Record::QueueEvent(QueueEvent { gpu, phase, .. }) => {
                let trigger = if let QueuePhase::Evicted(trigger) = phase { trigger.0 } else { 0 };
                (Payload::QueueEvent(QueueData { agent_id: find_agent(gpu) }), trigger)
            }
            Record::Eviction(Eviction { gpu, trigger, retries, .. }) => {
                extension.retries = retries;
                (Payload::Eviction(QueueData { agent_id: find_agent(gpu) }), trigger.0)
            }
            Record::Unmap(Unmap { gpu, range, trigger, .. }) => {
                let data = UnmapData { agent_id: find_agent(gpu), start_address: range.start, end_address: range.end };
                (Payload::Unmap(data), trigger.0)
            }
            Record::Dropped(Dropped { count, .. }) => (Payload::Dropped(DroppedData { count }), 0),
            _ => return None,
        };
        if !is_trigger_in_name {
            extension.trigger = Some(trigger);
        }
        Some((payload, extension))
    }

    /// Returns the record of a region whose operation is `name`, or `None` if it is a fault with an unknown operation.
    pub(super) fn join_record(
        &self,
        payload: Payload,
        extension: KfdExtension,
        name: &str,
        pid: Pid,
        (start, end): (Timestamp, Timestamp),
    ) -> Option<Record> {
        let operation_index = payload.kind().operation_names().iter().position(|known_name| *known_name == name);
        let operation = operation_index.map(|index| index as u32);
        let trigger = extension.trigger.or(operation).unwrap_or(UNKNOWN_TRIGGER);
        let resolve_location = |node, stored: Option<Location>| stored.unwrap_or_else(|| self.get_location(node));
        let resolve_gpu = |node| extension.gpu.or_else(|| self.get_location(node).gpu()).unwrap_or(GpuId(0));
        let make_migration = |data: MigrationData| Migration {
            start,
            end,
            pid,
            range: AddressRange { start: data.start_address, end: data.end_address },
            from: resolve_location(data.src_agent_id, extension.from),
            to: resolve_location(data.dst_agent_id, extension.to),
            prefetch: resolve_location(data.prefetch_agent_id, extension.prefetch),
            preferred: resolve_location(data.preferred_agent_id, extension.preferred),
            trigger: MigrationTrigger(trigger),
            error: if extension.no_error_code { None } else { Some(data.error_code) },
        };
        let time = start;
        Some(match payload {
            Payload::Migration(data) => make_migration(data).into(),
            Payload::MigrationEvent(data) => {
                let Migration { range, from, to, prefetch, preferred, trigger, error, .. } = make_migration(data);
                let make_event =
                    |(trigger, phase)| MigrationEvent { time, pid, range, from, to, trigger, phase }.into();
                let end_trigger = MigrationTrigger(extension.trigger.unwrap_or(UNKNOWN_TRIGGER));
                find_by_operation(operation, [(end_trigger, MigrationPhase::End { error })], make_event)
                    .unwrap_or_else(|| make_event((trigger, MigrationPhase::Start { prefetch, preferred })))
            }
            Payload::FaultEvent(FaultData { agent_id, address }) => {
                let gpu = resolve_gpu(agent_id);
                let make_event = |phase| FaultEvent { time, pid, gpu, address, phase }.into();
                let phases = [
                    FaultPhase::Start(Access::Write),
                    FaultPhase::End(Resolution::Migrated),
                    FaultPhase::End(Resolution::Updated),
                ];
                // The other operations are the start of a read, and a start with no stated access.
                find_by_operation(Some(operation?), phases, make_event)
                    .unwrap_or_else(|| make_event(FaultPhase::Start(Access::Read)))
            }
            Payload::Fault(FaultData { agent_id, address }) => {
                let gpu = resolve_gpu(agent_id);
                let make_fault =
                    |(access, resolution)| Fault { start, end, pid, gpu, address, access, resolution }.into();
                let variants = [
                    (Access::Read, Resolution::Migrated),
                    (Access::Read, Resolution::Updated),
                    (Access::Write, Resolution::Migrated),
                    (Access::Write, Resolution::Updated),
                ];
                find_by_operation(operation, variants, make_fault)?
            }
            Payload::QueueEvent(QueueData { agent_id }) => {
                let gpu = resolve_gpu(agent_id);
                let make_event = |phase| QueueEvent { time, pid, gpu, phase }.into();
                find_by_operation(operation, [QueuePhase::Rescheduled, QueuePhase::Restored], make_event)
                    .unwrap_or_else(|| make_event(QueuePhase::Evicted(EvictionTrigger(trigger))))
            }
            Payload::Eviction(QueueData { agent_id }) => {
                let trigger = EvictionTrigger(trigger);
                Eviction { start, end, pid, gpu: resolve_gpu(agent_id), trigger, retries: extension.retries }.into()
            }
            Payload::Unmap(UnmapData { agent_id, start_address, end_address }) => {
                let range = AddressRange { start: start_address, end: end_address };
                Unmap { time, pid, gpu: resolve_gpu(agent_id), range, trigger: UnmapTrigger(trigger) }.into()
            }
            Payload::Dropped(DroppedData { count }) => Dropped { time, pid, count }.into(),
        })
    }
}

/// Returns the record of the variant that has `operation`. It inverts [`Record::operation`], which defines the numbers.
#[inline]
fn find_by_operation<T, const N: usize>(
    operation: Option<u32>,
    variants: [T; N],
    make_record: impl Fn(T) -> Record,
) -> Option<Record> {
    variants.into_iter().map(make_record).find(|record| record.operation() == operation)
}
