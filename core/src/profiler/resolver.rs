//! Resolves the ids in records to symbols, with no reference to the profiler.

use alloc::sync::Arc;
use core::fmt;

use hashbrown::HashSet;
use spin::Once;

use crate::counters::CounterConfig;
use crate::sync::Monitor;
use crate::tracing::SymbolTable;
use crate::{Record, Symbol, SymbolKey, Symbols};

/// Resolves the functions, labels, kernels and counters of the records that its profiler has made. It comes from
/// [`Profiler::get_symbol_resolver`](crate::Profiler::get_symbol_resolver).
///
/// It shares only the symbols with the profiler. So a callback can own one without a reference cycle, and it still
/// answers during and after the profiler's drop.
///
/// ```
/// use rocscope_backend_mock::{Kernel, Mock};
/// use rocscope_core::{Buffer, Kinds, Profiler};
///
/// let profiler = Profiler::new(Mock::new());
/// let mut resolver = profiler.get_symbol_resolver();
/// let (sender, receiver) = std::sync::mpsc::channel();
/// let buffer = Buffer::builder().callback(move |batch| {
///     for symbol in resolver.resolve_new_symbols(&batch).into_values() {
///         sender.send(symbol.name).unwrap();
///     }
/// });
/// profiler.context().trace(Kinds::DISPATCH, &buffer.build(1024)?).start()?;
/// profiler.backend().dispatch(&Kernel::new("gemm"))?;
/// drop(profiler);
/// assert_eq!(receiver.try_recv()?, "gemm");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct SymbolResolver {
    tables: Arc<Tables>,
    /// The keys that `resolve_new_symbols` has returned.
    returned_keys: HashSet<SymbolKey>,
}

struct Tables {
    /// Set when the profiler attaches its tracer.
    traced: Once<Arc<SymbolTable>>,
    counters: Monitor<Symbols>,
}

impl SymbolResolver {
    pub(super) fn new() -> Self {
        let tables = Tables { traced: Once::new(), counters: Monitor::new(Symbols::new()) };
        Self { tables: Arc::new(tables), returned_keys: HashSet::new() }
    }

    pub(super) fn set_traced_symbols(&self, table: &Arc<SymbolTable>) {
        self.tables.traced.call_once(|| Arc::clone(table));
    }

    /// Adds the symbols of the counters of `config`. They replace those of another catalogue that uses the same ids.
    pub(super) fn add_counter_symbols(&self, config: &CounterConfig<'_>) {
        let mut symbols = self.tables.counters.lock();
        for (key, symbol) in config.get_symbols() {
            if symbols.get(key).is_none_or(|known_symbol| known_symbol.name != symbol.name) {
                symbols.insert(*key, symbol.clone());
            }
        }
    }

    /// Returns the symbol for a record's [key](Record::symbol_key).
    pub fn get_symbol(&self, key: SymbolKey) -> Option<Symbol> {
        let traced_symbol = self.tables.traced.get().and_then(|table| table.get_symbol(key));
        traced_symbol.or_else(|| self.tables.counters.lock().get(&key).cloned())
    }

    /// Returns the symbols of `records` that this handle has not returned before. A clone starts with a copy of that
    /// history.
    pub fn resolve_new_symbols(&mut self, records: &[Record]) -> Symbols {
        let mut symbols = Symbols::new();
        for key in records.iter().filter_map(Record::symbol_key) {
            if !self.returned_keys.contains(&key)
                && let Some(symbol) = self.get_symbol(key)
            {
                self.returned_keys.insert(key);
                symbols.insert(key, symbol);
            }
        }
        symbols
    }
}

impl fmt::Debug for SymbolResolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SymbolResolver").finish_non_exhaustive()
    }
}
