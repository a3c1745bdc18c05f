//! Builds a summary from recordings.

use rocscope_core::Kinds;
use rocscope_core::summary::{Source, Summary};

use crate::merge::{HostNaming, Inputs};
use crate::{Ending, Header, Item, Result, Sink};

impl Inputs<'_> {
    /// Reads every recording into a [`Summary`], whose [`report`](Summary::report) has the statistics and findings.
    ///
    /// A recording with no host name, such as a log, is a host by itself, named after its input.
    ///
    /// ```
    /// use rocscope_export::Inputs;
    ///
    /// # let directory = tempfile::tempdir()?;
    /// # let path = directory.path().join("events.log");
    /// # std::fs::write(&path, "9 0 -42 b3a7 2\na 5000000 -42 b3a7\ne 5000001 -42 12\n")?;
    /// let report = Inputs::from_files([path]).summarize()?.report();
    ///
    /// assert_eq!(report.totals.evictions.ns, 5_000_000);
    /// assert!(!report.complete);
    /// assert_eq!(report.missing[0].description, "12 events dropped by the driver");
    /// # Ok::<(), rocscope_export::Error>(())
    /// ```
    pub fn summarize(self) -> Result<Summary> {
        let mut summary = Summary::default();
        self.copy_items(&mut summary, HostNaming::FromInputName)?;
        Ok(summary)
    }
}

/// Each recording becomes a source of the summary. Neither method fails.
impl Sink for Summary {
    fn write(&mut self, item: Item<'_>) -> Result<()> {
        match item {
            Item::Begin(header) => {
                self.next_source(create_source(header, self.get_source_count() + 1));
                if let Some(start_time) = header.started {
                    self.add_time(start_time);
                }
            }
            Item::Symbols(symbols) => self.add_symbols(symbols),
            Item::Records(records) => self.add(records),
            Item::Time(time) => self.add_time(time),
            Item::End(ending) if ending != Ending::Complete => self.mark_source_incomplete(),
            _ => {}
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

fn create_source(header: &Header, recording_number: u64) -> Source {
    Source {
        // Two recordings with no host name may come from different hosts, so they must not share their pids.
        host: header.host.clone().unwrap_or_else(|| format!("recording {recording_number}")),
        clock: header.clock,
        agents: header.agents.clone(),
        kinds: header.requested.unwrap_or(Kinds::all()),
        are_kinds_requested: header.requested.is_some(),
        detects_loss: header.detects_loss,
        one_process: header.traced.is_some(),
        simulated: header.simulated,
    }
}
