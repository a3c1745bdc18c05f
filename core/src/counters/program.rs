//! Builds the steps of a set of metrics: checks dimensions, folds constants and eliminates common subexpressions.

use super::step::{Axis, Indices, Operand, Operation, Operator, Reduction, Slice, Step};
use super::{Accumulate, Block, Dimension, Dimensions, Problem};
use crate::CounterId;
use crate::list::BorrowedList;

pub(super) const STORAGE_FULL: Problem = Problem::Limit("the config's storage is full");
const MAX_ENTRIES: usize = 16_384;
const TOO_MANY_ENTRIES: Problem = Problem::Limit("the metrics have more than 16384 inputs, operations and names");
const MAX_SCRATCH: usize = 1 << 22;
const TOO_MANY_VALUES: Problem = Problem::Limit("the metrics have more than 4194304 intermediate values");

/// The information that a value has about its instances, from most to least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "alloc"), expect(dead_code, reason = "only recorded values lack positions"))]
pub(super) enum InstanceDetail {
    /// Each instance has a value and a position.
    Positioned,
    /// Each instance has a value, and the dimensions are a placeholder.
    Unpositioned,
    /// There is only the sum over the instances.
    Summed,
}

/// The compiled result of an expression.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Value {
    pub(super) operand: Operand,
    pub(super) dimensions: Dimensions,
    pub(super) detail: InstanceDetail,
    /// The [`get_input_bit`]s of the inputs that it depends on.
    pub(super) inputs: u64,
}

impl Value {
    pub(super) const fn from_number(number: f64) -> Self {
        Self {
            operand: Operand::Number(number),
            dimensions: Dimensions::SCALAR,
            detail: InstanceDetail::Positioned,
            inputs: 0,
        }
    }

    fn is_scalar(&self) -> bool {
        self.detail != InstanceDetail::Summed && self.dimensions == Dimensions::SCALAR
    }

    fn require_positions(self) -> Result<Self, Problem> {
        match self.detail {
            InstanceDetail::Positioned => Ok(self),
            InstanceDetail::Unpositioned => Err(Problem::PositionsUnknown),
            InstanceDetail::Summed => Err(Problem::OnlySums),
        }
    }

    fn get_axis(&self, dimension: Dimension) -> Axis {
        Axis { extent: self.dimensions.get_extent(dimension), stride: self.dimensions.get_stride(dimension) as u32 }
    }
}

/// One event on every instance of its block.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Event {
    pub(super) block: Block,
    pub(super) id: u32,
    pub(super) accumulate: Accumulate,
}

/// The slice that the caller fills before the steps run.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Input<K> {
    pub(super) key: K,
    pub(super) slice: Slice,
}

/// Inputs after the 64th share bits with earlier ones, so a dependency can be reported falsely but is never missed.
pub(super) const fn get_input_bit(index: usize) -> u64 {
    1 << (index % 64)
}

/// Steps, and the inputs that they read, each identified by a `K`.
#[derive(Debug)]
pub(super) struct Program<'s, K> {
    pub(super) inputs: BorrowedList<'s, Input<K>>,
    pub(super) steps: BorrowedList<'s, Step>,
    /// The metrics compiled so far. Without it, a chain of metrics that each use the previous one twice takes
    /// exponential time.
    pub(super) metrics: BorrowedList<'s, (CounterId, Value)>,
    pub(super) scratch_len: usize,
}

/// The list lengths to roll back to. The default is the empty program.
#[derive(Clone, Copy, Default)]
pub(super) struct Checkpoint([usize; 4]);

