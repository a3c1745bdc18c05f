//! Writes a file of any format atomically.

use std::fmt;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use rocscope_core::record::LossCause;
use tempfile::NamedTempFile;

use crate::{Error, Item, Result, Sink};

/// A format that recordings can be written in. Each needs its feature.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// rocscope's own, `.rscap`.
    Capture,
    /// The SQLite database of AMD's tools, `.db`.
    Rocpd,
    /// A trace for the Perfetto UI, `.pftrace`.
    Perfetto,
    /// Kernels in rocprofv3's columns, `kernel_trace.csv`.
    KernelCsv,
    /// The counters of kernels in rocprofv3's columns, `counter_collection.csv`.
    CounterCsv,
    /// Every field of every record, `.csv`.
    Csv,
    /// Every field of every record, `.jsonl`.
    JsonLines,
}

/// The name and the file name suffix of each format. A suffix precedes those that it ends with.
const FORMATS: [(Format, &str, &str); 7] = [
    (Format::Capture, "rscap", ".rscap"),
    (Format::Rocpd, "db", ".db"),
    (Format::Perfetto, "pftrace", ".pftrace"),
    (Format::KernelCsv, "kernel-csv", "kernel_trace.csv"),
    (Format::CounterCsv, "counter-csv", "counter_collection.csv"),
    (Format::Csv, "csv", ".csv"),
    (Format::JsonLines, "jsonl", ".jsonl"),
];

impl Format {
    /// Returns the format that the suffix of `path` selects, ignoring case.
    pub fn from_path(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().to_string_lossy().to_lowercase();
        match FORMATS.iter().find(|(_, _, suffix)| name.ends_with(suffix)) {
            Some(&(format, ..)) => Ok(format),
            None => Err(Error::Refused("the name must end in .rscap, .db, .pftrace, .csv or .jsonl".into())),
        }
    }

    /// Creates a writer of this format to a stream, which needs no buffer. A database needs a file, so it is refused.
    ///
    /// ```
    /// use rocscope_core::record::Dropped;
    /// use rocscope_core::{Pid, Timestamp};
    /// use rocscope_export::{Format, Item};
    ///
    /// # #[cfg(feature = "jsonl")] {
    /// let mut bytes = Vec::new();
    /// let mut writer = Format::JsonLines.writer(&mut bytes)?;
    /// writer.write(Item::Records(&[Dropped { time: Timestamp(5), pid: Pid(7), count: 3 }.into()]))?;
    /// writer.finish()?;
    /// drop(writer);
    /// assert!(bytes.ends_with(b"\"start_ns\":5,\"pid\":7,\"count\":3}\n"));
    /// # }
    /// # Ok::<(), rocscope_export::Error>(())
    /// ```
    pub fn writer<'a>(self, _stream: impl Write + Send + 'a) -> Result<Box<dyn Sink + Send + 'a>> {
        match self {
            #[cfg(feature = "capture")]
            Self::Capture => Ok(Box::new(crate::capture::Writer::new(_stream))),
            #[cfg(feature = "perfetto")]
            Self::Perfetto => Ok(Box::new(crate::perfetto::Writer::new(_stream))),
            #[cfg(feature = "csv")]
            Self::Csv => Ok(Box::new(crate::csv::Writer::new(_stream))),
            #[cfg(feature = "csv")]
            Self::KernelCsv => Ok(Box::new(crate::csv::Rocprofv3Writer::new(_stream, crate::csv::Table::Kernels))),
            #[cfg(feature = "csv")]
            Self::CounterCsv => Ok(Box::new(crate::csv::Rocprofv3Writer::new(_stream, crate::csv::Table::Counters))),
            #[cfg(feature = "jsonl")]
            Self::JsonLines => Ok(Box::new(crate::jsonl::Writer::new(_stream))),
            #[cfg(feature = "rocpd")]
            Self::Rocpd => Err(Error::Refused("a database can be written only to a regular file".into())),
            #[allow(unreachable_patterns)]
            _ => Err(Error::not_built(match self {
                Self::Capture => "capture",
                Self::Rocpd => "rocpd",
                Self::Perfetto => "perfetto",
                Self::JsonLines => "jsonl",
                _ => "csv",
            })),
        }
    }
}

/// Parses `rscap`, `db`, `pftrace`, `csv`, `kernel-csv`, `counter-csv` or `jsonl`.
impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match FORMATS.iter().find(|(_, known_name, _)| name.eq_ignore_ascii_case(known_name)) {
            Some(&(format, ..)) => Ok(format),
            None => Err(Error::Refused(format!("the formats are {}", FORMATS.map(|(_, name, _)| name).join(", ")))),
        }
    }
}

/// A file or a stream that is being written.
///
/// A regular file is written under a temporary name, which [`finish`](Sink::finish) renames to the final one. Until then
/// an existing file is unchanged. Dropping an unfinished output removes the temporary file. Errors carry the path.
///
/// ```
/// use rocscope_core::PageSize;
/// use rocscope_export::{Input, Output, Sink};
///
/// # #[cfg(feature = "capture")] {
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("events.rscap");
/// let mut input = Input::from_reader(&b"9 100 -42 b3a7 1\na 350 -42 b3a7\n"[..], PageSize::DEFAULT)?;
/// let mut output = Output::create(&path)?;
/// while let Some(item) = input.read()? {
///     output.write(item)?;
/// }
/// assert!(!path.exists());
/// output.finish()?;
/// assert!(path.exists());
/// # }
/// # Ok::<(), rocscope_export::Error>(())
/// ```
pub struct Output {
    sink: Box<dyn Sink + Send>,
    format: Format,
    /// The path that the caller gave, or `None` for a stream.
    path: Option<PathBuf>,
    /// `None` for a pipe or a device, which is written directly.
    replacement: Option<Replacement>,
    is_closed: bool,
}

