//! Parses YAML with limits on nesting and on alias expansion.

use serde::Deserialize;
use serde_saphyr::ExternalMessageSource;
use serde_saphyr::budget::BudgetBreach;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::options::{DuplicateKeyPolicy, MergeKeyPolicy};

use crate::{Error, Result};

const MAX_DEPTH: usize = 32;
/// The limits on nodes and text apply after alias expansion. ROCm's files have tens of thousands of nodes.
const MAX_NODE_COUNT: usize = 250_000;
const MAX_TEXT_MIB: usize = 16;

/// Deserializes `text`, with aliases expanded. `file_description` is for error messages.
pub(super) fn parse_yaml<'a, T: Deserialize<'a>>(
    text: &'a str,
    file_description: &str,
    merge_keys: MergeKeyPolicy,
) -> Result<T> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            flow_nesting_limit: MAX_DEPTH,
            max_nodes: MAX_NODE_COUNT,
            max_recorded_anchor_events: MAX_NODE_COUNT,
            max_total_scalar_bytes: MAX_TEXT_MIB << 20,
            max_recorded_anchor_bytes: MAX_TEXT_MIB << 20,
            // One anchored list of architectures can serve every counter of a file.
            enforce_alias_anchor_ratio: false,
        },
        // In a definition file, a repeated counter name replaces the earlier definition.
        duplicate_keys: DuplicateKeyPolicy::PassThrough,
        merge_keys: merge_keys,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        Error::Invalid(describe_exceeded_limit(&error).unwrap_or_else(|| {
            let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let context = error.location().map(|location| describe_line(text, location.line() as usize));
            format!("not valid as {file_description}: {message}{}", context.unwrap_or_default())
        }))
    })
}

fn describe_exceeded_limit(error: &serde_saphyr::Error) -> Option<String> {
    let describe_depth = || format!("lists and maps are nested more than {MAX_DEPTH} deep");
    // The scanner, which reads ahead of the budget, enforces the limit on brackets.
    if let serde_saphyr::Error::ExternalMessage { source, .. } = error.original_error()
        && let ExternalMessageSource::Parser(scan_error) = &**source
        && matches!(scan_error.kind(), ErrorKind::RecursionLimitExceeded)
    {
        return Some(describe_depth());
    }
    Some(match error.budget_breach()? {
        BudgetBreach::Depth { .. } => describe_depth(),
        BudgetBreach::Nodes { .. } | BudgetBreach::RecordedAnchorEvents { .. } => {
            format!("the file has more than {MAX_NODE_COUNT} values, with aliases expanded")
        }
        BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. } => {
            format!("the file's aliases expand to more than {MAX_TEXT_MIB} MiB")
        }
        _ => return None,
    })
}

/// Quotes line `line_number`, with a hint if it or the line before is indented by a tab or has a no-break space.
fn describe_line(text: &str, line_number: usize) -> String {
    let Some(line) = text.lines().nth(line_number.saturating_sub(1)) else { return String::new() };
    let nearby_lines = [text.lines().nth(line_number.saturating_sub(2)).unwrap_or(line), line];
    let hint = if nearby_lines.iter().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        "; indent with spaces, not tabs"
    } else if nearby_lines.iter().any(|line| line.contains('\u{a0}')) {
        "; this line or the one before has a no-break space"
    } else {
        ""
    };
    format!(", in `{:.60}`{hint}", line.trim())
}
