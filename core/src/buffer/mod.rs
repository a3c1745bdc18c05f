//! Buffers, which queue records for a consumer.
//!
//! A buffer has two halves. Producers fill one while the consumer reads the other as a slice, with no lock held.
//!
//! | Delivery | Set up with | The consumer runs on |
//! |---|---|---|
//! | Pull | [`Buffer::new`] | the thread that calls [`Buffer::drain`] |
//! | Callback | [`Builder::callback`] | the thread that polls or flushes, and a lossless buffer's producers |
//! | Callback thread | [`Builder::thread`] as well | that thread |

mod builder;
mod consume;
#[cfg(feature = "std")]
mod local_batches;
mod produce;
mod shared;
#[cfg(feature = "std")]
mod thread;

pub use builder::{Builder, StaticBuffer};
#[cfg(feature = "std")]
pub(crate) use shared::ConsumerWaker;
pub use shared::{Batch, Buffer, Policy, Statistics};
#[cfg(feature = "std")]
pub use thread::CallbackThread;
