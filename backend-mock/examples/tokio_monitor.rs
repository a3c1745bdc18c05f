//! An async monitor that sleeps on the backend's descriptor and prints each eviction.
//!
//! For five seconds it watches every process on this machine's GPUs, which requires `CAP_SYS_ADMIN`. Where it cannot, it
//! watches the mock.

use std::error::Error;
use std::os::fd::AsFd;
use std::time::Duration;

use rocscope_backend_kfd::{Kfd, Scope};
use rocscope_backend_mock::{Mock, Scenario};
use rocscope_core::backend::Wait;
use rocscope_core::{Buffer, Kinds, Profiler, Record};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// A backend that is chosen at run time.
trait PollableBackend: Wait + AsFd + Send + Sync {}
impl<B: Wait + AsFd + Send + Sync> PollableBackend for B {}

fn open_backend() -> Box<dyn PollableBackend> {
    match Kfd::builder().scope(Scope::AllProcesses).build().and_then(|kfd| kfd.connect().and(Ok(kfd))) {
        Ok(kfd) => Box::new(kfd),
        Err(error) => {
            eprintln!("watching the mock, since {error}");
            Box::new(Mock::playing(Scenario::EvictionStorm))
        }
    }
}

/// Runs until it is dropped, or the backend fails.
async fn monitor_evictions(
    backend: Box<dyn PollableBackend>,
    mut on_record: impl FnMut(&Record),
) -> Result<(), Box<dyn Error>> {
    let (profiler, buffer) = (Profiler::new(backend), Buffer::new(1024)?);
    profiler.context().events(Kinds::EVICTION, &buffer).start()?;
    #[allow(unsafe_code, reason = "tokio takes raw descriptors")]
    // SAFETY: a `BorrowedFd` stays open and the same for as long as it lives.
    let descriptor = unsafe { AsyncFd::register_with_interest(profiler.backend().as_fd(), Interest::READABLE) };
    let descriptor = descriptor.map_err(std::io::Error::from)?;
    loop {
        let mut readable = descriptor.readable().await?;
        // Until the streams are empty, the descriptor stays ready and other tasks run between polls.
        if profiler.poll(1024)?.is_idle() {
            readable.clear_ready();
        }
        buffer.drain(|batch| {
            for record in batch {
                on_record(record);
            }
        });
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let watching = monitor_evictions(open_backend(), |record| match record {
        Record::Eviction(eviction) => {
            let stopped = Duration::from_nanos(eviction.end.since(eviction.start));
            println!(
                "process {} was evicted on GPU {} for {stopped:.1?}: {}",
                eviction.pid, eviction.gpu, eviction.trigger
            );
        }
        gap => println!("incomplete: {gap:?}"),
    });
    tokio::time::timeout(Duration::from_secs(5), watching).await.unwrap_or(Ok(()))
}

#[tokio::test]
async fn it_wakes_for_each_burst() {
    let (mock, eviction_count) = (Mock::new(), std::cell::Cell::new(0));
    let bursts = async {
        for expected in [160, 320] {
            tokio::time::sleep(Duration::from_millis(5)).await;
            mock.play(Scenario::EvictionStorm);
            while eviction_count.get() < expected {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        }
    };
    tokio::select! {
        ended = monitor_evictions(Box::new(mock.clone()), |_| eviction_count.set(eviction_count.get() + 1)) => panic!("{ended:?}"),
        in_time = tokio::time::timeout(Duration::from_secs(20), bursts) => in_time.unwrap(),
    }
    assert_eq!((eviction_count.get(), mock.open_streams()), (mock.totals().evictions.count, 0));
}
