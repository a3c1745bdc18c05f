//! The options that choose counter definitions.

use std::path::PathBuf;

use rocscope_core::counters::{Counter, Problem};
use rocscope_core::{Arch, Printable};
use rocscope_export::counters::{CatalogueFiles, LoadedCatalogue};

use crate::messages::print_message;

#[derive(clap::Args)]
pub(crate) struct Definitions {
    /// Counter definitions to use in place of ROCm's or the built-in ones
    #[arg(long, value_name = "FILE")]
    pub(super) defs: Vec<PathBuf>,
    /// Counter definitions to add
    #[arg(long, value_name = "FILE", alias = "extra-counters")]
    extra_defs: Vec<PathBuf>,
}

impl Definitions {
    pub(crate) fn get_files(&self) -> anyhow::Result<CatalogueFiles> {
        // An invalid `ROCPROFILER_METRICS_PATH` is not an error if `--defs` is given.
        let installed = CatalogueFiles::installed();
        let installed = if self.defs.is_empty() { installed? } else { installed.unwrap_or_default() };
        Ok(CatalogueFiles { definitions: self.defs.clone(), extra: self.extra_defs.clone(), ..installed })
    }

    /// Loads the user's definitions for an architecture, or else ROCm's, or else the built-in ones.
    pub(super) fn load_catalogue(&self, arch: Arch) -> anyhow::Result<LoadedCatalogue> {
        let loaded = self.get_files()?.load(arch)?;
        if let Some(warning) = &loaded.warning {
            print_message(format_args!("{}; using the built-in counters", Printable(warning)));
        }
        Ok(loaded)
    }
}

/// Looks up `names`. If the built-in catalogue lacks one, the error says that ROCm's files define more.
pub(super) fn find_counters(
    loaded: &LoadedCatalogue,
    names: impl IntoIterator<Item = impl AsRef<str>>,
) -> anyhow::Result<Vec<Counter<'_>>> {
    loaded.catalogue.find_all(names).collect::<Result<_, _>>().map_err(|error| {
        let is_partial = loaded.file.is_none() && error.problem() == Problem::UnknownName;
        let hint = " (only the common counters are built in; give ROCm's config.yaml or counter_defs.yaml to --defs)";
        anyhow::anyhow!("{error}{}", if is_partial { hint } else { "" })
    })
}
