//! The data that rocscope adds to AMD's schema: metadata tags, and JSON under the key `rocscope` of `extdata` columns.
//!
//! The field names of these structs are stored in databases, so they never change.

use std::borrow::Cow;

use rocscope_core::{DispatchId, LabelId, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The version of these extensions. Version 1 has no `VERSION_TAG`, no symbols and no numbers of functions or labels.
pub(super) const VERSION: u32 = 2;

pub(super) const VERSION_TAG: &str = "rocscope_version";
pub(super) const HEADER_TAG: &str = "rocscope_header";
pub(super) const TIME_TAG: &str = "rocscope_time";
pub(super) const ENDING_TAG: &str = "rocscope_ending";
/// Each symbol has a row with this tag, whose value is `[key, symbol]`.
pub(super) const SYMBOL_TAG: &str = "rocscope_symbol";
pub(super) const BLOB_TAG: &str = "rocscope_blob";

/// An `extdata` value. AMD's readers ignore the key `rocscope`.
#[derive(Serialize, Deserialize)]
pub(super) struct Extdata<'a, T> {
    /// AMD's readers require this key in the event of a region or a sample, if that event has any key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) message: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) rocscope: Option<T>,
}

pub(super) const EMPTY_EXTDATA: Extdata<'_, ()> = Extdata { message: None, rocscope: None };

impl<T: Default + PartialEq> Extdata<'_, T> {
    /// Wraps `extension`, which is omitted if it has its default value.
    pub(super) fn from_extension(extension: T) -> Self {
        Self { message: None, rocscope: if is_default(&extension) { None } else { Some(extension) } }
    }
}

/// Returns the extension in `extdata`, the default if there is none, or `None` if the JSON is invalid.
pub(super) fn parse_extension<T: DeserializeOwned + Default>(extdata: &str) -> Option<T> {
    if extdata.len() <= "{}".len() {
        return Some(T::default());
    }
    Some(serde_json::from_str::<Extdata<'_, T>>(extdata).ok()?.rocscope.unwrap_or_default())
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The extension of a call's region or sample.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CallExtension {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) result: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) operation: u32,
    /// Whether the call's `arg` rows repeat an `Arguments` record that has its own sample.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) has_separate_arguments: bool,
}

/// The extension of a range's region or sample.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct RangeExtension {
    pub(super) label: LabelId,
}

/// The extension of a `kernel_dispatch` row.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct DispatchExtension {
    /// The record's sort key, if its event id was allocated earlier, for its counters.
    pub(super) order: Option<u64>,
}

/// The extension of a counter's `pmc_event` row.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct CounterExtension {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) instance: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) doubts: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) user_data: u64,
    /// The start and the end, unless they are those of the event's dispatch.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) span: Option<(Timestamp, Timestamp)>,
    /// The dispatch, if it had not been written before the counter.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) dispatch: Option<DispatchId>,
    /// The record's sort key, unless that is its event id.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) order: Option<u64>,
}
