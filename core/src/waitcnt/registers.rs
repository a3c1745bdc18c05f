//! Extracts the register operands of each instruction.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::program::Program;
use super::syntax::{split_first_word, split_symbol, split_while};

/// A range of registers, in units of 16-bit halves, because some instructions address the halves separately.
pub(super) type RegisterSpan = Range<u16>;

/// The prefix, first register number and register count of each register bank.
const BANKS: [(&str, u16, u16); 4] = [("s", 0, VCC), ("ttmp", 108, 16), ("v", 128, 1024), ("a", 1152, 256)];
const VCC: u16 = 106;

/// Returns the name of the register that contains `half`.
pub(super) fn format_register_name(half: u16) -> String {
    let number = half / 2;
    match BANKS.iter().find(|&&(_, first, size)| (first..first + size).contains(&number)) {
        Some((prefix, first, _)) => format!("{prefix}{}", number - first),
        None => "vcc".into(),
    }
}

/// The register operands of each entry of a program.
pub(super) struct RegisterOperands {
    spans: Vec<RegisterSpan>,
    span_offsets: Vec<usize>,
    /// Whether each entry's first span is the result of a memory operation.
    has_result: Vec<bool>,
}

impl RegisterOperands {
    pub(super) fn new(program: &Program) -> Self {
        let mut registers = Self { spans: Vec::new(), span_offsets: alloc::vec![0], has_result: Vec::new() };
        let mut functions = program.functions.iter().peekable();
        let mut are_operands_exact = true;
        for (index, entry) in program.entries.iter().enumerate() {
            let (mnemonic, mut rest) = split_first_word(program.get_text(index));
            // After `s_set_vgpr_msb`, gfx1250 adds high bits to register numbers that the operands do not show, so the
            // rest of the function is skipped.
            are_operands_exact |= functions.next_if(|function| function.first_entry == index).is_some();
            are_operands_exact &= !mnemonic.eq_ignore_ascii_case("s_set_vgpr_msb");
            let instruction = if are_operands_exact { entry.instruction.as_ref() } else { None };
            registers.has_result.push(
                instruction.is_some_and(|instruction| instruction.has_result)
                    && parse_span(split_symbol(rest)).is_some(),
            );
            while instruction.is_some() && !rest.is_empty() {
                let operand = split_symbol(rest);
                registers.spans.extend(parse_span(operand));
                rest = split_while(operand.1, |c| !c.is_alphanumeric()).1;
            }
            registers.span_offsets.push(registers.spans.len());
        }
        registers
    }

    /// Returns the register operands of `entry`. The result register, if there is one, is first.
    pub(super) fn get_operands(&self, entry: usize) -> &[RegisterSpan] {
        &self.spans[self.span_offsets[entry]..self.span_offsets[entry + 1]]
    }

    pub(super) fn get_result(&self, entry: usize) -> Option<RegisterSpan> {
        if self.has_result[entry] { self.get_operands(entry).first().cloned() } else { None }
    }
}

/// Parses the register operand that starts with the symbol `name`: `v1`, `v1.l`, `v[1]`, `v[1:4]` or `vcc`.
fn parse_span((name, rest): (&str, &str)) -> Option<RegisterSpan> {
    let (bank, index) = split_while(name, |c| !c.is_ascii_digit());
    if bank.is_empty() {
        return None;
    }
    let to_span = |first: u16, last: u16| 2 * first..2 * last + 2;
    let Some(&(_, base, size)) = BANKS.iter().find(|(prefix, ..)| prefix.eq_ignore_ascii_case(bank)) else {
        let vcc_names = [("vcc", VCC, VCC + 1), ("vcc_lo", VCC, VCC), ("vcc_hi", VCC + 1, VCC + 1)];
        return vcc_names
            .iter()
            .find(|part| part.0.eq_ignore_ascii_case(name))
            .map(|&(_, first, last)| to_span(first, last));
    };
    let parse_number = |text: &str| match text.trim().parse::<u16>() {
        Ok(number) if number < size => Some(base + number),
        _ => None,
    };
    if index.is_empty() {
        let range = rest.strip_prefix('[')?;
        let range = &range[..range.bytes().take(16).position(|byte| byte == b']')?];
        let (first, last) = split_while(range, |c| c != ':');
        let last = last.get(1..).unwrap_or(first);
        return Some(to_span(parse_number(first)?, parse_number(last)?)).filter(|span| !span.is_empty());
    }
    let (index, half) = split_while(index, |c| c != '.');
    let low = 2 * parse_number(index)?;
    Some(low + u16::from(half.eq_ignore_ascii_case(".h"))..low + 2 - u16::from(half.eq_ignore_ascii_case(".l")))
}
