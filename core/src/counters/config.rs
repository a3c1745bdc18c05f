//! A set of counters that one GPU counts at once, and the conversion of its raw words to values.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;
use core::ops::{BitOr, BitOrAssign};

use super::program::{Event, Input, Program, STORAGE_FULL, Value, get_input_bit};
use super::registers::{HardwareResolver, list_register_events};
use super::step::{self, Slice, Step};
use super::{Accumulate, Block, Catalogue, Counter, CounterError, Dimensions, GpuShape, HardwareEvent, Problem};
use crate::list::BorrowedList;
use crate::{Agent, CounterId, Error, ErrorKind, GpuId, Result};
#[cfg(feature = "alloc")]
use crate::{Symbol, SymbolKey};

/// The event that is counted if only constants are requested, because a profile cannot be empty.
const CLOCK_EVENT: Event = Event { block: Block::Grbm, id: 0, accumulate: Accumulate::None };

/// A counter of a [`CounterConfig`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ConfiguredCounter {
    /// Its id. [`Catalogue::counter`] returns its name.
    pub id: CounterId,
    /// The dimensions of its values. [`Dimensions::position`] gives the coordinates of a record's `instance`.
    pub dimensions: Dimensions,
    slice: Slice,
    inputs: u64,
}

impl ConfiguredCounter {
    /// Whether it depends on one of the saturated registers in `saturation`.
    pub const fn is_saturated(&self, saturation: Saturation) -> bool {
        self.inputs & saturation.0 != 0
    }
}

/// The set of a config's events whose registers saturated at 32 bits. Combine the sets of several readings with `|`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Saturation(u64);

