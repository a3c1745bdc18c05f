//! What the differential test and the tests of the dispatch path share.

use rocscope_core::record::LossCause;

use crate::capture::Capture;

/// A counter with one instance on a gfx90a.
pub(crate) const COUNTER: &str = "GRBM_GUI_ACTIVE";
/// What the device adds to [`COUNTER`] for each wave of 64 work items.
pub(crate) const COUNTER_STEP: u64 = 3;

/// The sum of the counts in the loss records of one variant, such as `LossCause::UnfinishedKernels`.
pub(crate) fn sum_losses(capture: &Capture, variant: fn(u64) -> LossCause) -> u64 {
    let mut total = 0;
    for cause in capture.get_loss_causes() {
        if let LossCause::UnfinishedKernels(count)
        | LossCause::InvalidTimestamps(count)
        | LossCause::UncountedCollectives(count)
        | LossCause::OverlappedCounters(count) = cause
            && variant(count) == cause
        {
            total += count;
        }
    }
    total
}
