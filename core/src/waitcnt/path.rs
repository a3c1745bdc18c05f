//! Resolves which operations each wait retires along one wave's execution path. Timestamps are not used.

use alloc::vec::Vec;

use super::counter::Queues;
use super::program::Program;
use super::step::Step;

/// Consecutive lines that a wave executed in sequence. A list of ranges is a lossless run-length encoding of a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct LineRange {
    first_line: u32,
    length: u32,
}

impl LineRange {
    /// Replaces the contents of `path` with the encoding of `steps`.
    pub(super) fn encode_path(steps: &[Step], path: &mut Vec<Self>) {
        path.clear();
        let mut rest = &steps[..steps.len().min(u32::MAX as usize)];
        while let Some(&Step { line: first_line, .. }) = rest.first() {
            let is_consecutive = |(step, offset): (&Step, u32)| step.line == first_line.wrapping_add(offset);
            // Steps are compared in chunks of 8, because loop overhead would otherwise be half of the instructions.
            let mut length = 0;
            for chunk in rest.as_chunks::<8>().0 {
                if !chunk.iter().zip(length..).all(is_consecutive) {
                    break;
                }
                length += 8;
            }
            length +=
                rest[length as usize..].iter().zip(length..).take_while(|&step| is_consecutive(step)).count() as u32;
            // A range must not wrap around to line 0.
            let length = length.min((u32::MAX - first_line).max(1));
            path.push(Self { first_line, length });
            rest = &rest[length as usize..];
        }
    }
}

/// A line that the resolver must process: one that has a [`QueueAction`], or that has no instruction.
struct TrackedLine {
    line: u32,
    /// The index in `DependencyResolver::actions`.
    action_index: u32,
    /// Selects the code path. A value below [`SIMPLE_WAIT_TAG`] is a queue index: the line only adds an operation to
    /// that queue, as most operations do.
    tag: u8,
    /// The only threshold of a [`SIMPLE_WAIT_TAG`].
    threshold: QueueThreshold,
}

/// The tag of a wait with a threshold on exactly one queue, which is the common case.
const SIMPLE_WAIT_TAG: u8 = Queues::COUNT as u8;
const WAIT_TAG: u8 = SIMPLE_WAIT_TAG + 1;
/// The tag of an instruction that adds an operation to several queues, or that drains a queue.
const COMPOUND_TAG: u8 = WAIT_TAG + 1;
const UNKNOWN_LINE_TAG: u8 = WAIT_TAG + 2;

/// The effect on the queues of an operation, a wait, or an instruction that drains a queue.
struct QueueAction {
    entry: usize,
    enqueues: Queues,
    drains: Queues,
    is_wait: bool,
    thresholds: Vec<QueueThreshold>,
}

/// A wait's limit on the number of outstanding operations in one queue.
#[derive(Clone, Copy, Default)]
struct QueueThreshold {
    queue: u8,
    max_outstanding: u8,
}

/// One execution of a [`QueueAction`].
#[derive(Clone, Copy)]
pub(super) struct ExecutedAction {
    pub(super) step_index: u32,
    pub(super) action_index: u32,
}

/// The operations of one queue that one execution of a wait retired.
#[derive(Clone, Copy)]
pub(super) struct RetiredRange {
    pub(super) wait: ExecutedAction,
    start: u32,
    end: u32,
    queue: u32,
}

impl RetiredRange {
    pub(super) fn is_in(&self, queues: Queues) -> bool {
        queues.contains(Queues::from_index(self.queue as usize))
    }
}

#[derive(Default)]
struct Queue {
    /// Every operation that was enqueued, in issue order.
    operations: Vec<ExecutedAction>,
    /// The index in `operations` of the oldest outstanding operation.
    head: u32,
}

/// The dependencies along one execution path.
#[derive(Default)]
pub(super) struct PathDependencies {
    queues: [Queue; Queues::COUNT],
    retired_ranges: Vec<RetiredRange>,
    /// The wait executions that retired no operation.
    pub(super) empty_waits: Vec<ExecutedAction>,
    /// The indices of the steps whose line has no instruction.
    pub(super) unknown_steps: Vec<u32>,
}

impl PathDependencies {
    /// Returns the retired ranges, grouped by wait execution.
    pub(super) fn iter_waits(&self) -> impl Iterator<Item = &[RetiredRange]> {
        self.retired_ranges.chunk_by(|a, b| a.wait.step_index == b.wait.step_index)
    }

    pub(super) fn get_operations(&self, range: &RetiredRange) -> &[ExecutedAction] {
        &self.queues[range.queue as usize].operations[range.start as usize..range.end as usize]
    }

    #[inline(always)]
    fn apply_wait(&mut self, wait: ExecutedAction, thresholds: &[QueueThreshold]) {
        let mut has_retired = false;
        for &QueueThreshold { queue, max_outstanding } in thresholds {
            let queue = u32::from(queue);
            let max_outstanding = u32::from(max_outstanding);
            let Queue { operations, head } = &mut self.queues[queue as usize];
            if operations.len() > *head as usize + max_outstanding as usize {
                let end = operations.len() as u32 - max_outstanding;
                self.retired_ranges.push(RetiredRange { wait, start: core::mem::replace(head, end), end, queue });
                has_retired = true;
            }
        }
        if !has_retired {
            self.empty_waits.push(wait);
        }
    }
}

pub(super) struct DependencyResolver {
    tracked_lines: Vec<TrackedLine>,
    /// For each line number, and for the number after the last, the count of `tracked_lines` before it.
    tracked_line_offsets: Vec<u32>,
    actions: Vec<QueueAction>,
    used_queues: Queues,
    /// Whether any operation is in more than one queue, so that one wait can retire it twice.
    pub(super) has_multi_queue_operations: bool,
}

