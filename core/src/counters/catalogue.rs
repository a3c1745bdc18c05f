//! The counters that are defined for one architecture.

#[cfg(feature = "alloc")]
use alloc::{boxed::Box, vec::Vec};
use core::fmt;

use super::definition::{Definition, Source};
use super::error::{CounterError, Problem};
use super::{Accumulate, Block, builtin};
use crate::arch::BuiltInColumn;
use crate::{Arch, CounterId, Property};

/// The maximum number of names in a catalogue, including those that only other architectures define.
const MAX_DEFINITIONS: usize = 1 << 16;

// The bit fields of an id, from the lowest: the entry's index (constants start at `MAX_DEFINITIONS`), the accumulator
// resolution, and the `n` of `NAME[n]` plus 1.
const ACCUMULATE_SHIFT: u32 = 17;
const INSTANCE_SHIFT: u32 = 19;
const MAX_INSTANCE: u16 = (1 << (32 - INSTANCE_SHIFT)) - 2;

/// In the order of [`Accumulate`].
const SUFFIXES: [(Accumulate, &str); 3] =
    [(Accumulate::None, ""), (Accumulate::LowRes, "_ACCUM_LOW_RES"), (Accumulate::HighRes, "_ACCUM")];

/// A counter, metric or constant that can be requested by name. `Display` writes that name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counter<'a> {
    /// The id that its `CounterValue` records have.
    pub id: CounterId,
    /// Its definition, or for `X[n]` and `X_ACCUM` that of `X`.
    pub definition: Definition<'a>,
    /// The `n` of `X[n]`: one instance of the block, numbered across XCCs.
    pub instance: Option<u16>,
    /// `HighRes` for `X_ACCUM`, and `LowRes` for `X_ACCUM_LOW_RES`.
    pub accumulate: Accumulate,
}

impl<'a> Counter<'a> {
    /// Whether an expression defines it.
    pub const fn is_derived(&self) -> bool {
        matches!(self.definition.source, Source::Derived(_))
    }

    /// The counter without its `[n]` and `_ACCUM`.
    #[must_use]
    pub const fn get_base(self) -> Self {
        self.with_modifiers(Accumulate::None, None)
    }

    pub(super) const fn with_modifiers(self, accumulate: Accumulate, instance: Option<u16>) -> Self {
        let instance_field = if let Some(instance) = instance { instance as u32 + 1 } else { 0 };
        let index = self.id.0 & ((1 << ACCUMULATE_SHIFT) - 1);
        let id = CounterId(index | (accumulate as u32) << ACCUMULATE_SHIFT | instance_field << INSTANCE_SHIFT);
        Self { id, definition: self.definition, instance, accumulate }
    }

    /// The resolution, if this event accumulates the previous register.
    pub(super) fn as_accumulator(&self) -> Option<Accumulate> {
        match (self.definition.name, self.definition.source) {
            ("SQ_ACCUM_PREV", Source::Hardware { .. }) => Some(Accumulate::LowRes),
            ("SQ_ACCUM_PREV_HIRES", Source::Hardware { .. }) => Some(Accumulate::HighRes),
            _ => None,
        }
    }

    /// Whether it can be accumulated.
    pub(super) fn is_level(&self) -> bool {
        matches!(self.definition.source, Source::Hardware { block: Block::Sq, .. }) && self.as_accumulator().is_none()
    }
}

#[cfg(feature = "alloc")]
impl Counter<'_> {
    pub(super) fn to_symbol(self) -> crate::Symbol {
        let (block, expression) = match self.definition.source {
            Source::Hardware { block, .. } => (Some(block.name().into()), None),
            Source::Derived(expression) => (None, Some(expression.into())),
            _ => (None, None),
        };
        let description = self.definition.description.into();
        let details = crate::Details::Counter { description, block, expression };
        crate::Symbol { name: alloc::format!("{self}"), details }
    }
}

impl fmt::Display for Counter<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.definition.name;
        let (_, suffix) = SUFFIXES[self.accumulate as usize];
        match self.instance {
            Some(instance) => crate::text::write_padded(f, format_args!("{name}{suffix}[{instance}]")),
            None => crate::text::write_padded(f, format_args!("{name}{suffix}")),
        }
    }
}

/// The counters and metrics of one architecture.
///
/// Catalogues made from the same source give a name the same [`CounterId`] in every architecture.
///
/// ```
/// use rocscope_core::counters::Catalogue;
///
/// let catalogue = Catalogue::built_in("gfx942".parse()?)?;
/// let fetched = catalogue.find("FETCH_SIZE")?;
/// assert!(fetched.is_derived());
/// assert_eq!(catalogue.counter(fetched.id), Some(fetched));
///
/// let error = catalogue.find("SQ_WAVE").unwrap_err();
/// assert_eq!(error.to_string(), "no counter SQ_WAVE is defined for gfx942; did you mean SQ_WAVES?");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Catalogue {
    arch: Arch,
    entries: Entries,
}

