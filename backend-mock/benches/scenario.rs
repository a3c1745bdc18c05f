//! The cost of an event from the mock's generator to a profiler's buffer, on a small machine and on a large one.
//!
//! `cargo bench -p rocscope-backend-mock -- EVENTS`

use std::time::Instant;
use std::{env, fs};

use rocscope_backend_mock::{Mock, Preset, Scenario, Workload};
use rocscope_core::summary::Totals;
use rocscope_core::{Buffer, Kinds, Profiler, Result};

fn measure_ns_per_event(gpu_count: usize, process_count: usize, event_count: u64) -> Result<f64> {
    let mock = Mock::builder().gpus(Preset::Mi300x, gpu_count).build();
    mock.play(Workload::new(Scenario::PingPong).processes(process_count).events(event_count));
    let (profiler, buffer, mut totals) = (Profiler::new(mock.clone()), Buffer::new(1024)?, Totals::default());
    profiler.context().events(Kinds::DRIVER, &buffer).start()?;
    let start = Instant::now();
    while !profiler.poll(1024)?.is_idle() || buffer.statistics().waiting > 0 {
        buffer.drain(|batch| totals += Totals::of(batch));
    }
    assert_eq!(totals, mock.totals());
    Ok(start.elapsed().as_nanos() as f64 / totals.events as f64)
}

fn main() -> Result<()> {
    let events = env::args().find_map(|argument| argument.parse().ok()).unwrap_or(2_000_000);
    let (small, large) = (measure_ns_per_event(1, 1, events)?, measure_ns_per_event(64, 1_000, events)?);
    println!("1 GPU, 1 process: {small:.0} ns an event");
    println!("64 GPUs, 1,000 processes: {large:.0} ns an event, {:.2}x that", large / small);
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    if let Some(peak) = status.lines().find(|line| line.starts_with("VmHWM")) {
        println!("{peak}");
    }
    Ok(())
}
