//! One process's recording. After its setup it has no thread and no descriptor, and it needs no work at exit.

use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{env, io, process};

use rocscope_backend_kfd::Kfd;
use rocscope_core::counting::Rotation;
use rocscope_core::record::{Loss, LossCause, Origin};
use rocscope_core::tracing::RuntimeHooks;
use rocscope_core::{ContextId, ErrorKind, Kinds, Pid, Profiler};
use rocscope_export::Header;
use rocscope_export::channel::Writer;
use rocscope_export::counters::CatalogueFiles;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

use crate::protocol::{Counting, Diagnostic, SETTINGS_VARIABLE, Settings, TOPOLOGY_VARIABLE};

/// The longest wait for a collector whose socket is full.
const SOCKET_TIMEOUT: Duration = Duration::from_secs(5);

/// Dropping it ends the capture, and lets a later start of the runtime begin another.
pub(crate) struct Recording {
    profiler: Profiler<Kfd>,
    context: ContextId,
    writer: Arc<Writer>,
}

pub(crate) fn start_recording() -> Option<Recording> {
    let settings: Settings = serde_json::from_str(&env::var(SETTINGS_VARIABLE).ok()?).ok()?;
    let socket = connect_socket(&settings.socket).ok()?;
    let kfd = open_backend();
    let command = env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
    let header = kfd.as_ref().map(Header::of).unwrap_or_default().on_this_host();
    let mut requested_kinds = Kinds::DRIVER | settings.kinds;
    requested_kinds.set(Kinds::COUNTER, settings.counting.is_some());
    let header = Header { traced: Some(Pid(process::id())), command, requested: Some(requested_kinds), ..header };
    let writer = Arc::new(Writer::connect(&socket, &header).ok()?);

    if let Ok(kfd) = &kfd
        && let Err(error) = kfd.send_event_streams(&socket)
    {
        write_diagnostic(
            &writer,
            Diagnostic::Warning(format!("tracing continued without the driver's events: {error}")),
        );
    }
    drop(socket);
    match kfd.map_err(Into::into).and_then(|kfd| Recording::start_tracing(kfd, &settings, &writer)) {
        Ok(recording) => Some(recording),
        Err(error) => {
            let loss = Loss { origin: Origin::default(), cause: LossCause::TracingNotStarted };
            writer.write_record(&loss.into(), |_| None);
            write_diagnostic(&writer, Diagnostic::Failure(format!("{error:#}")));
            None
        }
    }
}

fn connect_socket(path: &Path) -> io::Result<UnixStream> {
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    set_socket_timeout(&socket, Timeout::Send, Some(SOCKET_TIMEOUT))?;
    let address = SocketAddrUnix::new(path)?;
    rustix::io::retry_on_intr(|| rustix::net::connect(&socket, &address))?;
    Ok(socket.into())
}

fn open_backend() -> rocscope_core::Result<Kfd> {
    let mut builder = Kfd::builder();
    if let Some(path) = env::var_os(TOPOLOGY_VARIABLE).filter(|path| !path.is_empty()) {
        builder = builder.topology(path);
    }
    let kfd = builder.build()?;
    // The header needs the driver's version. If this fails, so does the subscription, which reports the error.
    _ = kfd.connect();
    Ok(kfd)
}

fn write_diagnostic(writer: &Writer, diagnostic: Diagnostic) {
    if let Ok(json) = serde_json::to_string(&diagnostic) {
        writer.write_message(&json);
    }
}

impl Recording {
    fn start_tracing(kfd: Kfd, settings: &Settings, writer: &Arc<Writer>) -> anyhow::Result<Self> {
        kfd.set_synchronous_delivery(true);
        kfd.restrict_hooks(settings.kinds);
        // The collector pairs the driver's events, so this profiler needs no table of open spans.
        let profiler = Profiler::with_open_spans(kfd, 1);
        let mut context = writer.attach(&profiler, settings.kinds);
        if let Some(counting) = &settings.counting {
            let rotation = plan_rotation(profiler.backend(), counting, writer)?;
            let writer = Arc::clone(writer);
            let has_failed = AtomicBool::new(false);
            context = context.count_dispatches(
                move |request| rotation.pick(request),
                move |_, values| match values {
                    Ok(values) => {
                        for &value in values {
                            writer.write_record(&value.into(), |_| None);
                        }
                    }
                    // Every error is a loss record too. An overlap of kernels is not a failure of the run.
                    Err(error) if error.kind() == ErrorKind::Conflict || has_failed.swap(true, Relaxed) => {}
                    Err(error) => {
                        write_diagnostic(
                            &writer,
                            Diagnostic::Failure(format!("kernels could not be counted: {error}")),
                        );
                    }
                },
            );
        }
        let context = context.start()?;
        Ok(Self { profiler, context, writer: Arc::clone(writer) })
    }

    /// Records the losses that no hook has noticed yet, such as those of a roctx library that was loaded late.
    pub(crate) fn poll_losses(&self) {
        self.profiler.backend().poll_losses();
    }
}

/// Plans the passes, and writes the symbols of their counters.
fn plan_rotation(kfd: &Kfd, counting: &Counting, writer: &Writer) -> anyhow::Result<Rotation> {
    let Counting { names, definitions, extra, directories, kernel_pattern, iterations } = counting;
    let files =
        CatalogueFiles { definitions: definitions.clone(), extra: extra.clone(), directories: directories.clone() };
    let passes = files.passes(kfd, names)?;
    for (&key, symbol) in &passes.symbols {
        writer.write_symbol(key, symbol);
    }
    kfd.preload_counters(&passes.configs);
    Ok(passes.create_rotation(kernel_pattern.as_deref(), iterations)?)
}

impl Drop for Recording {
    fn drop(&mut self) {
        _ = self.profiler.destroy(self.context);
        // Unfinished kernels and open ranges keep the callbacks, and so the writer, alive.
        self.writer.close();
    }
}
