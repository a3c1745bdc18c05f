//! Converts readings to [`CounterValue`] records.

use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::Result;
use crate::counters::{CounterConfig, Saturation};
use crate::record::{CounterValue, Doubts};

pub(super) type Config = Arc<CounterConfig<'static>>;

/// The values of one sample, and scratch memory. Both are reused for each reading.
#[derive(Default)]
pub(super) struct ValueBuffer {
    scratch: Vec<f64>,
    pub(super) values: Vec<CounterValue>,
}

impl ValueBuffer {
    /// Appends a value for each instance of each counter, with the other fields of `template`.
    pub(super) fn append(
        &mut self,
        config: &Config,
        words: &[u64],
        saturation: Saturation,
        template: CounterValue,
    ) -> Result<()> {
        self.scratch.resize(self.scratch.len().max(config.scratch_len()), 0.0);
        for (counter, values) in config.evaluate(words, &mut self.scratch)? {
            let mut template = CounterValue { counter: counter.id, ..template };
            template.doubts.set(Doubts::CLAMPED, counter.is_saturated(saturation));
            self.values.extend(values.iter().zip(0..).map(|(&value, instance)| CounterValue {
                instance,
                value,
                ..template
            }));
        }
        Ok(())
    }
}