impl DependencyResolver {
    pub(super) fn new(program: &Program) -> Self {
        let used_queues = program.collect_queues();
        let mut tracked_lines = Vec::new();
        let mut tracked_line_offsets = Vec::new();
        let mut actions = Vec::new();
        for (entry, instruction) in program.iter_instructions() {
            let line = program.entries[entry].number;
            for missing_line in tracked_line_offsets.len() as u32..line {
                tracked_line_offsets.push(tracked_lines.len() as u32);
                tracked_lines.push(TrackedLine {
                    line: missing_line,
                    action_index: 0,
                    tag: UNKNOWN_LINE_TAG,
                    threshold: QueueThreshold::default(),
                });
            }
            tracked_line_offsets.push(tracked_lines.len() as u32);
            let enqueues = instruction.queues;
            let drains = instruction.drains;
            if (enqueues | drains).is_empty() && instruction.wait.is_none() {
                continue;
            }
            let mut thresholds = Vec::new();
            for &(counter, count) in instruction.waits().unwrap_or_default() {
                for queue in (counter.get_queues() & used_queues).iter_indices() {
                    if let Some(max_outstanding) = Queues::from_index(queue).get_max_outstanding(count) {
                        thresholds.push(QueueThreshold { queue: queue as u8, max_outstanding });
                    }
                }
            }
            let tag = match instruction.wait {
                Some(_) if drains.is_empty() && thresholds.len() == 1 => SIMPLE_WAIT_TAG,
                Some(_) if drains.is_empty() => WAIT_TAG,
                None if enqueues.bits().is_power_of_two() && drains.is_empty() => enqueues.bits().ilog2() as u8,
                _ => COMPOUND_TAG,
            };
            tracked_lines.push(TrackedLine {
                line,
                action_index: actions.len() as u32,
                tag,
                threshold: thresholds.first().copied().unwrap_or_default(),
            });
            actions.push(QueueAction { entry, enqueues, drains, is_wait: instruction.wait.is_some(), thresholds });
        }
        tracked_line_offsets.push(tracked_lines.len() as u32);
        let has_multi_queue_operations = actions.iter().any(|action| action.enqueues.iter_indices().nth(1).is_some());
        Self { tracked_lines, tracked_line_offsets, actions, used_queues, has_multi_queue_operations }
    }

    /// Returns the program's entry index for each action.
    pub(super) fn iter_entries(&self) -> impl ExactSizeIterator<Item = usize> {
        self.actions.iter().map(|action| action.entry)
    }

    pub(super) fn get_entry(&self, action: u32) -> usize {
        self.actions[action as usize].entry
    }

    /// Replaces the contents of `dependencies` with the dependencies along `path`.
    #[inline(never)]
    pub(super) fn resolve(&self, path: &[LineRange], dependencies: &mut PathDependencies) {
        // Reserving capacity for a third of the steps, a typical share, avoids most reallocations.
        let capacity = path.iter().map(|range| range.length as usize).sum::<usize>() / 3;
        for index in self.used_queues.iter_indices() {
            let queue = &mut dependencies.queues[index];
            queue.head = 0;
            queue.operations.clear();
            queue.operations.reserve(capacity);
        }
        dependencies.retired_ranges.clear();
        dependencies.retired_ranges.reserve(capacity);
        dependencies.empty_waits.clear();
        dependencies.unknown_steps.clear();

        let line_count = self.tracked_line_offsets.len() as u32 - 1;
        let count_lines_before = |line: u32| self.tracked_line_offsets[line.min(line_count) as usize] as usize;
        let mut first_step = 0_u32;
        for &LineRange { first_line, length } in path {
            let offset = first_step.wrapping_sub(first_line);
            let start = count_lines_before(first_line);
            let end = count_lines_before(first_line.saturating_add(length));
            for tracked_line in &self.tracked_lines[start..end] {
                let executed = ExecutedAction {
                    step_index: tracked_line.line.wrapping_add(offset),
                    action_index: tracked_line.action_index,
                };
                match dependencies.queues.get_mut(usize::from(tracked_line.tag)) {
                    Some(queue) => queue.operations.push(executed),
                    None if tracked_line.tag == SIMPLE_WAIT_TAG => {
                        dependencies.apply_wait(executed, &[tracked_line.threshold])
                    }
                    None if tracked_line.tag == WAIT_TAG => {
                        dependencies.apply_wait(executed, &self.actions[tracked_line.action_index as usize].thresholds)
                    }
                    None if tracked_line.tag == COMPOUND_TAG => self.apply_compound_action(executed, dependencies),
                    None => dependencies.unknown_steps.push(executed.step_index),
                }
            }
            let lines_in_program = line_count.saturating_sub(first_line);
            if lines_in_program < length {
                dependencies.unknown_steps.extend(first_step + lines_in_program..first_step + length);
            }
            first_step += length;
        }
    }

    #[inline(never)]
    fn apply_compound_action(&self, executed: ExecutedAction, dependencies: &mut PathDependencies) {
        let action = &self.actions[executed.action_index as usize];
        if action.is_wait {
            dependencies.apply_wait(executed, &action.thresholds);
        }
        for index in action.drains.iter_indices() {
            dependencies.queues[index].head = dependencies.queues[index].operations.len() as u32;
        }
        for index in action.enqueues.iter_indices() {
            dependencies.queues[index].operations.push(executed);
        }
    }
}
