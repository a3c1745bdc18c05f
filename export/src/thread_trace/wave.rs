//! Parses `se*_sm*_sl*_wv*.json`, the instructions that one wave executed.

use rocscope_core::waitcnt::Step;

use super::error::Cause;
use super::json::JsonReader;

/// Replaces the contents of `steps` with the steps in the wave file `json`. On failure, `steps` holds those before the
/// error.
///
/// ```
/// # use rocscope_export::thread_trace::{Cause, parse_wave};
/// let mut steps = Vec::new();
/// let truncated = br#"{"wave": {"instructions": [[100, 1, 0, 4, 1], [104, 9, 600, 600, 2], [704, 6"#;
/// assert!(matches!(parse_wave(truncated, &mut steps), Err(Cause::Json { line: 1, .. })));
/// assert_eq!((steps.len(), steps[1].stall), (2, 600));
/// ```
pub fn parse_wave(json: &[u8], steps: &mut Vec<Step>) -> Result<(), Cause> {
    steps.clear();
    let mut json = JsonReader::new(json);
    let mut executed = None;
    let mut has_instructions = false;
    // The top-level object and its `wave` object have no key in common, so one loop parses both.
    let mut key = json.read_first_key()?;
    let mut is_in_wave = false;
    loop {
        match key.as_deref() {
            Some("wave") if !is_in_wave => {
                key = json.read_first_key()?;
                is_in_wave = true;
                continue;
            }
            Some("instructions") => {
                json.read_integer_rows(|columns| {
                    steps.push(convert_row(columns)?);
                    Ok(())
                })?;
                has_instructions = true;
            }
            Some("num_insts") => executed = if json.consume_null()? { None } else { Some(json.read_integer()?) },
            Some(_) => json.skip_value()?,
            None if is_in_wave => is_in_wave = false,
            None => break,
        }
        // The remaining keys are about half of the file, and are not needed.
        if has_instructions && executed.is_some() {
            break;
        }
        key = json.read_next_key()?;
    }
    let decoded = steps.len() as u64;
    match executed {
        _ if !has_instructions => Err(Cause::MissingField("instructions")),
        Some(executed) if executed > decoded => Err(Cause::PartlyDecoded { decoded, executed }),
        _ => Ok(()),
    }
}

/// Converts one row of `instructions`. rocprofv3 writes all columns as signed integers.
fn convert_row([time, _category, stall, _duration, line]: [i64; 5]) -> Result<Step, &'static str> {
    Ok(Step {
        time: time.max(0) as u64,
        stall: stall.max(0).try_into().map_err(|_| "the stall exceeds 32 bits")?,
        line: line.try_into().unwrap_or(u32::MAX),
    })
}
