//! The proxy signals that replace the program's on its packets, and the runtime's functions for signals.

use std::ptr;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rocscope_core::Result;

use super::super::table::Slot;
use crate::hsa::abi::{HsaAgent, HsaSignal, Status};

/// `HSA_AMD_SIGNAL_AMD_GPU_ONLY`: the runtime gives it no event.
const NO_EVENT: u64 = 1;
/// `HSA_STATUS_ERROR_INVALID_SIGNAL`.
const INVALID_SIGNAL: Status = Status(0x1006);

/// The start of `amd_signal_t`, which a signal's handle points to. It is all that the GPU knows of a signal.
#[repr(C)]
struct Fields {
    kind: i64,
    value: i64,
    mailbox: u64,
    event_id: u32,
    reserved: u32,
    ticks: [u64; 2],
}

#[inline]
fn get_fields(signal: HsaSignal) -> *mut Fields {
    signal.0 as _
}

/// # Safety
/// The signal exists.
#[inline]
pub(super) unsafe fn load_value(signal: HsaSignal) -> i64 {
    // SAFETY: the runtime and the GPU change the value atomically.
    unsafe { AtomicI64::from_ptr(&raw mut (*get_fields(signal)).value) }.load(Acquire)
}

/// Whether this is a hardware queue's doorbell. That of an intercept queue is an ordinary signal.
///
/// # Safety
/// The signal exists, or is 0.
#[inline]
pub(super) unsafe fn is_hardware_doorbell(signal: HsaSignal) -> bool {
    // SAFETY: the caller guarantees the validity of the signal, and its kind never changes.
    signal.0 != 0 && unsafe { (*get_fields(signal)).kind } < 0
}

/// Whether the signal's value is in a GPU's memory, where a read-modify-write by the host aborts the process.
///
/// The runtime refuses a pointer to such a value with `INVALID_SIGNAL`, whichever function created the signal.
pub(super) fn is_device_resident(signal: HsaSignal) -> bool {
    type GetPointer = unsafe extern "C" fn(HsaSignal, *mut *mut i64) -> Status;
    let mut pointer = ptr::null_mut();
    // SAFETY: that is its signature, and the runtime checks the signal.
    unsafe { Slot::hsa_amd_signal_value_pointer.get_original::<GetPointer>()(signal, &mut pointer) == INVALID_SIGNAL }
}

fn create_signal(attributes: u64) -> Result<HsaSignal> {
    type Create = unsafe extern "C" fn(i64, u32, *const HsaAgent, u64, *mut HsaSignal) -> Status;
    let mut handle = HsaSignal::default();
    // SAFETY: that is its signature, and with no list of consumers the pointer may be null.
    unsafe { Slot::hsa_amd_signal_create.get_original::<Create>()(1, 0, ptr::null(), attributes, &mut handle) }
        .into_result("hsa_amd_signal_create")?;
    Ok(handle)
}

/// # Safety
/// Nothing uses the signal afterwards.
pub(super) unsafe fn destroy_signal(signal: HsaSignal) -> Status {
    // SAFETY: that is its signature, and the runtime checks the signal.
    unsafe { Slot::hsa_signal_destroy.get_original::<unsafe extern "C" fn(HsaSignal) -> Status>()(signal) }
}

/// One of the driver's events, as a signal names it.
///
/// A process has 4,096, and the program spins on signals that get none. So all proxy signals share one.
#[derive(Clone, Copy)]
pub(super) struct Event {
    mailbox: u64,
    pub id: u32,
}

/// A signal that owns an event, with that event. There is none under `HSA_ENABLE_INTERRUPT=0`.
pub(super) fn create_event_owner() -> Result<(HsaSignal, Option<Event>)> {
    let owner = create_signal(0)?;
    // SAFETY: the signal has just been created.
    let Fields { mailbox, event_id, .. } = unsafe { get_fields(owner).read() };
    Ok((owner, (mailbox != 0).then_some(Event { mailbox, id: event_id })))
}

