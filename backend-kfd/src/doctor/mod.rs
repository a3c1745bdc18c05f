//! Diagnoses why a recording on this machine would be empty or incomplete.
//!
//! ```
//! use rocscope_backend_kfd::doctor::{Facts, Severity};
//! use rocscope_backend_kfd::topology::DEFAULT_ROOT;
//!
//! for finding in Facts::collect(DEFAULT_ROOT).run_checks() {
//!     if finding.get_severity() != Severity::Ok {
//!         println!("{finding}. Remedy: {}", finding.get_remedy().unwrap_or("none is known".into()));
//!     }
//! }
//! ```

mod checks;
#[cfg(feature = "hsa")]
mod counters;
mod facts;
mod finding;
#[cfg(test)]
mod tests;
mod text;

#[cfg(feature = "hsa")]
pub use counters::check_counters;
pub use facts::Facts;
pub use finding::{Finding, NoGpuCause, Severity};
