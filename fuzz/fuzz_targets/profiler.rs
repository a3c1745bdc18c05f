//! Any sequence of calls on a profiler, while the mock under it sends, loses and fails at will.
//!
//! The first byte chooses the machine. After it, each action is a byte followed by its arguments.
#![no_main]

use std::sync::Arc;
use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use rocscope_backend_mock::{Failure, Kernel, Method, Mock, Preset, Scenario, Workload};
use rocscope_core::buffer::Policy;
use rocscope_core::counters::{Catalogue, CounterConfig, GpuShape, PowerState};
use rocscope_core::counting::{DeviceCounting, Rotation};
use rocscope_core::events::Dialect;
use rocscope_core::record::{CounterValue, VmFault};
use rocscope_core::{
    Backend, Buffer, ContextId, ErrorKind, EventMask, Family, GpuId, Kinds, Profiler, Record, Result, Text, Tid,
};

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    fn flag(&mut self) -> bool {
        self.byte() & 1 == 1
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        choices.get(usize::from(self.byte()).checked_rem(choices.len())?).cloned()
    }

    fn kinds(&mut self) -> Kinds {
        Kinds::from_bits_truncate(u32::from_le_bytes([self.byte(), self.byte(), self.byte(), 0]).into())
    }

    fn bytes(&mut self) -> &'a [u8] {
        let len = usize::from(self.byte()).min(self.0.len());
        self.0.split_off(..len).unwrap_or_default()
    }
}

/// What a context must be, going by the results of the calls on it.
#[derive(Clone, Copy)]
struct Model {
    id: ContextId,
    events: EventMask,
    gpu: Option<GpuId>,
    valid: bool,
    active: bool,
}

struct World {
    mock: Mock,
    profiler: Profiler<Mock>,
    contexts: Vec<Model>,
    /// The first is lossless and has no callback, so only `poll` may fill it: another producer would wait for ever.
    buffers: Vec<Buffer>,
    /// Whether anything has been made to fail for good.
    is_broken: bool,
}

impl World {
    fn new(machine: u8) -> Self {
        let machine = usize::from(machine);
        let builder = Mock::builder().gpus(Preset::Mi210, 1).gpus(Preset::Radeon7900Xtx, machine % 2);
        let builder = builder.dialect(Dialect::ALL[machine % 3]).streams_per_gpu(4 - machine / 6 % 4).fifo_bytes(512);
        let mock = if machine >= 128 { builder.short_reads(machine - 120) } else { builder }.build();
        let called = || Buffer::builder().callback(|batch| assert!(!batch.is_empty() || batch.dropped() > 0));
        let buffers = [
            Buffer::new(5),
            Buffer::builder().policy(Policy::Discard).build(9),
            called().watermark(3).build(4),
            called().policy(Policy::Discard).build(64),
            Buffer::builder().callback(|batch| _ = batch.buffer().flush()).build(2),
        ];
        let (profiler, buffers) = (Profiler::with_open_spans(mock.clone(), 4), buffers.map(Result::unwrap).into());
        Self { mock, profiler, contexts: Vec::new(), buffers, is_broken: false }
    }

