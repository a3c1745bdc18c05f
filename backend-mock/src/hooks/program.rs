//! Executes the steps of a scenario's processes.

use rocscope_core::record::{RangeStyle, Thread};
use rocscope_core::{Pid, Tid};

use crate::Mock;
use crate::runtime::ProgramStep;

impl Mock {
    pub(crate) fn execute_program_step(&self, pid: Pid, step: ProgramStep) {
        let thread = Thread { pid, tid: Tid(pid.0) };
        let mut program = self.lock().runtime.programs.remove(&pid).unwrap_or_default();
        match step {
            ProgramStep::BeginRange(text) => program.range = Some(self.begin_range(thread, RangeStyle::Nested, text)),
            ProgramStep::EndRange if let Some(mut range) = program.range.take() => self.end_range(&mut range),
            ProgramStep::Enter(function) => program.call = self.begin_call(thread, function, &[]).ok(),
            ProgramStep::Exit if let Some(mut call) = program.call.take() => self.end_call(&mut call, 0),
            ProgramStep::Enqueue(kernel) => {
                program.dispatch = self.enqueue_kernel(thread, program.call.as_ref(), &kernel).ok()
            }
            ProgramStep::BeginKernel if let Some(dispatch) = &mut program.dispatch => self.begin_kernel(dispatch),
            ProgramStep::EndKernel if let Some(dispatch) = program.dispatch.take() => self.end_kernel(dispatch),
            // The start failed, or the tracer has been detached since.
            ProgramStep::EndRange | ProgramStep::Exit | ProgramStep::BeginKernel | ProgramStep::EndKernel => {}
        }
        self.lock().runtime.programs.insert(pid, program);
    }
}
