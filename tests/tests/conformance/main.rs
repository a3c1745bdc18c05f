//! Runs the conformance suite on the mock backend.

use std::time::Duration;

use rocscope_backend_mock::{Kernel, Mock, Preset};
use rocscope_core::events::Dialect;
use rocscope_core::record::{FaultEvent, MigrationEvent, QueueEvent, Unmap};
use rocscope_core::{Backend, GpuId, Pid, Record};
use rocscope_tests::conformance::Rig;
use rocscope_tests::conformance::counting::{self, CountingRig};
use rocscope_tests::conformance::events::{self, EventRig};
use rocscope_tests::conformance::tracing::{self, TracingRig};

struct MockRig(Mock);

impl Rig for MockRig {
    type Backend = Mock;

    fn create_backend(&self) -> Mock {
        self.0.clone()
    }
}

impl EventRig for MockRig {
    fn get_pid(&self) -> Pid {
        Mock::PID
    }

    fn raise_event(&self, gpu: GpuId, mut event: Record) {
        self.0.advance(Duration::from_micros(10));
        if let Record::MigrationEvent(MigrationEvent { time, .. })
        | Record::FaultEvent(FaultEvent { time, .. })
        | Record::QueueEvent(QueueEvent { time, .. })
        | Record::Unmap(Unmap { time, .. }) = &mut event
        {
            *time = self.0.now();
        }
        self.0.emit_on(gpu, event).unwrap();
    }
}

impl TracingRig for MockRig {
    fn store_signal(&self, value: i64) {
        self.0.call("hsa_signal_store_screlease", &[0x7f00_0000_1000, value.cast_unsigned()]).unwrap();
    }

    fn query_system(&self) {
        self.0.call("hsa_system_get_info", &[0, 0x7ffd_0000_1000]).unwrap();
    }

    fn run_in_range(&self, text: &str, body: &dyn Fn()) {
        let _range = self.0.range(text);
        body();
    }

    fn emit_mark(&self, text: &str) {
        self.0.mark(text);
    }

    fn dispatch_kernel(&self, work_items: u32) {
        self.0.launch(&Kernel::new("saxpy").grid([work_items, 1, 1])).unwrap();
    }
}

impl CountingRig for MockRig {
    fn run_waves(&self) {
        self.0.advance(Duration::from_millis(1));
    }

    fn is_locked(&self) -> bool {
        self.0.is_locked(self.0.gpu(0))
    }
}

#[test]
fn events_conform_in_every_dialect() {
    for (dialect, stream_count) in Dialect::ALL.into_iter().zip([4, 2, 4]) {
        let rig =
            MockRig(Mock::builder().gpus(Preset::Mi300x, 2).dialect(dialect).streams_per_gpu(stream_count).build());
        events::run_event_cases(&rig);
        assert_eq!(rig.0.open_streams(), 0);
    }
}

#[test]
fn tracing_conforms() {
    tracing::run_tracing_cases(&MockRig(Mock::new()));
}

#[test]
fn counting_conforms_on_every_preset() {
    for &preset in Preset::ALL {
        let rig = MockRig(Mock::builder().gpus(preset, 1).build());
        counting::run_device_cases(&rig);
        counting::run_dispatch_cases(&rig);
        assert_eq!(rig.0.open_profiles(), 0);
    }
}
