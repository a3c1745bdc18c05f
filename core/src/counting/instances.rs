//! The sum over a counter's instances.

use crate::record::CounterValue;

impl CounterValue {
    /// Whether `other` is an instance of the same counter, on the same GPU, in the same sample or dispatch.
    #[inline]
    pub fn is_same_measurement(&self, other: &Self) -> bool {
        (self.counter, self.gpu, self.dispatch, self.end) == (other.counter, other.gpu, other.dispatch, other.end)
    }

    /// Adds the value and the doubts of `other`, which is another instance of
    /// [the same measurement](Self::is_same_measurement).
    ///
    /// ```
    /// use rocscope_core::record::{CounterValue, Doubts};
    ///
    /// let mut total = CounterValue { value: 3.0, ..CounterValue::default() };
    /// let other = CounterValue { instance: 1, value: 4.0, doubts: Doubts::CLAMPED, ..total };
    /// assert!(total.is_same_measurement(&other));
    /// total.add_instance(&other);
    /// assert_eq!((total.value, total.doubts), (7.0, Doubts::CLAMPED));
    /// ```
    #[inline]
    pub fn add_instance(&mut self, other: &Self) {
        self.value += other.value;
        self.doubts |= other.doubts;
    }
}
