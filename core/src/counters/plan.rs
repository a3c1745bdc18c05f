//! Splits counters into passes that each fit the registers.

use alloc::vec::Vec;

use hashbrown::{HashMap, HashSet};

use super::packing::{self, EventGroup};
use super::program::{Checkpoint, Event, Program};
use super::registers::HardwareResolver;
use super::{Accumulate, Catalogue, ConfigBuilder, Counter, CounterConfig, CounterError, GpuShape, Problem};
use crate::{Agent, CounterId};

const MAX_COUNTERS: usize = 16_384;
const TOO_MANY_COUNTERS: Problem = Problem::Limit("a plan takes at most 16384 counters");
const TOO_MANY_PASSES: Problem = Problem::Limit("a plan has at most 1024 passes");

/// Counters in as few passes as could be found. All inputs of a metric are counted in that metric's pass.
///
/// ```
/// use rocscope_core::counters::{Catalogue, GpuShape, Plan};
///
/// let arch = "gfx942".parse()?;
/// let (catalogue, shape) = (Catalogue::built_in(arch)?, GpuShape::typical(arch)?);
/// // These metrics need three, two and two events of a block with four registers.
/// let plan = Plan::new(&catalogue, &shape, ["FETCH_SIZE", "WRITE_SIZE", "L2CacheHit"])?;
/// assert_eq!(plan.passes().len(), 2);
/// assert_eq!(plan.passes()[0], [catalogue.find("FETCH_SIZE")?.id]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Plan {
    passes: Vec<Vec<CounterId>>,
    lower_bound: usize,
}

impl Plan {
    /// Plans the named counters. The same request always gives the same plan.
    pub fn new(
        catalogue: &Catalogue,
        shape: &GpuShape,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, CounterError> {
        Self::of(catalogue, shape, catalogue.find_all(names).collect::<Result<Vec<_>, _>>()?)
    }

    /// Plans counters of `catalogue`.
    pub fn of<'a>(
        catalogue: &Catalogue,
        shape: &GpuShape,
        counters: impl IntoIterator<Item = Counter<'a>>,
    ) -> Result<Self, CounterError> {
        let create_error = |problem| CounterError::new(catalogue.arch(), "", problem);
        let mut program = Program::new_on_heap();
        let mut seen_ids = HashSet::new();
        let mut requested = Vec::new();
        // Counters with the same inputs, such as the channels of one event, share a group.
        let mut groups = Vec::<EventGroup>::new();
        let mut group_indices = HashMap::new();
        for counter in counters.into_iter() {
            if !seen_ids.insert(counter.id) {
                continue;
            }
            if requested.len() == MAX_COUNTERS {
                return Err(create_error(TOO_MANY_COUNTERS));
            }
            program.roll_back(Checkpoint::default());
            HardwareResolver { shape, constants: None }.add_counter(catalogue, &mut program, counter)?;
            let events = program.inputs.iter().map(|input| input.key);
            let mut group: EventGroup =
                events.flat_map(|event| [Event { accumulate: Accumulate::None, ..event }, event]).collect();
            group.sort_unstable();
            group.dedup();
            let index = group_indices.entry(group).or_insert_with_key(|group| {
                groups.push(group.clone());
                groups.len() - 1
            });
            requested.push((counter.id, *index));
        }
        if requested.is_empty() {
            return Err(create_error(Problem::NoCounters));
        }

        let packing = packing::pack_groups(shape, &groups).ok_or_else(|| create_error(TOO_MANY_PASSES))?;
        // Passes come in the order of their first counters.
        let mut passes = Vec::<Vec<_>>::new();
        let mut positions = HashMap::new();
        for (id, group) in requested {
            let position = *positions.entry(packing.pass_indices[group]).or_insert(passes.len());
            passes.resize(passes.len().max(position + 1), Vec::new());
            passes[position].push(id);
        }
        Ok(Self { passes, lower_bound: packing.lower_bound })
    }

    /// The counters of each pass, in the requested order. Each counter is in one pass.
    pub fn passes(&self) -> &[Vec<CounterId>] {
        &self.passes
    }

    /// No plan has fewer passes than this. The search for a shorter plan is bounded, so with many overlapping
    /// metrics it may stop above this number.
    pub const fn lower_bound(&self) -> usize {
        self.lower_bound
    }

    /// A config for each pass, given the catalogue and the shape that the plan was made with.
    pub fn configs(
        &self,
        catalogue: &Catalogue,
        agent: &Agent,
        shape: &GpuShape,
    ) -> Result<Vec<CounterConfig<'static>>, CounterError> {
        let build_config = |pass: &Vec<CounterId>| {
            let mut builder = ConfigBuilder::new(catalogue, agent, shape);
            for &id in pass {
                let create_unknown_error = || CounterError::new(catalogue.arch(), id, Problem::UnknownName);
                builder.add(catalogue.counter(id).ok_or_else(create_unknown_error)?)?;
            }
            builder.finish()
        };
        self.passes.iter().map(build_config).collect()
    }
}
