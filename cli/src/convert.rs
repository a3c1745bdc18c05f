//! `rocscope convert`: writes recordings to one file.

use std::fs;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::ensure;
use clap::error::ErrorKind;
use rocscope_core::Printable;
use rocscope_export::{Error, Format, Output, Sink};

use crate::inputs::InputArgs;
use crate::messages::print_message;
use crate::signals::run_on_termination;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: InputArgs,

    /// A .rscap, .db, .pftrace, .csv or .jsonl file; *kernel_trace.csv and *counter_collection.csv get rocprofv3's
    /// columns; `-` is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The format, whatever the name: rscap, db, pftrace, csv, kernel-csv, counter-csv or jsonl
    #[arg(long)]
    format: Option<Format>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let output_path = args.output.as_path();
    let format = args.format.unwrap_or_else(|| infer_format(output_path));
    let inputs = args.inputs.create_inputs();
    // Under another name, standard output is still a stream: replacing its file would undo the shell's `>>`.
    let mut output = if output_path == Path::new("-") || is_stdout(output_path) {
        let is_input = args.inputs.iter_file_paths().any(|path| path.is_file() && is_stdout(path));
        ensure!(!is_input, "standard output is also an input, which is never overwritten");
        let is_binary = matches!(format, Format::Capture | Format::Perfetto);
        ensure!(!(is_binary && io::stdout().is_terminal()), "this format is binary, and standard output is a terminal");
        Output::from_stream(io::stdout(), format)?
    } else {
        create_output_file(output_path, format)?
    };
    // `convert` checks the files itself, but it does not know the file behind standard input.
    for path in args.inputs.iter_file_paths() {
        output.check_not_input(path).map_err(describe_output_error)?;
    }
    match inputs.convert(&mut output) {
        Ok(()) => {
            for cause in output.get_omitted_losses() {
                print_message(format_args!("{} cannot store this loss: {cause}", Printable(output_path.display())));
            }
            Ok(ExitCode::SUCCESS)
        }
        Err(error) if error.get_path().is_none_or(|path| path == output_path) => Err(describe_output_error(error)),
        Err(error) => Err(error.into()),
    }
}

/// Returns the format that the suffix of `path` selects, or exits with a usage error.
fn infer_format(path: &Path) -> Format {
    Format::from_path(path).unwrap_or_else(|error| {
        let message = format!("cannot write {}: {error}, or --format must be given\n", Printable(path.display()));
        clap::Error::raw(ErrorKind::InvalidValue, message).exit()
    })
}

/// Creates an output whose temporary file is also removed if a signal terminates the tool. Call it before any thread
/// has started.
pub(crate) fn create_output_file(path: &Path, format: Format) -> anyhow::Result<Output> {
    let output = Output::create_with_format(path, format).map_err(describe_output_error)?;
    if let Some(temporary_path) = output.get_temporary_path().map(Path::to_owned) {
        run_on_termination(move || _ = fs::remove_file(temporary_path))?;
    }
    Ok(output)
}

/// Prefixes the error of an [`Output`] with "cannot write PATH". An I/O error is unwrapped, so that `main` can detect a
/// closed pipe.
pub(crate) fn describe_output_error(error: Error) -> anyhow::Error {
    let (path, error) = match error {
        Error::File { path, error } => (path, *error),
        error => ("standard output".into(), error),
    };
    let error = match error {
        Error::Io(error) => anyhow::Error::from(error),
        error => error.into(),
    };
    error.context(format!("cannot write {}", path.display()))
}

/// Whether `path` is the file or the pipe behind standard output.
fn is_stdout(path: &Path) -> bool {
    let get_file_id = |path: &Path| path.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()));
    get_file_id(path).is_some_and(|file_id| get_file_id("/dev/stdout".as_ref()) == Some(file_id))
}
