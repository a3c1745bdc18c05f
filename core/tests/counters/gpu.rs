//! The GPU fixture of the counter tests.

use rocscope_core::counters::{
    Catalogue, CounterConfig, CounterError, Definition, GpuShape, HardwareEvent, Position, Source,
};
use rocscope_core::{Agent, Arch, GpuId, NodeId, Properties, Property};

/// A GPU, with the built-in catalogue for it.
pub(crate) struct Gpu {
    pub(crate) agent: Agent,
    pub(crate) shape: GpuShape,
    pub(crate) catalogue: Catalogue,
}

impl Gpu {
    pub(crate) fn new(
        arch: &str,
        xcc_count: u64,
        array_count: u64,
        arrays_per_engine: u64,
        compute_units: u64,
    ) -> Self {
        let arch: Arch = arch.parse().unwrap();
        let properties = Properties::NONE
            .with(Property::GfxTargetVersion, arch.to_target_version())
            .with(Property::NumXcc, xcc_count)
            .with(Property::ArrayCount, array_count)
            .with(Property::SimdArraysPerEngine, arrays_per_engine)
            .with(Property::SimdCount, compute_units * 4)
            .with(Property::SimdPerCu, 4)
            .with(Property::WaveFrontSize, 64);
        let agent = Agent::gpu(NodeId(1), GpuId(9), properties);
        Self { agent, shape: GpuShape::of(&agent).unwrap(), catalogue: Catalogue::built_in(arch).unwrap() }
    }

    /// Two dies with three shader engines each, so that tests can list every value.
    pub(crate) fn new_small() -> Self {
        Self::new("gfx942", 2, 6, 1, 12)
    }

    pub(crate) fn with_metric(mut self, name: &str, expression: &str) -> Self {
        self.catalogue.define(Definition { name, description: "", source: Source::Derived(expression) }).unwrap();
        self
    }

    pub(crate) fn build_config(&self, names: &[&str]) -> Result<CounterConfig<'static>, CounterError> {
        CounterConfig::new(&self.catalogue, &self.agent, &self.shape, names)
    }

    pub(crate) fn get_error_message(&self, names: &[&str]) -> String {
        self.build_config(names).unwrap_err().to_string()
    }

    pub(crate) fn generate_words(
        &self,
        config: &CounterConfig<'_>,
        get_word: impl Fn(HardwareEvent, Position) -> u64,
    ) -> Vec<u64> {
        assert_eq!(self.shape.check(config.events()), Ok(config.word_count()));
        self.shape.words(config.events()).map(|(event, position)| get_word(event, position)).collect()
    }

    pub(crate) fn evaluate_counters(
        &self,
        names: &[&str],
        get_word: impl Fn(HardwareEvent, Position) -> u64,
    ) -> Vec<Vec<f64>> {
        let config = self.build_config(names).unwrap();
        let mut scratch = vec![f64::NAN; config.scratch_len()];
        config
            .evaluate(&self.generate_words(&config, get_word), &mut scratch)
            .unwrap()
            .map(|(_, values)| values.to_vec())
            .collect()
    }
}
