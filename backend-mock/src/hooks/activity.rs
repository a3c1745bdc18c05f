//! Starts and ends calls, ranges and dispatches. The tracer is never called under the lock.

use rocscope_core::record::{Launch, RangeStyle, Thread};
use rocscope_core::tracing::{RuntimeHooks, Tracer};
use rocscope_core::{Backend, CorrelationId, Error, ErrorKind, Property, Result, Timestamp};

use super::memory::ProgramMemory;
use crate::Mock;
use crate::runtime::{Call, Dispatch, Kernel, MAX_ARGUMENTS, Range};

impl Mock {
    /// Calls `notify` with the tracer and the thread's innermost call or range, unless the thread is in a callback.
    fn begin_traced<T>(
        &self,
        thread: Thread,
        notify: impl FnOnce(&Tracer, Option<CorrelationId>) -> Option<T>,
    ) -> Option<T> {
        let (tracer, parent) = {
            let runtime = &self.lock().runtime;
            if runtime.threads_in_tracer.contains(&thread) {
                return None;
            }
            let tracer = runtime.tracer.clone()?;
            (tracer, runtime.parents.get(&thread).and_then(|parents| parents.last().copied()))
        };
        self.run_tracer(|| notify(&tracer, parent))
    }

    fn run_tracer<T>(&self, notify: impl FnOnce() -> T) -> T {
        let thread = self.current_thread();
        self.lock().runtime.threads_in_tracer.push(thread);
        let result = notify();
        let threads_in_tracer = &mut self.lock().runtime.threads_in_tracer;
        if let Some(index) = threads_in_tracer.iter().position(|&other| other == thread) {
            threads_in_tracer.swap_remove(index);
        }
        result
    }

    fn push_parent(&self, thread: Thread, id: CorrelationId) {
        self.lock().runtime.parents.entry(thread).or_default().push(id);
    }

    fn remove_parent(&self, thread: Thread, id: CorrelationId) {
        if let Some(parents) = self.lock().runtime.parents.get_mut(&thread) {
            parents.retain(|&parent| parent != id);
        }
    }

    pub(super) fn begin_call(&self, thread: Thread, name: &str, arguments: &[u64]) -> Result<Call> {
        let found = self
            .lock()
            .runtime
            .functions
            .iter()
            .find(|(_, function)| function.name == name)
            .map(|(key, function)| (*key, *function));
        let unknown = || {
            Error::new(ErrorKind::OperationNotFound, "pass the function to `Mock::define_function` first")
                .with_name(name)
        };
        let ((api, operation), function) = found.ok_or_else(unknown)?;
        if arguments.len() != function.parameters.len() || arguments.len() > MAX_ARGUMENTS {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                "`arguments` must have one word for each parameter, and at most 10",
            ));
        }
        let mut call = Call { thread, api, operation, function, values: [0; MAX_ARGUMENTS], open: None };
        call.values[..arguments.len()].copy_from_slice(arguments);
        call.open = self.begin_traced(thread, |tracer, parent| {
            tracer.enter(thread, parent, &call.get_site(&ProgramMemory(self)), self)
        });
        if let Some(open) = &call.open {
            self.push_parent(thread, open.id());
        }
        Ok(call)
    }

    pub(super) fn end_call(&self, call: &mut Call, result: u64) {
        if let Some(open) = call.open.take() {
            self.remove_parent(call.thread, open.id());
            self.run_tracer(|| open.exit(&call.get_site(&ProgramMemory(self)), Some(result), self));
        }
    }

    pub(super) fn begin_range(&self, thread: Thread, style: RangeStyle, text: &str) -> Range {
        let open = self.begin_traced(thread, |tracer, parent| tracer.begin_range(thread, parent, style, text, self));
        if let Some(open) = &open
            && style == RangeStyle::Nested
        {
            self.push_parent(thread, open.id());
        }
        Range { thread, open }
    }

    pub(super) fn end_range(&self, range: &mut Range) {
        if let Some(open) = range.open.take() {
            self.remove_parent(range.thread, open.id());
            self.run_tracer(|| open.end(self));
        }
    }

    /// Queues a kernel, on behalf of `call` if there is one.
    pub(super) fn enqueue_kernel(&self, thread: Thread, call: Option<&Call>, kernel: &Kernel) -> Result<Dispatch> {
        let gpu = kernel.gpu.or(self.gpus().first().copied()).ok_or(ErrorKind::NoDevice)?;
        let gpu_index = self.get_gpu_index(gpu)?;
        let waves = kernel.count_waves(self.get_agent(gpu)?.properties.get(Property::WaveFrontSize).unwrap_or(64));
        let mut state = self.lock();
        state.streams.check_present(gpu_index)?;
        let (id, symbol) = state.runtime.load_kernel(&kernel.name);
        drop(state);
        let Kernel { queue, grid, workgroup, .. } = *kernel;
        let launch = Launch {
            thread,
            gpu,
            queue,
            kernel: id,
            grid,
            workgroup,
            private_segment_bytes: 0,
            group_segment_bytes: 0,
        };
        let call = call.and_then(|call| Some(call.open.as_ref()?.id()));
        Ok(Dispatch {
            gpu_index,
            waves,
            start: None,
            open: self.begin_traced(thread, |tracer, _| tracer.enqueue(launch, call, symbol)),
        })
    }

    pub(super) fn begin_kernel(&self, dispatch: &mut Dispatch) {
        let state = &mut *self.lock();
        state.counters.gpus[dispatch.gpu_index].begin_kernel(state.now, dispatch.waves);
        dispatch.start = Some(Timestamp(state.now));
    }

    pub(super) fn end_kernel(&self, dispatch: Dispatch) {
        let Some(start) = dispatch.start else { return };
        self.modify_state(|state| state.counters.gpus[dispatch.gpu_index].end_kernel(state.now));
        let (Some(open), end) = (dispatch.open, self.now()) else { return };
        let count = |events| self.count_kernel(self.gpu(dispatch.gpu_index), events, end.since(start), dispatch.waves);
        let reading = open.counters().map(|config| count(config.events()));
        self.run_tracer(|| match reading {
            Some(Ok((words, doubts))) => open.complete_counted(start, end, Ok((&words, doubts))),
            Some(Err(error)) => open.complete_counted(start, end, Err(error)),
            None => open.complete(start, end),
        });
    }
}
