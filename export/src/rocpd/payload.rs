//! The JSON that AMD's tools store with each of their eight kinds of KFD record.

use rocscope_core::{Address, Kind, NodeId};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// The `extdata` of a KFD record's event. An agent is its node id, and is omitted if it is unknown.
///
/// ```
/// use rocscope_core::{Address, NodeId};
/// use rocscope_export::rocpd::{FaultData, Payload};
///
/// let payload = Payload::Fault(FaultData { agent_id: Some(NodeId(2)), address: Address(4096) });
/// let json = r#"{"kfd":{"record":{"index":7,"data":{"agent_id":2,"address":4096}}}}"#;
/// assert_eq!(serde_json::to_string(&payload)?, json);
/// assert_eq!(serde_json::from_str::<Payload>(json)?, payload);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Payload {
    /// `KFD_EVENT_PAGE_MIGRATE`, index 1.
    MigrationEvent(MigrationData),
    /// `KFD_EVENT_PAGE_FAULT`, index 2.
    FaultEvent(FaultData),
    /// `KFD_EVENT_QUEUE`, index 3.
    QueueEvent(QueueData),
    /// `KFD_EVENT_UNMAP_FROM_GPU`, index 4.
    Unmap(UnmapData),
    /// `KFD_EVENT_DROPPED_EVENTS`, index 5.
    Dropped(DroppedData),
    /// `KFD_PAGE_MIGRATE`, index 6.
    Migration(MigrationData),
    /// `KFD_PAGE_FAULT`, index 7.
    Fault(FaultData),
    /// `KFD_QUEUE`, index 8.
    Eviction(QueueData),
}

/// The data of a migration, or of its start or end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct MigrationData {
    /// The first address.
    pub start_address: Address,
    /// The exclusive end address.
    pub end_address: Address,
    /// The source of the pages. System memory is the first CPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub src_agent_id: Option<NodeId>,
    /// The destination of the pages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dst_agent_id: Option<NodeId>,
    /// The range's last prefetch location.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prefetch_agent_id: Option<NodeId>,
    /// The range's preferred location.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preferred_agent_id: Option<NodeId>,
    /// The error code. It is 0 on success, and if the driver reports none.
    pub error_code: i32,
}

/// The data of a page fault, or of its start or end.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct FaultData {
    /// The GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<NodeId>,
    /// The start of the page.
    pub address: Address,
}

/// The data of an eviction or a restore.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct QueueData {
    /// The GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<NodeId>,
}

/// The data of an unmap.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnmapData {
    /// The GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_id: Option<NodeId>,
    /// The first address.
    pub start_address: Address,
    /// The exclusive end address.
    pub end_address: Address,
}

/// The data of the driver's count of dropped events.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct DroppedData {
    /// The number of dropped events.
    pub count: u64,
}

/// The kinds in the order of their indices, with the descriptions that `rocpd_info_pmc` gives them.
pub(super) const KINDS: [(Kind, &str); 8] = [
    (Kind::MigrationEvent, "KFD page migration events"),
    (Kind::FaultEvent, "KFD page fault events"),
    (Kind::QueueEvent, "KFD queue eviction/restore events"),
    (Kind::Unmap, "KFD unmap from GPU events"),
    (Kind::Dropped, "KFD dropped_events events"),
    (Kind::Migration, "KFD page migration paired records"),
    (Kind::Fault, "KFD page fault paired records"),
    (Kind::Eviction, "KFD queue eviction/restore paired records"),
];

/// Whether `kind` is one of AMD's eight KFD kinds.
pub(super) fn has_payload(kind: Kind) -> bool {
    KINDS.iter().any(|(kfd_kind, _)| *kfd_kind == kind)
}

impl Payload {
    /// Returns the kind of the payload's record.
    pub const fn kind(&self) -> Kind {
        KINDS[self.get_index() as usize - 1].0
    }

    pub(super) const fn get_index(&self) -> u8 {
        match self {
            Self::MigrationEvent(_) => 1,
            Self::FaultEvent(_) => 2,
            Self::QueueEvent(_) => 3,
            Self::Unmap(_) => 4,
            Self::Dropped(_) => 5,
            Self::Migration(_) => 6,
            Self::Fault(_) => 7,
            Self::Eviction(_) => 8,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct KfdEnvelope<T> {
    kfd: RecordEnvelope<T>,
}

#[derive(Serialize, Deserialize)]
struct RecordEnvelope<T> {
    record: Variant<T>,
}

#[derive(Serialize, Deserialize)]
struct Variant<T> {
    index: u8,
    data: T,
}

impl Serialize for Payload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn wrap_data<T>(index: u8, data: T) -> KfdEnvelope<T> {
            KfdEnvelope { kfd: RecordEnvelope { record: Variant { index, data } } }
        }
        match self {
            Self::MigrationEvent(data) | Self::Migration(data) => {
                wrap_data(self.get_index(), data).serialize(serializer)
            }
            Self::FaultEvent(data) | Self::Fault(data) => wrap_data(self.get_index(), data).serialize(serializer),
            Self::QueueEvent(data) | Self::Eviction(data) => wrap_data(self.get_index(), data).serialize(serializer),
            Self::Unmap(data) => wrap_data(self.get_index(), data).serialize(serializer),
            Self::Dropped(data) => wrap_data(self.get_index(), data).serialize(serializer),
        }
    }
}

/// The keys of every kind, because `index` may follow `data`. Early versions of rocprofv3 wrote an unknown agent as -1.
#[derive(Deserialize)]
struct MergedData {
    agent_id: Option<i64>,
    src_agent_id: Option<i64>,
    dst_agent_id: Option<i64>,
    prefetch_agent_id: Option<i64>,
    preferred_agent_id: Option<i64>,
    address: Option<Address>,
    start_address: Option<Address>,
    end_address: Option<Address>,
    error_code: Option<i32>,
    count: Option<u64>,
}

impl<'de> Deserialize<'de> for Payload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Variant { index, data } = KfdEnvelope::<MergedData>::deserialize(deserializer)?.kfd.record;
        let to_node_id = |id: Option<i64>| id?.try_into().ok().map(NodeId);
        let require_address = |address: Option<Address>, key| address.ok_or_else(|| D::Error::missing_field(key));
        let get_start = || require_address(data.start_address, "start_address");
        let get_end = || require_address(data.end_address, "end_address");
        let agent_id = to_node_id(data.agent_id);
        let make_fault = || Ok(FaultData { agent_id, address: require_address(data.address, "address")? });
        let make_migration = || {
            Ok(MigrationData {
                start_address: get_start()?,
                end_address: get_end()?,
                src_agent_id: to_node_id(data.src_agent_id),
                dst_agent_id: to_node_id(data.dst_agent_id),
                prefetch_agent_id: to_node_id(data.prefetch_agent_id),
                preferred_agent_id: to_node_id(data.preferred_agent_id),
                error_code: data.error_code.unwrap_or(0),
            })
        };
        Ok(match index {
            1 => Self::MigrationEvent(make_migration()?),
            2 => Self::FaultEvent(make_fault()?),
            3 => Self::QueueEvent(QueueData { agent_id }),
            4 => Self::Unmap(UnmapData { agent_id, start_address: get_start()?, end_address: get_end()? }),
            5 => Self::Dropped(DroppedData { count: data.count.ok_or_else(|| D::Error::missing_field("count"))? }),
            6 => Self::Migration(make_migration()?),
            7 => Self::Fault(make_fault()?),
            8 => Self::Eviction(QueueData { agent_id }),
            _ => return Err(D::Error::custom(format_args!("no kind of KFD record has the index {index}"))),
        })
    }
}
