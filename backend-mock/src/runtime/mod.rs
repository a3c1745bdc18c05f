//! The state of the simulated runtime.

mod activity;
mod functions;
mod kernel;
mod program;

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use rocscope_core::record::{Api, Thread};
use rocscope_core::tracing::{Function, Tracer};
use rocscope_core::{CorrelationId, Details, KernelDetails, KernelId, Pid, Symbol};

pub(crate) use self::activity::{Call, Dispatch, MAX_ARGUMENTS, Range};
pub use self::kernel::{Kernel, KernelTotals};
pub(crate) use self::program::ProgramStep;

pub(crate) struct Runtime {
    pub(crate) tracer: Option<Tracer>,
    pub(crate) functions: BTreeMap<(Api, u32), Function>,
    pub(crate) kernels: Vec<Arc<Symbol>>,
    kernel_ids: BTreeMap<String, KernelId>,
    pub(crate) memory: BTreeMap<u64, u8>,
    /// The traced calls and nested ranges that each thread has open, outermost first.
    pub(crate) parents: BTreeMap<Thread, Vec<CorrelationId>>,
    /// The threads that are executing the tracer, and so possibly a callback.
    pub(crate) threads_in_tracer: Vec<Thread>,
    /// The open activities of each process of a scenario.
    pub(crate) programs: BTreeMap<Pid, program::Program>,
    #[cfg(feature = "std")]
    pub(crate) tids: std::collections::HashMap<std::thread::ThreadId, rocscope_core::Tid>,
}

impl Runtime {
    pub(crate) fn new() -> Self {
        Self {
            tracer: None,
            functions: functions::BUILT_IN
                .iter()
                .map(|&(api, operation, function)| ((api, operation), function))
                .collect(),
            kernels: Vec::new(),
            kernel_ids: BTreeMap::new(),
            memory: BTreeMap::new(),
            parents: BTreeMap::new(),
            threads_in_tracer: Vec::new(),
            programs: BTreeMap::new(),
            #[cfg(feature = "std")]
            tids: Default::default(),
        }
    }

    pub(crate) fn is_traced(&self) -> bool {
        self.tracer.is_some()
    }

    pub(crate) fn load_kernel(&mut self, name: &str) -> (KernelId, Arc<Symbol>) {
        if let Some(&id) = self.kernel_ids.get(name) {
            return (id, Arc::clone(&self.kernels[id.0 as usize - 1]));
        }
        let id = KernelId(self.kernels.len() as u32 + 1);
        let details = Details::Kernel(KernelDetails {
            mangled: [name, ".kd"].concat(),
            object: 0x7d00_0000_0000 + u64::from(id.0) * 64,
            kernarg_bytes: 32,
            sgprs: Some(32),
            vgprs: Some(64),
            agprs: Some(0),
        });
        let symbol = Arc::new(Symbol { name: name.into(), details });
        self.kernels.push(Arc::clone(&symbol));
        self.kernel_ids.insert(name.into(), id);
        (id, symbol)
    }
}
