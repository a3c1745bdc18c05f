//! clang computes its waits independently, so the code that it emits tests the rules of wait analysis.

use std::collections::HashMap;
use std::process::Command;

use rocscope_core::waitcnt::{Analysis, Counter, Generation, Instruction, Program};
use rocscope_tests::parts::{get_installed_path, get_repository_root};

const TARGETS: [&str; 7] = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"];
/// Limits branch offsets to 5 bits, so that most branches become long branches.
const LONG_BRANCH_FLAGS: &str = "-mllvm -amdgpu-s-branch-bits=5";

fn run_command(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn create_clang_command(source: &str, target: &str, flags: &str) -> Command {
    let mut command = Command::new(get_installed_path("ROCSCOPE_CLANG"));
    command.current_dir(get_repository_root().join("tests/tests/waitcnt_reference"));
    command.args("-x cl -cl-std=CL2.0 -target amdgcn-amd-amdhsa -nogpulib".split(' '));
    command.args([source, &format!("-mcpu={target}")]).args(flags.split(' '));
    command
}

fn compile_to_assembly(source: &str, target: &str, flags: &str) -> String {
    run_command(create_clang_command(source, target, flags).args(["-S", "-o", "-"]))
}

fn analyse(text: &str, generation: Option<Generation>) -> (Program, Analysis) {
    let program = Program::parse(text, generation).unwrap();
    let analysis = program.analyse().unwrap();
    assert_eq!(analysis.unknown_lines, [0; 0]);
    assert_eq!(analysis.unresolved_jumps, [0; 0]);
    (program, analysis)
}

#[test]
#[ignore = "needs clang"]
fn every_loaded_register_is_waited_for_before_its_first_use() {
    for target in TARGETS {
        for (source, flags) in [("plain.cl", "-O2"), ("varied.cl", "-O0"), ("varied.cl", "-O3 -g")] {
            let (program, analysis) = analyse(&compile_to_assembly(source, target, flags), None);
            assert_eq!(program.generations(), [target.parse().unwrap()]);
            assert!(analysis.waits.iter().filter(|wait| !wait.dependencies.is_empty()).count() > 20);
            assert_eq!(analysis.early_uses, [], "{source} for {target} with {flags}");
            let has_source_location =
                |line: rocscope_core::waitcnt::ProgramLine<'_>| line.source == Some("varied.cl:27");
            assert_eq!(program.lines().any(has_source_location), flags.ends_with("-g"));
        }
    }
}

/// Returns the mutations of a wait: each threshold incremented in turn, and the wait removed.
fn mutate_wait(generation: Generation, thresholds: &[(Counter, u8)]) -> Vec<String> {
    let mut mutations = vec![String::new()];
    for mutated_index in 0..thresholds.len() {
        let mut text = String::new();
        for (index, (counter, count)) in thresholds.iter().enumerate() {
            let count = count + u8::from(index == mutated_index);
            text += &if generation >= Generation::Gfx12 {
                format!("s_wait_{counter} {count}\n")
            } else {
                format!("s_waitcnt {counter}({count})\n")
            };
        }
        mutations.push(text);
    }
    mutations
}

#[test]
#[ignore = "needs clang"]
fn removing_or_weakening_a_required_wait_is_detected() {
    for target in TARGETS {
        let text = compile_to_assembly("plain.cl", target, "-O2");
        let (program, _) = analyse(&text, None);
        let generation = program.generations()[0];
        // clang also emits each kernel as a function, which waits for its caller's operations, so those are skipped. So
        // are waits for `xcnt`, because an address translation has no result register.
        let kernels = program.lines().filter(|line| !line.function.unwrap().starts_with("__clang"));
        let kernels: Vec<_> = kernels.collect();
        let mut mutation_count = 0;
        let mut nonzero_wait_count = 0;
        for kernel in kernels.chunk_by(|a, b| a.function == b.function) {
            let first = kernel[0].number as usize - 1;
            let last = kernel[kernel.len() - 1].number as usize;
            for wait in kernel {
                let Some(thresholds) = wait.instruction.and_then(Instruction::waits) else { continue };
                nonzero_wait_count +=
                    thresholds.iter().filter(|&&(counter, count)| counter != Counter::X && count > 0).count();
                if thresholds[0].0 == Counter::X {
                    continue;
                }
                for replacement in &mutate_wait(generation, thresholds) {
                    let mut lines: Vec<_> = text.lines().collect();
                    lines[wait.number as usize - 1] = replacement;
                    let (_, analysis) = analyse(&lines[first..last].join("\n"), Some(generation));
                    assert_ne!(analysis.early_uses, [], "{target}: {wait:?} was changed to {replacement:?}");
                    mutation_count += 1;
                }
            }
        }
        assert!(
            mutation_count >= 30 && nonzero_wait_count >= 3,
            "{target}: {mutation_count} changes, {nonzero_wait_count} waits for more than 0"
        );
    }
}

/// Returns the analysis with each line number replaced by its index among the operations and waits, which is
/// independent of padding.
fn normalize_lines((program, analysis): &(Program, Analysis)) -> Vec<(usize, Option<&str>, bool, Vec<usize>)> {
    let counted = program.lines().filter(|line| {
        line.instruction.is_some_and(|instruction| instruction.kind().is_some() || instruction.waits().is_some())
    });
    let ranks: HashMap<_, _> = counted.map(|line| line.number).zip(0..).collect();
    let ranked = analysis.waits.iter().map(|wait| {
        let dependencies = wait.dependencies.iter().map(|line| ranks[line]).collect();
        (ranks[&wait.line], program.line(wait.line).unwrap().function, wait.never_waits, dependencies)
    });
    ranked.collect()
}

#[test]
#[ignore = "needs clang and llvm-objdump"]
fn disassembly_gives_the_same_result_as_the_compilers_text() {
    let directory = tempfile::tempdir().unwrap();
    let object = directory.path().join("varied.o");
    for target in TARGETS {
        let flags = format!("-O2 {LONG_BRANCH_FLAGS}");
        let text = compile_to_assembly("varied.cl", target, &flags);
        assert!(text.contains(".Lpost_"), "{target} has no long branch");
        let compiled = analyse(&text, None);
        run_command(create_clang_command("varied.cl", target, &flags).args(["-c", "-o"]).arg(&object));
        for options in ["-d", "-dlr", "-d --symbolize-operands --no-leading-addr"] {
            let text =
                run_command(Command::new(get_installed_path("ROCSCOPE_OBJDUMP")).args(options.split(' ')).arg(&object));
            let disassembled = analyse(&text, Some(target.parse().unwrap()));
            assert_eq!(normalize_lines(&disassembled), normalize_lines(&compiled), "{target} with {options}");
            assert_eq!((&compiled.1.early_uses[..], &disassembled.1.early_uses[..]), (&[][..], &[][..]));
        }
    }
}
