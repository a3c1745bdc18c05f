//! Compiled expressions, and the loops that run them.
//!
//! Each step writes its own part of one `f64` scratch slice, after the parts that it reads.

use core::ops::Range;

/// A contiguous part of the scratch slice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Slice {
    pub(super) start: u32,
    pub(super) len: u32,
}

impl Slice {
    pub(super) fn to_range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Operand {
    Number(f64),
    Slice(Slice),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Operator {
    #[inline(always)]
    pub(super) fn apply(self, left: f64, right: f64) -> f64 {
        match self {
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            // AMD's formulas rely on this for an idle GPU.
            Self::Divide if right == 0.0 => 0.0,
            Self::Divide => left / right,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reduction {
    Sum,
    Min,
    Max,
    Mean,
}

/// One dimension of a [`Slice`]: `extent` chunks of `stride` values each, repeated to the end of the slice.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Axis {
    pub(super) extent: u16,
    pub(super) stride: u32,
}

/// The indices that a `select_indices` keeps along one dimension, as a bit mask.
pub(super) type Indices = u128;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Number(f64),
    Binary(Operator, Operand, Operand),
    Reduce(Reduction, Slice),
    ReduceAlong(Reduction, Slice, Axis),
    Select(Slice, Axis, Indices),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Step {
    pub(super) operation: Operation,
    pub(super) output: Slice,
}

/// Runs the steps over a scratch slice whose inputs are filled in.
pub(super) fn run_steps(steps: &[Step], scratch: &mut [f64]) {
    for step in steps {
        let (inputs, rest) = scratch.split_at_mut(step.output.start as usize);
        let output = &mut rest[..step.output.len as usize];
        match &step.operation {
            Operation::Number(number) => output[0] = *number,
            Operation::Binary(operator, left, right) => {
                let (left, right) = (get_values(left, inputs), get_values(right, inputs));
                // A loop for each operator, so that each is vectorised.
                match operator {
                    Operator::Add => apply_elementwise(output, left, right, Operator::Add),
                    Operator::Subtract => apply_elementwise(output, left, right, Operator::Subtract),
                    Operator::Multiply => apply_elementwise(output, left, right, Operator::Multiply),
                    Operator::Divide => apply_elementwise(output, left, right, Operator::Divide),
                }
            }
            Operation::Reduce(reduction, input) => output[0] = reduce_values(*reduction, &inputs[input.to_range()]),
            Operation::ReduceAlong(reduction, input, axis) => {
                reduce_along(*reduction, &inputs[input.to_range()], *axis, output);
            }
            Operation::Select(input, axis, indices) => {
                select_indices(&inputs[input.to_range()], *axis, *indices, output)
            }
        }
    }
}

fn get_values<'a>(operand: &'a Operand, inputs: &'a [f64]) -> &'a [f64] {
    match operand {
        Operand::Number(number) => core::slice::from_ref(number),
        Operand::Slice(slice) => &inputs[slice.to_range()],
    }
}

#[inline(always)]
fn apply_elementwise(output: &mut [f64], left: &[f64], right: &[f64], operator: Operator) {
    match (left, right) {
        (&[left], &[right]) => output[0] = operator.apply(left, right),
        (&[left], _) => {
            for (result, &right) in output.iter_mut().zip(right) {
                *result = operator.apply(left, right);
            }
        }
        (_, &[right]) => {
            for (result, &left) in output.iter_mut().zip(left) {
                *result = operator.apply(left, right);
            }
        }
        _ => {
            for ((result, &left), &right) in output.iter_mut().zip(left).zip(right) {
                *result = operator.apply(left, right);
            }
        }
    }
}

// Unlike `f64::min` and `f64::max`, these are one instruction each.
fn select_min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

fn select_max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

fn reduce_values(reduction: Reduction, values: &[f64]) -> f64 {
    match reduction {
        Reduction::Sum => fold_in_lanes(values, 0.0, |a, b| a + b),
        Reduction::Mean => reduce_values(Reduction::Sum, values) / values.len() as f64,
        Reduction::Min => fold_in_lanes(values, f64::INFINITY, select_min),
        Reduction::Max => fold_in_lanes(values, f64::NEG_INFINITY, select_max),
    }
}

/// Folds in independent lanes, since the compiler may not reorder floating-point operations by itself.
#[inline(always)]
fn fold_in_lanes(values: &[f64], identity: f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    const LANES: usize = 8;
    let (chunks, tail) = values.as_chunks::<LANES>();
    let mut lanes = [identity; LANES];
    for chunk in chunks {
        for (lane, &value) in lanes.iter_mut().zip(chunk) {
            *lane = combine(*lane, value);
        }
    }
    lanes.iter().chain(tail).fold(identity, |a, &b| combine(a, b))
}

fn reduce_along(reduction: Reduction, input: &[f64], axis: Axis, output: &mut [f64]) {
    let stride = axis.stride as usize;
    for (group, output) in input.chunks_exact(stride * usize::from(axis.extent)).zip(output.chunks_exact_mut(stride)) {
        for (offset, result) in output.iter_mut().enumerate() {
            let values = group[offset..].iter().step_by(stride).copied();
            *result = match reduction {
                Reduction::Sum => values.sum(),
                Reduction::Mean => values.sum::<f64>() / f64::from(axis.extent),
                Reduction::Min => values.fold(f64::INFINITY, select_min),
                Reduction::Max => values.fold(f64::NEG_INFINITY, select_max),
            };
        }
    }
}

fn select_indices(input: &[f64], axis: Axis, indices: Indices, output: &mut [f64]) {
    let stride = axis.stride as usize;
    let mut output = output.chunks_exact_mut(stride);
    for group in input.chunks_exact(stride * usize::from(axis.extent)) {
        let mut rest = indices;
        while rest != 0
            && let Some(result) = output.next()
        {
            result.copy_from_slice(&group[rest.trailing_zeros() as usize * stride..][..stride]);
            rest &= rest - 1;
        }
    }
}
