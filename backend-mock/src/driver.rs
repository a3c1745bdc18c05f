//! The properties of the simulated driver.

use rocscope_core::backend::MAX_FIFO_BYTES;
use rocscope_core::events::{Dialect, FormattedLine, RestoreSuffix};
use rocscope_core::{PageSize, Record, Version};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Driver {
    pub(crate) dialect: Dialect,
    pub(crate) page_size: PageSize,
}

impl Driver {
    pub(crate) fn format_line(self, record: &Record) -> Option<FormattedLine> {
        self.dialect.format(record, self.page_size)
    }

    /// Only AMD's own driver, which its restore lines identify, has the larger FIFO.
    pub(crate) fn get_fifo_size(self) -> usize {
        if self.dialect.restore == RestoreSuffix::Nul { MAX_FIFO_BYTES } else { 1024 }
    }

    pub(crate) fn get_version(self) -> Version {
        Version::new(1, if self.dialect.restore == RestoreSuffix::Bare { 11 } else { 17 }, 0)
    }
}
