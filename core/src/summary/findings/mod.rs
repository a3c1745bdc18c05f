//! Detects the problems in a report. Each rule returns typed evidence, and `text` puts it into English.

mod collector;
mod evidence;
mod rules;
mod text;

pub use collector::Finding;
pub(super) use collector::FindingCollector;
pub use evidence::{Evidence, Problem};
pub(super) use rules::ThrashingStats;
