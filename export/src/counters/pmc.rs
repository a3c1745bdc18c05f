//! The input files of rocprofv3 and of the rocprof before it.

use std::io::Read;
use std::ops::RangeInclusive;
use std::path::Path;

use serde::Deserialize;
use serde_saphyr::options::MergeKeyPolicy;

use super::text::{create_invalid_error, read_text};
use super::yaml::parse_yaml;
use crate::Result;

const FILE_DESCRIPTION: &str = "an input file of rocprofv3";

/// The syntax of a [`PmcInput`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum PmcFormat {
    /// Lines such as `pmc: SQ_WAVES GRBM_COUNT`.
    Text,
    /// A list of `jobs`.
    Yaml,
    /// The same in JSON.
    Json,
}

impl PmcFormat {
    /// Selects the format by the extension of `path`, as rocprofv3 does. Anything but `.yaml`, `.yml` and `.json` is
    /// text.
    pub fn from_path(path: &Path) -> Self {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("yaml" | "yml") => Self::Yaml,
            Some("json") => Self::Json,
            _ => Self::Text,
        }
    }
}

/// One run of the program.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PmcJob {
    /// Lists of names for [`Catalogue::find_all`](rocscope_core::counters::Catalogue::find_all). A job with
    /// `pmc_groups` has several, which rocprofv3 rotates.
    pub groups: Vec<Vec<String>>,
    /// The number of dispatches after which rocprofv3 switches to the next group.
    pub group_interval: Option<u64>,
    /// The pattern of the kernels to count.
    pub kernel_include_regex: Option<String>,
    /// The pattern of the kernels to leave out.
    pub kernel_exclude_regex: Option<String>,
    /// The dispatches of each kernel to count. Empty means all.
    pub kernel_iterations: Vec<RangeInclusive<u64>>,
}

/// The counters that an input file requests.
///
/// ```
/// use rocscope_export::counters::{PmcFormat, PmcInput};
///
/// let input = PmcInput::read("pmc : SQ_WAVES TCC_HIT[3] # old style\nkernel: gemm".as_bytes(), PmcFormat::Text)?;
/// assert!(input.groups().eq([["SQ_WAVES", "TCC_HIT[3]"]]));
/// assert_eq!(input.kernels, ["gemm"]);
/// # Ok::<(), rocscope_export::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct PmcInput {
    /// The jobs that have counters. In a text file each `pmc:` line is one.
    pub jobs: Vec<PmcJob>,
    /// The words of a text file's `kernel:` lines.
    pub kernels: Vec<String>,
    /// The words of its `gpu:` lines.
    pub gpus: Vec<String>,
    /// Its `range:` of dispatches, as written.
    pub range: Option<String>,
    /// The numbers, from 1, of the lines that have no known key. rocprofv3 ignores them too.
    pub ignored_lines: Vec<usize>,
}

impl PmcInput {
    /// Reads a file. A file that requests no counter is an error.
    pub fn read(reader: impl Read, format: PmcFormat) -> Result<Self> {
        let text = read_text(reader)?;
        let input =
            match format {
                PmcFormat::Text => Self::from_lines(&text)?,
                PmcFormat::Yaml => Self::from_jobs(parse_yaml(&text, FILE_DESCRIPTION, MergeKeyPolicy::Merge)?)?,
                PmcFormat::Json => {
                    let jobs = serde_json::from_str(&text);
                    Self::from_jobs(jobs.map_err(|error| {
                        create_invalid_error(format_args!("not valid as {FILE_DESCRIPTION}: {error}"))
                    })?)?
                }
            };
        match (input.jobs.is_empty(), format) {
            (true, PmcFormat::Text) => {
                Err(create_invalid_error("the file requests no counters: no line starts with `pmc:`"))
            }
            (true, _) => Err(create_invalid_error("the file requests no counters: no job has `pmc` or `pmc_groups`")),
            _ => Ok(input),
        }
    }

    /// The lists of names of all jobs.
    pub fn groups(&self) -> impl Iterator<Item = &[String]> {
        self.jobs.iter().flat_map(|job| &job.groups).map(Vec::as_slice)
    }

