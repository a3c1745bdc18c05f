//! Compares the analysis of random programs with a reference model of the ordering rule that shares no code with it.

use std::collections::BTreeSet;

use proptest::prelude::*;
use rocscope_core::waitcnt::{Generation, Program, Step, Tracer};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Op {
    Vector,
    Lds,
    Scalar,
    Flat,
    WaitVm(usize),
    WaitLgkm(usize),
    Branch(usize),
    Jump(usize),
}

/// A counter, and the class of operations that complete in order on it, or `None` for unordered operations.
type Queue = (&'static str, Option<Op>);

impl Op {
    fn get_queues(self) -> &'static [Queue] {
        match self {
            Self::Vector => &[("vm", Some(Self::Vector))],
            Self::Lds => &[("lgkm", Some(Self::Lds))],
            Self::Scalar => &[("lgkm", None)],
            Self::Flat => &[("vm", None), ("lgkm", None)],
            _ => &[],
        }
    }

    fn retires(self, (counter, class): Queue, newer_count: usize) -> bool {
        let count = match (self, counter) {
            (Self::WaitVm(count), "vm") | (Self::WaitLgkm(count), "lgkm") => count,
            _ => return false,
        };
        count == 0 || (class.is_some() && newer_count >= count)
    }

    fn get_successors(self, index: usize) -> Vec<usize> {
        match self {
            Self::Branch(target) => vec![index + 1, target],
            Self::Jump(target) => vec![target],
            _ => vec![index + 1],
        }
    }
}

fn generate_code() -> impl Strategy<Value = Vec<Op>> {
    // With more waits than operations, the dataflow analysis runs forward instead of backward.
    (2_usize..400, prop_oneof![Just(2), Just(24)]).prop_flat_map(|(length, waits)| {
        let op = prop_oneof![
            12 => Just(Op::Vector),
            4 => Just(Op::Lds),
            1 => Just(Op::Scalar),
            1 => Just(Op::Flat),
            waits => (0_usize..12).prop_map(Op::WaitVm),
            waits / 2 => (0_usize..4).prop_map(Op::WaitLgkm),
            3 => (0..length).prop_map(Op::Branch),
            1 => (0..length).prop_map(Op::Jump),
        ];
        prop::collection::vec(op, length)
    })
}

fn assemble(code: &[Op]) -> Program {
    let line = |(index, op): (usize, &Op)| match op {
        Op::Vector => format!(".L{index}: global_store_dword v0, v1, s[0:1]\n"),
        Op::Lds => format!(".L{index}: ds_write_b32 v0, v1\n"),
        Op::Scalar => format!(".L{index}: s_load_dword s2, s[0:1], 0\n"),
        Op::Flat => format!(".L{index}: flat_store_dword v[0:1], v2\n"),
        Op::WaitVm(count) => format!(".L{index}: s_waitcnt vmcnt({count})\n"),
        Op::WaitLgkm(count) => format!(".L{index}: s_waitcnt lgkmcnt({count})\n"),
        Op::Branch(target) => format!(".L{index}: s_cbranch_scc0 .L{target}\n"),
        Op::Jump(target) => format!(".L{index}: s_branch .L{target}\n"),
    };
    Program::parse(&code.iter().enumerate().map(line).collect::<String>(), Some(Generation::Gfx9)).unwrap()
}

/// Returns the `(wait, operation)` line pairs, found by a search from each operation over every index and age.
fn model_static_dependencies(code: &[Op]) -> BTreeSet<(u32, u32)> {
    let mut pairs = BTreeSet::new();
    for (operation, op) in code.iter().enumerate() {
        for &queue in op.get_queues() {
            let mut visited = vec![[false; 13]; code.len()];
            let mut pending = vec![(operation + 1, 0)];
            while let Some((index, newer_count)) = pending.pop() {
                if index == code.len() || std::mem::replace(&mut visited[index][newer_count], true) {
                    continue;
                }
                if code[index].retires(queue, newer_count) {
                    pairs.insert((index as u32 + 1, operation as u32 + 1));
                } else {
                    let newer_count = 12.min(newer_count + usize::from(Some(code[index]) == queue.1));
                    pending.extend(code[index].get_successors(index).into_iter().map(|next| (next, newer_count)));
                }
            }
        }
    }
    pairs
}