/// A temporary file, and the path that it is renamed to, with symbolic links resolved.
struct Replacement {
    temporary_file: NamedTempFile,
    destination: PathBuf,
}

impl Output {
    /// Creates a file in the format that the suffix of `path` selects.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::create_with_format(path, Format::from_path(path).map_err(|error| error.with_path(path))?)
    }

    /// Creates a file in `format`.
    pub fn create_with_format(path: impl AsRef<Path>, format: Format) -> Result<Self> {
        let path = path.as_ref();
        let output = Self::open_file(path, format).map_err(|error| error.with_path(path))?;
        Ok(Self { path: Some(path.into()), ..output })
    }

    /// Creates an output that writes to `stream`, which needs no buffer. [`Format::Rocpd`] is refused.
    pub fn from_stream(stream: impl Write + Send + 'static, format: Format) -> Result<Self> {
        Ok(Self { sink: format.writer(stream)?, format, path: None, replacement: None, is_closed: false })
    }

    fn open_file(path: &Path, format: Format) -> Result<Self> {
        let mut destination = path.to_owned();
        // Opening an existing file for writing, without truncating it, checks the permission to replace it.
        let permissions = match OpenOptions::new().write(true).open(path) {
            Ok(file) if file.metadata()?.is_file() => {
                destination = path.canonicalize()?;
                Some(file.metadata()?.permissions())
            }
            Ok(stream) => return Self::from_stream(stream, format),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                // Follows a dangling symbolic link. A cycle of links fails with ELOOP, so it does not get here.
                while let Ok(target) = fs::read_link(&destination) {
                    destination = destination.parent().unwrap_or(&destination).join(target);
                }
                None
            }
            Err(error) => return Err(error.into()),
        };
        let directory = std::path::absolute(&destination)?.parent().map(Path::to_owned).unwrap_or_default();
        let temporary_file =
            tempfile::Builder::new().prefix(".rocscope-").make_in(directory, |path| File::create_new(path))?;
        if let Some(permissions) = permissions {
            temporary_file.as_file().set_permissions(permissions)?;
        }
        let sink: Box<dyn Sink + Send> = match format {
            #[cfg(feature = "rocpd")]
            Format::Rocpd => Box::new(crate::rocpd::Writer::create(temporary_file.path())?),
            _ => format.writer(temporary_file.as_file().try_clone()?)?,
        };
        let replacement = Some(Replacement { temporary_file, destination });
        Ok(Self { sink, format, path: None, replacement, is_closed: false })
    }

    /// Fails if this output would replace the file `input_path`, under any name or link.
    pub fn check_not_input(&self, input_path: impl AsRef<Path>) -> Result<()> {
        if let Some(replacement) = &self.replacement
            && let Ok(output_id) = get_file_id(&replacement.destination)
            && get_file_id(input_path.as_ref()).is_ok_and(|input_id| input_id == output_id)
        {
            return Err(self.add_path(Error::Refused("it is also an input, which is never overwritten".into())));
        }
        Ok(())
    }

    /// Returns the path of the temporary file, for a program that removes it when a signal arrives.
    pub fn get_temporary_path(&self) -> Option<&Path> {
        self.replacement.as_ref().map(|replacement| replacement.temporary_file.path())
    }

    pub(crate) fn get_format(&self) -> Format {
        self.format
    }

    pub(crate) fn add_path(&self, error: Error) -> Error {
        match &self.path {
            Some(path) => error.with_path(path),
            None => error,
        }
    }

    fn finish_and_rename(&mut self) -> Result<()> {
        let replacement = self.replacement.take();
        if self.is_closed {
            return Err(Error::Refused("the output is finished, or an earlier write failed".into()));
        }
        self.is_closed = true;
        self.sink.finish()?;
        let Some(Replacement { temporary_file, destination }) = replacement else { return Ok(()) };
        if destination.exists() {
            // A network file system may report a full disk only on sync, and the rename destroys the existing file.
            temporary_file.as_file().sync_data()?;
        }
        Ok(temporary_file.into_temp_path().persist(destination).map_err(io::Error::from)?)
    }
}

#[cfg(unix)]
fn get_file_id(path: &Path) -> io::Result<impl Eq + use<>> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|metadata| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn get_file_id(path: &Path) -> io::Result<impl Eq + use<>> {
    fs::canonicalize(path)
}

impl Sink for Output {
    fn write(&mut self, item: Item<'_>) -> Result<()> {
        if let Err(error) = self.sink.write(item) {
            self.is_closed = true;
            return Err(self.add_path(error));
        }
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.finish_and_rename().map_err(|error| self.add_path(error))
    }

    fn get_omitted_losses(&self) -> Vec<LossCause> {
        self.sink.get_omitted_losses()
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("path", &self.path).finish_non_exhaustive()
    }
}
