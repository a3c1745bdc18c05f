//! The interned labels of users' ranges.

use alloc::sync::Arc;
use alloc::vec::Vec;

use hashbrown::HashMap;

use crate::LabelId;

/// Memory limit, for a program that formats a counter into each label.
const MAX_BYTES: usize = 256 << 20;
/// The tables' memory for each label, in addition to its text.
const OVERHEAD_BYTES: usize = 96;
const OVERFLOW_LABEL: &str = "(label not kept: over 256 MiB of distinct labels)";

#[derive(Default)]
pub(super) struct LabelTable {
    ids: HashMap<Arc<str>, LabelId>,
    texts: Vec<Arc<str>>,
    byte_count: usize,
}

impl LabelTable {
    pub(super) fn intern_label(&mut self, text: &str) -> (LabelId, Arc<str>) {
        if let Some((text, &id)) = self.ids.get_key_value(text) {
            return (id, Arc::clone(text));
        }
        if self.byte_count + text.len() > MAX_BYTES && text != OVERFLOW_LABEL {
            return self.intern_label(OVERFLOW_LABEL);
        }
        self.byte_count += text.len() + OVERHEAD_BYTES;
        let id = LabelId(self.texts.len() as u32);
        let text = Arc::<str>::from(text);
        self.ids.insert(Arc::clone(&text), id);
        self.texts.push(Arc::clone(&text));
        (id, text)
    }

    pub(super) fn get_text(&self, id: LabelId) -> Option<Arc<str>> {
        self.texts.get(id.0 as usize).cloned()
    }
}
