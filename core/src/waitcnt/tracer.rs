//! Replays recorded waves against a program.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::fmt;

use super::accumulator::StallAccumulator;
use super::attribution::StallAttribution;
use super::counter::Counter;
use super::instruction::ControlKind;
use super::path::{DependencyResolver, LineRange, PathDependencies};
use super::program::Program;
use super::step::Step;

/// An execution path and its dependencies.
#[derive(Default)]
struct CachedPath {
    /// The cache key. It is the whole path, not a hash, so collisions are impossible.
    line_ranges: Vec<LineRange>,
    step_count: usize,
    dependencies: PathDependencies,
}

/// Accumulates the stall attribution of any number of waves. Its memory use is independent of the number of waves.
pub struct Tracer<'a> {
    program: &'a Program,
    resolver: DependencyResolver,
    accumulator: StallAccumulator,
    /// The LRU cache of paths, most recently used first.
    path_cache: VecDeque<CachedPath>,
    /// The path of the wave that is being added.
    line_ranges: Vec<LineRange>,
    is_cache_enabled: bool,
}

impl<'a> Tracer<'a> {
    const MAX_CACHED_PATHS: usize = 8;
    /// Maximum total step count of the cached paths. The latest path is cached even if it is longer.
    const MAX_CACHED_STEPS: usize = 1 << 18;

    /// Creates a tracer for waves that executed `program`.
    pub fn new(program: &'a Program) -> Self {
        let resolver = DependencyResolver::new(program);
        Self {
            program,
            accumulator: StallAccumulator::new(&resolver),
            resolver,
            path_cache: VecDeque::new(),
            line_ranges: Vec::new(),
            is_cache_enabled: true,
        }
    }

    /// Disables the path cache, so that the dependencies of every wave are recomputed. The results are the same.
    #[must_use]
    pub fn without_reuse(self) -> Self {
        Self { is_cache_enabled: false, ..self }
    }

    /// Adds the wave that executed `steps` to the totals. A step on a line with no instruction is counted and skipped.
    pub fn add_wave<'w>(&'w mut self, steps: &'w [Step]) -> Wave<'w> {
        LineRange::encode_path(steps, &mut self.line_ranges);
        let cache_index =
            self.path_cache.iter().position(|path| self.is_cache_enabled && path.line_ranges == self.line_ranges);
        let path = match cache_index.and_then(|index| self.path_cache.remove(index)) {
            Some(path) => path,
            None => self.resolve_path(steps.len()),
        };
        self.path_cache.push_front(path);

        let dependencies = &self.path_cache[0].dependencies;
        let last_instruction = steps.last().and_then(|step| self.program.line(step.line)?.instruction);
        let is_finished = last_instruction.is_some_and(|instruction| instruction.control == ControlKind::End);
        self.accumulator.add_wave(&self.resolver, steps, dependencies, cache_index.is_some(), is_finished);
        Wave { program: self.program, steps, dependencies }
    }

    /// Resolves the path in `self.line_ranges`. Evicts cached paths as necessary, and reuses the allocations of one.
    fn resolve_path(&mut self, step_count: usize) -> CachedPath {
        let mut path = CachedPath::default();
        let is_full = |path_cache: &VecDeque<CachedPath>| {
            let cached_step_count: usize = path_cache.iter().map(|path| path.step_count).sum();
            !self.is_cache_enabled
                || path_cache.len() == Self::MAX_CACHED_PATHS
                || cached_step_count + step_count > Self::MAX_CACHED_STEPS
        };
        while is_full(&self.path_cache)
            && let Some(oldest) = self.path_cache.pop_back()
        {
            path = oldest;
        }
        core::mem::swap(&mut path.line_ranges, &mut self.line_ranges);
        path.step_count = step_count;
        self.resolver.resolve(&path.line_ranges, &mut path.dependencies);
        path
    }

    /// Returns the stall attribution ("blame") of the waves added so far.
    pub fn blame(&self) -> StallAttribution {
        self.accumulator.build_attribution(self.program, &self.resolver)
    }
}

impl fmt::Debug for Tracer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").field("is_cache_enabled", &self.is_cache_enabled).finish_non_exhaustive()
    }
}

/// The dependencies of one wave, returned by [`Tracer::add_wave`].
#[derive(Clone, Copy)]
pub struct Wave<'a> {
    program: &'a Program,
    steps: &'a [Step],
    dependencies: &'a PathDependencies,
}

/// The operations that one execution of a wait retired on one counter.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RetiredOperations {
    /// The index of the wait in the wave's steps.
    pub step_index: usize,
    /// The line of the wait instruction.
    pub line: u32,
    /// The counter that the operations had incremented.
    pub counter: Counter,
    /// The lines of the operations, in issue order.
    pub operations: Vec<u32>,
}

impl<'a> Wave<'a> {
    /// Returns one item for each wait execution and each counter on which it retired operations. The order is that of
    /// the `waitcnt` list in AMD's wave files.
    pub fn retired(self) -> impl Iterator<Item = RetiredOperations> + 'a {
        self.dependencies.iter_waits().flat_map(move |ranges| {
            let step_index = ranges[0].wait.step_index as usize;
            let line = self.steps[step_index].line;
            let thresholds = self.program.line(line).and_then(|line| line.instruction?.waits()).unwrap_or_default();
            thresholds.iter().filter_map(move |&(counter, _)| {
                let mut step_indices = Vec::new();
                for range in ranges.iter().filter(|range| range.is_in(counter.get_queues())) {
                    step_indices
                        .extend(self.dependencies.get_operations(range).iter().map(|operation| operation.step_index));
                }
                if step_indices.is_empty() {
                    return None;
                }
                step_indices.sort_unstable();
                let operations = step_indices.into_iter().map(|index| self.steps[index as usize].line).collect();
                Some(RetiredOperations { step_index, line, counter, operations })
            })
        })
    }
}

impl fmt::Debug for Wave<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.retired()).finish()
    }
}
