//! A sampler for a telemetry agent: `Send + Sync`, cheap to read, and absent on a machine with no GPU.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use rocscope_backend_mock::{Mock, Preset, Scenario};
use rocscope_core::backend::Wait;
use rocscope_core::summary::Totals;
use rocscope_core::{Buffer, ErrorKind, GpuId, Kinds, PciAddress, Profiler, Reader, Result};

/// The running totals of each GPU. A thread keeps them up to date, and sleeps while there are no events.
struct Sampler {
    totals: Arc<Mutex<BTreeMap<GpuId, Totals>>>,
    /// The driver's ids change with a reboot, so metrics are labelled by address.
    addresses: Vec<(GpuId, PciAddress)>,
    _reader: Reader,
}

impl Sampler {
    fn new(backend: impl Wait + Send + Sync + 'static) -> Result<Option<Self>> {
        let addresses = backend.agents().iter().filter_map(|agent| agent.gpu_id.zip(agent.pci())).collect();
        let totals = Arc::new(Mutex::new(BTreeMap::<_, Totals>::new()));
        let shared = Arc::clone(&totals);
        let buffer = Buffer::builder().callback(move |batch| {
            let mut totals = shared.lock().unwrap();
            for (gpu, record) in batch.iter().filter_map(|record| Some((record.gpu()?, record))) {
                totals.entry(gpu).or_default().add(record);
            }
        });
        let profiler = Arc::new(Profiler::new(backend));
        match profiler.context().events(Kinds::SPANS, &buffer.build(1024)?).start() {
            Ok(_) => Ok(Some(Self { totals, addresses, _reader: Reader::spawn(&profiler)? })),
            Err(error) if error.kind() == ErrorKind::NoDevice => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn get_totals(&self) -> Vec<(PciAddress, Totals)> {
        let totals = self.totals.lock().unwrap();
        self.addresses.iter().map(|(gpu, address)| (*address, totals.get(gpu).copied().unwrap_or_default())).collect()
    }
}

fn create_two_gpu_mock() -> Mock {
    let mock = Mock::builder().gpus(Preset::Mi210, 2).build();
    mock.play(Scenario::PingPong);
    mock
}

fn main() -> Result<()> {
    // On a real machine, pass `rocscope_backend_kfd::Kfd`.
    let Some(sampler) = Sampler::new(create_two_gpu_mock())? else { return Ok(()) };
    thread::sleep(Duration::from_millis(500));
    for (gpu, totals) in sampler.get_totals() {
        println!("gpu_page_faults_total{{pci=\"{gpu}\"}} {}", totals.faults.count);
        println!("gpu_migrated_bytes_total{{pci=\"{gpu}\"}} {}", totals.migrations.bytes);
        println!("gpu_possible_event_loss_total{{pci=\"{gpu}\"}} {}", totals.possible_loss);
    }
    Ok(())
}

#[test]
fn another_thread_reads_the_totals_of_each_gpu() {
    let sampler = Sampler::new(create_two_gpu_mock()).unwrap().unwrap();
    let get_counts =
        || Vec::from_iter(sampler.get_totals().iter().map(|(_, gpu)| (gpu.faults.count, gpu.migrations.count)));
    let is_complete = |_| {
        thread::sleep(Duration::from_millis(10));
        get_counts() == [(320, 640); 2]
    };
    assert!(thread::scope(|scope| scope.spawn(|| (0..2_000).any(is_complete)).join().unwrap()), "{:?}", get_counts());
}

#[test]
fn a_machine_with_no_gpu_has_no_sampler() {
    assert!(Sampler::new(Mock::builder().gpus(Preset::Mi210, 0).build()).unwrap().is_none());
}
