//! Parsing of the assembly formats that compilers, disassemblers and editors produce.

use rocscope_core::ErrorKind;
use rocscope_core::waitcnt::{Generation, Problem, Program, ProgramError};

use crate::{format_dependencies, list_redundant_waits};

const CLANG: &str = include_str!("data/clang.s");
const OBJDUMP: &str = include_str!("data/objdump.s");
const BUNDLE: &str = include_str!("data/bundle.s");

fn parse_gfx9(text: &str) -> Result<Program, ProgramError> {
    Program::parse(text, Some(Generation::Gfx9))
}

fn unwrap_parse_error(text: &str) -> (Problem, Option<u32>) {
    let error = parse_gfx9(text).unwrap_err();
    (error.get_problem(), error.get_line())
}

#[test]
fn compiler_output_specifies_architecture_functions_and_source_locations() {
    let program = parse_gfx9(CLANG).unwrap();
    assert_eq!(program.generations(), [Generation::Gfx11]);
    assert!(program.lines().all(|line| line.instruction.is_some()));
    let analysis = program.analyse().unwrap();
    assert_eq!(
        (format_dependencies(&analysis), list_redundant_waits(&analysis)),
        ("9: 8, 21: 19, 24: 22 27".into(), vec![30])
    );
    let get_location = |number| program.line(number).map(|line| (line.function, line.source, line.text)).unwrap();
    assert_eq!(get_location(8), (Some("fetch"), Some("sum;1.cl:3"), "flat_load_b32 v0, v[0:1]"));
    assert_eq!(get_location(19), (Some("sum"), None, "s_load_b64 s[0:1], s[4:5], 0x0"));
    assert_eq!(get_location(27).1, Some("util.h:12"));
}

#[test]
fn objdump_branches_are_resolved_by_address() {
    let program = parse_gfx9(OBJDUMP).unwrap();
    let analysis = program.analyse().unwrap();
    assert_eq!(
        (format_dependencies(&analysis), list_redundant_waits(&analysis)),
        ("10: 9 11, 18: 11".into(), vec![24])
    );
    assert_eq!(analysis.unknown_lines, [17]);
    let line = program.line(9).unwrap();
    assert_eq!((line.function, line.source), (Some("first"), Some("/src/first.cl:4")));
    assert_eq!(program.line(24).unwrap().function, Some("second"));
    assert_eq!(Program::parse(OBJDUMP, None).unwrap_err().get_problem(), Problem::NoArchitecture);
}

#[test]
fn each_target_of_a_bundle_has_its_own_rules_and_labels() {
    let program = Program::parse(BUNDLE, None).unwrap();
    assert_eq!(program.generations(), [Generation::Gfx9, Generation::Gfx12]);
    assert!(program.lines().all(|line| line.instruction.is_some()));
    assert_eq!(format_dependencies(&program.analyse().unwrap()), "5: 6, 14: 15");
}

#[test]
fn bundle_markers_specify_the_targets() {
    let only_markers = BUNDLE.replace(".amdgcn_target", ";");
    let other_triple = BUNDLE.replace("amdgcn-amd-amdhsa--", "amdgpu-amd-amdhsa-unknown-");
    let with_spirv = BUNDLE.replace("host-x86_64-unknown-linux-gnu-", "hip-spirv64-amd-amdhsa--amdgcnspirv");
    for text in [BUNDLE, &only_markers, &other_triple, &with_spirv] {
        let program = Program::parse(text, None).unwrap();
        assert!(program.lines().all(|line| line.instruction.is_some()));
        assert_eq!(format_dependencies(&program.analyse().unwrap()), "5: 6, 14: 15");
        assert_eq!([5, 14].map(|line| program.line(line).unwrap().target.unwrap()), ["gfx90a", "gfx12-generic"]);
    }
    assert_eq!(
        unwrap_parse_error(&only_markers.replace("gfx12-generic", "gfx803")),
        (Problem::UnknownArchitecture, Some(10))
    );
}

#[test]
fn branches_and_registers_are_case_insensitive() {
    let text = "top: s_waitcnt vmcnt(0)\ns_load_dwordx2 vcc, s[0:1], 0\ns_mov_b32 s2, vcc_hi\ns_waitcnt lgkmcnt(0)\n\
                global_load_d16_b16 v0.l, v1, s[0:1]\nv_mov_b16 v2.l, v0.h\n\
                s_getpc_b64 s[8:9]\nhere: s_add_u32 s8, s8, top-here\ns_setpc_b64 s[8:9]";
    for text in [text, &text.to_uppercase()] {
        let analysis = parse_gfx9(text).unwrap().analyse().unwrap();
        assert_eq!(format_dependencies(&analysis), "1: 5, 4: 2");
        assert_eq!(Vec::from_iter(analysis.early_uses.iter().map(|early_use| early_use.line)), [3]);
    }
}

