//! A program's runtime calls, kernel dispatches and ranges.

use core::fmt;

use super::api::Api;
use super::packing::{pack_open_enum, pack_struct};
use super::payload::{Class, Keys, Payload};
use super::schema::{Field, Value, Visitor, VisitorExtension};
use super::symbol_key::SymbolKey;
use crate::{CorrelationId, DispatchId, GpuId, KernelId, LabelId, Pid, QueueId, Tid, Timestamp};

values! {
    /// A thread of the traced program, by the ids that the program itself sees.
    #[derive(PartialOrd, Ord)]
    pub struct Thread {
        /// The process.
        pub pid: Pid,
        /// The thread.
        pub tid: Tid,
    }

    /// The ids that correlate a record with others.
    pub struct Correlation {
        /// The id of a call or range. A dispatch has that of the call that launched it.
        pub id: CorrelationId,
        /// The value that the context's owner attached, which is 0 until they attach one.
        pub external: u64,
    }

    /// A finished call of a runtime function.
    pub struct Call {
        /// The time of entry.
        pub start: Timestamp,
        /// The time of return.
        pub end: Timestamp,
        /// The calling thread.
        pub thread: Thread,
        /// The correlation ids.
        pub correlation: Correlation,
        /// The enclosing call or range.
        pub parent: Option<CorrelationId>,
        /// The table of the function.
        pub api: Api,
        /// The function's number in that table.
        pub operation: u32,
        /// The bits of the return value, if there is one and the backend can read it.
        pub result: Option<u64>,
    }

    /// The arguments of the [`Call`] that follows with the same id.
    pub struct Arguments {
        /// The call.
        pub call: CorrelationId,
        /// The bits of each argument. Only as many as the function has parameters are valid.
        pub values: [u64; 10],
    }

    /// A range or mark that the program annotated, as with roctx.
    pub struct Range {
        /// The start time.
        pub start: Timestamp,
        /// The end time. For a mark it equals `start`.
        pub end: Timestamp,
        /// The thread that started the range.
        pub thread: Thread,
        /// The correlation ids.
        pub correlation: Correlation,
        /// The enclosing call or range.
        pub parent: Option<CorrelationId>,
        /// The id of its text.
        pub label: LabelId,
        /// Whether it is a mark, a nested range or a free range.
        pub style: RangeStyle,
    }

    /// The type of a [`Range`]. Its stored number is also the operation.
    #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
    #[non_exhaustive]
    pub enum RangeStyle {
        /// An instant.
        Mark,
        /// Pushed and popped on one thread.
        Nested,
        /// Started and stopped by id, on any threads.
        Free,
        /// A style that a later release defines, with its stored number.
        Unknown(u8),
    }

    /// The parameters of a kernel's launch, as known at submission.
    pub struct Launch {
        /// The submitting thread.
        pub thread: Thread,
        /// The GPU.
        pub gpu: GpuId,
        /// The queue.
        pub queue: QueueId,
        /// The kernel.
        pub kernel: KernelId,
        /// The grid's size, in work-items.
        pub grid: [u32; 3],
        /// A workgroup's size, in work-items.
        pub workgroup: [u16; 3],
        /// Scratch memory for each work-item.
        pub private_segment_bytes: u32,
        /// LDS for each workgroup.
        pub group_segment_bytes: u32,
    }

    /// A completed kernel dispatch.
    pub struct Dispatch {
        /// The time at which the GPU started the kernel.
        pub start: Timestamp,
        /// The time at which the GPU completed the kernel.
        pub end: Timestamp,
        /// The dispatch's sequence number.
        pub id: DispatchId,
        /// The ids of the call that launched it.
        pub correlation: Correlation,
        /// The kernel, its queue and its geometry.
        pub launch: Launch,
    }
}

pack_struct!(Thread { pid tid });
pack_struct!(Correlation { id external });
pack_open_enum!(RangeStyle { 0 Mark, 1 Nested, 2 Free });
pack_struct!(Launch { thread gpu queue kernel grid workgroup private_segment_bytes group_segment_bytes });
pack_struct!(Call { start end thread correlation api operation parent result });
pack_struct!(Arguments { call values });
pack_struct!(Range { start end thread correlation label style parent });
pack_struct!(Dispatch { start end id correlation launch });

impl Correlation {
    #[inline]
    pub(super) fn visit_ids(self, visitor: &mut impl Visitor) {
        visitor.visit_unsigned(Field::Correlation, self.id.0);
        visitor.visit_unsigned(Field::External, self.external);
    }
}