/// Returns the `(wait, operation)` step index pairs, found by a linear scan from each operation.
fn model_traced_dependencies(code: &[Op], steps: &[Step]) -> BTreeSet<(usize, usize)> {
    let ops: Vec<_> = steps.iter().map(|step| code[step.line as usize - 1]).collect();
    let mut pairs = BTreeSet::new();
    for (operation, op) in ops.iter().enumerate() {
        for &queue in op.get_queues() {
            let count_newer = |wait: usize| ops[operation + 1..wait].iter().filter(|&&op| Some(op) == queue.1).count();
            let is_wait = |op| matches!(op, Op::WaitVm(_) | Op::WaitLgkm(_));
            let wait = (operation + 1..ops.len())
                .find(|&index| is_wait(ops[index]) && ops[index].retires(queue, count_newer(index)));
            pairs.extend(wait.map(|wait| (wait, operation)));
        }
    }
    pairs
}

/// Generates an execution path. `samples` supplies the branch decisions, times and stalls.
fn generate_steps(code: &[Op], samples: &[(u64, u32)]) -> Vec<Step> {
    let mut index = 0;
    let step = |&(time, stall): &(u64, u32)| {
        let line = index as u32 + 1;
        let successors = code.get(index)?.get_successors(index);
        index = successors[time as usize % successors.len()];
        Some(Step { time, stall, line })
    };
    samples.iter().map_while(step).collect()
}

fn generate_samples() -> impl Strategy<Value = Vec<(u64, u32)>> {
    prop::collection::vec(prop_oneof![9 => (0_u64..2000, 0_u32..2000), 1 => any::<(u64, u32)>()], 0..150)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn static_dependencies_are_exactly_those_of_some_path(code in generate_code()) {
        let waits = assemble(&code).analyse().unwrap().waits;
        prop_assert!(waits.iter().all(|wait| !wait.never_waits || wait.dependencies.is_empty()));
        let actual = waits.iter().flat_map(|wait| wait.dependencies.iter().map(|&line| (wait.line, line)));
        prop_assert_eq!(actual.collect::<BTreeSet<_>>(), model_static_dependencies(&code));
    }

    #[test]
    fn traced_dependencies_match_the_model_and_stall_cycles_are_conserved(
        code in generate_code(),
        waves in prop::collection::vec(generate_samples(), 1..12),
    ) {
        let program = assemble(&code);
        let mut cached_tracer = Tracer::new(&program);
        let mut uncached_tracer = Tracer::new(&program).without_reuse();
        let mut expected = Vec::new();
        let mut stall = 0;
        for steps in waves.iter().chain(waves.iter().rev()).map(|samples| generate_steps(&code, samples)) {
            cached_tracer.add_wave(&steps);
            uncached_tracer.add_wave(&steps);
            for (wait, operation) in model_traced_dependencies(&code, &steps) {
                expected.push((steps[wait].line, steps[operation].line));
            }
            let is_wait = |step: &&Step| matches!(code[step.line as usize - 1], Op::WaitVm(_) | Op::WaitLgkm(_));
            stall += steps.iter().filter(is_wait).map(|step| u64::from(step.stall)).sum::<u64>();
        }
        let attribution = cached_tracer.blame();
        prop_assert!(attribution.cache_hit_count > 0);
        prop_assert_eq!(&attribution.waits, &uncached_tracer.blame().waits);
        let mut actual = Vec::new();
        for wait in &attribution.waits {
            for dependency in &wait.dependencies {
                actual.extend(std::iter::repeat_n((wait.line, dependency.line), dependency.cost.hits as usize));
            }
        }
        expected.sort_unstable();
        prop_assert_eq!(actual, expected);
        prop_assert_eq!(attribution.stall, stall);
        let attributed: u64 = attribution.operations.iter().map(|operation| operation.cost.stall).sum();
        prop_assert_eq!(attributed + attribution.unexplained, stall);
    }
}
