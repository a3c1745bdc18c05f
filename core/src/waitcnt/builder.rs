//! Builds a [`Program`] from instructions and labels, and resolves branch targets.

use alloc::vec::Vec;
use core::ops::Range;

use hashbrown::HashMap;

use super::error::{MAX_LINES, Problem, ProgramError};
use super::instruction::{ControlKind, Instruction};
use super::program::{Entry, Program, Section};
use super::syntax::{parse_integer, split_first_word, split_operands, split_symbol};
use crate::arch::info::Generation;

/// Identifies the scope of labels and addresses: a code object, a section or one target of a bundle.
type UnitId = u64;

#[derive(Default)]
pub(super) struct ProgramBuilder {
    program: Program,
    unit: UnitId,
    source: Range<usize>,
    /// The unit and address of each entry.
    locations: Vec<(UnitId, Option<u64>)>,
    /// The unit and name of each label, and the index of the entry that follows it.
    labels: Vec<(UnitId, Range<usize>, usize)>,
    /// The non-local labels. Each can be the name of a function that has no `.type` directive.
    symbols: Vec<Section>,
}

impl ProgramBuilder {
    pub(super) fn set_unit(&mut self, unit: UnitId) {
        self.unit = unit;
    }

    /// Starts a new unit. Execution does not fall through into it.
    pub(super) fn start_unit(&mut self) {
        self.unit += 1;
        self.start_function("");
    }

    pub(super) fn add_generation(&mut self, generation: Generation) {
        if !self.program.generations.contains(&generation) {
            self.program.generations.push(generation);
        }
    }

    /// Sets the source location of the instructions that follow.
    pub(super) fn set_source(&mut self, source: &str) {
        if self.program.strings[self.source.clone()] != *source {
            self.source = self.store_string(source);
        }
    }

    pub(super) fn start_function(&mut self, name: &str) {
        let function = Section { first_entry: self.program.entries.len(), name: self.store_string(name) };
        self.program.functions.push(function);
        self.source = 0..0;
    }

    pub(super) fn start_target(&mut self, processor: &str) {
        let target = Section { first_entry: self.program.entries.len(), name: self.store_string(processor) };
        self.program.targets.push(target);
    }

    pub(super) fn add_label(&mut self, name: &str) {
        let is_local = name.starts_with(".L") || name.trim_start_matches('L').bytes().all(|byte| byte.is_ascii_digit());
        let name = self.store_string(name);
        let first_entry = self.program.entries.len();
        self.labels.push((self.unit, name.clone(), first_entry));
        if !is_local {
            self.symbols.push(Section { first_entry, name });
        }
    }

    pub(super) fn add_instruction(
        &mut self,
        number: u32,
        text: &str,
        address: Option<u64>,
        instruction: Option<Instruction>,
    ) -> Result<(), ProgramError> {
        if number > MAX_LINES {
            return Err(Problem::TooLong.into());
        }
        let text = self.store_string(text);
        self.program.entries.push(Entry { number, text, source: self.source.clone(), instruction, target: None });
        self.locations.push((self.unit, address));
        Ok(())
    }

    fn store_string(&mut self, text: &str) -> Range<usize> {
        let start = self.program.strings.len();
        self.program.strings.push_str(text);
        start..self.program.strings.len()
    }

    pub(super) fn is_mostly_instructions(&self) -> bool {
        let entry_count = self.program.entries.len();
        2 * self.program.iter_instructions().count() > entry_count
    }

    pub(super) fn finish(mut self) -> Result<Program, ProgramError> {
        let targets = BranchResolver::new(&self).resolve_all()?;
        for (entry, target) in self.program.entries.iter_mut().zip(targets) {
            entry.target = target.filter(|&target| target < self.locations.len());
        }
        self.find_functions();
        Ok(self.program)
    }

    /// Finds the function boundaries. A symbol starts a function unless it is a branch target or is reached by
    /// fall-through.
    fn find_functions(&mut self) {
        let entries = &self.program.entries;
        let mut has_predecessor = alloc::vec![false; entries.len() + 1];
        let mut falls_through = false;
        for (index, entry) in entries.iter().enumerate() {
            match entry.get_control_kind() {
                ControlKind::Padding => {}
                _ if entry.instruction.is_none() => {}
                control => falls_through = control.falls_through() && control != ControlKind::Trap,
            }
            has_predecessor[index + 1] |= falls_through;
            if let (Some(target), ControlKind::Branch | ControlKind::Jump) = (entry.target, entry.get_control_kind()) {
                has_predecessor[target] = true;
            }
        }
        let mut functions = alloc::vec![Section { first_entry: 0, name: 0..0 }];
        functions.extend(self.symbols.drain(..).filter(|symbol| !has_predecessor[symbol.first_entry]));
        functions.append(&mut self.program.functions);
        // Of the functions that start at the same entry, the last named one is kept, so a declared function takes
        // precedence over a symbol.
        functions.sort_by_key(|function| (function.first_entry, !function.name.is_empty()));
        let groups_by_entry = functions.chunk_by(|a, b| a.first_entry == b.first_entry);
        self.program.functions = groups_by_entry.filter_map(<[_]>::last).cloned().collect();
    }
}

