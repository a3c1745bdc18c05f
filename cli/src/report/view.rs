//! A report, and the names to display in it.

use rocscope_core::summary::{Report, Summary};
use rocscope_core::{GpuId, Pid};

pub(super) struct View<'a> {
    pub(super) summary: &'a Summary,
    pub(super) report: Report,
}

impl<'a> View<'a> {
    pub(super) fn new(summary: &'a Summary) -> Self {
        Self { summary, report: summary.report() }
    }

    /// Returns the host's name if there are several hosts, and otherwise an empty string.
    pub(super) fn get_host_label(&self, host_index: usize) -> &str {
        if self.report.hosts.len() > 1 { &self.report.hosts[host_index].name } else { "" }
    }
}

pub(super) fn format_pid(pid: Option<Pid>) -> String {
    pid.map_or("others".into(), |pid| pid.to_string())
}

pub(super) fn format_gpu(gpu: Option<GpuId>) -> String {
    gpu.map_or("others".into(), |gpu| gpu.to_string())
}
