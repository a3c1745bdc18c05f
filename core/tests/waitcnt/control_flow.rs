//! Static analysis of branches, loops, calls, redundant waits and missing waits.

use rocscope_core::waitcnt::Problem;

use crate::{analyse, format_dependencies, list_redundant_waits, parse_program};

const LOAD: &str = "global_load_dword v0, v9, s[0:1]";
const STORE: &str = "global_store_dword v9, v8, s[0:1]";

#[test]
fn a_conditional_load_changes_which_wait_retires_an_earlier_load() {
    let code = format!("{LOAD} | s_cbranch_scc1 join | {LOAD} | join: s_waitcnt vmcnt(1) | s_waitcnt vmcnt(0)");
    assert_eq!(format_dependencies(&analyse("gfx942", &code)), "4: 1, 5: 1 3");
}

#[test]
fn a_prefetch_is_waited_for_in_a_later_iteration() {
    let code = format!("{LOAD} | top: {LOAD} | s_waitcnt vmcnt(2) | s_cbranch_scc1 top | s_waitcnt vmcnt(0)");
    assert_eq!(format_dependencies(&analyse("gfx942", &code)), "3: 1 2, 5: 1 2");
}

#[test]
fn jumps_and_kernel_ends_do_not_fall_through() {
    let code = format!("{LOAD} | s_branch out | s_waitcnt vmcnt(0) | out: s_endpgm | next: s_waitcnt vmcnt(0)");
    let analysis = analyse("gfx942", &code);
    assert_eq!((format_dependencies(&analysis), list_redundant_waits(&analysis)), (String::new(), vec![3, 5]));
}

#[test]
fn long_branches_are_followed() {
    let get_pc = "s_getpc_b64 s[8:9] | .Lpost: s_add_u32 s8, s8, (.Lfar-.Lpost)&4294967295 \
                  | s_addc_u32 s9, s9, (.Lfar-.Lpost)>>32 | s_setpc_b64 s[8:9]";
    let analysis = analyse("gfx942", &format!("{LOAD} | {get_pc} | s_waitcnt vmcnt(0) | .Lfar: s_waitcnt vmcnt(0)"));
    assert_eq!((format_dependencies(&analysis), analysis.unresolved_jumps), ("7: 1".into(), vec![]));
    let add_pc = format!("{LOAD} | s_add_pc_i64 .Lfar-.Lpost | .Lpost: s_wait_loadcnt 0 | .Lfar: s_wait_loadcnt 0");
    assert_eq!(format_dependencies(&analyse("gfx1250", &add_pc)), "4: 1");
}

#[test]
fn only_stores_remain_outstanding_across_a_call() {
    let code = format!("{LOAD} | {STORE} | s_swappc_b64 s[30:31], s[4:5] | s_wait_idle | s_endpgm");
    assert_eq!(format_dependencies(&analyse("gfx1100", &code)), "4: 2");
}

#[test]
fn a_wait_is_redundant_only_if_its_counter_cannot_exceed_its_threshold() {
    let find_redundant = |code: &str| list_redundant_waits(&analyse("gfx942", code));
    assert_eq!(
        find_redundant(&format!("{LOAD} | s_waitcnt vmcnt(1) | s_waitcnt lgkmcnt(0) | s_waitcnt vmcnt(0)")),
        [2, 3]
    );
    assert_eq!(find_redundant(&format!("top: s_waitcnt vmcnt(9) | {LOAD} | s_cbranch_scc1 top")), []);
    assert_eq!(
        find_redundant(&format!("top: s_waitcnt vmcnt(0) | {LOAD} | s_waitcnt vmcnt(0) | s_cbranch_scc1 top")),
        [1]
    );
    // These waits retire no operation, but can still stall.
    assert_eq!(find_redundant("s_load_dword s2, s[0:1], 0 | s_load_dword s3, s[0:1], 4 | s_waitcnt lgkmcnt(1)"), []);
    assert_eq!(find_redundant("s_load_dwordx2 s[2:3], s[0:1], 0 | s_waitcnt lgkmcnt(1) | s_waitcnt lgkmcnt(1)"), [3]);
}

