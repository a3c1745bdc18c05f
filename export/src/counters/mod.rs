//! AMD's counter files: definitions, rocprofv3's `pmc` inputs, and recorded values.

mod agent_info;
mod csv_table;
mod definitions;
mod entries;
mod errata;
mod evaluation;
mod firmware;
mod locate;
mod passes;
mod pmc;
mod prefilter;
mod sampler;
mod text;
mod values;
mod yaml;

pub use agent_info::read_agent_info;
pub use definitions::read_definitions;
pub use evaluation::Evaluation;
pub use locate::{CatalogueFiles, LoadedCatalogue};
pub use passes::Passes;
pub use pmc::{PmcFormat, PmcInput, PmcJob};
pub use sampler::{IntervalSampler, Reading};
pub use values::{CounterValues, RecordedDispatch};
