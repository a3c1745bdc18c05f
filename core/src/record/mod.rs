//! The records that a profiler delivers, and their schema.
//!
//! A table of any kind can be written from the schema alone:
//!
//! ```
//! use rocscope_core::record::{Dropped, Field, FieldType, Value};
//! use rocscope_core::{Kind, Pid, Record, Timestamp};
//!
//! assert!(Kind::Dropped.get_fields().any(|field| field == Field::Count));
//! assert_eq!((Field::Count.get_name(), Field::Count.get_type()), ("count", FieldType::Unsigned));
//!
//! let mut numbers = Vec::new();
//! let record = Record::from(Dropped { time: Timestamp(5), pid: Pid(7), count: 3 });
//! record.visit_fields(&mut |field: Field, value: Value<'_>| {
//!     if let Value::Unsigned(number) = value {
//!         numbers.push((field.get_name(), number));
//!     }
//! });
//! assert_eq!(numbers, [("start_ns", 5), ("pid", 7), ("count", 3)]);
//! ```

mod accessors;
mod api;
mod copy;
mod counter;
mod fault;
mod gaps;
mod health;
mod kind;
mod list;
mod loss;
mod migration;
mod packing;
mod payload;
mod queue;
mod raw;
mod runtime;
mod schema;
mod symbol_key;

pub use api::Api;
pub use copy::MemoryCopy;
pub use counter::{CounterValue, Doubts};
pub use fault::{Access, Fault, FaultEvent, FaultPhase, Resolution};
pub use gaps::{Dropped, Half, MalformedLine, UnknownLine, Unpaired, UnpairedReason};
pub use health::{Excerpt, Origin, Phase, Process, Reset, TaskName, Throttle, VmFault};
pub use loss::{Hook, Loss, LossCause};
pub use migration::{Location, Migration, MigrationEvent, MigrationPhase, MigrationTrigger, Unmap, UnmapTrigger};
pub use payload::Class;
use payload::Payload;
pub use queue::{Eviction, EvictionTrigger, QueueEvent, QueuePhase};
pub use raw::{RawRecord, Skipped};
pub use runtime::{Arguments, Call, Correlation, Dispatch, Launch, Range, RangeStyle, Thread};
pub use schema::{Field, FieldType, Value, Visitor};
pub use symbol_key::SymbolKey;

// Captures store the tags, so a tag never changes.
list::define_records! {
    1 MigrationEvent(MigrationEvent) { MigrationEvent MIGRATION_EVENT "KFD_EVENT_PAGE_MIGRATE" 24 }
    2 FaultEvent(FaultEvent) { FaultEvent FAULT_EVENT "KFD_EVENT_PAGE_FAULT" 25 }
    3 QueueEvent(QueueEvent) { QueueEvent QUEUE_EVENT "KFD_EVENT_QUEUE" 26 }
    4 Unmap(Unmap) { Unmap UNMAP "KFD_EVENT_UNMAP_FROM_GPU" 27 }
    5 Dropped(Dropped) { Dropped DROPPED "KFD_EVENT_DROPPED_EVENTS" 28 }
    6 Migration(Migration) { Migration MIGRATION "KFD_PAGE_MIGRATE" 29 }
    7 Fault(Fault) { Fault FAULT "KFD_PAGE_FAULT" 30 }
    8 Eviction(Eviction) { Eviction EVICTION "KFD_QUEUE" 31 }
    9 VmFault(VmFault) { VmFault VM_FAULT "KFD_VM_FAULT" }
    10 Throttle(Throttle) { Throttle THROTTLE "KFD_THERMAL_THROTTLE" }
    11 Reset(Reset) { Reset RESET "KFD_GPU_RESET" }
    12 Process(Process) { Process PROCESS "KFD_PROCESS" }
    13 Loss(Loss) { Loss LOSS "LOSS" }
    14 Unpaired(Unpaired) { Unpaired UNPAIRED "UNPAIRED" }
    15 UnknownLine(UnknownLine) { UnknownLine UNKNOWN_LINE "UNKNOWN_LINE" }
    16 MalformedLine(MalformedLine) { MalformedLine MALFORMED_LINE "MALFORMED_LINE" }
    17 Call(Call) {
        HsaCall HSA_CALL "HSA_CORE_API" 1 { api: Api::Hsa },
        HsaAmdCall HSA_AMD_CALL "HSA_AMD_EXT_API" 2 { api: Api::HsaAmd },
        HipCall HIP_CALL "HIP_RUNTIME_API" 5 { api: Api::Hip },
        UnknownCall UNKNOWN_CALL "UNKNOWN_API" { api: Api::Unknown(_) }
    }
    18 Arguments(Arguments) { Arguments ARGUMENTS "API_ARGUMENTS" }
    19 Range(Range) { Range RANGE "MARKER_CORE_RANGE_API" 32 }
    20 Dispatch(Dispatch) { Dispatch DISPATCH "KERNEL_DISPATCH" 11 }
    21 Counter(CounterValue) { Counter COUNTER "COUNTER" }
    22 MemoryCopy(MemoryCopy) { MemoryCopy MEMORY_COPY "MEMORY_COPY" 10 }
}
