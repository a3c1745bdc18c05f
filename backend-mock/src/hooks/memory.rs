//! The simulated program's memory, through which a tracer follows pointer arguments.

use rocscope_core::tracing::Memory;

use crate::Mock;

pub(super) struct ProgramMemory<'a>(pub(super) &'a Mock);

impl Memory for ProgramMemory<'_> {
    fn read(&self, address: u64, destination: &mut [u8]) -> bool {
        let memory = &self.0.lock().runtime.memory;
        for (byte, offset) in destination.iter_mut().zip(0..) {
            let Some(value) = address.checked_add(offset).and_then(|address| memory.get(&address)) else {
                return false;
            };
            *byte = *value;
        }
        true
    }
}
