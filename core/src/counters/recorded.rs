//! Metrics from values that were recorded elsewhere.

use alloc::vec::Vec;

use hashbrown::HashMap;

use super::compile::{InputResolver, compile_metric};
use super::program::{InstanceDetail, Program, Value};
use super::step::{self, Slice};
use super::{Catalogue, Counter, CounterError, Dimension, Dimensions, GpuShape, Problem, Source};
use crate::{CounterId, Error, ErrorKind, Properties, Result};

/// The form in which one counter is recorded.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Recorded {
    /// This many values, one for each instance, in the order of [`Dimensions`].
    Instances(usize),
    /// One value, the sum over the instances, as in rocprofv3's CSV.
    Sum,
}

/// The description of a recording, without its values.
#[derive(Debug, Clone, Copy)]
pub struct Recording<'a> {
    /// The counters, metrics and constants that it has. A recorded metric is not computed again.
    pub columns: &'a [(CounterId, Recorded)],
    /// The blocks of its GPU. They determine each value's position, and whether a sum is of a single instance.
    pub shape: Option<&'a GpuShape>,
    /// The constants that are not among the columns.
    pub constants: &'a Properties,
}

/// Metrics compiled for the columns of a [`Recording`].
///
/// A metric that recorded sums do not determine is an error. A metric with several instances evaluates to its sum, if
/// its formula is linear.
///
/// ```
/// use rocscope_core::Properties;
/// use rocscope_core::counters::{Catalogue, Evaluator, Recorded, Recording};
///
/// let catalogue = Catalogue::built_in("gfx90a".parse()?)?;
/// let columns = [(catalogue.find("TCC_HIT")?.id, Recorded::Sum), (catalogue.find("TCC_MISS")?.id, Recorded::Sum)];
/// let recording = Recording { columns: &columns, shape: None, constants: &Properties::NONE };
/// let mut builder = Evaluator::builder(&catalogue, recording);
/// builder.add(catalogue.find("L2CacheHit")?)?;
/// let mut evaluator = builder.finish();
///
/// let values = [[30.0], [10.0]];
/// assert!(evaluator.evaluate(|column| &values[column])?.eq([[75.0]]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Evaluator {
    /// The key of each input is its column index.
    program: Program<'static, usize>,
    outputs: Vec<Slice>,
    scratch: Vec<f64>,
}

/// Builds an [`Evaluator`] one counter at a time. A failed [`add`](Self::add) leaves the builder unchanged.
#[derive(Debug)]
pub struct EvaluatorBuilder<'a> {
    columns: ColumnResolver<'a>,
    evaluator: Evaluator,
}

impl EvaluatorBuilder<'_> {
    /// Compiles a counter of the catalogue.
    pub fn add(&mut self, counter: Counter<'_>) -> Result<(), CounterError> {
        let catalogue = self.columns.catalogue;
        let Evaluator { program, outputs, .. } = &mut self.evaluator;
        let value = compile_metric(catalogue, &self.columns, program, counter)?;
        outputs
            .push(program.materialize(value).map_err(|problem| CounterError::new(catalogue.arch(), counter, problem))?);
        Ok(())
    }

    /// The evaluator.
    pub fn finish(self) -> Evaluator {
        Evaluator { scratch: alloc::vec![0.0; self.evaluator.program.scratch_len], ..self.evaluator }
    }
}

impl Evaluator {
    /// Starts an evaluator with no counters.
    pub fn builder<'a>(catalogue: &'a Catalogue, recording: Recording<'a>) -> EvaluatorBuilder<'a> {
        let column_indices = recording.columns.iter().enumerate().map(|(column, &(id, _))| (id, column)).collect();
        let evaluator = Self { program: Program::new_on_heap(), outputs: Vec::new(), scratch: Vec::new() };
        EvaluatorBuilder { columns: ColumnResolver { catalogue, recording, column_indices }, evaluator }
    }

    /// The values of each counter, in the order added. `values` gives those of a column, by its index.
    ///
    /// It allocates nothing, and fails only if a column has another length than was declared.
    pub fn evaluate<'v, F: FnMut(usize) -> &'v [f64]>(
        &mut self,
        mut values: F,
    ) -> Result<impl ExactSizeIterator<Item = &[f64]> + use<'_, F>> {
        for input in self.program.inputs.iter() {
            let values = values(input.key);
            let destination = &mut self.scratch[input.slice.to_range()];
            if values.len() != destination.len() {
                return Err(Error::new(
                    ErrorKind::InvalidArgument,
                    "a column's length differs from its declared length",
                ));
            }
            destination.copy_from_slice(values);
        }
        step::run_steps(&self.program.steps, &mut self.scratch);
        Ok(self.outputs.iter().map(|slice| &self.scratch[slice.to_range()]))
    }
}

#[derive(Debug)]
struct ColumnResolver<'a> {
    catalogue: &'a Catalogue,
    recording: Recording<'a>,
    column_indices: HashMap<CounterId, usize>,
}

impl ColumnResolver<'_> {
    fn find_column(&self, counter: Counter<'_>) -> Option<(usize, Recorded)> {
        self.column_indices.get(&counter.id).map(|&column| (column, self.recording.columns[column].1))
    }

    fn add_input(&self, counter: Counter<'_>, program: &mut Program<'_, usize>) -> Result<Option<Value>, Problem> {
        let Some((column, recorded)) = self.find_column(counter) else { return Ok(None) };
        let expected = match counter.definition.source {
            Source::Constant(_) => Some(Dimensions::SCALAR),
            _ => self.recording.shape.and_then(|shape| self.catalogue.dimensions(counter, shape).ok()),
        };
        let (dimensions, detail) = match (recorded, expected) {
            (Recorded::Sum, Some(Dimensions::SCALAR)) => (Dimensions::SCALAR, InstanceDetail::Positioned),
            (Recorded::Sum, _) => (Dimensions::SCALAR, InstanceDetail::Summed),
            (Recorded::Instances(0), _) => return Err(Problem::NotRecorded),
            (Recorded::Instances(count), Some(dimensions)) if dimensions.count() == count => {
                (dimensions, InstanceDetail::Positioned)
            }
            (Recorded::Instances(count), _) => {
                let count = count.try_into().or(Err(Problem::Limit("a counter has at most 65535 instances")))?;
                (Dimensions::SCALAR.with(Dimension::Instance, count), InstanceDetail::Unpositioned)
            }
        };
        program.add_input(column, dimensions, detail).map(Some)
    }
}

impl InputResolver for ColumnResolver<'_> {
    type Key = usize;

    fn resolve_counter(
        &self,
        counter: Counter<'_>,
        program: &mut Program<'_, usize>,
    ) -> Result<Option<Value>, Problem> {
        // Per-instance values under a level's plain name are taken as accumulated, because a plain level is
        // meaningless.
        // In rocprofv3's sums, the plain name is the counter without accumulation.
        let uses_base = self.find_column(counter).is_none()
            && matches!(self.find_column(counter.get_base()), Some((_, Recorded::Instances(_))));
        match (
            self.add_input(if uses_base { counter.get_base() } else { counter }, program)?,
            counter.definition.source,
        ) {
            (None, Source::Constant(property)) => {
                let constant = self.recording.constants.get(property).ok_or(Problem::NoConstant(property))?;
                Ok(Some(Value::from_number(constant as f64)))
            }
            (value, _) => Ok(value),
        }
    }

    fn resolve_instance(
        &self,
        counter: Counter<'_>,
        program: &mut Program<'_, usize>,
    ) -> Result<Option<Value>, Problem> {
        self.add_input(counter, program)
    }
}