/// Visits the thread, and the name and the number of the function, label or kernel.
#[inline]
fn visit_identity(thread: Thread, symbol: SymbolKey, id: u32, visitor: &mut impl Visitor) {
    visitor.visit_unsigned(Field::Tid, thread.tid.0);
    visitor.visit_field(Field::Name, Value::Symbol(symbol));
    visitor.visit_unsigned(Field::Id, id);
}

impl Payload for Call {
    const CLASS: Class = Class::Span;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] =
        &[Field::Tid, Field::Name, Field::Id, Field::Correlation, Field::External, Field::Parent, Field::Result];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.start), Some(&mut self.end)]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let symbol = SymbolKey::Function(self.api, self.operation);
        Keys { pid: Some(self.thread.pid), gpu: None, operation: Some(self.operation), symbol: Some(symbol) }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visit_identity(self.thread, SymbolKey::Function(self.api, self.operation), self.operation, visitor);
        self.correlation.visit_ids(visitor);
        visitor.visit_optional(Field::Parent, self.parent.map(|id| id.0));
        visitor.visit_optional(Field::Result, self.result);
    }
}

impl Payload for Arguments {
    const CLASS: Class = Class::Instant;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] = &[Field::Correlation, Field::Arguments];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [None, None]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        Keys { pid: None, gpu: None, operation: None, symbol: None }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visitor.visit_unsigned(Field::Correlation, self.call.0);
        let values = fmt::from_fn(|f| {
            for (index, value) in self.values.iter().enumerate() {
                write!(f, "{}{value:#x}", if index == 0 { "" } else { " " })?;
            }
            Ok(())
        });
        visitor.visit_formatted_keyword(Field::Arguments, values);
    }
}

impl Payload for Range {
    const CLASS: Class = Class::Span;
    const OPERATION_NAMES: &[&str] = &["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"];
    const DETAILS: &[Field] = &[Field::Tid, Field::Name, Field::Id, Field::Correlation, Field::External, Field::Parent];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.start), Some(&mut self.end)]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let operation = self.style.get_code().into();
        Keys {
            pid: Some(self.thread.pid),
            gpu: None,
            operation: Some(operation),
            symbol: Some(SymbolKey::Label(self.label)),
        }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        visit_identity(self.thread, SymbolKey::Label(self.label), self.label.0, visitor);
        self.correlation.visit_ids(visitor);
        visitor.visit_optional(Field::Parent, self.parent.map(|id| id.0));
    }
}

impl Payload for Dispatch {
    const CLASS: Class = Class::Span;
    const OPERATION_NAMES: &[&str] = &[];
    const DETAILS: &[Field] = &[
        Field::Tid,
        Field::Name,
        Field::Id,
        Field::Correlation,
        Field::External,
        Field::Dispatch,
        Field::Queue,
        Field::GridX,
        Field::GridY,
        Field::GridZ,
        Field::WorkgroupX,
        Field::WorkgroupY,
        Field::WorkgroupZ,
        Field::PrivateSegment,
        Field::GroupSegment,
    ];

    #[inline]
    fn get_timestamps_mut(&mut self) -> [Option<&mut Timestamp>; 2] {
        [Some(&mut self.start), Some(&mut self.end)]
    }

    #[inline]
    fn get_keys(&self) -> Keys {
        let Launch { thread, gpu, kernel, .. } = self.launch;
        Keys { pid: Some(thread.pid), gpu: Some(gpu), operation: None, symbol: Some(SymbolKey::Kernel(kernel)) }
    }

    #[inline]
    fn visit_details(&self, visitor: &mut impl Visitor) {
        let launch = &self.launch;
        visit_identity(launch.thread, SymbolKey::Kernel(launch.kernel), launch.kernel.0, visitor);
        self.correlation.visit_ids(visitor);
        visitor.visit_unsigned(Field::Dispatch, self.id.0);
        visitor.visit_unsigned(Field::Queue, launch.queue.0);
        for (field, size) in [Field::GridX, Field::GridY, Field::GridZ].into_iter().zip(launch.grid) {
            visitor.visit_unsigned(field, size);
        }
        for (field, size) in [Field::WorkgroupX, Field::WorkgroupY, Field::WorkgroupZ].into_iter().zip(launch.workgroup)
        {
            visitor.visit_unsigned(field, size);
        }
        visitor.visit_unsigned(Field::PrivateSegment, launch.private_segment_bytes);
        visitor.visit_unsigned(Field::GroupSegment, launch.group_segment_bytes);
    }
}
