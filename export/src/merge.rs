//! Reads many inputs as one sequence of recordings on one clock.

use std::collections::HashMap;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

use rocscope_core::PageSize;

use crate::{Ending, Error, Format, Header, Input, Item, Output, Result, Sink, Timeline};

/// A list of captures, rocpd databases and logs of the driver's lines, to summarize or convert together.
///
/// The inputs are read in order and in bounded memory, and their timestamps are moved to one clock as by [`Timeline`].
/// An error carries the path of the file that it concerns.
///
/// ```
/// use rocscope_export::{Inputs, Output};
///
/// # #[cfg(all(feature = "capture", feature = "report"))] {
/// # let directory = tempfile::tempdir()?;
/// # let [log_path, capture_path] = ["events.log", "events.rscap"].map(|name| directory.path().join(name));
/// # std::fs::write(&log_path, "9 100 -42 b3a7 1\na 350 -42 b3a7\n")?;
/// Inputs::from_files([&log_path]).convert(&mut Output::create(&capture_path)?)?;
///
/// let report = Inputs::from_files([&capture_path]).summarize()?.report();
/// assert!(report.complete);
/// assert_eq!(report.totals.evictions.ns, 250);
/// # }
/// # Ok::<(), rocscope_export::Error>(())
/// ```
pub struct Inputs<'a> {
    entries: Vec<InputEntry>,
    page_size: PageSize,
    observer: Box<dyn FnMut(InputEvent<'_>) + Send + 'a>,
}

/// A notification for the observer of [`Inputs`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputEvent<'a> {
    /// More bytes have been read.
    Progress {
        /// The bytes read so far, from all inputs.
        read_bytes: u64,
        /// The size of all inputs, or `None` if one is a stream.
        total_bytes: Option<u64>,
    },
    /// A recording is truncated or damaged. Its intact records have been read.
    IncompleteRecording {
        /// The path of the file, or the name of the stream.
        name: &'a Path,
        /// The defect.
        ending: Ending,
    },
}

struct InputEntry {
    /// The path of the file, or the name of `stream`.
    name: PathBuf,
    stream: Option<Box<dyn Read + Send>>,
}

/// An input whose first header has been read.
struct ScannedInput {
    name: PathBuf,
    header: Header,
    size_bytes: Option<u64>,
    /// `None` for a regular file that has been closed.
    input: Option<Input>,
}

/// How recordings with no host name are passed on.
#[derive(PartialEq)]
pub(crate) enum HostNaming {
    Unchanged,
    /// The input's name becomes the host name, with a number if it has been used before.
    FromInputName,
}

impl<'a> Inputs<'a> {
    /// Creates an empty list.
    pub fn new() -> Self {
        Self { entries: Vec::new(), page_size: PageSize::DEFAULT, observer: Box::new(|_| {}) }
    }

    /// Creates a list of files, which are not opened yet.
    pub fn from_files(paths: impl IntoIterator<Item: AsRef<Path>>) -> Self {
        paths.into_iter().fold(Self::new(), Self::with_file)
    }

    /// Appends a file, which may be a pipe.
    #[must_use]
    pub fn with_file(mut self, path: impl AsRef<Path>) -> Self {
        self.entries.push(InputEntry { name: path.as_ref().into(), stream: None });
        self
    }

    /// Appends a stream, such as standard input. `name` takes the place of a path in errors and host names.
    #[must_use]
    pub fn with_stream(mut self, name: &str, stream: impl Read + Send + 'static) -> Self {
        self.entries.push(InputEntry { name: name.into(), stream: Some(Box::new(stream)) });
        self
    }

    /// Sets the page size of the host that the logs come from. The default is 4 KiB.
    #[must_use]
    pub fn with_page_size(self, page_size: PageSize) -> Self {
        Self { page_size, ..self }
    }

