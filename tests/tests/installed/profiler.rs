//! A third-party profiler, which `.ci/checks/packages` builds outside the checkout. usage: profiler (mock | kfd)

use rocscope_backend_kfd::Kfd;
use rocscope_backend_mock::{Mock, Scenario};
use rocscope_core::backend::EventSource;
use rocscope_core::summary::Totals;
use rocscope_core::{Buffer, Kinds, Profiler, Result};

fn run_profiler(backend: impl EventSource, mut step_workload: impl FnMut() -> bool) -> Result<()> {
    let gpu_count = backend.agents().iter().filter(|agent| agent.gpu_id.is_some()).count();
    let profiler = Profiler::new(backend);
    let buffer = Buffer::new(1024)?;
    profiler.context().events(Kinds::DRIVER, &buffer).start()?;

    let mut totals = Totals::default();
    while step_workload() {
        profiler.poll(1024)?;
        buffer.drain(|batch| totals += Totals::of(batch));
    }
    println!("gpus={gpu_count} faults={}", totals.faults.count);
    Ok(())
}

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == "mock") {
        let mock = Mock::playing(Scenario::PingPong);
        run_profiler(mock.clone(), || mock.step())
    } else {
        let mut rounds = 0..3;
        run_profiler(Kfd::new()?, || rounds.next().is_some())
    }
}
