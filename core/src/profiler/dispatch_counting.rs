//! The dispatch counting service, for a backend with [`RuntimeHooks`].

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::ContextBuilder;
use super::builder::set_once;
use super::service::{Service, ServiceSetup};
use crate::counters::CounterConfig;
use crate::counting::{DispatchCounter, DispatchRequest};
use crate::record::{CounterValue, Dispatch};
use crate::tracing::RuntimeHooks;
use crate::{Buffer, GpuId, Result};

/// Claims the counters of the context's GPUs. The context's tracing service runs the callbacks, so that a counted
/// dispatch has the same external id as its record.
#[derive(Default)]
struct DispatchCountingService {
    gpus: Vec<GpuId>,
}

impl<B: RuntimeHooks> Service<B> for DispatchCountingService {
    fn prepare(&mut self, setup: &mut ServiceSetup<'_, B>) -> Result<()> {
        let gpus = setup.backend.agents().iter().filter_map(|agent| agent.gpu_id);
        self.gpus = gpus.filter(|&gpu| setup.filter.gpus.is_allowed(gpu)).collect();
        Ok(())
    }

    fn get_buffers(&self) -> &[Buffer] {
        &[]
    }

    fn get_claimed_gpus(&self) -> &[GpuId] {
        &self.gpus
    }
}

impl<B: RuntimeHooks> ContextBuilder<'_, B> {
    /// Counts kernels. `pick` runs as each is queued, and returns a config of its GPU, or `None` to skip it. `receive`
    /// runs when a counted kernel has finished, with its values or an error.
    ///
    /// A counted kernel overlaps no other kernel of this process on its GPU. [`Rotation`](crate::counting::Rotation)
    /// implements a `pick`.
    #[doc(alias = "configure_callback_dispatch_counting_service")]
    pub fn count_dispatches(
        self,
        pick: impl Fn(&DispatchRequest<'_>) -> Option<Arc<CounterConfig<'static>>> + Send + Sync + 'static,
        receive: impl Fn(&Dispatch, Result<&[CounterValue]>) + Send + Sync + 'static,
    ) -> Self {
        let resolver = self.profiler.get_symbol_resolver();
        let pick = move |request: &DispatchRequest<'_>| {
            let config = pick(request)?;
            resolver.add_counter_symbols(&config);
            Some(config)
        };
        let counter = DispatchCounter::new(Box::new(pick), Box::new(receive));
        self.configure_tracing(|config| set_once(&mut config.counter, counter))
            .apply_change(|builder| builder.add_service(DispatchCountingService::default()))
    }
}