#[derive(Debug, Clone)]
enum Entries {
    BuiltIn(BuiltInColumn),
    Fixed(&'static [Definition<'static>]),
    #[cfg(feature = "alloc")]
    Owned(OwnedEntries),
}

impl Catalogue {
    /// The commonly used counters and metrics, for a machine without ROCm's definition files.
    pub fn built_in(arch: Arch) -> Result<Self, CounterError> {
        let column = arch.get_info().built_in_column.ok_or_else(|| CounterError::new(arch, "", Problem::NotBuiltIn))?;
        Ok(Self { arch, entries: Entries::BuiltIn(column) })
    }

    /// A catalogue of your own that needs no allocator. Pass `&[]` for an empty one.
    pub const fn new(arch: Arch, definitions: &'static [Definition<'static>]) -> Self {
        Self { arch, entries: Entries::Fixed(definitions) }
    }

    /// The architecture.
    pub const fn arch(&self) -> Arch {
        self.arch
    }

    /// Every counter and metric. The GPU's constants are not among them, though [`find`](Self::find) knows those too.
    pub fn counters(&self) -> impl Iterator<Item = Counter<'_>> {
        (0..self.get_entry_count()).filter_map(|index| self.get_at_index(index))
    }

    /// Returns the counter with the `id` from a record.
    pub fn counter(&self, id: CounterId) -> Option<Counter<'_>> {
        let base = self.get_at_index((id.0 & ((1 << ACCUMULATE_SHIFT) - 1)) as usize)?;
        let (accumulate, _) = *SUFFIXES.get((id.0 >> ACCUMULATE_SHIFT & 3) as usize)?;
        let instance = ((id.0 >> INSTANCE_SHIFT) as u16).checked_sub(1);
        if accumulate == Accumulate::None || base.is_level() {
            Some(base.with_modifiers(accumulate, instance))
        } else {
            None
        }
    }

    /// The counter with this name: a definition, a constant such as `simd_count`, `X[n]`, or `X_ACCUM`.
    pub fn find(&self, name: &str) -> Result<Counter<'_>, CounterError> {
        self.get(name)
            .ok_or_else(|| self.set_error_subject(CounterError::new(self.arch, name, Problem::UnknownName), name))
    }

    /// Finds each name of a list, in which `SQ_ACCUM_PREV_HIRES` and `SQ_ACCUM_PREV` accumulate the last SQ counter
    /// before them.
    pub fn find_all<N: AsRef<str>>(
        &self,
        names: impl IntoIterator<Item = N>,
    ) -> impl Iterator<Item = Result<Counter<'_>, CounterError>> {
        let mut level = None::<Counter<'_>>;
        names.into_iter().map(move |name| {
            let name = name.as_ref();
            let counter = match self.find(name) {
                Ok(counter) => counter,
                Err(error) => {
                    // The unknown name may be a misspelled level, so the previous level must not be accumulated
                    // instead.
                    level = None;
                    return Err(error);
                }
            };
            if counter.is_level() {
                level = Some(counter);
            }
            let Some(accumulate) = counter.as_accumulator() else { return Ok(counter) };
            let level = level.ok_or_else(|| CounterError::new(self.arch, name, Problem::LoneAccumulator))?;
            Ok(level.with_modifiers(accumulate, counter.instance))
        })
    }

    /// As [`find`](Self::find), without the cost of building an error for an unknown name.
    pub fn get(&self, name: &str) -> Option<Counter<'_>> {
        self.get_without_instance(name).or_else(|| {
            let (base_name, digits) = name.strip_suffix(']')?.rsplit_once('[')?;
            let instance = digits.parse().ok().filter(|&instance| instance <= MAX_INSTANCE)?;
            self.get_without_instance(base_name)
                .map(|counter| counter.with_modifiers(counter.accumulate, Some(instance)))
        })
    }

    fn get_without_instance(&self, name: &str) -> Option<Counter<'_>> {
        let defined = SUFFIXES.iter().find_map(|&(accumulate, suffix)| {
            let base = self.get_at_index(self.find_index(name.strip_suffix(suffix)?)?)?;
            if accumulate == Accumulate::None || base.is_level() {
                Some(base.with_modifiers(accumulate, None))
            } else {
                None
            }
        });
        defined.or_else(|| self.get_at_index(MAX_DEFINITIONS + Property::from_name(name)? as usize))
    }

    /// Sets the name or token that caused `error`. For an unknown name, it also adds the most similar name.
    pub(super) fn set_error_subject(&self, error: CounterError, subject: &str) -> CounterError {
        let error = error.with_subject(subject);
        if error.problem() != Problem::UnknownName {
            return error;
        }
        let base_name = subject.split('[').next().unwrap_or(subject);
        let defined_names = self.counters().map(|counter| counter.definition.name);
        let candidates = defined_names.chain(Property::ALL.iter().map(|property| property.name()));
        let is_defined_elsewhere = self.find_index(base_name).is_some() && self.get(base_name).is_none();
        error.with_suggestion(base_name, candidates, is_defined_elsewhere)
    }

    fn get_entry_count(&self) -> usize {
        match &self.entries {
            Entries::BuiltIn(_) => builtin::ROWS.len(),
            Entries::Fixed(definitions) => definitions.len().min(MAX_DEFINITIONS),
            #[cfg(feature = "alloc")]
            Entries::Owned(owned) => owned.entries.len(),
        }
    }

    fn get_name_at_index(&self, index: usize) -> &str {
        match &self.entries {
            Entries::BuiltIn(_) => builtin::ROWS[index].name,
            Entries::Fixed(definitions) => definitions[index].name,
            #[cfg(feature = "alloc")]
            Entries::Owned(owned) => &owned.entries[index].name,
        }
    }

    fn find_index(&self, name: &str) -> Option<usize> {
        #[cfg(feature = "alloc")]
        if let Entries::Owned(owned) = &self.entries {
            return owned.indices.get(name).copied();
        }
        (0..self.get_entry_count()).find(|&index| self.get_name_at_index(index) == name)
    }

    fn get_at_index(&self, index: usize) -> Option<Counter<'_>> {
        let definition = match (index.checked_sub(MAX_DEFINITIONS), &self.entries) {
            (Some(property_index), _) => {
                let property = *Property::ALL.get(property_index)?;
                let description = "A property of the GPU, as the driver gives it";
                Definition { name: property.name(), description, source: Source::Constant(property) }
            }
            (None, Entries::BuiltIn(column)) => builtin::ROWS.get(index)?.get_definition(*column)?,
            (None, Entries::Fixed(definitions)) => *definitions.get(index)?,
            #[cfg(feature = "alloc")]
            (None, Entries::Owned(owned)) => owned.entries.get(index)?.get_definition()?,
        };
        Some(Counter { id: CounterId(index as u32), definition, instance: None, accumulate: Accumulate::None })
    }
}

