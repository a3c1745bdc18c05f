//! Finds the definitions for an architecture: the user's files, ROCm's, or the built-in ones.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use rocscope_core::counters::Catalogue;
use rocscope_core::{Arch, CounterId, rocm};

use super::definitions::read_with_restrictions;
use super::errata::correct_formulas;
use super::firmware::FirmwareRestriction;
use super::text::create_invalid_error;
use crate::Result;

/// The newer name is first, because an installation can keep a stale file with the older name.
const FILE_NAMES: [&str; 2] = ["config.yaml", "counter_defs.yaml"];
const ROCM_6_2_FILE: &str = "basic_counters.xml";
const METRICS_PATH_VARIABLE: &str = "ROCPROFILER_METRICS_PATH";

/// The files and directories from which definitions are loaded.
///
/// ```no_run
/// use rocscope_export::counters::CatalogueFiles;
///
/// let catalogue = CatalogueFiles::installed()?.load("gfx942".parse()?)?.catalogue;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct CatalogueFiles {
    /// Files to use in place of ROCm's. If they have metrics only, they are added to ROCm's instead.
    pub definitions: Vec<PathBuf>,
    /// Files to add, whose names replace earlier ones.
    pub extra: Vec<PathBuf>,
    /// Directories to search for ROCm's file. If none has it, or it lacks the architecture, the built-in catalogue is
    /// used.
    pub directories: Vec<PathBuf>,
}

/// A catalogue and its origin.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct LoadedCatalogue {
    /// The catalogue.
    pub catalogue: Catalogue,
    /// The file that the hardware counters are from, or `None` for the built-in ones.
    pub file: Option<PathBuf>,
    /// A message for the user, if ROCm's file was found but not used.
    pub warning: Option<String>,
    /// The counters that the user's own files define.
    pub user_counter_ids: Vec<CounterId>,
    pub(super) firmware_restrictions: Vec<FirmwareRestriction>,
}

impl LoadedCatalogue {
    fn new(catalogue: Catalogue) -> Self {
        Self { catalogue, file: None, warning: None, user_counter_ids: Vec::new(), firmware_restrictions: Vec::new() }
    }

    fn add_file(&mut self, path: &Path) -> Result<Vec<CounterId>> {
        let file = File::open(path).map_err(Into::into);
        let result =
            file.and_then(|file| read_with_restrictions(file, &mut self.catalogue, &mut self.firmware_restrictions));
        result.map_err(|error| error.with_path(path))
    }

    fn add_user_file(&mut self, path: &Path) -> Result<()> {
        let added_ids = self.add_file(path)?;
        self.user_counter_ids.extend(added_ids);
        Ok(())
    }
}

impl CatalogueFiles {
    /// Searches `ROCPROFILER_METRICS_PATH` if that is set, and otherwise the directories of
    /// [`rocm::list_data_directories`].
    pub fn installed() -> Result<Self> {
        if let Some(directory) = env::var_os(METRICS_PATH_VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from)
        {
            if find_definition_file(&directory).is_none() {
                let directory = directory.display();
                let names = FILE_NAMES.join(" or ");
                return Err(create_invalid_error(format_args!(
                    "{METRICS_PATH_VARIABLE} is {directory}, which is not a directory with {names}"
                )));
            }
            return Ok(Self { directories: vec![directory], ..Self::default() });
        }
        let list_directory =
            |directory: &Path| fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let directories = rocm::list_data_directories(env::var_os(rocm::PATH_VARIABLE), list_directory);
        Ok(Self { directories, ..Self::default() })
    }

    /// Reads the definitions of one architecture. Errors name the file.
    ///
    /// Where an installed ROCm has a formula that AMD has since corrected, the corrected one is used.
    pub fn load(&self, arch: Arch) -> Result<LoadedCatalogue> {
        let mut loaded = LoadedCatalogue::new(Catalogue::new(arch, &[]));
        for path in &self.definitions {
            loaded.add_user_file(path)?;
            if loaded.file.is_none() && has_hardware_counters(&loaded.catalogue) {
                loaded.file = Some(path.clone());
            }
        }
        if let Some(path) = self.definitions.first()
            && loaded.user_counter_ids.is_empty()
        {
            return Err(create_invalid_error(describe_missing_arch(path, arch)));
        }
        if loaded.file.is_none() {
            match self.load_standard(arch) {
                Ok(standard_catalogue) => {
                    loaded = standard_catalogue;
                    for path in &self.definitions {
                        loaded.add_user_file(path)?;
                    }
                }
                // Metrics that use only constants need no hardware counters.
                Err(_)
                    if !loaded.user_counter_ids.is_empty()
                        && !self.directories.iter().any(|directory| find_definition_file(directory).is_some()) => {}
                Err(error) => return Err(error),
            }
        }
        for path in &self.extra {
            loaded.add_user_file(path)?;
        }
        Ok(loaded)
    }

    fn load_standard(&self, arch: Arch) -> Result<LoadedCatalogue> {
        let mut warning = None;
        if let Some(path) = self.directories.iter().find_map(|directory| find_definition_file(directory)) {
            let mut loaded = LoadedCatalogue::new(Catalogue::new(arch, &[]));
            if path.ends_with(ROCM_6_2_FILE) {
                warning = Some(format!("{} is in ROCm 6.2's XML-like format, which is not read", path.display()));
            } else if loaded.add_file(&path)?.is_empty() {
                warning = Some(describe_missing_arch(&path, arch));
            } else {
                correct_formulas(&mut loaded.catalogue)?;
                return Ok(LoadedCatalogue { file: Some(path), ..loaded });
            }
        }
        match (Catalogue::built_in(arch), warning) {
            (Ok(catalogue), warning) => Ok(LoadedCatalogue { warning, ..LoadedCatalogue::new(catalogue) }),
            (Err(_), Some(warning)) => {
                Err(create_invalid_error(format_args!("{warning}, and no counters are built in for {arch}")))
            }
            (Err(error), None) => {
                Err(create_invalid_error(format_args!("{error} ({}), and none was found", FILE_NAMES.join(" or "))))
            }
        }
    }
}

fn describe_missing_arch(path: &Path, arch: Arch) -> String {
    format!("{} defines nothing for {arch}", path.display())
}

fn has_hardware_counters(catalogue: &Catalogue) -> bool {
    catalogue.counters().any(|counter| !counter.is_derived())
}

fn find_definition_file(directory: &Path) -> Option<PathBuf> {
    FILE_NAMES.into_iter().chain([ROCM_6_2_FILE]).map(|name| directory.join(name)).find(|path| path.is_file())
}
