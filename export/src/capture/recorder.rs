//! Writes a capture on a separate thread, so that a slow disk does not delay the polling of the driver's streams.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;
use std::{fmt, mem, process, thread};

use rocscope_core::{BlobId, Record, Symbols, Timestamp};

use super::blocks::Blocks;
use crate::{Ending, Error, Header, Item, Result};

/// Maximum time for which a record stays in memory, and so the interval that SIGKILL can lose.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);
/// Size of the backlog at which it is written before [`FLUSH_INTERVAL`] expires.
const BATCH_BYTES: usize = 512 << 10;
/// Size of the backlog at which callers wait for the disk: about 400,000 records.
const MAX_BACKLOG_BYTES: usize = 16 << 20;

pub(super) type Observer = Box<dyn Fn(&[Record]) + Send + Sync>;

/// Writes the records that it is given to a capture. [`attach`](Self::attach) connects one to a profiler.
///
/// It starts a thread, which writes four times a second. Any thread may add to it. A call only encodes into memory,
/// and waits only while the disk is 16 MiB behind. After a failed write, such as on a full disk, every call returns
/// that error, and the file is readable up to there.
///
/// Dropping it without [`finish`](Self::finish) writes the backlog and leaves the capture marked as truncated. A forked
/// child may drop its copy, which does nothing, but must create its own to record.
pub struct Recorder {
    shared: Arc<Shared>,
    /// Set once there is an output.
    thread: OnceLock<thread::JoinHandle<()>>,
    /// The output's path, for errors.
    path: OnceLock<PathBuf>,
    observer: Option<Observer>,
    owner_pid: u32,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    write_requested: Condvar,
    write_completed: Condvar,
}

#[derive(Default)]
struct State {
    backlog: Blocks,
    started_write_count: u64,
    completed_write_count: u64,
    is_write_requested: bool,
    is_closed: bool,
    write_error: Option<io::Error>,
}

impl Recorder {
    /// Creates or replaces the file at `path`, and writes the header.
    pub fn create(path: impl AsRef<Path>, header: &Header) -> Result<Self> {
        let recorder = Self::without_output(None);
        recorder.create_output(path.as_ref(), header)?;
        Ok(recorder)
    }

    /// Writes the header to `output`, which needs no buffer.
    pub fn new(output: impl Write + Send + 'static, header: &Header) -> Result<Self> {
        let recorder = Self::without_output(None);
        recorder.set_output(output, header)?;
        Ok(recorder)
    }

    /// Creates a recorder that keeps its records in the backlog until it gets an output.
    pub(super) fn without_output(observer: Option<Observer>) -> Self {
        let shared = Arc::default();
        Self { shared, thread: OnceLock::new(), path: OnceLock::new(), observer, owner_pid: process::id() }
    }

    pub(super) fn create_output(&self, path: &Path, header: &Header) -> Result<()> {
        let result = File::create(path).map_err(Error::from).and_then(|file| self.set_output(file, header));
        result.map_err(|error| error.with_path(path))?;
        self.path.get_or_init(|| path.into());
        Ok(())
    }

    /// Writes the header to `output`, and starts the thread. The caller must not call it from two threads at once.
    pub(super) fn set_output(&self, mut output: impl Write + Send + 'static, header: &Header) -> Result<()> {
        if self.has_output() {
            return Err(Error::Refused("the recording already has an output".into()));
        }
        let mut blocks = Blocks::default();
        blocks.push(Item::Begin(header))?;
        blocks.write_to(&mut output)?;
        output.flush()?;
        let shared = Arc::clone(&self.shared);
        let builder = thread::Builder::new().name("rocscope-write".into());
        let thread = builder.spawn(move || shared.run_write_loop(output, blocks))?;
        self.thread.get_or_init(|| thread);
        Ok(())
    }

    /// Adds symbols. Add each before the first record that uses it.
    pub fn symbols(&self, symbols: &Symbols) -> Result<()> {
        self.push_item(Item::Symbols(symbols))
    }

    /// Adds records. With an empty slice, it only returns the error of a failed write.
    pub fn records(&self, records: &[Record]) -> Result<()> {
        if let Some(observer) = &self.observer {
            observer(records);
        }
        self.push_item(Item::Records(records))
    }

    /// Adds a blob. Add it before the first record that refers to `id`.
    pub fn add_blob(&self, id: BlobId, bytes: &[u8]) -> Result<()> {
        // A blob may be larger than the backlog's limit. An empty blob has one empty chunk.
        for offset in (0..bytes.len().max(1)).step_by(BATCH_BYTES) {
            let chunk = &bytes[offset..bytes.len().min(offset + BATCH_BYTES)];
            self.push_item(Item::Blob { id, offset: offset as u64, bytes: chunk })?;
        }
        Ok(())
    }

