//! Evaluates metrics for each sample in a file of values.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use rocscope_core::counters::{
    Catalogue, Counter, CounterError, Evaluator, GpuShape, Problem, Recorded, Recording, Source,
};
use rocscope_core::{Agent, AgentKind, Arch, Properties, Property};

use super::text::create_invalid_error;
use super::values::{CounterValues, RecordedDispatch, Sample};
use crate::{Error, Result};

/// The properties that determine the counter dimensions of a GPU, given its architecture.
const GEOMETRY_PROPERTIES: [Property; 5] =
    [Property::NumXcc, Property::ArrayCount, Property::SimdArraysPerEngine, Property::SimdCount, Property::SimdPerCu];

/// Metrics, compiled for the samples of a file.
///
/// ```
/// use rocscope_core::counters::Catalogue;
/// use rocscope_export::counters::{CounterValues, Evaluation};
///
/// let catalogue = Catalogue::built_in("gfx942".parse()?)?;
/// let values = CounterValues::read(r#"{"TCC_HIT": [20, 10], "TCC_MISS": [5, 5]}"#.as_bytes())?;
/// let mut evaluation = Evaluation::new(&catalogue, &values, &[], &[catalogue.find("L2CacheHit")?])?;
/// evaluation.for_each(|_dispatch, results| {
///     assert_eq!(results, [Some(&[75.0][..])]);
///     Ok(())
/// })?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Evaluation<'a> {
    values: &'a CounterValues,
    groups: Vec<SampleGroup>,
    /// The group index of each sample.
    group_indices: Vec<usize>,
}

/// Samples from one GPU with the same columns.
#[derive(Debug)]
struct SampleGroup {
    evaluator: Evaluator,
    /// The range of each of the evaluator's columns in a sample's values.
    ranges: Vec<Range<usize>>,
    /// For each counter, the error if these samples do not have its inputs.
    missing_input_errors: Vec<Option<CounterError>>,
}

impl<'a> Evaluation<'a> {
    /// `agents` are those of the run's `agent_info.csv`, or none. It fails if no sample has a counter's inputs.
    pub fn new(
        catalogue: &Catalogue,
        values: &'a CounterValues,
        agents: &[Agent],
        counters: &[Counter<'_>],
    ) -> Result<Self> {
        let counters_by_name: Vec<_> = values.names.list.iter().map(|name| catalogue.get(name)).collect();
        let mut groups = Vec::new();
        let mut group_indices = Vec::new();
        let mut indices = HashMap::new();
        for sample in &values.samples {
            let agent = sample.dispatch.as_ref().map_or("", |dispatch| &dispatch.agent);
            group_indices.push(match indices.entry((agent, &sample.columns)) {
                Entry::Occupied(entry) => *entry.get(),
                Entry::Vacant(entry) => {
                    let constants = find_gpu_properties(agents, agent, catalogue.arch())?;
                    groups.push(SampleGroup::new(catalogue, &counters_by_name, sample, constants, counters)?);
                    *entry.insert(groups.len() - 1)
                }
            });
        }
        for counter in 0..counters.len() {
            if groups.iter().all(|group| group.missing_input_errors[counter].is_some())
                && let Some(error) = groups.first().and_then(|group| group.missing_input_errors[counter].clone())
            {
                return Err(error.into());
            }
        }
        Ok(Self { values, groups, group_indices })
    }

    /// Calls `callback` for every sample with the values of every counter. A counter is `None` for a dispatch during
    /// which its inputs were not counted.
    pub fn for_each(
        &mut self,
        mut callback: impl FnMut(Option<&RecordedDispatch>, &[Option<&[f64]>]) -> Result<()>,
    ) -> Result<()> {
        for (sample, &group) in self.values.samples.iter().zip(&self.group_indices) {
            let SampleGroup { evaluator, ranges, missing_input_errors } = &mut self.groups[group];
            let mut values = evaluator.evaluate(|column| &sample.values[ranges[column].clone()])?;
            let results: Vec<_> =
                missing_input_errors.iter().map(|error| if error.is_some() { None } else { values.next() }).collect();
            callback(sample.dispatch.as_ref(), &results)?;
        }
        Ok(())
    }
}

impl SampleGroup {
    fn new(
        catalogue: &Catalogue,
        counters_by_name: &[Option<Counter<'_>>],
        sample: &Sample,
        mut constants: Properties,
        counters: &[Counter<'_>],
    ) -> Result<Self> {
        let mut columns = Vec::new();
        let mut ranges = Vec::new();
        let mut end = 0;
        for &(name, recorded) in &sample.columns {
            let start = end;
            end += if let Recorded::Instances(count) = recorded { count } else { 1 };
            let Some(counter) = counters_by_name[name] else { continue };
            if let Source::Constant(property) = counter.definition.source {
                constants = constants.with(property, sample.values[start] as u64);
            }
            columns.push((counter.id, recorded));
            ranges.push(start..end);
        }
        let shape = GpuShape::from_known_properties(catalogue.arch(), &constants).ok();
        let recording = Recording { columns: &columns, shape: shape.as_ref(), constants: &constants };
        let mut evaluator = Evaluator::builder(catalogue, recording);
        let mut missing_input_errors = Vec::new();
        for &counter in counters {
            missing_input_errors.push(match evaluator.add(counter) {
                Ok(()) => None,
                Err(error) if error.problem() == Problem::NotRecorded => Some(error),
                Err(error) if matches!(error.problem(), Problem::NoConstant(_)) => {
                    return Err(Error::Refused(format!("{error}; the run's agent_info.csv would give it")));
                }
                Err(error) => return Err(error.into()),
            });
        }
        Ok(Self { evaluator: evaluator.finish(), ranges, missing_input_errors })
    }
}

/// Returns the properties of the GPU that rocprofv3 labels `Agent 2`, `2` or `GPU 0`.
fn find_gpu_properties(agents: &[Agent], label: &str, arch: Arch) -> Result<Properties> {
    if agents.is_empty() {
        return Ok(Properties::NONE);
    }
    let list_gpus = || agents.iter().filter(|agent| agent.kind == AgentKind::Gpu);
    let (kind, number) = label.rsplit_once(' ').unwrap_or(("", label));
    let labeled_gpu = number.parse().ok().and_then(|number: u32| match kind {
        "GPU" => list_gpus().nth(number as usize),
        _ => list_gpus().find(|gpu| gpu.node.0 == number),
    });
    let has_arch = |gpu: &&Agent| gpu.arch().is_none_or(|other| other == arch);
    let get_geometry = |gpu: &Agent| GEOMETRY_PROPERTIES.map(|property| gpu.properties.get(property));
    match (labeled_gpu, list_gpus().find(has_arch)) {
        (Some(gpu), _) if has_arch(&gpu) => Ok(gpu.properties),
        (Some(_), _) => {
            Err(create_invalid_error(format_args!("according to the agent info, agent {number} is not a {arch}")))
        }
        (None, None) => Err(create_invalid_error(format_args!("the agent info has no {arch}"))),
        (None, Some(first)) if list_gpus().filter(has_arch).all(|gpu| get_geometry(gpu) == get_geometry(first)) => {
            Ok(first.properties)
        }
        _ => Err(create_invalid_error(format_args!(
            "the {arch}s in the agent info differ, and the values do not identify the GPU"
        ))),
    }
}