#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Default)]
struct OwnedEntries {
    entries: Vec<Entry>,
    indices: hashbrown::HashMap<Box<str>, usize>,
}

#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Default)]
struct Entry {
    name: Box<str>,
    description: Box<str>,
    /// The expression or block name of `source`, whose own string is empty.
    text: Box<str>,
    source: Option<Source<'static>>,
}

#[cfg(feature = "alloc")]
impl Entry {
    fn new(Definition { name, description, source }: Definition<'_>) -> Self {
        let (source, text) = match source {
            Source::Hardware { block, event } => (Source::Hardware { block, event }, ""),
            Source::Constant(property) => (Source::Constant(property), ""),
            Source::Derived(text) => (Source::Derived(""), text),
            Source::UnknownBlock(text) => (Source::UnknownBlock(""), text),
        };
        Self { name: name.into(), description: description.into(), text: text.into(), source: Some(source) }
    }

    fn get_definition(&self) -> Option<Definition<'_>> {
        let source = match self.source? {
            Source::Derived(_) => Source::Derived(&self.text),
            Source::UnknownBlock(_) => Source::UnknownBlock(&self.text),
            other => other,
        };
        Some(Definition { name: &self.name, description: &self.description, source })
    }
}

#[cfg(feature = "alloc")]
impl OwnedEntries {
    fn reserve_id(&mut self, name: &str) -> Option<usize> {
        if let Some(&index) = self.indices.get(name) {
            return Some(index);
        }
        let index = self.entries.len();
        if index == MAX_DEFINITIONS {
            return None;
        }
        self.entries.push(Entry { name: name.into(), ..Entry::default() });
        self.indices.insert(name.into(), index);
        Some(index)
    }
}

#[cfg(feature = "alloc")]
impl Catalogue {
    /// Adds a definition, or replaces the one with its name. Its expression is checked when it is first used.
    pub fn define(&mut self, definition: Definition<'_>) -> Result<CounterId, CounterError> {
        let id = self.reserve_id(definition.name)?;
        self.convert_to_owned().entries[id.0 as usize] = Entry::new(definition);
        Ok(id)
    }

    /// Reserves the id of a name that only other architectures define.
    pub fn reserve_id(&mut self, name: &str) -> Result<CounterId, CounterError> {
        let index = self.convert_to_owned().reserve_id(name);
        let create_error =
            || CounterError::new(self.arch, name, Problem::Limit("a catalogue holds at most 65536 names"));
        index.map(|index| CounterId(index as u32)).ok_or_else(create_error)
    }

    fn convert_to_owned(&mut self) -> &mut OwnedEntries {
        if !matches!(self.entries, Entries::Owned(_)) {
            let mut owned = OwnedEntries::default();
            for index in 0..self.get_entry_count() {
                let name = self.get_name_at_index(index);
                let create_reserved_entry = || Entry { name: name.into(), ..Entry::default() };
                owned.entries.push(
                    self.get_at_index(index)
                        .map_or_else(create_reserved_entry, |counter| Entry::new(counter.definition)),
                );
                owned.indices.entry(name.into()).or_insert(index);
            }
            self.entries = Entries::Owned(owned);
        }
        let Entries::Owned(owned) = &mut self.entries else { unreachable!("converted above") };
        owned
    }
}
