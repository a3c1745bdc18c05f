//! `rocscope top`: the report's statistics, live.
//!
//! The driver's FIFOs can fill within microseconds, so the thread that polls them does nothing else. A second thread
//! summarizes the records and draws the frames.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::num::NonZeroU64;
use std::os::fd::AsFd;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{mem, panic, thread};

use rocscope_backend_kfd::Scope;
use rocscope_backend_mock::{Scenario, Workload};
use rocscope_core::summary::{Quantity, Summary, Totals};
use rocscope_core::{Buffer, EventSource, Kinds, Profiler, Record, Session, Timestamp};
use rocscope_export::{Header, Item, Sink};

use crate::demo::{self, create_scenario_parser};
use crate::machine;
use crate::messages::is_closed_pipe;
use crate::record::target::Target;
use crate::report::{self, Style};
use crate::signals::SignalReceiver;

/// The number of records that can be queued while a frame is drawn.
const BACKLOG_CAPACITY: usize = 32_768;
/// The time step of the mock, and the maximum delay before a record is summarized.
const STEP_INTERVAL: Duration = Duration::from_millis(20);
/// The longest time step of the mock. It bounds the lag of a host that cannot simulate in real time.
const MAX_MOCK_STEP: Duration = Duration::from_millis(100);
/// The maximum delay of the first frame on a terminal.
const FIRST_FRAME_DELAY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(mut_group("Target", |group| group.required(false)))]
pub(crate) struct Args {
    /// Watch a simulated machine, playing this scenario or else several
    #[arg(long, value_name = "SCENARIO", conflicts_with = "Target", value_parser = create_scenario_parser(), ignore_case = true)]
    mock: Option<Option<Scenario>>,
    /// The seconds between frames
    #[arg(short = 'd', long, value_name = "SECONDS", default_value = "1", value_parser = crate::interval::parse_interval)]
    interval: Duration,
    /// Stop after this many frames
    #[arg(short = 'n', long, value_name = "N")]
    frames: Option<NonZeroU64>,
    #[command(flatten)]
    style: Style,
    #[command(flatten)]
    target: Target,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<ExitCode> {
    match args.mock {
        Some(scenario) => monitor_mock(args, scenario),
        None => monitor_machine(args),
    }
}

fn monitor_machine(args: &Args) -> anyhow::Result<ExitCode> {
    let command = args.target.create_command();
    let scope = match args.target.get_scope() {
        Scope::Launched if command.is_none() => Scope::AllProcesses,
        scope => scope,
    };
    let profiler = Profiler::new(machine::open_backend(scope)?);
    let kfd = profiler.backend();
    let mut session = Session::new(&profiler)?;
    let kinds = machine::start_events(&mut session, kfd)?;
    let header = Header { requested: Some(kinds), ..Header::of(kfd).on_this_host() };
    let mut running = match args.target.start(kfd, command)? {
        Ok(running) => running,
        Err(exit_code) => return Ok(exit_code),
    };
    match monitor_session(args, &header, kfd, session, |timeout| running.wait_for_activity(Some(kfd.as_fd()), timeout))
    {
        Err(error) if !is_closed_pipe(&error) => running.wait_after_error(error),
        _ => running.wait_for_exit_code(),
    }
}

fn monitor_mock(args: &Args, scenario: Option<Scenario>) -> anyhow::Result<ExitCode> {
    const DEFAULT_SCENARIOS: [Scenario; 3] = [Scenario::Prefetch, Scenario::PingPong, Scenario::EvictionStorm];
    let (profiler, header) = demo::create_mock_profiler();
    let header = Header { requested: Some(Kinds::DRIVER), ..header };
    let mut session = Session::new(&profiler)?;
    session.start(|context, buffer| context.events(Kinds::DRIVER, buffer))?;
    let mock = profiler.backend();
    for &scenario in if scenario.is_some() { scenario.as_slice() } else { &DEFAULT_SCENARIOS } {
        let process_count = if scenario == Scenario::EvictionStorm { 4 } else { 2 };
        mock.play(Workload::new(scenario).processes(process_count).rounds(u64::MAX));
    }
    mock.resume_for(Duration::ZERO);
    let signals = SignalReceiver::block_signals()?;
    let mut last_step_time = Instant::now();
    monitor_session(args, &header, mock, session, |timeout| {
        if mock.step() || timeout.is_zero() {
            return Ok(true);
        }
        // The mock has paused, and its streams are empty.
        if signals.wait_for_stop_request(STEP_INTERVAL)? {
            return Ok(false);
        }
        mock.resume_for(mem::replace(&mut last_step_time, Instant::now()).elapsed().min(MAX_MOCK_STEP));
        Ok(true)
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Draws frames until `wait` returns `false` or the last frame is drawn, and then prints the whole report. `wait` is
/// as in [`Session::run`].
fn monitor_session<B: EventSource + Sync>(
    args: &Args,
    header: &Header,
    backend: &B,
    mut session: Session<'_, B>,
    mut wait: impl FnMut(Duration) -> anyhow::Result<bool>,
) -> anyhow::Result<()> {
    // A blocked terminal stalls the polling. The driver's FIFOs then overflow, which is recorded as a loss.
    let backlog = Buffer::builder().timeout(Duration::MAX).build(BACKLOG_CAPACITY)?;
    let has_polling_ended = AtomicBool::new(false);
    let has_drawing_ended = AtomicBool::new(false);
    let mut summary = Summary::default();
    summary.write(Item::Begin(header))?;
    let mut screen = Screen::new(args, backend.now());

    let summarize_and_draw = || {
        let mut draw_result = Ok(());
        while !has_polling_ended.load(Ordering::Acquire) {
            backlog.drain(|batch| summary.add(batch.records()));
            summary.add_time(backend.now());
            if !has_drawing_ended.load(Ordering::Relaxed) {
                draw_result = screen.draw_if_due(&summary, backend.now());
                let has_ended = draw_result.is_err() || screen.remaining_frame_count == Some(0);
                has_drawing_ended.store(has_ended, Ordering::Relaxed);
            }
            backlog.wait(STEP_INTERVAL.min(args.interval));
        }
        while backlog.drain(|batch| summary.add(batch.records())) != 0 {}
        summary.add_time(backend.now());
        draw_result
    };
    let enqueue_records = |records: &[Record]| -> anyhow::Result<()> {
        for record in records {
            backlog.push(record)?;
        }
        Ok(())
    };
    thread::scope(|scope| -> anyhow::Result<()> {
        let draw_thread = scope.spawn(|| {
            let result = panic::catch_unwind(AssertUnwindSafe(summarize_and_draw));
            // After a panic, this unblocks the polling thread.
            _ = backlog.destroy();
            result
        });
        let poll_result = session
            .run(enqueue_records, |timeout| Ok(!has_drawing_ended.load(Ordering::Relaxed) && wait(timeout)?))
            .and_then(|()| session.stop(enqueue_records));
        has_polling_ended.store(true, Ordering::Release);
        let draw_result = draw_thread.join().flatten().unwrap_or_else(|payload| panic::resume_unwind(payload));
        poll_result?;
        Ok(draw_result?)
    })?;
    screen.clear()?;
    report::print_report(&summary, &args.style)
}

#[derive(PartialEq)]
enum DrawMode {
    /// Each frame replaces the previous one.
    InPlace,
    /// Frames are appended: in a file or a pipe, or where the command's own output must not be overwritten.
    Scrolling,
    /// No frames are drawn, because the output is one JSON value.
    Disabled,
}

struct Screen {
    mode: DrawMode,
    interval: Duration,
    next_frame_time: Instant,
    remaining_frame_count: Option<u64>,
    has_drawn: bool,
    /// The backend's time and the totals at the previous frame.
    previous_sample: (Timestamp, Totals),
}

impl Screen {
    fn new(args: &Args, now: Timestamp) -> Self {
        let can_redraw = io::stdout().is_terminal() && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let (mode, first_delay) = if args.style.json {
            (DrawMode::Disabled, args.interval)
        } else if can_redraw && args.target.create_command().is_none() {
            (DrawMode::InPlace, args.interval.min(FIRST_FRAME_DELAY))
        } else {
            (DrawMode::Scrolling, args.interval)
        };
        Self {
            mode,
            interval: args.interval,
            next_frame_time: Instant::now() + first_delay,
            remaining_frame_count: args.frames.map(u64::from),
            has_drawn: false,
            previous_sample: (now, Totals::default()),
        }
    }

    fn draw_if_due(&mut self, summary: &Summary, now: Timestamp) -> io::Result<()> {
        if Instant::now() < self.next_frame_time {
            return Ok(());
        }
        self.next_frame_time = (self.next_frame_time + self.interval).max(Instant::now());
        if let Some(count) = &mut self.remaining_frame_count {
            *count -= 1;
        }
        let status = self.sample_rates(summary.totals(), now);
        let mut stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
        match self.mode {
            DrawMode::Disabled => {}
            DrawMode::Scrolling => {
                for line in report::render_frame(summary, &status, None) {
                    writeln!(stdout, "{line}")?;
                }
                writeln!(stdout)?;
            }
            DrawMode::InPlace => {
                let (height, width) = console::Term::stdout().size();
                let (height, width) = (usize::from(height), usize::from(width));
                if !self.has_drawn {
                    // Moves the terminal's current contents to the scrollback.
                    write!(stdout, "{}", "\n".repeat(height.saturating_sub(1)))?;
                }
                write!(stdout, "\x1b[H")?;
                for line in report::render_frame(summary, &status, Some((width, height.saturating_sub(1)))) {
                    writeln!(stdout, "\x1b[K{}", console::truncate_str(&line, width, ""))?;
                }
                let hint =
                    console::truncate_str("Ctrl-C stops and prints the whole report", width.saturating_sub(1), "");
                write!(stdout, "\x1b[J\x1b[{height}H{}", console::style(hint).dim())?;
            }
        }
        self.has_drawn = true;
        stdout.flush()
    }

    /// Returns the status line, which has the rates since the previous call.
    fn sample_rates(&mut self, totals: Totals, now: Timestamp) -> String {
        let (previous_time, previous) = mem::replace(&mut self.previous_sample, (now, totals));
        let ns = now.since(previous_time);
        let bytes = totals.migrations.bytes - previous.migrations.bytes;
        let bandwidth = Quantity::BytesPerSecond(bytes as f64 * 1e9 / ns.max(1) as f64);
        let fault_rate = Quantity::from_count_and_duration(totals.faults.count - previous.faults.count, ns);
        let mut text = format!("Now: migrations {bandwidth}, faults {fault_rate}");
        if totals.possible_loss != previous.possible_loss || totals.dropped != previous.dropped {
            text += ", and events may be getting lost";
        }
        text
    }

    fn clear(&self) -> io::Result<()> {
        if self.mode == DrawMode::InPlace && self.has_drawn { write!(io::stdout(), "\x1b[H\x1b[J") } else { Ok(()) }
    }
}
