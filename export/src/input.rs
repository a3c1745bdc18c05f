//! Opens an input, and detects its format from its first bytes.

use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use rocscope_core::PageSize;

use crate::input_reader::{CAPTURE_MAGIC, ItemReader, Progress};
use crate::{Error, Format, Item, Result};

const SQLITE_MAGIC: &[u8; 16] = b"SQLite format 3\0";

/// Streams the recordings in a capture, a rocpd database or a log of the driver's lines, in bounded memory.
///
/// The format is detected from the contents. `page_size` applies only to a log, whose addresses and sizes are in pages.
/// [`Inputs`](crate::Inputs) reads several files on one clock.
pub struct Input {
    reader: Box<dyn ItemReader>,
    progress: Progress,
    /// The path for errors, or `None` for a stream.
    path: Option<PathBuf>,
    has_failed: bool,
}

impl Input {
    /// Opens a file, which may be a pipe. The errors of this call and of [`read`](Self::read) carry `path`.
    pub fn open(path: impl AsRef<Path>, page_size: PageSize) -> Result<Self> {
        let path = path.as_ref();
        let input = Self::open_file(path, page_size).map_err(|error| error.with_path(path))?;
        Ok(Self { path: Some(path.into()), ..input })
    }

    /// Reads from a stream, such as standard input. It needs no buffer. A database is copied to a temporary file.
    pub fn from_reader(stream: impl Read + Send + 'static, page_size: PageSize) -> Result<Self> {
        Self::detect_format(stream, None, Progress::new(None), page_size)
    }

    fn open_file(path: &Path, page_size: PageSize) -> Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Self::from_reader(file, page_size);
        }
        if metadata.len() == 0 && matches!(Format::from_path(path), Ok(Format::Capture | Format::Rocpd)) {
            // It would otherwise be read as an empty log.
            return Err(Error::Invalid("the file is empty: it was cut short before its first byte".into()));
        }
        Self::detect_format(file, Some(path), Progress::new(Some(metadata.len())), page_size)
    }

    /// `_regular_file` is the path of `stream` if that is a regular file, which SQLite can open in place.
    fn detect_format(
        mut stream: impl Read + Send + 'static,
        _regular_file: Option<&Path>,
        progress: Progress,
        page_size: PageSize,
    ) -> Result<Self> {
        let mut prefix = Vec::new();
        stream.by_ref().take(SQLITE_MAGIC.len() as u64).read_to_end(&mut prefix)?;
        let is_capture = !prefix.is_empty() && prefix.iter().zip(CAPTURE_MAGIC).all(|(byte, magic)| byte == magic);
        let is_database = prefix == SQLITE_MAGIC;
        let stream = CountingReader { stream: Cursor::new(prefix).chain(stream), progress: progress.clone() };
        let reader: Box<dyn ItemReader> = match (is_capture, is_database) {
            (false, false) => Box::new(crate::text::Reader::new(stream, page_size)),
            #[cfg(feature = "capture")]
            (true, _) => Box::new(crate::capture::Reader::new(stream)),
            #[cfg(feature = "rocpd")]
            (_, true) => Box::new(crate::rocpd::Reader::open(_regular_file, stream, progress.clone())?),
            #[allow(unreachable_patterns)]
            _ => return Err(Error::not_built(if is_capture { "capture" } else { "rocpd" })),
        };
        Ok(Self { reader, progress, path: None, has_failed: false })
    }

    /// Returns the next item, or `None` after the end of the last recording and after an error.
    pub fn read(&mut self) -> Result<Option<Item<'_>>> {
        if self.has_failed {
            return Ok(None);
        }
        let result = self.reader.read();
        self.has_failed = result.is_err();
        match (result, &self.path) {
            (Err(error), Some(path)) => Err(error.with_path(path)),
            (result, _) => result,
        }
    }

    /// Returns a handle that can be read while an item is borrowed.
    pub(crate) fn get_progress(&self) -> Progress {
        self.progress.clone()
    }
}

impl fmt::Debug for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("path", &self.path).field("progress", &self.progress).finish_non_exhaustive()
    }
}

struct CountingReader<R> {
    stream: R,
    progress: Progress,
}

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer)?;
        self.progress.set_read_bytes(self.progress.get_read_bytes() + length as u64);
        Ok(length)
    }
}