    fn config(&self, gpu: GpuId, name: &str) -> Arc<CounterConfig<'static>> {
        let agent = self.mock.agents().iter().find(|agent| agent.gpu_id == Some(gpu)).unwrap();
        let catalogue = Catalogue::built_in(agent.arch().unwrap()).unwrap();
        CounterConfig::new(&catalogue, agent, &GpuShape::of(agent).unwrap(), [name]).unwrap().into()
    }

    fn create(&mut self, input: &mut Input<'_>, gpu: GpuId) -> Option<()> {
        let (services, mut events, mut context) = (input.byte(), EventMask::empty(), self.profiler.context());
        let has = |bit: u8| services >> bit & 1 == 1;
        if has(0) {
            let kinds = input.kinds() & Kinds::DRIVER;
            (events, context) = (kinds.event_mask(), context.events(kinds, &input.pick(&self.buffers)?));
        }
        if has(1) {
            context = context.trace(input.kinds() & Kinds::RUNTIME, &input.pick(&self.buffers[1..])?);
        }
        if has(2) {
            context = context.on_trace(Kinds::RUNTIME, |_, notices| *notices += 1).on_external_id(|_| None);
        }
        if has(3) {
            let passes = ["Wavefronts", "GPU_UTIL"].map(|name| self.config(gpu, name));
            let counting = DeviceCounting::new(passes[..1 + usize::from(input.flag())].to_vec());
            let counting = if input.flag() { counting.windowed() } else { counting.differences() };
            context = context.count_device(counting.buffer(&input.pick(&self.buffers[1..])?));
        }
        if has(4) {
            let rotation = Rotation::new([self.config(gpu, "Wavefronts")]);
            context = context.count_dispatches(move |request| rotation.pick(request), |_, _| ());
        }
        let gpu = has(5).then_some(gpu);
        let id = if gpu.is_some() { context.gpus(gpu) } else { context }.create().ok()?;
        self.contexts.push(Model { id, events, gpu, valid: true, active: false });
        Some(())
    }

    fn control(&mut self, input: &mut Input<'_>, action: u8) -> Option<()> {
        let index = usize::from(input.byte()).checked_rem(self.contexts.len())?;
        let (profiler, model) = (&self.profiler, &mut self.contexts[index]);
        let result = match action {
            1 => profiler.start(model.id).map(|()| model.active = true),
            2 | 3 => {
                model.active = false;
                if action == 2 { profiler.stop(model.id) } else { profiler.destroy(model.id) }
            }
            4 => profiler.sample(model.id, 0),
            5 => profiler.sample_into(model.id, 0, &mut [CounterValue::default()]).map(drop),
            6 => profiler.begin_sample(model.id, 0),
            7 => profiler.finish_sample(model.id).map(drop),
            8 => profiler.next_window(model.id),
            _ if input.flag() => profiler.push_external_id(model.id, 1),
            _ => profiler.pop_external_id(model.id).map(drop),
        };
        assert_eq!(result.as_ref().is_err_and(|error| error.kind() == ErrorKind::ContextNotFound), !model.valid);
        model.valid &= action != 3 || result.is_err();
        Some(())
    }

    fn act(&mut self, input: &mut Input<'_>) -> Option<()> {
        let (action, mock) = (input.byte() % 26, self.mock.clone());
        let gpu = input.pick(mock.gpus())?;
        match action {
            0 => self.create(input, gpu)?,
            1..=9 => self.control(input, action)?,
            10 => _ = self.profiler.poll(input.byte().into()),
            11 => _ = input.pick(&self.buffers)?.drain(|_| ()),
            12 => _ = input.pick(&self.buffers)?.flush(),
            13 => _ = input.pick(&self.buffers)?.destroy(),
            14 => mock.play(Workload::new(input.pick(Scenario::ALL)?).processes(2).events(input.byte().into())),
            15 => _ = mock.step(),
            16 => mock.advance(Duration::from_millis(input.byte().into())),
            17 => mock.emit_bytes(gpu, input.pick(&Family::ALL)?, input.bytes()).unwrap(),
            18 => mock.replay(input.bytes()),
            19 => mock.overflow(gpu, input.pick(&Family::ALL)?).unwrap(),
            20 => _ = mock.launch(&Kernel::new("kernel").gpu(gpu).grid([input.byte().into(), 1, 1])),
            21 => mock.mark(&String::from_utf8_lossy(input.bytes())),
            22 => mock.set_power_state(gpu, input.pick(&[PowerState::Ready, PowerState::Unstable])?).unwrap(),
            23 => {
                let (method, count) = (input.pick(Method::ALL)?, input.pick(&[1, 3, u64::MAX])?);
                let error = input.pick(&[ErrorKind::Busy, ErrorKind::TimedOut, ErrorKind::PermissionDenied])?;
                mock.fail(method, Failure::times(count, error).after(u64::from(input.byte() % 8)));
            }
            24 => mock.heal(),
            _ => {
                mock.remove_gpu(gpu).unwrap();
                self.is_broken = true;
            }
        }
        Some(())
    }

    fn check(&self) {
        for model in &self.contexts {
            assert_eq!(
                (self.profiler.is_valid(model.id), self.profiler.is_active(model.id)),
                (model.valid, model.active)
            );
            for &gpu in self.mock.gpus().iter().filter(|&&gpu| model.active && model.gpu.is_none_or(|own| own == gpu)) {
                assert!(self.is_broken || self.mock.mask(gpu).contains(model.events), "a running context is deaf");
            }
        }
    }

    /// Whatever went before, a healthy machine gives a new context its events.
    fn check_recovery(&self) {
        self.mock.heal();
        self.buffers.iter().for_each(|buffer| _ = buffer.destroy());
        self.contexts.iter().filter(|model| model.valid).for_each(|model| self.profiler.destroy(model.id).unwrap());
        self.mock.advance(Duration::MAX);
        let buffer = Buffer::new(4).unwrap();
        self.profiler.context().events(Kinds::VM_FAULT, &buffer).start().unwrap();
        self.mock.emit(VmFault { origin: Default::default(), tid: Tid(7), task: Text::new(b"last") }).unwrap();
        assert!(self.profiler.poll(1000).unwrap().is_idle());
        let mut records = Vec::new();
        buffer.drain(|batch| records.extend(batch));
        assert!(matches!(records[..], [Record::VmFault(VmFault { tid: Tid(7), .. })]), "{records:?}");
    }
}

fuzz_target!(|bytes: &[u8]| {
    let mut input = Input(&bytes[..bytes.len().min(1024)]);
    let mut world = World::new(input.byte());
    while !input.0.is_empty() {
        world.act(&mut input);
        world.check();
    }
    if !world.is_broken && bytes.len().is_multiple_of(2) {
        world.check_recovery();
    }
    let World { mock, profiler, .. } = world;
    drop(profiler);
    assert_eq!(mock.open_streams(), 0);
    let has_failed = |method| mock.calls().iter().any(|call| call.method == method && call.error.is_some());
    let is_logged = mock.calls().len() < 1024;
    assert!(mock.open_profiles() == 0 || has_failed(Method::DestroyProfile) || !is_logged);
    assert!(!mock.gpus().iter().any(|&gpu| mock.is_locked(gpu)) || has_failed(Method::UnlockCounters) || !is_logged);
});
