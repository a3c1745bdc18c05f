//! The filter that selects a context's records by GPU, process and operation.

use crate::list::InlineList;
use crate::{Error, ErrorKind, GpuId, Kind, Kinds, Pid, Record, Result};

/// Maximum number of GPUs, pids or operations in a filter with no allocator. With one, the lists are on the heap.
const INLINE_CAPACITY: usize = if cfg!(feature = "alloc") { 0 } else { 32 };

/// A sorted list of allowed values. Every value is allowed until the first call of `add_values`.
#[derive(Debug, Clone)]
pub(crate) struct AllowList<T>(Option<InlineList<T, INLINE_CAPACITY>>);

impl<T: Ord + Copy> AllowList<T> {
    pub(crate) fn add_values(&mut self, values: impl IntoIterator<Item = T>) -> Result<()> {
        let list = self.0.get_or_insert_default();
        for value in values {
            if list.push(value).is_err() {
                let message = "the filter is full; with no allocator, it holds 32 GPUs, 32 pids and 32 operations";
                return Err(Error::new(ErrorKind::OutOfResources, message));
            }
        }
        list.sort_unstable();
        Ok(())
    }

    #[inline]
    pub(crate) fn is_allowed(&self, value: T) -> bool {
        self.0.as_ref().is_none_or(|list| list.binary_search(&value).is_ok())
    }

    pub(crate) fn as_slice(&self) -> &[T] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl<T> Default for AllowList<T> {
    fn default() -> Self {
        Self(None)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Filter {
    pub(crate) gpus: AllowList<GpuId>,
    pub(crate) pids: AllowList<Pid>,
    /// The kinds that `operations` applies to.
    restricted_kinds: Kinds,
    operations: AllowList<(Kind, u32)>,
}

impl Filter {
    pub(crate) fn allow_operations(&mut self, kind: Kind, operations: impl IntoIterator<Item = u32>) -> Result<()> {
        self.restricted_kinds |= kind.into();
        self.operations.add_values(operations.into_iter().map(|operation| (kind, operation)))
    }

    pub(crate) fn get_operations(&self) -> &[(Kind, u32)] {
        self.operations.as_slice()
    }

    pub(crate) fn accepts_all(&self) -> bool {
        self.gpus.0.is_none() && self.pids.0.is_none() && self.restricted_kinds.is_empty()
    }

    #[inline]
    pub(crate) fn accepts_operation(&self, kind: Kind, operation: Option<u32>) -> bool {
        !self.restricted_kinds.has(kind)
            || operation.is_some_and(|operation| self.operations.is_allowed((kind, operation)))
    }

    /// A record with no GPU passes the GPU filter, and one with no pid passes the pid filter.
    pub(crate) fn accepts_record(&self, record: &Record) -> bool {
        // The pid of a `Dropped` record is the subscriber's, and the lost events may be of any process.
        let ignores_pid = self.pids.0.is_none() || matches!(record, Record::Dropped(_));
        (self.restricted_kinds.is_empty() || self.accepts_operation(record.kind(), record.operation()))
            && (self.gpus.0.is_none() || record.gpu().is_none_or(|gpu| self.gpus.is_allowed(gpu)))
            && (ignores_pid || record.pid().is_none_or(|pid| self.pids.is_allowed(pid)))
    }
}
