//! The names and details of the ids in records.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use crate::SymbolKey;

/// The name and the details of a function, label, kernel or counter.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Symbol {
    /// The display name. A kernel's is demangled.
    pub name: String,
    /// The details of its type of symbol.
    pub details: Details,
}

/// The details of a [`Symbol`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Details {
    /// A function of the runtime.
    Function {
        /// The C type and the name of each parameter.
        parameters: Vec<(String, String)>,
    },
    /// A range's text. It has no details.
    Label,
    /// A kernel.
    Kernel(KernelDetails),
    /// A counter or a metric.
    Counter {
        /// The description in its definition.
        description: String,
        /// The hardware block, for a hardware counter.
        block: Option<String>,
        /// The formula, for a derived metric.
        expression: Option<String>,
    },
}

/// A kernel's properties, from its code object.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct KernelDetails {
    /// The symbol in the code object.
    pub mangled: String,
    /// The address of its descriptor.
    pub object: u64,
    /// The size of its arguments.
    pub kernarg_bytes: u32,
    /// Its scalar register count, if the backend knows it.
    pub sgprs: Option<u32>,
    /// Its vector register count.
    pub vgprs: Option<u32>,
    /// Its accumulation register count.
    pub agprs: Option<u32>,
}

/// The symbols of one recording.
pub type Symbols = BTreeMap<SymbolKey, Symbol>;