/// Resolves the target of a branch to an entry index.
struct BranchResolver<'a> {
    builder: &'a ProgramBuilder,
    labels: HashMap<(UnitId, &'a str), Vec<usize>>,
    addresses: HashMap<(UnitId, u64), usize>,
}

impl<'a> BranchResolver<'a> {
    /// Maximum distance, in instructions, from the `s_getpc` of a long branch to its `s_setpc`.
    const MAX_LONG_BRANCH_LENGTH: usize = 8;

    fn new(builder: &'a ProgramBuilder) -> Self {
        let mut labels = HashMap::<_, Vec<_>>::new();
        for (unit, name, entry) in &builder.labels {
            labels.entry((*unit, &builder.program.strings[name.clone()])).or_default().push(*entry);
        }
        let locations = builder.locations.iter().enumerate();
        let addresses = locations.filter_map(|(index, &(unit, address))| Some(((unit, address?), index))).collect();
        Self { builder, labels, addresses }
    }

    fn resolve_all(&self) -> Result<Vec<Option<usize>>, ProgramError> {
        (0..self.builder.locations.len()).map(|index| self.resolve_target(index)).collect()
    }

    fn resolve_target(&self, index: usize) -> Result<Option<usize>, ProgramError> {
        let entry = &self.builder.program.entries[index];
        let get_operands = || split_first_word(self.builder.program.get_text(index)).1;
        Ok(match entry.get_control_kind() {
            ControlKind::Branch | ControlKind::Jump => {
                let operand =
                    split_operands(get_operands()).take_while(|word| !word.starts_with('<')).last().unwrap_or("");
                match parse_integer(operand) {
                    Some(_) if self.builder.locations[index].1.is_none() => {
                        Err(Problem::NoAddresses.at_line(entry.number))?
                    }
                    Some(dwords) => self.resolve_offset(index, 4 + 4 * i64::from(dwords as i16)),
                    None => self.resolve_label(index, operand.trim_matches('"')),
                }
            }
            ControlKind::AddPc => self.resolve_relative(index + 1, get_operands()),
            ControlKind::SetPc => self.resolve_long_branch(index, get_operands()),
            _ => None,
        })
    }

    /// Resolves the sequence `s_getpc s[8:9]`, `s_add_u32 s8, s8, OFFSET`, `s_setpc s[8:9]` that ends at entry `index`.
    fn resolve_long_branch(&self, index: usize, register: &str) -> Option<usize> {
        let split_statement = |index| split_first_word(self.builder.program.get_text(index));
        let matches_any = |mnemonic: &str, names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(mnemonic));
        let get_pc_index = (index.saturating_sub(Self::MAX_LONG_BRANCH_LENGTH)..index).rfind(|&before| {
            let (mnemonic, operand) = split_statement(before);
            matches_any(mnemonic, &["s_getpc_b64", "s_get_pc_i64"]) && operand.eq_ignore_ascii_case(register)
        })?;
        let is_add = |mnemonic| matches_any(mnemonic, &["s_add_u32", "s_add_co_u32", "s_add_nc_u64"]);
        let (_, operands) = (get_pc_index..index).map(split_statement).find(|(mnemonic, _)| is_add(mnemonic))?;
        self.resolve_relative(get_pc_index + 1, operands.splitn(3, ',').nth(2)?.trim())
    }

    /// Resolves `distance` relative to entry `origin`. It is a byte offset, or a label difference such as
    /// `TARGET-BASE`.
    fn resolve_relative(&self, origin: usize, distance: &str) -> Option<usize> {
        let distance = distance.trim_start_matches("lit64").trim_matches(['(', ')']);
        match (parse_integer(distance), split_symbol(distance)) {
            // Zero is the placeholder of a relocation that the linker has not applied.
            (Some(0), _) => None,
            (Some(byte_offset), _) => self.resolve_offset(origin, (byte_offset as i32).into()),
            (None, (label, rest)) if rest.starts_with('-') => self.resolve_label(origin, label),
            _ => None,
        }
    }

    fn resolve_offset(&self, origin: usize, byte_offset: i64) -> Option<usize> {
        let &(unit, address) = self.builder.locations.get(origin)?;
        self.addresses.get(&(unit, address?.checked_add_signed(byte_offset)?)).copied()
    }

    fn resolve_label(&self, origin: usize, name: &str) -> Option<usize> {
        let unit = self.builder.locations.get(origin)?.0;
        if let Some(entries) = self.labels.get(&(unit, name)) {
            // llvm-objdump can restart its label numbering in each function.
            let symbols = &self.builder.symbols;
            let enclosing = symbols[..symbols.partition_point(|symbol| symbol.first_entry <= origin)].last();
            let start = enclosing.map_or(0, |symbol| symbol.first_entry);
            return entries.get(entries.partition_point(|&entry| entry < start)).or(entries.last()).copied();
        }
        // `1b` refers to the nearest preceding `1:`, and `1f` to the nearest following one.
        let entries = self.labels.get(&(unit, name.strip_suffix(['b', 'f'])?))?;
        let (before, after) = entries.split_at(entries.partition_point(|&entry| entry <= origin));
        if name.ends_with('b') { before.last() } else { after.first() }.copied()
    }
}