#[test]
fn a_wait_that_unknown_code_can_reach_is_not_redundant() {
    let find_redundant = |code: &str| list_redundant_waits(&analyse("gfx942", code));
    assert_eq!(find_redundant("f: s_waitcnt vmcnt(0) | s_waitcnt vmcnt(0) | s_setpc_b64 s[30:31]"), [2]);
    assert_eq!(find_redundant("s_swappc_b64 s[30:31], s[4:5] | s_waitcnt vmcnt(0) | s_endpgm"), []);
    assert_eq!(find_redundant("s_nop 0 | my_macro 1 | s_waitcnt vmcnt(0) | s_endpgm"), []);
    let computed = analyse("gfx942", &format!("{LOAD} | s_setpc_b64 s[4:5] | .Lcase: s_waitcnt vmcnt(0) | s_endpgm"));
    assert_eq!((list_redundant_waits(&computed), computed.unresolved_jumps), (vec![], vec![2]));
}

#[test]
fn a_register_used_before_its_wait_is_found() {
    let format_early_uses = |arch, code: &str| -> String {
        analyse(arch, code)
            .early_uses
            .iter()
            .map(|early_use| format!("{}: {}", early_use.line, early_use.register))
            .collect()
    };
    let two_loads = "global_load_dwordx2 v[0:1], v9, s[0:1] | global_load_dword v2, v9, s[0:1] | s_waitcnt vmcnt(1)";
    assert_eq!(format_early_uses("gfx942", &format!("{two_loads} | v_add_f32 v3, -v1, v0")), "");
    assert_eq!(format_early_uses("gfx942", &format!("{two_loads} | v_pk_add_f32 v[4:5], v[0:1], v[2:3]")), "4: v2");
    assert_eq!(format_early_uses("gfx942", &format!("{LOAD} | v_mov_b32 v0, 1")), "2: v0");
    assert_eq!(format_early_uses("gfx942", &format!("{LOAD} | ds_read_b32 v0, v9")), "2: v0");
    assert_eq!(format_early_uses("gfx942", &format!("{LOAD} | {LOAD} | v_mov_b32 v1, v0")), "3: v0");
    assert_eq!(format_early_uses("gfx942", "s_load_dwordx2 vcc, s[0:1], 0 | s_mov_b32 s2, vcc_hi"), "2: vcc");
    assert_eq!(
        format_early_uses("gfx942", "ds_read_b32 a7, v9 | v_mov_b32 v7, s7 | v_accvgpr_read_b32 v0, a7"),
        "3: a7"
    );
    assert_eq!(
        format_early_uses("gfx942", "flat_load_dword v0, v[8:9] | s_waitcnt vmcnt(0) | v_mov_b32 v1, v0"),
        "3: v0"
    );
    assert_eq!(format_early_uses("gfx942", &format!("top: v_mov_b32 v1, v0 | {LOAD} | s_cbranch_scc1 top")), "1: v0");
    assert_eq!(format_early_uses("gfx942", "buffer_load_dword v0, s[4:7], 0 offen lds | v_mov_b32 v0, 1"), "");
    let halves = "global_load_d16_b16 v0.l, v9, s[0:1] | v_mov_b16 v0.h, 0 | v_mov_b16 v1.l, v0.l";
    assert_eq!(format_early_uses("gfx1201", halves), "3: v0");
}

#[test]
fn a_program_with_too_many_dependencies_is_rejected() {
    let optional_waits = "s_cbranch_scc0 1f | s_waitcnt vmcnt(0) | 1: |".repeat(3000);
    let program = parse_program("gfx942", &format!("{}{optional_waits}", format!("{STORE}|").repeat(3000)));
    assert_eq!(program.analyse().unwrap_err().get_problem(), Problem::TooComplex);
}
