//! The layout of `doctor`'s output.

use std::fmt;

use rocscope_backend_kfd::doctor::{Finding, NoGpuCause, Severity};
use rocscope_core::Printable;

const LINE_WIDTH: usize = 100;

/// The result of one check or test.
pub(super) struct Row {
    pub(super) severity: Severity,
    pub(super) topic: &'static str,
    pub(super) text: String,
    pub(super) remedy: Option<String>,
}

/// Adds the tool's own options and commands to the library's text.
impl From<Finding> for Row {
    fn from(finding: Finding) -> Self {
        let topic = match finding {
            Finding::AllScopesAvailable | Finding::NoOtherProcesses(_) => "--all, --pid",
            Finding::NoProcessScope(_) => "--pid",
            _ => finding.get_topic(),
        };
        let remedy_suffix = match finding {
            Finding::NoGpu { cause: NoGpuCause::NoHardware, .. } => {
                ". `rocscope demo`, `report` and `convert` need no GPU"
            }
            Finding::UnreadableTopology(_) => " in ROCSCOPE_TOPOLOGY, if that is set",
            Finding::XnackDisabled(_) => ": `HSA_XNACK=1 rocscope record -- app`",
            Finding::NoOtherProcesses(_) | Finding::NoProcessScope(_) => {
                ". `rocscope record -- app` needs no privilege"
            }
            _ => "",
        };
        let remedy = finding.get_remedy().map(|remedy| remedy + remedy_suffix);
        Self { severity: finding.get_severity(), topic, text: finding.to_string(), remedy }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Ok => "ok",
            Severity::Limit => "limit",
            Severity::Failure => "FAIL",
        };
        let label = format!("{severity:6}{:16}", self.topic);
        let indent = " ".repeat(label.len());
        let mut write_paragraph = |first_indent: &str, text: &str| {
            let options = textwrap::Options::new(LINE_WIDTH).initial_indent(first_indent).subsequent_indent(&indent);
            let options = options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
            writeln!(f, "{}", textwrap::fill(&Printable(text).to_string(), options))
        };
        write_paragraph(&label, &self.text)?;
        if let Some(remedy) = &self.remedy {
            write_paragraph(&indent, &format!("Remedy: {remedy}"))?;
        }
        Ok(())
    }
}
