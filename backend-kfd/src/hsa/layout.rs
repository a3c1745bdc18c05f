//! Maps the words of a reading to aqlprofile's output buffer. The mapping is computed once, so that a read is a copy.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use rocscope_core::{Error, ErrorKind, Result};

use super::aqlprofile::Event;

const LAYOUT_MISMATCH: Error =
    Error::new(ErrorKind::IncompatibleRuntime, "aqlprofile's samples do not match the block instances of this GPU");

/// The index ranges of the output buffer that form a reading, in order. Usually there is one.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Layout(pub Vec<Range<usize>>);

impl Layout {
    /// Matches the event of each word of a reading with the library's samples and their indices in the output.
    ///
    /// Both must contain each event equally often. Otherwise values would be assigned to the wrong counters.
    pub(crate) fn new(
        words: impl Iterator<Item = Event>,
        samples: &[(Event, u64)],
        output_word_count: usize,
    ) -> Result<Self> {
        let mut unmatched_indices = BTreeMap::<Event, VecDeque<u64>>::new();
        for &(event, index) in samples {
            unmatched_indices.entry(event).or_default().push_back(index);
        }
        let mut ranges = Vec::<Range<usize>>::new();
        for event in words {
            let index = unmatched_indices.get_mut(&event).and_then(VecDeque::pop_front);
            let index = index.filter(|&index| index < output_word_count as u64).ok_or(LAYOUT_MISMATCH)? as usize;
            match ranges.last_mut() {
                Some(last) if last.end == index => last.end += 1,
                _ => ranges.push(index..index + 1),
            }
        }
        if unmatched_indices.values().all(VecDeque::is_empty) { Ok(Self(ranges)) } else { Err(LAYOUT_MISMATCH) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: Event = Event { block: 6, instance: 0, selector: 4 };
    const B: Event = Event { block: 21, instance: 0, selector: 1 };

    fn compute_ranges(words: &[Event], samples: &[Event], output_word_count: usize) -> Result<Vec<(usize, usize)>> {
        let samples: Vec<_> = samples.iter().copied().zip(0..).collect();
        let Layout(ranges) = Layout::new(words.iter().copied(), &samples, output_word_count)?;
        Ok(ranges.into_iter().map(|range| (range.start, range.end)).collect())
    }

    #[test]
    fn samples_in_reading_order_form_one_range() {
        assert_eq!(compute_ranges(&[A, A, B, A, A, B], &[A, A, B, A, A, B], 7), Ok(vec![(0, 6)]));
    }

    #[test]
    fn reordered_samples_form_several_ranges() {
        assert_eq!(compute_ranges(&[A, A, B], &[B, A, A], 3), Ok(vec![(1, 3), (0, 1)]));
    }

    #[test]
    fn mismatched_sample_count_is_rejected() {
        assert_eq!(compute_ranges(&[A, A, B], &[A, B], 9), Err(LAYOUT_MISMATCH));
        assert_eq!(compute_ranges(&[A, B], &[A, A, B], 9), Err(LAYOUT_MISMATCH));
        assert_eq!(compute_ranges(&[A, B], &[A, B], 1), Err(LAYOUT_MISMATCH));
    }
}