#[test]
fn only_a_complete_objdump_heading_starts_a_new_unit() {
    let analyse_with_line =
        |line| parse_gfx9(&format!("ds_read_b32 v0, v1\n{line}\ns_waitcnt 0")).unwrap().analyse().unwrap();
    for line in ["built as elf64-amdgpu", "s_mov_b32 s0, elf64-amdgpu", "Disassembly_done:", "Disassembly = 1"] {
        assert_eq!(format_dependencies(&analyse_with_line(line)), "3: 1", "{line}");
    }
    for line in ["a b.o:\tfile format elf64-amdgpu", "Disassembly of section .text:"] {
        assert_eq!(format_dependencies(&analyse_with_line(line)), "", "{line}");
    }
}

#[test]
fn duplicate_labels_are_scoped_to_their_function() {
    let format_function =
        |name| format!("<{name}>:\n<L0>:\ns_waitcnt vmcnt(0)\nimage_load v0\ns_cbranch_scc1 L0\ns_endpgm\n");
    let program = parse_gfx9(&(format_function("a") + &format_function("b"))).unwrap();
    assert_eq!(format_dependencies(&program.analyse().unwrap()), "3: 4, 9: 10");
}

#[test]
fn line_endings_byte_order_marks_and_whitespace_are_ignored() {
    let expected = parse_gfx9(CLANG).unwrap().analyse().unwrap();
    for variant in [
        CLANG.replace('\n', "\r\n"),
        CLANG.replace('\n', "\r"),
        CLANG.replace('\n', "\r\r\n"),
        CLANG.replace('\n', " \t\n"),
        CLANG.replace('\t', "  "),
        CLANG.replace(' ', "\u{a0}"),
        CLANG.replace("s_waitcnt", "S_WAITCNT").replace("global_load", "Global_Load").replace("s_cbr", "S_CBR"),
        format!("\u{feff}{}", CLANG.trim_end()),
    ] {
        assert_eq!(parse_gfx9(&variant).unwrap().analyse().unwrap(), expected, "{variant:?}");
    }
}

#[test]
fn every_comment_syntax_is_skipped() {
    let text = "# ds_read_b32 v0, v1\n/* s_waitcnt 0\nds_read_b32 v0, v1 */ ds_read_b32 /* ; */ v2, v1\n\
                // s_waitcnt 0\nN = 2\na: b: s_waitcnt lgkmcnt(0) ; vmcnt(";
    assert_eq!(format_dependencies(&parse_gfx9(text).unwrap().analyse().unwrap()), "6: 3");
}

#[test]
fn errors_have_a_kind() {
    let get_kind = |text, generation| Program::parse(text, generation).unwrap_err().kind();
    assert_eq!(get_kind("int main() {}", Some(Generation::Gfx9)), ErrorKind::InvalidData);
    assert_eq!(get_kind(".rept 4", Some(Generation::Gfx9)), ErrorKind::NotSupported);
    assert_eq!(get_kind("s_endpgm", None), ErrorKind::InvalidArgument);
}

#[test]
fn text_that_is_not_assembly_is_rejected() {
    let source = "int main() {\n  v_sum += 1;\n  return 0;\n}\n";
    for text in ["", "\n\n; nothing\n", source, "main:\n\tpushq %rbp\n\tretq\n", "{\"code\": [[\"s_endpgm\"]]}"] {
        assert_eq!(unwrap_parse_error(text), (Problem::NotAssembly, None), "{text}");
        assert_eq!(Program::parse(text, None).unwrap_err().get_problem(), Problem::NotAssembly, "{text}");
    }
}

#[test]
fn unsupported_statements_are_rejected_with_their_line_number() {
    assert_eq!(unwrap_parse_error("s_nop 0\n.rept 4\nds_read_b32 v0, v1\n.endr"), (Problem::Unexpanded, Some(2)));
    assert_eq!(
        unwrap_parse_error("# if in doubt\n#ifdef A\ns_nop 0\n#else\ns_nop 1\n#endif"),
        (Problem::Unexpanded, Some(2))
    );
    assert_eq!(unwrap_parse_error("s_nop 0\ns_waitcnt vmcnt(DEPTH)"), (Problem::UnreadableCount, Some(2)));
    assert_eq!(unwrap_parse_error("s_nop 0\ns_branch 65534"), (Problem::NoAddresses, Some(2)));
    assert_eq!(
        unwrap_parse_error("\n.amdgcn_target \"amdgcn-amd-amdhsa--gfx803\""),
        (Problem::UnknownArchitecture, Some(2))
    );
    assert_eq!(unwrap_parse_error("s_wait_kmcnt 0x0"), (Problem::NoSuchWait(Generation::Gfx9), Some(1)));
}
