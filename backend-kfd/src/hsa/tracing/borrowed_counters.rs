//! Tracks the counters that use the program's runtime. They must release it before it shuts down.

use std::mem;
use std::sync::{Arc, Mutex, Weak};

use super::hooks::get_hooks;
use super::table;
use crate::hsa::counters::Counters;
use crate::sync::lock;

static BORROWERS: Mutex<Vec<Weak<Counters>>> = Mutex::new(Vec::new());

/// Creates the counters of a new backend. In a tool they use the program's runtime, whose `hsa_init` may be running.
pub(crate) fn create_counters() -> Arc<Counters> {
    let counters = Arc::<Counters>::default();
    let is_hooked = get_hooks().is_some_and(|hooks| lock(&hooks.status).is_ok());
    // SAFETY: these are the runtime's own functions, and `on_unload` detaches what is in the list.
    if is_hooked && unsafe { counters.attach_runtime(table::find_original) }.is_ok() {
        let mut borrowers = lock(&BORROWERS);
        borrowers.retain(|counters| counters.strong_count() > 0);
        borrowers.push(Arc::downgrade(&counters));
    }
    counters
}

pub(super) fn detach_all_counters() {
    let borrowers = mem::take(&mut *lock(&BORROWERS));
    for counters in borrowers.iter().filter_map(Weak::upgrade) {
        counters.detach_runtime();
    }
}