    /// Sets a function that is notified of progress and of incomplete recordings.
    #[must_use]
    pub fn with_observer(self, observer: impl FnMut(InputEvent<'_>) + Send + 'a) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// Writes every recording to `output`, and finishes it. It fails before reading if `output` is one of the files.
    ///
    /// Perfetto, CSV and JSON Lines distinguish recordings only by host. So with several inputs, a recording with no
    /// host name gets the name of its input there.
    pub fn convert(self, output: &mut Output) -> Result<()> {
        let format = output.get_format();
        #[cfg(feature = "rocpd")]
        if format == Format::Rocpd && self.entries.len() > crate::rocpd::MAX_RECORDINGS {
            let message = format!("a database holds at most {} recordings", crate::rocpd::MAX_RECORDINGS);
            return Err(output.add_path(Error::Refused(message)));
        }
        for entry in &self.entries {
            if entry.stream.is_none() {
                output.check_not_input(&entry.name)?;
            }
        }
        let needs_host_names = self.entries.len() > 1 && !matches!(format, Format::Capture | Format::Rocpd);
        self.copy_items(output, if needs_host_names { HostNaming::FromInputName } else { HostNaming::Unchanged })
    }

    /// Writes every recording to `sink`, and finishes it.
    pub fn write_to(self, sink: &mut dyn Sink) -> Result<()> {
        self.copy_items(sink, HostNaming::Unchanged)
    }

    pub(crate) fn copy_items(self, sink: &mut dyn Sink, host_naming: HostNaming) -> Result<()> {
        let Self { entries, page_size, mut observer } = self;
        // The common clock needs every header first. Regular files are closed again, because there may be thousands.
        let is_single_input = entries.len() == 1;
        let mut scanned_inputs = Vec::new();
        for InputEntry { name, stream } in entries {
            let (header, input) = open_input(&name, stream, page_size)?;
            let size_bytes = input.get_progress().get_total_bytes();
            let input = (is_single_input || size_bytes.is_none()).then_some(input);
            scanned_inputs.push(ScannedInput { name, header, size_bytes, input });
        }
        let total_bytes = scanned_inputs.iter().map(|scanned| scanned.size_bytes).sum();
        let timeline = Timeline::new(scanned_inputs.iter().map(|scanned| &scanned.header));
        let mut writer = AligningWriter { sink, timeline, host_naming, name_counts: HashMap::new() };

        let mut read_bytes = 0;
        for ScannedInput { name, header, input, .. } in scanned_inputs {
            let (header, mut input) = match input {
                Some(input) => (header, input),
                None => open_input(&name, None, page_size)?,
            };
            let progress = input.get_progress();
            let earlier_bytes = read_bytes;
            writer.write_item(&name, Item::Begin(&header))?;
            while let Some(item) = input.read().map_err(|error| error.with_path(&name))? {
                if let Item::End(ending) = item
                    && ending != Ending::Complete
                {
                    observer(InputEvent::IncompleteRecording { name: &name, ending });
                }
                writer.write_item(&name, item)?;
                if read_bytes != earlier_bytes + progress.get_read_bytes() {
                    read_bytes = earlier_bytes + progress.get_read_bytes();
                    observer(InputEvent::Progress { read_bytes, total_bytes });
                }
            }
        }
        writer.sink.finish()
    }
}

impl Default for Inputs<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Inputs<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.iter().map(|entry| &entry.name)).finish()
    }
}

/// Opens `stream`, or else the file `name`, and reads its first header.
fn open_input(name: &Path, stream: Option<Box<dyn Read + Send>>, page_size: PageSize) -> Result<(Header, Input)> {
    let add_path = |error: Error| error.with_path(name);
    let mut input = match stream {
        Some(stream) => Input::from_reader(stream, page_size).map_err(add_path)?,
        None => Input::open(name, page_size)?,
    };
    match input.read().map_err(add_path)? {
        Some(Item::Begin(header)) => Ok((header.clone(), input)),
        _ => Err(add_path(Error::Invalid("the input has no recording".into()))),
    }
}

/// Moves items to the common clock, names their hosts, and writes them to `sink`.
struct AligningWriter<'a> {
    sink: &'a mut dyn Sink,
    timeline: Timeline,
    host_naming: HostNaming,
    /// The number of recordings that each input name has been the host name of.
    name_counts: HashMap<PathBuf, usize>,
}

impl AligningWriter<'_> {
    fn write_item(&mut self, input_name: &Path, item: Item<'_>) -> Result<()> {
        match self.timeline.align(item).map_err(|error| error.with_path(input_name))? {
            Item::Begin(header) if header.host.is_none() && self.host_naming == HostNaming::FromInputName => {
                let count = self.name_counts.entry(input_name.into()).or_default();
                *count += 1;
                let name = input_name.display();
                let host = if *count == 1 { name.to_string() } else { format!("{name} #{count}") };
                self.sink.write(Item::Begin(&Header { host: Some(host), ..header.clone() }))
            }
            item => self.sink.write(item),
        }
    }
}
