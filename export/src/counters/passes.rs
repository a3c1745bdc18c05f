//! Plans named counters for each GPU of a backend.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::RangeInclusive;
use std::sync::Arc;

use regex_lite::Regex;
use rocscope_core::counters::{CounterConfig, CounterDevice, Plan};
use rocscope_core::counting::Rotation;
use rocscope_core::{Agent, Arch, CounterId, ErrorKind, GpuId, Symbols};

use super::locate::{CatalogueFiles, LoadedCatalogue};
use crate::{Error, Result};

/// The passes that count the requested names, on every GPU that has all of them.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Passes {
    /// One config for each pass of each GPU, for device or dispatch counting.
    pub configs: Vec<Arc<CounterConfig<'static>>>,
    /// The counters' symbols, for a capture.
    pub symbols: Symbols,
    /// The GPUs that are left out, each with the reason.
    pub skipped: Vec<(GpuId, Error)>,
    /// Sorted by GPU, and then in the order of the names.
    pub(super) requested_counters: Vec<(GpuId, CounterId)>,
}

impl Passes {
    /// Creates the [`Rotation`] that counts kernels with these passes.
    ///
    /// It counts the kernels whose demangled names match the regular expression `kernel_pattern`, or all kernels but
    /// collectives if that is `None`. Of each kernel it counts the dispatches in `iterations`, which are numbered from
    /// 1, or all dispatches if `iterations` is empty.
    pub fn create_rotation(
        &self,
        kernel_pattern: Option<&str>,
        iterations: &[RangeInclusive<u64>],
    ) -> Result<Rotation> {
        let mut rotation = Rotation::new(self.configs.iter().cloned());
        if let Some(pattern) = kernel_pattern {
            let regex = Regex::new(pattern)
                .map_err(|error| Error::Refused(format!("the kernel pattern {pattern:?} is invalid: {error}")))?;
            rotation = rotation.kernels(move |name| regex.is_match(name));
        }
        if !iterations.is_empty() {
            rotation = rotation.iterations(iterations.iter().cloned());
        }
        Ok(rotation)
    }

    fn add_gpu(
        &mut self,
        device: &impl CounterDevice,
        (gpu, agent): (GpuId, &Agent),
        LoadedCatalogue { catalogue, firmware_restrictions, .. }: &LoadedCatalogue,
        names: &[impl AsRef<str>],
    ) -> Result<()> {
        let shape = device.counter_shape(gpu)?;
        for restriction in firmware_restrictions {
            restriction.check_gpu(agent)?;
        }
        let counters = catalogue.find_all(names).collect::<Result<Vec<_>, _>>()?;
        for config in Plan::of(catalogue, &shape, counters.iter().copied())?.configs(catalogue, agent, &shape)? {
            self.symbols.extend(config.get_symbols().iter().cloned());
            self.configs.push(Arc::new(config));
        }
        self.requested_counters.extend(counters.iter().map(|counter| (gpu, counter.id)));
        Ok(())
    }
}

impl CatalogueFiles {
    /// Plans `names` for each GPU of `device`. If no GPU can count all of them, it returns the first GPU's error.
    ///
    /// A GPU whose firmware is older than the files' `firmware_restrictions` allow is left out.
    pub fn passes(&self, device: &impl CounterDevice, names: &[impl AsRef<str>]) -> Result<Passes> {
        let mut passes = Passes::default();
        let mut catalogues = BTreeMap::new();
        for agent in device.agents() {
            let Some(gpu) = agent.gpu_id else { continue };
            let catalogue = self.load_cached(agent, &mut catalogues);
            if let Err(error) = catalogue.and_then(|catalogue| passes.add_gpu(device, (gpu, agent), catalogue, names)) {
                passes.skipped.push((gpu, error));
            }
        }
        if passes.configs.is_empty() {
            let first_error = passes.skipped.into_iter().next().map(|(_, error)| error);
            return Err(first_error.unwrap_or_else(|| Error::Core(ErrorKind::NoDevice.into())));
        }
        passes.requested_counters.sort_by_key(|&(gpu, _)| gpu);
        Ok(passes)
    }

    fn load_cached<'c>(
        &self,
        agent: &Agent,
        cache: &'c mut BTreeMap<Arch, LoadedCatalogue>,
    ) -> Result<&'c LoadedCatalogue> {
        let Some(arch) = agent.arch() else {
            let message = "the driver does not report this GPU's architecture";
            return Err(rocscope_core::Error::new(ErrorKind::NotSupported, message).into());
        };
        Ok(match cache.entry(arch) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.load(arch)?),
        })
    }
}
