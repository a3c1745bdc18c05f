//! Parses the counter thresholds of every form of wait instruction.

use super::counter::Counter;
use super::error::Problem;
use super::syntax::{is_separator, parse_integer, split_operands, starts_with_any};
use crate::arch::info::Generation;

/// The counters that an instruction waits for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Wait {
    /// Each counter with the value at or below which the wave continues, in the order of `WaitRules::counters`.
    pub(super) thresholds: heapless::Vec<(Counter, u8), 7>,
    /// Whether `thresholds` is the instruction's only effect, so that it is redundant if they never cause a stall.
    pub(super) is_pure: bool,
}

/// The count operand for each counter, indexed like [`Counter::ALL`].
type Counts = [Option<i64>; Counter::ALL.len()];

impl Wait {
    /// Returns `None` if the instruction is not a wait. `mnemonic` and `operands` must be in lower case.
    pub(super) fn parse(generation: Generation, mnemonic: &str, operands: &str) -> Result<Option<Self>, Problem> {
        let rules = generation.get_rules();
        let mut counts = Counts::default();
        let mut is_pure = true;
        if rules.has_interpolation_waits && starts_with_any(mnemonic, &["v_interp_p10_", "v_interp_p2_"]) {
            let count = split_operands(operands).find_map(|word| word.strip_prefix("wait_exp:"));
            counts[Counter::Exp as usize] = Some(count.map_or(Ok(0), parse_count)?);
            let wait = Self::new(generation, counts, false);
            return Ok(if wait.thresholds.is_empty() { None } else { Some(wait) });
        }
        match mnemonic {
            _ if !mnemonic.starts_with("s_wait") => return Ok(None),
            "s_waitcnt" if !rules.waitcnt_fields.is_empty() => counts = parse_waitcnt_operands(generation, operands)?,
            "s_wait_idle" if rules.single_wait_prefix.is_none() => return Err(Problem::NoSuchWait(generation)),
            "s_waitcnt" | "s_wait_idle" => counts.fill(Some(0)),
            // `s_waitcnt_depctr`, `s_wait_alu` and `s_wait_event` do not wait for memory operations.
            _ if !mnemonic.ends_with("cnt") => return Ok(None),
            _ => {
                let names = rules.single_wait_prefix.and_then(|prefix| mnemonic.strip_prefix(prefix));
                let names = names.ok_or(Problem::NoSuchWait(generation))?;
                let (register, count) = operands.split_once(',').unwrap_or(("null", operands));
                // The value of a register operand is unknown, so such a wait retires nothing.
                is_pure = register.trim() == "null";
                let mut count = parse_count(count)?;
                for name in names.rsplit('_') {
                    counts[find_counter(generation, name)?.0 as usize] = if is_pure { Some(count) } else { None };
                    count >>= 8;
                }
            }
        }
        Ok(Some(Self::new(generation, counts, is_pure)))
    }

    /// Truncates each count to the width of its counter, as the hardware does. A count with all bits set means "do not
    /// wait".
    fn new(generation: Generation, counts: Counts, is_pure: bool) -> Self {
        let mut thresholds = heapless::Vec::new();
        for &(counter, max_value) in generation.get_rules().counters {
            let Some(count) = counts[counter as usize] else { continue };
            let threshold = count as u8 & max_value;
            if threshold != max_value {
                thresholds.extend([(counter, threshold)]);
            }
        }
        Self { thresholds, is_pure }
    }
}

fn parse_count(text: &str) -> Result<i64, Problem> {
    parse_integer(text).ok_or(Problem::UnreadableCount)
}

fn find_counter(generation: Generation, name: &str) -> Result<(Counter, u8), Problem> {
    let counter = generation.get_rules().counters.iter().find(|(counter, _)| counter.get_name() == name);
    counter.copied().ok_or(Problem::NoSuchWait(generation))
}

/// Parses the operand of `s_waitcnt`: an immediate, or fields such as `vmcnt(1) & lgkmcnt(0)`.
fn parse_waitcnt_operands(generation: Generation, operands: &str) -> Result<Counts, Problem> {
    let mut counts = Counts::default();
    if let Some(immediate) = parse_integer(operands) {
        for &(counter, bit_ranges) in generation.get_rules().waitcnt_fields {
            let append_bits =
                |high, &(first_bit, width): &(u32, u32)| high << width | (immediate >> first_bit) & ((1 << width) - 1);
            counts[counter as usize] = Some(bit_ranges.iter().rev().fold(0, append_bits));
        }
        return Ok(counts);
    }
    for field in operands.strip_suffix(')').ok_or(Problem::UnreadableCount)?.split(')') {
        let (name, count) = field.split_once('(').ok_or(Problem::UnreadableCount)?;
        let name = name.trim_matches(|c| is_separator(c) || c == '&');
        let count = parse_count(count)?;
        let saturating_name = name.strip_suffix("_sat");
        let (counter, max_value) = find_counter(generation, saturating_name.unwrap_or(name))?;
        let is_in_range = (0..=max_value.into()).contains(&count);
        if !is_in_range && saturating_name.is_none() {
            return Err(Problem::NoSuchWait(generation));
        }
        counts[counter as usize] = if is_in_range { Some(count) } else { None };
    }
    Ok(counts)
}
