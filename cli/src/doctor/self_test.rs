//! Exercises the real backend. The output names no host and no user, so it can go into a bug report.

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::{env, io};

use anyhow::ensure;
use rocscope_backend_kfd::doctor::Severity;
use rocscope_backend_kfd::{CounterSupport, Kfd, Scope};
use rocscope_core::counters::{Accumulate, Block, CounterDevice, HardwareEvent};
use rocscope_core::summary::Totals;
use rocscope_core::{Backend, Buffer, EventSource, GpuId, Kinds, Profiler, Reader, Record, Session};

use super::prefetch;
use super::row::Row;
use crate::machine;

pub(super) const NOT_RUN: &str = "not run, for the reason above";

/// `GRBM_COUNT`, the GPU's free-running clock, which is the same event on every architecture.
const CLOCK_CYCLES: HardwareEvent =
    HardwareEvent { block: Block::Grbm, instance: 0, id: 0, accumulate: Accumulate::None };

/// The severity and the description of a test that ran to its end.
type TestResult = anyhow::Result<(Severity, String)>;

pub(super) fn run_tests(print_row: &mut dyn FnMut(Row) -> io::Result<()>) -> io::Result<()> {
    print_row(create_row("test: streams", test_streams()))?;
    print_row(create_row("test: launch", test_launch()))?;

    let topic = "test: prefetch";
    print_row(match prefetch::load_hip() {
        Some(hip) => create_row(topic, test_prefetch(hip)),
        None => {
            let text = "not run: libamdhip64.so was not found".into();
            Row { severity: Severity::Limit, topic, text, remedy: Some("install HIP, or set ROCM_PATH".into()) }
        }
    })?;

    let topic = "test: counters";
    if CounterSupport::probe().check().is_err() {
        return print_row(create_row(topic, Ok((Severity::Limit, NOT_RUN.into()))));
    }
    let kfd = match machine::open_backend(Scope::ThisProcess) {
        Ok(kfd) => kfd,
        Err(error) => return print_row(create_row(topic, Err(error))),
    };
    for agent in kfd.agents() {
        let Some(gpu) = agent.gpu_id else { continue };
        let row = create_row(topic, test_clock_counter(&kfd, gpu));
        let arch = agent.arch().map_or("an unknown architecture".into(), |arch| arch.to_string());
        print_row(Row { text: format!("node {} ({arch}): {}", agent.node, row.text), ..row })?;
    }
    Ok(())
}

fn create_row(topic: &'static str, result: TestResult) -> Row {
    let (severity, text) = result.unwrap_or_else(|error| (Severity::Failure, format!("{error:#}")));
    Row { severity, topic, text, remedy: None }
}

fn test_streams() -> TestResult {
    let profiler = Profiler::new(machine::open_backend(Scope::ThisProcess)?);
    let kfd = profiler.backend();
    let mut session = Session::new(&profiler)?;
    machine::start_events(&mut session, kfd)?;
    profiler.poll(1)?;
    session.stop(|_| anyhow::Ok(()))?;
    let stream_count = kfd.streams_per_gpu();
    let page_bytes = kfd.page_size().bytes();
    Ok((
        Severity::Ok,
        format!("opened, read and closed up to {stream_count} on each GPU; pages are {page_bytes} bytes"),
    ))
}

fn test_launch() -> TestResult {
    let profiler = Profiler::new(machine::open_backend(Scope::Launched)?);
    let mut session = Session::new(&profiler)?;
    machine::start_events(&mut session, profiler.backend())?;
    let mut command = Command::new(env::current_exe()?);
    command.arg("--version").stdout(Stdio::null());
    let status = profiler.backend().spawn(command)?.wait()?;
    ensure!(status.success(), "the child ended with {status}");
    session.stop(|_| anyhow::Ok(()))?;
    Ok((Severity::Ok, "a child subscribed and passed its streams to the parent".into()))
}

/// Checks that the driver's lines for a prefetch parse, pair, and have timestamps on the backend's clock.
fn test_prefetch(hip: &libloading::Library) -> TestResult {
    let profiler = Arc::new(Profiler::new(machine::open_backend(Scope::ThisProcess)?));
    let buffer = Buffer::new(1 << 14)?;
    let start_time = profiler.now();
    let context = profiler.context().events(Kinds::DRIVER, &buffer).start()?;
    let reader = Reader::spawn(&profiler)?;
    let prefetch_result = prefetch::prefetch_round_trip(hip);
    reader.stop()?;
    profiler.stop(context)?;
    let interval = start_time..=profiler.now();
    if let Err(error) = prefetch_result {
        return Ok((Severity::Limit, format!("not run: {error}")));
    }

    let mut records = Vec::new();
    buffer.drain(|batch| records.extend_from_slice(batch.records()));
    for record in &records {
        ensure!(!matches!(record, Record::UnknownLine(_) | Record::MalformedLine(_)), "cannot parse {record:?}");
        let is_in_interval =
            record.times().is_none_or(|(start, end)| interval.contains(&start) && interval.contains(&end));
        ensure!(is_in_interval, "the driver uses another clock: {record:?} was received during {interval:?}");
    }
    let Totals { events, migrations, unpaired_ends, possible_loss, .. } = Totals::of(&records);
    ensure!(unpaired_ends == 0 || possible_loss > 0, "{unpaired_ends} of {events} events were ends with no start");
    let text = format!(
        "{} bytes to the GPU and back gave {events} events, and {} migrations of {} bytes in all",
        prefetch::PREFETCH_BYTES,
        migrations.count,
        migrations.bytes
    );
    if migrations.count == 0 {
        return Ok((Severity::Limit, text + ", as on an APU or without unified memory"));
    }
    Ok((Severity::Ok, text))
}

fn test_clock_counter(kfd: &Kfd, gpu: GpuId) -> TestResult {
    let mut values = vec![0; kfd.counter_shape(gpu)?.check(&[CLOCK_CYCLES])?];
    let lock_state = kfd.lock_counters(gpu)?;
    let result = read_clock_counter(kfd, gpu, &mut values);
    result.and(kfd.unlock_counters(gpu))?;
    let severity = if values.iter().all(|&cycle_count| cycle_count > 0) { Severity::Ok } else { Severity::Failure };
    Ok((severity, format!("GRBM_COUNT read {values:?}; lock: {lock_state:?}")))
}

fn read_clock_counter(kfd: &Kfd, gpu: GpuId, values: &mut [u64]) -> rocscope_core::Result<()> {
    let profile = kfd.create_profile(gpu, &[CLOCK_CYCLES])?;
    let result = kfd.start_profile(profile).and_then(|()| kfd.read_profile(profile, values));
    result.and(kfd.destroy_profile(profile))
}
