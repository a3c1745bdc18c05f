//! Maps counters to a GPU's registers.

use super::compile::{InputResolver, compile_metric};
use super::program::{Event, Input, InstanceDetail, Program, Value};
use super::{Accumulate, Catalogue, Counter, CounterError, GpuShape, HardwareEvent, Problem, Source};
use crate::Properties;

/// Resolves counters to hardware events and GPU properties.
pub(super) struct HardwareResolver<'a> {
    pub(super) shape: &'a GpuShape,
    /// `None` where only the inputs and dimensions matter, and not the values.
    pub(super) constants: Option<&'a Properties>,
}

impl InputResolver for HardwareResolver<'_> {
    type Key = Event;

    fn resolve_counter(
        &self,
        counter: Counter<'_>,
        program: &mut Program<'_, Event>,
    ) -> Result<Option<Value>, Problem> {
        let accumulate = counter.accumulate;
        match counter.definition.source {
            Source::Derived(_) => Ok(None),
            Source::UnknownBlock(_) => Err(Problem::NoBlock(None)),
            Source::Constant(property) => {
                let constant = self.constants.map_or(Some(1), |constants| constants.get(property));
                Ok(Some(Value::from_number(constant.ok_or(Problem::NoConstant(property))? as f64)))
            }
            Source::Hardware { .. } if counter.as_accumulator().is_some() => Err(Problem::LoneAccumulator),
            Source::Hardware { block, event: id } => {
                let shape = self.shape.block(block).ok_or(Problem::NoBlock(Some(block)))?;
                let selector = HardwareEvent { block, instance: 0, id, accumulate }.get_selector(self.shape.arch());
                // An accumulator must be next to its level, and an event's instances must be next to each other.
                if selector.is_none() || accumulate != Accumulate::None && shape.instances() > 1 {
                    return Err(Problem::CannotAccumulate);
                }
                program
                    .add_input(Event { block, id, accumulate }, shape.dimensions, InstanceDetail::Positioned)
                    .map(Some)
            }
        }
    }
}

impl HardwareResolver<'_> {
    /// Adds a counter to the program. On failure the program may hold part of it.
    pub(super) fn add_counter(
        &self,
        catalogue: &Catalogue,
        program: &mut Program<'_, Event>,
        counter: Counter<'_>,
    ) -> Result<Value, CounterError> {
        let create_error = |problem| CounterError::new(catalogue.arch(), counter, problem);
        if self.shape.arch() != catalogue.arch() {
            return Err(create_error(Problem::OtherArch(self.shape.arch())));
        }
        let previous_input_count = program.inputs.len();
        let value = compile_metric(catalogue, self, program, counter)?;
        for block in program.inputs[previous_input_count..].iter().map(|input| input.key.block.get_register_owner()) {
            let needed = list_register_events(&program.inputs)
                .filter(|event| event.block.get_register_owner() == block)
                .count() as u32;
            let registers = self.shape.block(block).map_or(0, |shape| shape.registers);
            if needed > registers.into() {
                return Err(create_error(Problem::BlockFull { block, registers, needed }));
            }
        }
        Ok(value)
    }
}

/// Lists the event of each register, in order. Each accumulator follows its level, which is also the plain event.
pub(super) fn list_register_events(inputs: &[Input<Event>]) -> impl Iterator<Item = Event> {
    inputs.iter().flat_map(move |&Input { key: event, .. }| {
        let level = Event { accumulate: Accumulate::None, ..event };
        let is_accumulator = |other: Event| other != level && (other.block, other.id) == (level.block, level.id);
        let pair = if event != level {
            [Some(level), Some(event)]
        } else if level.block == super::Block::Sq && inputs.iter().any(|other| is_accumulator(other.key)) {
            [None, None]
        } else {
            [Some(level), None]
        };
        pair.into_iter().flatten()
    })
}

#[cfg(feature = "alloc")]
impl Catalogue {
    /// The dimensions of a counter's values on a GPU, or why that GPU cannot count it.
    pub fn dimensions(&self, counter: Counter<'_>, shape: &GpuShape) -> Result<super::Dimensions, CounterError> {
        Ok(HardwareResolver { shape, constants: None }
            .add_counter(self, &mut Program::new_on_heap(), counter)?
            .dimensions)
    }

    /// The counters that a GPU can count, each with the dimensions of its values.
    pub fn supported(&self, shape: &GpuShape) -> impl Iterator<Item = (Counter<'_>, super::Dimensions)> {
        self.counters().filter_map(|counter| Some((counter, self.dimensions(counter, shape).ok()?)))
    }
}
