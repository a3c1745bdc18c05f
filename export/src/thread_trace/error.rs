//! The errors of reading a trace, a wave file or an assembly file.

use std::io;
use std::path::{Path, PathBuf};

use rocscope_core::ErrorKind;
use rocscope_core::waitcnt::ProgramError;

/// A failure to read a trace or an assembly file: its [`Cause`], and the path that it concerns.
///
/// ```
/// use rocscope_core::ErrorKind;
/// use rocscope_export::thread_trace::{Cause, read_assembly};
///
/// let error = read_assembly("absent.s", None).unwrap_err();
/// assert_eq!((error.kind(), error.get_path()), (ErrorKind::Io, "absent.s".as_ref()));
/// assert!(matches!(error.get_cause(), Cause::Io(source) if source.kind() == std::io::ErrorKind::NotFound));
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    cause: Cause,
}

impl Error {
    /// Returns the category.
    pub fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }

    /// Returns the path of the file or directory.
    pub fn get_path(&self) -> &Path {
        &self.path
    }

    /// Returns the specific cause, which holds the underlying error and the line number, if there are any.
    pub fn get_cause(&self) -> &Cause {
        &self.cause
    }
}

/// The cause of an [`Error`](struct@Error). It is also the error type of the functions that parse bytes in memory.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// Opening or reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The JSON is invalid or truncated, or a value does not have the type that rocprofv3 writes.
    #[error("{message} at line {line} column {column}")]
    Json {
        /// The description of the error.
        message: String,
        /// The 1-based line in the file.
        line: usize,
        /// The 1-based column in the line.
        column: usize,
    },
    /// The JSON lacks the required key with this name.
    #[error("missing field `{0}`")]
    MissingField(&'static str),
    /// The instructions cannot be parsed or analysed.
    #[error(transparent)]
    Program(#[from] ProgramError),
    /// The file is larger than 1 GiB.
    #[error("the file exceeds the limit of 1 GiB")]
    TooLarge,
    /// The file is binary.
    #[error("the file is not a text file")]
    NotText,
    /// The file is an ELF file.
    #[error("the file is an ELF binary; for a code object, use the output of llvm-objdump -d")]
    CodeObject,
    /// Neither the directory nor a `ui_output_*` subdirectory contains a trace.
    #[error(
        "found neither code.json nor ui_output_*/code.json; rocprofv3 --att writes them if it can load its trace decoder"
    )]
    NotATrace,
    /// The directory contains more than one trace. The value has their paths.
    #[error("the directory contains {} traces; specify one, such as {}", .0.len(), .0[0].display())]
    MultipleTraces(Vec<PathBuf>),
    /// Neither the trace nor the caller specifies the generation.
    #[error("the trace does not specify its architecture")]
    NoArchitecture,
    /// The wait counters of the trace's GPU are not supported. The value is the GPU's major version.
    #[error("the trace is of gfx{0}, but wait analysis supports only gfx9, gfx10, gfx11 and gfx12")]
    UnknownGeneration(u64),
    /// The trace has no code or no waves.
    #[error("the trace is empty: no wave of this dispatch was recorded on the compute unit that was traced")]
    Empty,
    /// No wave file has a readable instruction. The value is the error of the first file that failed.
    #[error("no wave can be read: {0}")]
    NoReadableWave(Box<Error>),
    /// A wave's name in `filenames.json` is not a plain file name, so it could refer to a file outside the directory.
    #[error("the name of a wave must be that of a file in the trace directory")]
    InvalidWaveName,
    /// A wave file has fewer instructions than the wave executed.
    #[error("only {decoded} of the wave's {executed} instructions were decoded")]
    PartlyDecoded {
        /// The number of instructions in the file.
        decoded: u64,
        /// The number of instructions that the wave executed.
        executed: u64,
    },
}

impl Cause {
    /// Returns the category.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Io(error) => crate::Error::from(io::Error::from(error.kind())).kind(),
            Self::Program(error) => error.kind(),
            Self::NoReadableWave(error) => error.kind(),
            Self::TooLarge => ErrorKind::OutOfResources,
            Self::UnknownGeneration(_) => ErrorKind::NotSupported,
            Self::MultipleTraces(_) | Self::NoArchitecture => ErrorKind::InvalidArgument,
            Self::Json { .. }
            | Self::MissingField(_)
            | Self::NotText
            | Self::CodeObject
            | Self::NotATrace
            | Self::Empty
            | Self::InvalidWaveName
            | Self::PartlyDecoded { .. } => ErrorKind::InvalidData,
        }
    }

    pub(super) fn with_path(self, path: &Path) -> Error {
        Error { path: path.to_owned(), cause: self }
    }
}