impl<K: Copy + PartialEq> Program<'_, K> {
    #[cfg(feature = "alloc")]
    pub(super) fn new_on_heap() -> Self {
        Self {
            inputs: BorrowedList::default(),
            steps: BorrowedList::default(),
            metrics: BorrowedList::default(),
            scratch_len: 0,
        }
    }

    pub(super) fn create_checkpoint(&self) -> Checkpoint {
        Checkpoint([self.inputs.len(), self.steps.len(), self.metrics.len(), self.scratch_len])
    }

    pub(super) fn roll_back(&mut self, Checkpoint([inputs, steps, metrics, scratch_len]): Checkpoint) {
        self.inputs.truncate(inputs);
        self.steps.truncate(steps);
        self.metrics.truncate(metrics);
        self.scratch_len = scratch_len;
    }

    pub(super) fn find_cached_metric(&self, metric: CounterId) -> Option<Value> {
        self.metrics.iter().rev().find(|(id, _)| *id == metric).map(|&(_, value)| value)
    }

    pub(super) fn cache_metric(&mut self, metric: CounterId, value: Value) -> Result<(), Problem> {
        self.check_size()?;
        self.metrics.push((metric, value)).or(Err(STORAGE_FULL))
    }

    pub(super) fn add_input(
        &mut self,
        key: K,
        dimensions: Dimensions,
        detail: InstanceDetail,
    ) -> Result<Value, Problem> {
        let index = self.inputs.iter().position(|input| input.key == key).unwrap_or(self.inputs.len());
        if index == self.inputs.len() {
            let slice = self.allocate_slice(dimensions.count())?;
            self.inputs.push(Input { key, slice }).or(Err(STORAGE_FULL))?;
        }
        Ok(Value {
            operand: Operand::Slice(self.inputs[index].slice),
            dimensions,
            detail,
            inputs: get_input_bit(index),
        })
    }

    /// Returns the part of the scratch slice that will hold `value`, and adds a step if `value` is a constant.
    pub(super) fn materialize(&mut self, value: Value) -> Result<Slice, Problem> {
        match value.operand {
            Operand::Slice(slice) => Ok(slice),
            Operand::Number(number) => self.add_step(Operation::Number(number), 1, 0),
        }
    }

    pub(super) fn add_binary(&mut self, operator: Operator, left: Value, right: Value) -> Result<Value, Problem> {
        if let (Operand::Number(left), Operand::Number(right)) = (left.operand, right.operand) {
            return Ok(Value::from_number(operator.apply(left, right)));
        }
        let detail = left.detail.max(right.detail);
        // The sum of the results follows from the sums only where the operation is linear.
        let is_linear = match operator {
            Operator::Add | Operator::Subtract => left.detail == right.detail,
            Operator::Multiply => left.is_scalar() || right.is_scalar(),
            Operator::Divide => right.is_scalar(),
        };
        if detail == InstanceDetail::Summed && !is_linear {
            return Err(Problem::OnlySums);
        }
        let dimensions = match (left.dimensions.count(), right.dimensions.count()) {
            (1, _) => right.dimensions,
            (left, right) if right != 1 && right != left => return Err(Problem::Mismatch(left as u32, right as u32)),
            _ => left.dimensions,
        };
        let min_start = get_start(left.operand).max(get_start(right.operand));
        let slice =
            self.add_step(Operation::Binary(operator, left.operand, right.operand), dimensions.count(), min_start)?;
        Ok(Value { operand: Operand::Slice(slice), dimensions, detail, inputs: left.inputs | right.inputs })
    }

    pub(super) fn add_reduction(&mut self, reduction: Reduction, value: Value) -> Result<Value, Problem> {
        if value.detail == InstanceDetail::Summed && reduction != Reduction::Sum {
            return Err(Problem::OnlySums);
        }
        self.add_shrinking_step(Value { detail: InstanceDetail::Positioned, ..value }, Dimensions::SCALAR, |slice| {
            Operation::Reduce(reduction, slice)
        })
    }

    pub(super) fn add_reduction_along(
        &mut self,
        reduction: Reduction,
        value: Value,
        along: Dimension,
    ) -> Result<Value, Problem> {
        let operation = |slice| Operation::ReduceAlong(reduction, slice, value.get_axis(along));
        self.add_shrinking_step(value.require_positions()?, value.dimensions.with(along, 1), operation)
    }

    /// `indices` are within the dimension, and there is at least one.
    pub(super) fn add_selection(&mut self, value: Value, along: Dimension, indices: Indices) -> Result<Value, Problem> {
        let dimensions = value.dimensions.with(along, indices.count_ones() as u16);
        self.add_shrinking_step(value, dimensions, |slice| Operation::Select(slice, value.get_axis(along), indices))
    }

    /// Returns the extent of `value` along a dimension, if its positions are known.
    pub(super) fn get_selectable_extent(value: Value, along: Dimension) -> Result<u16, Problem> {
        Ok(value.require_positions()?.dimensions.get_extent(along))
    }

    /// Selects one instance of the block, numbered across XCCs. Its values are contiguous, so no step is added.
    pub(super) fn select_instance(value: Value, instance: u16) -> Result<Value, Problem> {
        let dimensions = value.require_positions()?.dimensions.with(Dimension::Xcc, 1).with(Dimension::Instance, 1);
        let len = dimensions.count() as u32;
        let instances = value.dimensions.count() as u32 / len;
        match value.operand {
            _ if u32::from(instance) >= instances => Err(Problem::OutOfRange(Dimension::Instance, instances)),
            Operand::Number(_) => Ok(value),
            Operand::Slice(slice) => {
                let operand = Operand::Slice(Slice { start: slice.start + u32::from(instance) * len, len });
                Ok(Value { operand, dimensions, ..value })
            }
        }
    }

    /// Adds a step that shrinks `value` to `dimensions`, unless it has those dimensions already.
    fn add_shrinking_step(
        &mut self,
        value: Value,
        dimensions: Dimensions,
        operation: impl FnOnce(Slice) -> Operation,
    ) -> Result<Value, Problem> {
        match value.operand {
            Operand::Slice(slice) if dimensions != value.dimensions => {
                let output = self.add_step(operation(slice), dimensions.count(), slice.start)?;
                Ok(Value { operand: Operand::Slice(output), dimensions, ..value })
            }
            _ => Ok(value),
        }
    }

    /// Adds a step, unless an identical step exists. Such a step's output starts at `min_start` or later.
    fn add_step(&mut self, operation: Operation, len: usize, min_start: u32) -> Result<Slice, Problem> {
        let mut candidates = self.steps.iter().rev().take_while(|step| step.output.start >= min_start);
        if let Some(step) = candidates.find(|step| step.operation == operation) {
            return Ok(step.output);
        }
        let output = self.allocate_slice(len)?;
        self.steps.push(Step { operation, output }).or(Err(STORAGE_FULL))?;
        Ok(output)
    }

    fn allocate_slice(&mut self, len: usize) -> Result<Slice, Problem> {
        self.check_size()?;
        if len > MAX_SCRATCH - self.scratch_len {
            return Err(TOO_MANY_VALUES);
        }
        let slice = Slice { start: self.scratch_len as u32, len: len as u32 };
        self.scratch_len += len;
        Ok(slice)
    }

    fn check_size(&self) -> Result<(), Problem> {
        if self.inputs.len() + self.steps.len() + self.metrics.len() < MAX_ENTRIES {
            Ok(())
        } else {
            Err(TOO_MANY_ENTRIES)
        }
    }
}

fn get_start(operand: Operand) -> u32 {
    match operand {
        Operand::Number(_) => 0,
        Operand::Slice(slice) => slice.start,
    }
}
