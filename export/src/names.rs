//! The header, symbols and arguments that a writer needs to name the records of the current recording.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use rocscope_core::record::{Arguments, Call};
use rocscope_core::{CorrelationId, Details, KernelDetails, KernelId, Record, Symbol, SymbolKey, Symbols};

use crate::recent::RecentMap;
use crate::{Header, Item};

/// The parameter names of a function whose symbol is missing.
const POSITIONAL_NAMES: [&str; 10] = ["arg0", "arg1", "arg2", "arg3", "arg4", "arg5", "arg6", "arg7", "arg8", "arg9"];

#[derive(Debug, Default)]
pub(crate) struct Names {
    pub(crate) header: Header,
    symbols: Symbols,
    arguments: RecentMap<CorrelationId, StoredArguments>,
    /// The number of `Arguments` records that left `arguments` before their call arrived.
    unjoined_count: u64,
    /// A reusable buffer for formatting a call's arguments.
    pub(crate) scratch: RefCell<String>,
}

#[derive(Debug)]
struct StoredArguments {
    arguments: Arguments,
    /// Whether the call has been written with them.
    is_joined: Cell<bool>,
}

/// One argument of a call.
pub(crate) struct Argument<'a> {
    #[cfg_attr(not(feature = "rocpd"), allow(dead_code))]
    pub(crate) c_type: &'a str,
    pub(crate) name: &'a str,
    pub(crate) bits: u64,
}

impl Names {
    /// Stores the header or the symbols of `item`, and returns its records.
    pub(crate) fn read_item<'a>(&mut self, item: Item<'a>) -> &'a [Record] {
        match item {
            Item::Begin(header) => *self = Self { header: header.clone(), ..Self::default() },
            Item::Symbols(symbols) => self.symbols.extend(symbols.clone()),
            Item::Records(records) => return records,
            _ => {}
        }
        &[]
    }

    /// Stores `arguments` for the call that follows.
    pub(crate) fn store_arguments(&mut self, arguments: &Arguments) {
        let replaced = self
            .arguments
            .insert(arguments.call, StoredArguments { arguments: *arguments, is_joined: Cell::new(false) });
        if let Some(removed) = replaced.or_else(|| Some(self.arguments.pop_excess()?.1))
            && !removed.is_joined.get()
        {
            self.unjoined_count += 1;
        }
    }

    /// If `item` ends the recording, returns the loss record for the arguments that were not written with a call.
    #[cfg(any(feature = "csv", feature = "jsonl", feature = "perfetto"))]
    pub(crate) fn take_loss(&mut self, item: Item<'_>) -> Option<Record> {
        use rocscope_core::record::{Loss, LossCause, Origin};

        let Item::End(_) = item else { return None };
        let mut count = std::mem::take(&mut self.unjoined_count);
        while let Some((_, stored)) = self.arguments.pop_oldest() {
            count += u64::from(!stored.is_joined.get());
        }
        if count == 0 {
            None
        } else {
            Some(Loss { origin: Origin::default(), cause: LossCause::UnjoinedRecords(count) }.into())
        }
    }

    #[cfg(feature = "rocpd")]
    pub(crate) fn get_symbols(&self) -> &Symbols {
        &self.symbols
    }

    pub(crate) fn get_symbol(&self, key: SymbolKey) -> Option<&Symbol> {
        self.symbols.get(&key)
    }

    /// Returns the symbol's name, or a name made from its id if the recording has no such symbol.
    pub(crate) fn get_name(&self, key: SymbolKey) -> Cow<'_, str> {
        match self.get_symbol(key) {
            Some(symbol) => symbol.name.as_str().into(),
            None => key.to_string().into(),
        }
    }

    #[cfg_attr(not(any(feature = "rocpd", feature = "csv")), allow(dead_code))]
    pub(crate) fn get_kernel_details(&self, id: KernelId) -> Option<&KernelDetails> {
        if let Details::Kernel(details) = &self.get_symbol(SymbolKey::Kernel(id))?.details {
            Some(details)
        } else {
            None
        }
    }

    /// Returns the arguments of `call`, if they were recorded. There is at least one.
    ///
    /// If the function's parameters are unknown, they are the values up to the last nonzero one, with positional names.
    pub(crate) fn get_arguments(&self, call: &Call) -> Option<impl Iterator<Item = Argument<'_>>> {
        let stored = self.arguments.get(call.correlation.id)?;
        stored.is_joined.set(true);
        let values = &stored.arguments.values;
        let parameters = match self.get_symbol(SymbolKey::Function(call.api, call.operation)) {
            Some(Symbol { details: Details::Function { parameters }, .. }) => &parameters[..],
            _ => &[],
        };
        let count = match parameters.len() {
            0 => values.iter().rposition(|&bits| bits != 0).unwrap_or(0) + 1,
            parameter_count => parameter_count.min(values.len()),
        };
        Some((0..count).map(move |index| match parameters.get(index) {
            Some((c_type, name)) => Argument { c_type, name, bits: values[index] },
            None => Argument { c_type: "uint64_t", name: POSITIONAL_NAMES[index], bits: values[index] },
        }))
    }
}
