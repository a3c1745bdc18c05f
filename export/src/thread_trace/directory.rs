//! Reads one `ui_output_agent_*_dispatch_*` directory.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rocscope_core::waitcnt::{Generation, Program, StallAttribution, Step, Tracer};

use super::code::parse_code;
use super::error::{Cause, Error};
use super::file::read_file;
use super::listing::Listing;
use super::wave::parse_wave;

const CODE_FILE_NAME: &str = "code.json";
const LISTING_FILE_NAME: &str = "filenames.json";

/// The directory of one dispatch's thread trace. The program is held in memory, and the waves are read one at a time.
#[derive(Debug)]
pub struct TraceFolder {
    path: PathBuf,
    program: Program,
    waves: Vec<String>,
}

impl TraceFolder {
    /// Opens `path`, which is a `ui_output_*` directory or a directory that contains exactly one.
    ///
    /// `generation` is used only if the trace does not specify one. A trace with no code or no waves fails with
    /// [`Cause::Empty`].
    pub fn open(path: impl AsRef<Path>, generation: Option<Generation>) -> Result<Self, Error> {
        let path = find_trace_directory(path.as_ref()).map_err(|cause| cause.with_path(path.as_ref()))?;
        let listing_path = path.join(LISTING_FILE_NAME);
        let code_path = path.join(CODE_FILE_NAME);
        let mut json = Vec::new();
        let mut listing = match read_file(&listing_path, &mut json) {
            // rocprofv3 writes this file last, so it is missing or empty if the run was killed.
            Ok(()) if json.trim_ascii().is_empty() => Listing::default(),
            Err(Cause::Io(error)) if error.kind() == ErrorKind::NotFound => Listing::default(),
            result => result.and_then(|()| Listing::parse(&json)).map_err(|cause| cause.with_path(&listing_path))?,
        };
        if listing.waves.is_empty() {
            let is_wave_file = |name: &str| name.starts_with("se") && name.contains("_wv") && name.ends_with(".json");
            listing.waves = list_file_names(&path, is_wave_file).map_err(|cause| cause.with_path(&path))?;
        }
        if listing.waves.is_empty() {
            return Err(Cause::Empty.with_path(&path));
        }
        let generation = select_generation(listing.major, generation).map_err(|cause| cause.with_path(&path))?;
        let program = read_file(&code_path, &mut json).and_then(|()| parse_code(&json, generation));
        Ok(Self { program: program.map_err(|cause| cause.with_path(&code_path))?, path, waves: listing.waves })
    }

    /// Returns the program that the waves executed.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Calls `visit` with the file name and the steps of each wave that has at least one step.
    ///
    /// A missing or corrupt wave file does not stop the iteration: the steps before the error are visited. Returns the
    /// error of each such file, or fails if no wave has any steps.
    pub fn for_each_wave(&self, mut visit: impl FnMut(&str, &[Step])) -> Result<Vec<Error>, Error> {
        let mut json = Vec::new();
        let mut steps = Vec::new();
        let mut wave_errors = Vec::new();
        let mut is_empty = true;
        for name in &self.waves {
            let path = self.path.join(name);
            steps.clear();
            let is_plain_file_name = Path::new(name).file_name().is_some_and(|file| file == name.as_str());
            let result = if is_plain_file_name { read_file(&path, &mut json) } else { Err(Cause::InvalidWaveName) };
            if let Err(cause) = result.and_then(|()| parse_wave(&json, &mut steps)) {
                wave_errors.push(cause.with_path(&path));
            }
            if !steps.is_empty() {
                is_empty = false;
                visit(name, &steps);
            }
        }
        if is_empty {
            let first_error = wave_errors.into_iter().next();
            return Err(first_error
                .map_or(Cause::Empty, |first_error| Cause::NoReadableWave(first_error.into()))
                .with_path(&self.path));
        }
        Ok(wave_errors)
    }

    /// Returns the stall attribution of all waves, and the errors that [`for_each_wave`](Self::for_each_wave) returns.
    pub fn blame(&self) -> Result<(StallAttribution, Vec<Error>), Error> {
        let mut tracer = Tracer::new(&self.program);
        let wave_errors = self.for_each_wave(|_, steps| {
            tracer.add_wave(steps);
        })?;
        Ok((tracer.blame(), wave_errors))
    }
}

/// Selects the generation from the trace's `major` version, which is 0 if unknown, and the caller's `requested` one.
fn select_generation(major: u64, requested: Option<Generation>) -> Result<Generation, Cause> {
    if major == 0 {
        return requested.ok_or(Cause::NoArchitecture);
    }
    match (Generation::from_major(major), requested) {
        // These two generations have the same major version.
        (Ok(Generation::Gfx12), Some(Generation::Gfx1250)) => Ok(Generation::Gfx1250),
        (Ok(generation), _) => Ok(generation),
        (Err(_), _) => Err(Cause::UnknownGeneration(major)),
    }
}

fn is_trace_directory(path: &Path) -> bool {
    path.join(CODE_FILE_NAME).exists() || path.join(LISTING_FILE_NAME).exists()
}

fn find_trace_directory(path: &Path) -> Result<PathBuf, Cause> {
    if is_trace_directory(path) {
        return Ok(path.to_owned());
    }
    let names = list_file_names(path, |name| name.starts_with("ui_output_") && path.join(name).is_dir())?;
    let mut traces: Vec<_> = names.iter().map(|name| path.join(name)).collect();
    if traces.len() > 1 {
        return Err(Cause::MultipleTraces(traces));
    }
    traces.pop().filter(|trace| is_trace_directory(trace)).ok_or(Cause::NotATrace)
}

fn list_file_names(directory: &Path, predicate: impl Fn(&str) -> bool) -> Result<Vec<String>, Cause> {
    let mut names = Vec::new();
    for entry in directory.read_dir()? {
        if let Ok(name) = entry?.file_name().into_string()
            && predicate(&name)
        {
            names.push(name);
        }
    }
    names.sort_unstable();
    Ok(names)
}