/// A signal that rocscope owns, whose value is 1 until it fires. It exists until it is back in its pool and that is cleared.
#[derive(Debug)]
pub(super) struct ProxySignal {
    pub handle: HsaSignal,
    interrupts: bool,
}

impl ProxySignal {
    /// A placeholder, of which no method may be called.
    pub(super) const UNASSIGNED: Self = Self { handle: HsaSignal(0), interrupts: false };

    #[cfg(test)]
    pub(super) fn in_memory(memory: &mut [i64; 8], value: i64) -> Self {
        memory[1] = value;
        Self { handle: HsaSignal(memory.as_mut_ptr() as u64), interrupts: false }
    }

    #[inline]
    fn get_value(&self) -> &AtomicI64 {
        // SAFETY: the signal exists, and the runtime and the GPU change its value atomically.
        unsafe { AtomicI64::from_ptr(&raw mut (*get_fields(self.handle)).value) }
    }

    #[inline]
    pub(super) fn read_ticks(&self) -> [u64; 2] {
        // SAFETY: the signal exists.
        unsafe { (&raw const (*get_fields(self.handle)).ticks).read_volatile() }
    }

    /// Releases a barrier. The GPU polls what a barrier depends on.
    pub(super) fn fire_signal(&self) {
        self.get_value().store(0, Release);
    }

    #[inline]
    pub(super) fn has_fired(&self) -> bool {
        self.get_value().load(Acquire) < 1
    }

    /// Does to the program's signal what the GPU has done to this one, so that the program's own timings stay right.
    ///
    /// # Safety
    /// `application_signal` exists, and is not device-resident.
    pub(super) unsafe fn forward_completion(&self, application_signal: HsaSignal) {
        type Subtract = unsafe extern "C" fn(HsaSignal, i64);
        // SAFETY: both signals exist, and that is the signature. The release publishes the ticks.
        unsafe {
            (&raw mut (*get_fields(application_signal)).ticks).write_volatile(self.read_ticks());
            Slot::hsa_signal_subtract_screlease.get_original::<Subtract>()(application_signal, 1);
        }
    }
}

/// One queue's idle proxy signals.
#[derive(Default)]
pub(super) struct SignalPool {
    /// Those that raise no interrupt, and those that do.
    idle: [Vec<HsaSignal>; 2],
    pub event: Option<Event>,
}

impl SignalPool {
    /// Only a signal that `interrupts` wakes a thread. The others cost the host nothing when they fire.
    #[inline]
    pub(super) fn acquire_signal(&mut self, interrupts: bool) -> Option<ProxySignal> {
        let handle = match self.idle[usize::from(interrupts)].pop() {
            Some(handle) => handle,
            None => self.create_proxy(interrupts)?,
        };
        Some(ProxySignal { handle, interrupts })
    }

    #[cold]
    fn create_proxy(&self, interrupts: bool) -> Option<HsaSignal> {
        let handle = create_signal(NO_EVENT).ok()?;
        // SAFETY: the signal has just been created.
        let fields = unsafe { &mut *get_fields(handle) };
        fields.ticks = [0; 2];
        if interrupts && let Some(event) = self.event {
            // The runtime sets these two likewise when it gives a signal an event.
            fields.mailbox = event.mailbox;
            fields.event_id = event.id;
        }
        Some(handle)
    }

    /// No packet may still name `signal`.
    #[inline]
    pub(super) fn release_signal(&mut self, signal: ProxySignal) {
        // The runtime publishes the next packet that names it with a release.
        signal.get_value().store(1, Relaxed);
        // SAFETY: the signal exists and is idle. Stale ticks would pass for those of a kernel whose own were not
        // written.
        unsafe { (&raw mut (*get_fields(signal.handle)).ticks).write_volatile([0; 2]) };
        self.idle[usize::from(signal.interrupts)].push(signal.handle);
    }

    pub(super) fn destroy_signals(&mut self) {
        for handle in self.idle.iter_mut().flat_map(|idle| idle.drain(..)) {
            // SAFETY: the signal is idle. A runtime that refuses during its shutdown frees it by itself.
            let _ = unsafe { destroy_signal(handle) };
        }
    }
}