    /// Stores that the recording was still running at `now`. Call it before finishing, so that a report includes the
    /// idle time at the end, and the duration of an eviction that is still open.
    pub fn time(&self, now: Timestamp) -> Result<()> {
        self.push_item(Item::Time(now))
    }

    /// Waits until everything that was added has been passed to the operating system.
    pub fn flush(&self) -> Result<()> {
        self.flush_backlog(self.shared.lock_state())
    }

    /// Marks the capture as complete, and flushes it. Nothing can be added afterwards.
    pub fn finish(&self) -> Result<()> {
        let mut state = self.shared.lock_state();
        if !mem::replace(&mut state.is_closed, true) {
            state.backlog.push(Item::End(Ending::Complete))?;
        }
        self.flush_backlog(state)
    }

    pub(super) fn has_output(&self) -> bool {
        self.thread.get().is_some()
    }

    /// Without an output, makes every waiting and later call fail, since no thread will empty the backlog.
    pub(super) fn fail_if_without_output(&self) {
        if !self.has_output() {
            self.shared.lock_state().write_error = Some(create_no_output_error());
            self.shared.write_completed.notify_all();
        }
    }

    /// Returns `false` in a forked child, where the recorder's thread does not exist.
    pub(super) fn is_owner_process(&self) -> bool {
        process::id() == self.owner_pid
    }

    fn flush_backlog(&self, mut state: MutexGuard<'_, State>) -> Result<()> {
        if !self.has_output() {
            return Err(create_no_output_error().into());
        }
        let required_write_count = state.started_write_count + u64::from(state.backlog.len() > 0);
        self.shared.request_write(&mut state);
        drop(self.wait_while(state, |state| state.completed_write_count < required_write_count)?);
        Ok(())
    }

    fn push_item(&self, item: Item<'_>) -> Result<()> {
        let mut state = self.wait_while(self.shared.lock_state(), |state| state.backlog.len() > MAX_BACKLOG_BYTES)?;
        if state.is_closed {
            return Err(Error::Refused("the capture is finished".into()));
        }
        let result = state.backlog.push(item);
        if state.backlog.len() >= BATCH_BYTES {
            self.shared.request_write(&mut state);
        }
        result
    }

    /// Waits for writes while `condition` is true. Returns the error of a failed write.
    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, State>,
        condition: impl Fn(&State) -> bool,
    ) -> Result<MutexGuard<'a, State>> {
        let state =
            self.shared.write_completed.wait_while(state, |state| state.write_error.is_none() && condition(state));
        let state = state.unwrap_or_else(PoisonError::into_inner);
        let Some(write_error) = &state.write_error else { return Ok(state) };
        let error = Error::from(match write_error.raw_os_error() {
            Some(errno) => io::Error::from_raw_os_error(errno),
            None => io::Error::new(write_error.kind(), write_error.to_string()),
        });
        Err(if let Some(path) = self.path.get() { error.with_path(path) } else { error })
    }
}

fn create_no_output_error() -> io::Error {
    io::Error::other("the recording has no output; call `Recording::set_output` first")
}

impl Drop for Recorder {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        if !self.is_owner_process() {
            // The thread exists only in the parent, and may have held the lock at the fork.
            return mem::forget(thread);
        }
        let mut state = self.shared.lock_state();
        state.is_closed = true;
        self.shared.request_write(&mut state);
        drop(state);
        _ = thread.join();
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("path", &self.path.get()).finish_non_exhaustive()
    }
}

impl Shared {
    fn lock_state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn request_write(&self, state: &mut State) {
        if !mem::replace(&mut state.is_write_requested, true) {
            self.write_requested.notify_one();
        }
    }

    /// `blocks` is the empty buffer that is swapped with the backlog.
    fn run_write_loop(&self, mut output: impl Write, mut blocks: Blocks) {
        let mut state = self.lock_state();
        loop {
            let result =
                self.write_requested.wait_timeout_while(state, FLUSH_INTERVAL, |state| !state.is_write_requested);
            state = result.unwrap_or_else(PoisonError::into_inner).0;
            mem::swap(&mut state.backlog, &mut blocks);
            state.is_write_requested = false;
            state.started_write_count += 1;
            let is_last_write = state.is_closed;
            drop(state);

            let result = blocks.write_to(&mut output).and_then(|()| output.flush());

            state = self.lock_state();
            state.completed_write_count += 1;
            state.write_error = result.err();
            self.write_completed.notify_all();
            if is_last_write || state.write_error.is_some() {
                return;
            }
        }
    }
}
