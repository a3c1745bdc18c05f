//! The service that counts each dispatch separately.

use alloc::boxed::Box;
use core::mem;
use core::sync::atomic::AtomicBool;

use hashbrown::HashMap;

use super::values::{Config, ValueBuffer};
use crate::record::{CounterValue, Dispatch, Doubts, Launch, LossCause};
use crate::sync::Monitor;
use crate::{DispatchId, ErrorKind, GpuId, KernelId, Result, Symbol};

type PickCallback = Box<dyn Fn(&DispatchRequest<'_>) -> Option<Config> + Send + Sync>;
type ReceiveCallback = Box<dyn Fn(&Dispatch, Result<&[CounterValue]>) + Send + Sync>;

/// A dispatch that is being submitted, for the callback that selects its config.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct DispatchRequest<'a> {
    /// The dispatch's id.
    pub id: DispatchId,
    /// The kernel, GPU, queue and geometry.
    pub launch: &'a Launch,
    /// The kernel's names.
    pub kernel: &'a Symbol,
    /// The number of dispatches of this kernel on this GPU that the context has seen, including this one.
    pub iteration: u64,
    /// Set by a `pick` that would count this kernel if it were not a collective.
    pub(super) is_skipped_collective: &'a AtomicBool,
}

/// A counting context's decision for one dispatch.
pub(crate) enum Selection {
    Counted(Config),
    Skipped,
    /// Skipped, and reported as a loss.
    SkippedCollective,
}

pub(crate) struct DispatchCounter {
    pick: PickCallback,
    receive: ReceiveCallback,
    iterations: Monitor<HashMap<(GpuId, KernelId), u64>>,
    value_buffer: Monitor<ValueBuffer>,
}

impl DispatchCounter {
    pub(crate) fn new(pick: PickCallback, receive: ReceiveCallback) -> Self {
        Self {
            pick,
            receive,
            iterations: Monitor::new(HashMap::new()),
            value_buffer: Monitor::new(ValueBuffer::default()),
        }
    }

    pub(crate) fn select_config(&self, id: DispatchId, launch: &Launch, kernel: &Symbol) -> Selection {
        let key = (launch.gpu, launch.kernel);
        let iteration = *self.iterations.lock().entry(key).and_modify(|count| *count += 1).or_insert(1);
        let is_skipped_collective = AtomicBool::new(false);
        let request = DispatchRequest { id, launch, kernel, iteration, is_skipped_collective: &is_skipped_collective };
        match (self.pick)(&request) {
            Some(config) => Selection::Counted(config),
            None if is_skipped_collective.into_inner() => Selection::SkippedCollective,
            None => Selection::Skipped,
        }
    }

    /// Passes the values to the callback. If there are none, it passes the error and returns the cause of the loss.
    pub(crate) fn deliver_values(
        &self,
        dispatch: &Dispatch,
        config: &Config,
        reading: Result<(&[u64], Doubts)>,
    ) -> Option<LossCause> {
        let mut value_buffer = mem::take(&mut *self.value_buffer.lock());
        value_buffer.values.clear();
        let evaluated = reading.and_then(|(words, doubts)| {
            let template = CounterValue {
                start: dispatch.start,
                end: dispatch.end,
                gpu: dispatch.launch.gpu,
                doubts,
                dispatch: Some(dispatch.id),
                user_data: dispatch.correlation.external,
                ..CounterValue::default()
            };
            value_buffer.append(config, words, config.get_saturation(words), template)
        });
        let loss_cause = match &evaluated {
            Ok(()) => None,
            Err(error) if error.kind() == ErrorKind::Conflict => Some(LossCause::OverlappedCounters(1)),
            Err(_) => Some(LossCause::FailedCounters(1)),
        };
        (self.receive)(dispatch, evaluated.map(|()| &value_buffer.values[..]));
        *self.value_buffer.lock() = value_buffer;
        loss_cause
    }
}
