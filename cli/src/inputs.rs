//! The INPUT arguments of `report` and `convert`, and the display of their progress.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::error::ErrorKind;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rocscope_core::{PageSize, Printable};
use rocscope_export::{InputEvent, Inputs};

use crate::messages::print_message;

/// The time before the progress bar appears.
const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(400);

#[derive(clap::Args)]
pub(crate) struct InputArgs {
    /// Captures, rocpd databases or logs of the driver's lines; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    paths: Vec<PathBuf>,

    /// The page size of the machine that a log came from
    #[arg(long, value_name = "BYTES", default_value = "4096", value_parser = parse_page_size)]
    page_size: PageSize,
}

fn parse_page_size(text: &str) -> anyhow::Result<PageSize> {
    Ok(PageSize::new(text.parse()?)?)
}

fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

impl InputArgs {
    /// Yields the path of each input in the file system.
    pub(crate) fn iter_file_paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().map(|path| if is_stdin(path) { Path::new("/dev/stdin") } else { path })
    }

    /// Creates the list of inputs, which shows its progress and its incomplete recordings on standard error.
    ///
    /// On a usage error it exits without running destructors, so call it before an output is created.
    pub(crate) fn create_inputs(&self) -> Inputs<'static> {
        if self.paths.iter().filter(|path| is_stdin(path)).count() > 1 {
            clap::Error::raw(ErrorKind::ArgumentConflict, "standard input can be read only once\n").exit();
        }
        let mut inputs = Inputs::new().with_page_size(self.page_size);
        for path in &self.paths {
            inputs =
                if is_stdin(path) { inputs.with_stream("standard input", io::stdin()) } else { inputs.with_file(path) };
        }
        let mut display = ProgressDisplay::new();
        inputs.with_observer(move |event| match event {
            InputEvent::Progress { read_bytes, total_bytes } => display.update_bar(read_bytes, total_bytes),
            InputEvent::IncompleteRecording { name, ending } => {
                display.print_warning(&format!("{}: {ending}", name.display()));
            }
            _ => {}
        })
    }
}

/// Shows a progress bar on standard error after `PROGRESS_BAR_DELAY`, if that is a terminal. Dropping it erases the bar.
struct ProgressDisplay {
    /// When to create `bar`. `None` once it exists, and if there is no terminal.
    display_time: Option<Instant>,
    bar: Option<ProgressBar>,
}

impl ProgressDisplay {
    fn new() -> Self {
        Self { display_time: io::stderr().is_terminal().then(|| Instant::now() + PROGRESS_BAR_DELAY), bar: None }
    }

    fn update_bar(&mut self, read_bytes: u64, total_bytes: Option<u64>) {
        if let Some(bar) = &self.bar {
            bar.set_position(read_bytes);
        } else if self.display_time.is_some_and(|time| time <= Instant::now()) {
            self.display_time = None;
            let (bar, template) = match total_bytes {
                Some(total_bytes) => (ProgressBar::new(total_bytes), "{wide_bar} {bytes} of {total_bytes}, {eta} left"),
                None => (ProgressBar::no_length(), "{spinner} {bytes} read"),
            };
            let style = ProgressStyle::with_template(template).expect("the templates are valid");
            self.bar = Some(bar.with_style(style).with_finish(ProgressFinish::AndClear).with_position(read_bytes));
        }
    }

    fn print_warning(&self, message: &str) {
        let print = || print_message(format_args!("{}", Printable(message)));
        match &self.bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}