    /// Whether it filters the kernels or GPUs to count.
    pub fn has_filters(&self) -> bool {
        let has_filter = |job: &PmcJob| {
            job.kernel_include_regex.is_some()
                || job.kernel_exclude_regex.is_some()
                || !job.kernel_iterations.is_empty()
        };
        !self.kernels.is_empty() || !self.gpus.is_empty() || self.range.is_some() || self.jobs.iter().any(has_filter)
    }

    fn from_lines(text: &str) -> Result<Self> {
        let mut input = Self::default();
        for (line, number) in text.lines().flat_map(|line| line.trim_end().split('\r')).zip(1..) {
            let line = line.split('#').next().unwrap_or_default().trim();
            let (key, rest) = line.split_once(':').unwrap_or(("", ""));
            match key.to_ascii_lowercase().split_whitespace().last() {
                Some("pmc") if split_words(rest).next().is_none() => {
                    return Err(create_invalid_error(format_args!("line {number}: no counter follows `pmc:`")));
                }
                Some("pmc") => {
                    input.jobs.push(PmcJob { groups: vec![split_words(rest).collect()], ..PmcJob::default() })
                }
                Some("kernel" | "kernels") => input.kernels.extend(split_words(rest)),
                Some("gpu") => input.gpus.extend(split_words(rest)),
                Some("range") => input.range = Some(rest.trim().to_owned()).filter(|range| !range.is_empty()),
                _ if line.is_empty() => {}
                _ => input.ignored_lines.push(number),
            }
        }
        Ok(input)
    }

    fn from_jobs(Jobs { jobs }: Jobs) -> Result<Self> {
        let mut input = Self::default();
        for (job, number) in jobs.into_iter().zip(1..) {
            let lists = job.pmc.into_iter().chain(job.pmc_groups.into_iter().flatten());
            let groups =
                lists.map(|list| list.into_strings().iter().flat_map(|item| split_words(item)).collect::<Vec<_>>());
            let groups: Vec<_> = groups.filter(|names| !names.is_empty()).collect();
            let ranges = job.kernel_iteration_range.map(OneOrMany::into_strings).unwrap_or_default();
            let kernel_iterations = parse_iterations(&ranges.join(",")).ok_or_else(|| {
                create_invalid_error(format_args!("job {number}: kernel_iteration_range should be like \"[1-2, 5]\""))
            })?;
            if !groups.is_empty() {
                input.jobs.push(PmcJob {
                    groups,
                    group_interval: job.pmc_group_interval,
                    kernel_include_regex: job.kernel_include_regex.filter(|pattern| !pattern.is_empty()),
                    kernel_exclude_regex: job.kernel_exclude_regex.filter(|pattern| !pattern.is_empty()),
                    kernel_iterations,
                });
            }
        }
        Ok(input)
    }
}

fn split_words(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty()).map(String::from)
}

fn parse_iterations(text: &str) -> Option<Vec<RangeInclusive<u64>>> {
    let parts = text.split(['[', ']', ',']).map(str::trim).filter(|part| !part.is_empty());
    let parse_range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    parts.map(parse_range).collect()
}

#[derive(Deserialize)]
#[serde(expecting = "a map with `jobs`")]
struct Jobs {
    jobs: Vec<RawJob>,
}

/// rocprofv3's other options, such as those for tracing, are ignored.
#[derive(Deserialize)]
#[serde(expecting = "a job with `pmc`")]
struct RawJob {
    pmc: Option<OneOrMany>,
    pmc_groups: Option<Vec<OneOrMany>>,
    pmc_group_interval: Option<u64>,
    kernel_include_regex: Option<String>,
    kernel_exclude_regex: Option<String>,
    kernel_iteration_range: Option<OneOrMany>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, a number or a list of them")]
enum OneOrMany {
    Text(String),
    Number(u64),
    Many(Vec<OneOrMany>),
}

impl OneOrMany {
    fn into_strings(self) -> Vec<String> {
        match self {
            Self::Text(text) => vec![text],
            Self::Number(number) => vec![number.to_string()],
            Self::Many(items) => items.into_iter().flat_map(Self::into_strings).collect(),
        }
    }
}
