//! The two counting services: of a whole GPU over time, and of each kernel.
//!
//! Both take [`CounterConfig`](crate::counters::CounterConfig)s and produce
//! [`CounterValue`](crate::record::CounterValue)s. A context gets them through
//! [`count_device`](crate::ContextBuilder::count_device) and
//! [`count_dispatches`](crate::ContextBuilder::count_dispatches).

mod collectives;
mod device;
mod device_counter;
mod dispatch;
mod gpu_session;
mod instances;
mod rotation;
mod values;

pub(crate) use collectives::is_collective;
pub use device::DeviceCounting;
pub(crate) use device_counter::DeviceCounter;
pub use dispatch::DispatchRequest;
pub(crate) use dispatch::{DispatchCounter, Selection};
pub use rotation::Rotation;