impl BitOr for Saturation {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Saturation {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

/// The location of one input's words in each XCC's part of a reading, and of its values in the scratch slice.
#[derive(Debug, Clone, Copy)]
struct InputLayout {
    words: Slice,
    values: Slice,
    saturates: bool,
}

/// Storage for a [`CounterConfig`] that needs no allocator.
///
/// `COUNTERS` bounds the requested counters, and also the hardware counters and the metrics behind them. `STEPS`
/// bounds the arithmetic operations. `EVENTS` bounds the hardware events, one for each instance of a block.
#[derive(Debug, Default)]
pub struct ConfigStorage<const COUNTERS: usize = 64, const STEPS: usize = 128, const EVENTS: usize = 384> {
    counters: heapless::Vec<ConfiguredCounter, COUNTERS>,
    inputs: heapless::Vec<Input<Event>, COUNTERS>,
    input_layouts: heapless::Vec<InputLayout, COUNTERS>,
    metrics: heapless::Vec<(CounterId, Value), COUNTERS>,
    steps: heapless::Vec<Step, STEPS>,
    events: heapless::Vec<HardwareEvent, EVENTS>,
}

/// Counters that one GPU can count at once, compiled.
///
/// Give [`events`](Self::events) to [`CounterDevice::create_profile`](super::CounterDevice::create_profile), and each
/// reading to [`evaluate`](Self::evaluate). A config never changes, so threads can share it.
#[derive(Debug)]
pub struct CounterConfig<'s> {
    gpu: Option<GpuId>,
    counters: BorrowedList<'s, ConfiguredCounter>,
    program: Program<'s, Event>,
    input_layouts: BorrowedList<'s, InputLayout>,
    events: BorrowedList<'s, HardwareEvent>,
    words_per_xcc: usize,
    xccs: usize,
    #[cfg(feature = "alloc")]
    symbols: Vec<(SymbolKey, Symbol)>,
}

#[cfg(feature = "alloc")]
impl CounterConfig<'static> {
    /// Compiles the named counters. `shape` comes from the backend, or from [`GpuShape::of`].
    pub fn new(
        catalogue: &Catalogue,
        agent: &Agent,
        shape: &GpuShape,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, CounterError> {
        ConfigBuilder::new(catalogue, agent, shape).add_all(names)
    }

    /// As [`new`](Self::new), but skips each counter that is unknown or does not fit, and returns their errors.
    /// If every counter is skipped, it returns the first error.
    pub fn lenient(
        catalogue: &Catalogue,
        agent: &Agent,
        shape: &GpuShape,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<(Self, Vec<CounterError>), CounterError> {
        let mut builder = ConfigBuilder::new(catalogue, agent, shape);
        let mut skipped = Vec::new();
        for counter in catalogue.find_all(names) {
            if let Err(error) = counter.and_then(|counter| builder.add(counter)) {
                skipped.push(error);
            }
        }
        match builder.finish() {
            Ok(config) => Ok((config, skipped)),
            Err(error) => Err(skipped.into_iter().next().unwrap_or(error)),
        }
    }
}

impl<'s> CounterConfig<'s> {
    /// Compiles the named counters with no allocator.
    pub fn new_in<const COUNTERS: usize, const STEPS: usize, const EVENTS: usize>(
        storage: &'s mut ConfigStorage<COUNTERS, STEPS, EVENTS>,
        catalogue: &Catalogue,
        agent: &Agent,
        shape: &GpuShape,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, CounterError> {
        ConfigBuilder::new_in(storage, catalogue, agent, shape).add_all(names)
    }

    /// The GPU that it was made for.
    pub const fn gpu(&self) -> Option<GpuId> {
        self.gpu
    }

    /// The counters in the requested order, without duplicates.
    pub fn counters(&self) -> &[ConfiguredCounter] {
        &self.counters
    }

    /// Returns the counters' symbols, for a recording. A config in a [`ConfigStorage`] has none.
    #[cfg(feature = "alloc")]
    pub fn get_symbols(&self) -> &[(SymbolKey, Symbol)] {
        &self.symbols
    }

    /// The hardware events, in the order of their registers.
    pub fn events(&self) -> &[HardwareEvent] {
        &self.events
    }

    /// The number of words in a reading.
    pub const fn word_count(&self) -> usize {
        self.words_per_xcc * self.xccs
    }

    /// The number of values over all counters, which is the number of records in a sample.
    pub fn get_value_count(&self) -> usize {
        self.counters.iter().map(|counter| counter.slice.len as usize).sum()
    }

    /// The length of the scratch slice that [`evaluate`](Self::evaluate) needs.
    pub const fn scratch_len(&self) -> usize {
        self.program.scratch_len
    }

    /// Whether it uses registers that saturate at 32 bits, which takes tens of milliseconds on a busy GPU.
    pub fn can_saturate(&self) -> bool {
        self.input_layouts.iter().any(|layout| layout.saturates)
    }

    /// Returns the events that are saturated in `words`, which is an unmodified reading.
    pub fn get_saturation(&self, words: &[u64]) -> Saturation {
        let is_saturated = |layout: &InputLayout| {
            let xccs = words.chunks_exact(self.words_per_xcc).take(self.xccs);
            layout.saturates && xccs.flat_map(|xcc| &xcc[layout.words.to_range()]).any(|&word| word >= u32::MAX.into())
        };
        let saturated_inputs = self.input_layouts.iter().enumerate().filter(|(_, layout)| is_saturated(layout));
        Saturation(saturated_inputs.fold(0, |bits, (index, _)| bits | get_input_bit(index)))
    }

    /// Each counter with its values, from a reading or from a sum or difference of readings. It allocates nothing.
    ///
    /// It fails only if a slice is shorter than [`word_count`](Self::word_count) or [`scratch_len`](Self::scratch_len).
    pub fn evaluate<'a>(
        &'a self,
        words: &[u64],
        scratch: &'a mut [f64],
    ) -> Result<impl ExactSizeIterator<Item = (&'a ConfiguredCounter, &'a [f64])> + use<'a, 's>> {
        if words.len() < self.word_count() {
            return Err(create_length_error("`words` is too short", words.len(), self.word_count()));
        }
        if scratch.len() < self.scratch_len() {
            return Err(create_length_error("`scratch` is too short", scratch.len(), self.scratch_len()));
        }
        self.decode_words(words, scratch);
        self.compute_values(scratch);
        let scratch = &*scratch;
        Ok(self.counters.iter().map(move |counter| (counter, &scratch[counter.slice.to_range()])))
    }

    // The two stages are not inlined, so that the benchmark can count their instructions separately.
    #[inline(never)]
    fn decode_words(&self, words: &[u64], scratch: &mut [f64]) {
        for layout in self.input_layouts.iter() {
            let values = scratch[layout.values.to_range()].chunks_exact_mut(layout.words.len as usize);
            for (values, xcc) in values.zip(words.chunks_exact(self.words_per_xcc)) {
                for (value, &word) in values.iter_mut().zip(&xcc[layout.words.to_range()]) {
                    *value = word as f64;
                }
            }
        }
    }

    #[inline(never)]
    fn compute_values(&self, scratch: &mut [f64]) {
        step::run_steps(&self.program.steps, scratch);
    }
}

/// Builds a [`CounterConfig`] one counter at a time. A failed [`add`](Self::add) leaves the builder unchanged.
#[derive(Debug)]
pub struct ConfigBuilder<'a, 's> {
    catalogue: &'a Catalogue,
    agent: &'a Agent,
    shape: &'a GpuShape,
    config: CounterConfig<'s>,
}

#[cfg(feature = "alloc")]
impl<'a> ConfigBuilder<'a, 'static> {
    /// A builder whose config lives on the heap.
    pub fn new(catalogue: &'a Catalogue, agent: &'a Agent, shape: &'a GpuShape) -> Self {
        let (counters, input_layouts, events) = Default::default();
        let gpu = agent.gpu_id;
        let program = Program::new_on_heap();
        let xccs = shape.get_xcc_count().into();
        let config = CounterConfig {
            gpu,
            counters,
            program,
            input_layouts,
            events,
            words_per_xcc: 0,
            xccs,
            symbols: Vec::new(),
        };
        Self { catalogue, agent, shape, config }
    }
}

impl<'a, 's> ConfigBuilder<'a, 's> {
    /// A builder whose config lives in `storage`.
    pub fn new_in<const COUNTERS: usize, const STEPS: usize, const EVENTS: usize>(
        storage: &'s mut ConfigStorage<COUNTERS, STEPS, EVENTS>,
        catalogue: &'a Catalogue,
        agent: &'a Agent,
        shape: &'a GpuShape,
    ) -> Self {
        let config = CounterConfig {
            gpu: agent.gpu_id,
            counters: create_empty_list(&mut storage.counters),
            program: Program {
                inputs: create_empty_list(&mut storage.inputs),
                steps: create_empty_list(&mut storage.steps),
                metrics: create_empty_list(&mut storage.metrics),
                scratch_len: 0,
            },
            input_layouts: create_empty_list(&mut storage.input_layouts),
            events: create_empty_list(&mut storage.events),
            words_per_xcc: 0,
            xccs: shape.get_xcc_count().into(),
            #[cfg(feature = "alloc")]
            symbols: Vec::new(),
        };
        Self { catalogue, agent, shape, config }
    }

