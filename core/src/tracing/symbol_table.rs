//! The symbols of the functions, labels and kernels that a tracer has recorded.

use alloc::sync::Arc;

use super::arguments::{CallSite, Function};
use super::labels::LabelTable;
use super::once_map::OnceMap;
use crate::record::Api;
use crate::sync::Monitor;
use crate::{Details, KernelId, LabelId, Symbol, SymbolKey};

/// Holds only data, so a callback that owns it forms no reference cycle. A symbol is added before its first record.
pub(crate) struct SymbolTable {
    /// The root has a slot for each function of HSA and HIP, so that a traced call allocates nothing.
    functions: OnceMap<Function, 2048>,
    kernels: OnceMap<Arc<Symbol>, 1024>,
    labels: Monitor<LabelTable>,
}

impl Default for SymbolTable {
    fn default() -> Self {
        Self { functions: OnceMap::default(), kernels: OnceMap::default(), labels: Monitor::new(LabelTable::default()) }
    }
}

impl SymbolTable {
    #[inline(always)]
    pub(super) fn add_function(&self, site: &CallSite<'_>) {
        self.functions.insert_with(get_function_key(site.api, site.operation), move || site.function);
    }

    #[inline]
    pub(super) fn add_kernel(&self, id: KernelId, kernel: &Arc<Symbol>) {
        self.kernels.insert_with(id.0.into(), move || Arc::clone(kernel));
    }

    pub(super) fn intern_label(&self, text: &str) -> (LabelId, Arc<str>) {
        self.labels.lock().intern_label(text)
    }

    pub(crate) fn get_symbol(&self, key: SymbolKey) -> Option<Symbol> {
        match key {
            // Unknown APIs share one kind, so their keys are ambiguous.
            SymbolKey::Function(Api::Unknown(_), _) => None,
            SymbolKey::Function(api, operation) => {
                self.functions.get_value(get_function_key(api, operation)).copied().map(Symbol::from)
            }
            SymbolKey::Kernel(id) => Some(Symbol::clone(self.kernels.get_value(id.0.into())?)),
            SymbolKey::Label(id) => {
                let text = self.labels.lock().get_text(id)?;
                Some(Symbol { name: (*text).into(), details: Details::Label })
            }
            _ => None,
        }
    }
}

/// The high bits make the key unique. The low bits give each API its own 680 slots of the map's root.
#[inline(always)]
fn get_function_key(api: Api, operation: u32) -> u64 {
    api.kind() as u64 * ((1 << 40) + 680) + u64::from(operation)
}