    /// Adds a counter of this builder's catalogue, unless it is there already.
    pub fn add(&mut self, counter: Counter<'_>) -> Result<(), CounterError> {
        if self.config.counters.iter().any(|added| added.id == counter.id) {
            return Ok(());
        }
        let checkpoint = self.config.program.create_checkpoint();
        let hardware = HardwareResolver { shape: self.shape, constants: Some(&self.agent.properties) };
        let added = hardware.add_counter(self.catalogue, &mut self.config.program, counter).and_then(|value| {
            self.store_counter(counter.id, value)
                .map_err(|problem| CounterError::new(self.catalogue.arch(), counter, problem))
        });
        if added.is_err() {
            self.config.program.roll_back(checkpoint);
        }
        added
    }

    fn store_counter(&mut self, id: CounterId, value: Value) -> Result<(), Problem> {
        let CounterConfig { program, counters, events, .. } = &mut self.config;
        let shapes = list_register_events(&program.inputs).filter_map(|event| self.shape.block(event.block));
        if shapes.map(|shape| usize::from(shape.instances())).sum::<usize>() > events.capacity() {
            return Err(STORAGE_FULL);
        }
        let slice = program.materialize(value)?;
        counters
            .push(ConfiguredCounter { id, dimensions: value.dimensions, slice, inputs: value.inputs })
            .or(Err(STORAGE_FULL))
    }

    fn add_all(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<CounterConfig<'s>, CounterError> {
        for counter in self.catalogue.find_all(names) {
            self.add(counter?)?;
        }
        self.finish()
    }

    /// The config. It fails if no counter was added.
    pub fn finish(mut self) -> Result<CounterConfig<'s>, CounterError> {
        let result = if self.config.counters.is_empty() { Err(Problem::NoCounters) } else { self.lay_out_events() };
        result.map_err(|problem| CounterError::new(self.catalogue.arch(), "", problem))?;
        #[cfg(feature = "alloc")]
        if let Some(gpu) = self.config.gpu
            && matches!(self.config.counters, BorrowedList::Heap(_))
        {
            for counter in self.config.counters.iter().filter_map(|counter| self.catalogue.counter(counter.id)) {
                self.config.symbols.push((SymbolKey::Counter(gpu, counter.id), counter.to_symbol()));
            }
        }
        Ok(self.config)
    }

    /// Lists the instances of each event consecutively, so that an input's words are contiguous in each XCC.
    fn lay_out_events(&mut self) -> Result<(), Problem> {
        let CounterConfig { program, input_layouts, events, words_per_xcc, xccs, .. } = &mut self.config;
        for input in program.inputs.iter() {
            input_layouts
                .push(InputLayout { words: input.slice, values: input.slice, saturates: false })
                .or(Err(STORAGE_FULL))?;
        }
        for event in list_register_events(&program.inputs).chain(program.inputs.is_empty().then_some(CLOCK_EVENT)) {
            let Event { block, id, accumulate } = event;
            let shape = self.shape.block(block).ok_or(Problem::NoBlock(Some(block)))?;
            for instance in 0..shape.instances() {
                events.push(HardwareEvent { block, instance, id, accumulate }).or(Err(STORAGE_FULL))?;
            }
            let words = Slice { start: *words_per_xcc as u32, len: (shape.dimensions.count() / *xccs) as u32 };
            *words_per_xcc += words.len as usize;
            if let Some(index) = program.inputs.iter().position(|input| input.key == event) {
                input_layouts[index] = InputLayout { words, saturates: shape.saturates, ..input_layouts[index] };
            }
        }
        Ok(())
    }
}

#[cold]
fn create_length_error(message: &'static str, length: usize, min_length: usize) -> Error {
    let error = Error::new(ErrorKind::InvalidArgument, message);
    #[cfg(feature = "alloc")]
    let error = error.with_message(alloc::format!("{message}: its length is {length}, expected at least {min_length}"));
    #[cfg(not(feature = "alloc"))]
    let _ = (length, min_length);
    error
}

fn create_empty_list<T>(storage: &mut heapless::VecView<T>) -> BorrowedList<'_, T> {
    storage.clear();
    BorrowedList::from_storage(storage)
}
