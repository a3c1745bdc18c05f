//! The hardware's counter rules. The expected values follow AMD's ISA manuals and LLVM's SIInsertWaitcnts.

use rocscope_core::waitcnt::Counter::*;
use rocscope_core::waitcnt::{Counter, Generation, Instruction, MemoryKind, Problem, Tracer};

use crate::{create_wave, format_dependencies, format_waits, parse_program};

fn classify(arch: &str, text: &str) -> Result<Instruction, Problem> {
    Instruction::classify(arch.parse().unwrap(), text)
}

/// Asserts that both static analysis and tracing find the `expected` dependencies in straight-line code.
#[track_caller]
fn assert_dependencies(arch: &str, statements: &str, expected: &str) {
    let program = parse_program(arch, statements);
    assert_eq!(format_dependencies(&program.analyse().unwrap()), expected, "statically");
    let mut tracer = Tracer::new(&program);
    tracer.add_wave(&create_wave(program.lines().map(|line| line.number)));
    let waits = tracer.blame().waits.into_iter();
    let traced = waits.map(|wait| (wait.line, wait.dependencies.iter().map(|dependency| dependency.line).collect()));
    assert_eq!(format_waits(traced), expected, "as a trace");
}

#[test]
fn operations_increment_the_counters_of_their_generation() {
    let table: &[(&str, [&[Counter]; 3])] = &[
        ("buffer_load_dword v0, v1, s[4:7], 0 offen", [&[Vm], &[Vm], &[Load]]),
        ("tbuffer_store_format_x v0, off, s[4:7], 0", [&[Vm], &[Vs], &[Store]]),
        ("scratch_store_b32 off, v0, s0", [&[Vm], &[Vs], &[Store]]),
        ("global_atomic_add v0, v1, s[0:1]", [&[Vm], &[Vs], &[Store]]),
        ("global_atomic_add v2, v0, v1, s[0:1] glc", [&[Vm], &[Vm], &[Load]]),
        ("global_atomic_add v2, v0, v1, s[0:1] sc0 sc1", [&[Vm], &[Vm], &[Load]]),
        ("global_atomic_add_u32 v2, v0, v1, s[0:1] th:TH_ATOMIC_NT_RETURN", [&[Vm], &[Vm], &[Load]]),
        ("global_store_dword v0, v1, s[0:1] glc", [&[Vm], &[Vs], &[Store]]),
        ("image_atomic_add v0, v1, s[0:7] dmask:0x1", [&[Vm], &[Vs], &[Store]]),
        ("image_gather4 v[0:3], v4, s[0:7], s[8:11]", [&[Vm], &[Vm], &[Sample]]),
        ("image_msaa_load v[0:3], v[4:6], s[0:7]", [&[Vm], &[Vm], &[Sample]]),
        ("image_bvh64_intersect_ray v[0:3], v[4:15], s[0:3]", [&[Vm], &[Vm], &[Bvh]]),
        ("flat_load_dword v0, v[0:1]", [&[Vm, Lgkm], &[Vm, Lgkm], &[Load, Ds]]),
        ("flat_atomic_or v[0:1], v2", [&[Vm, Lgkm], &[Vs, Lgkm], &[Store, Ds]]),
        ("ds_bpermute_b32 v0, v1, v2", [&[Lgkm], &[Lgkm], &[Ds]]),
        ("ds_bvh_stack_rtn_b32 v0, v1, v2, v[4:7]", [&[Lgkm], &[Lgkm], &[Ds]]),
        ("s_buffer_load_dword s0, s[4:7], 0", [&[Lgkm], &[Lgkm], &[Km]]),
        ("s_dcache_inv", [&[Lgkm], &[Lgkm], &[Km]]),
        ("s_sendmsg sendmsg(MSG_INTERRUPT)", [&[Lgkm], &[Lgkm], &[Km]]),
        ("exp pos0 v0, v1, v2, v3", [&[Exp], &[Exp], &[Exp]]),
        ("s_buffer_prefetch_data s[0:3], 0x0, null, 0", [&[], &[], &[]]),
        ("s_icache_inv", [&[], &[], &[]]),
        ("v_add_f32 v0, v1, v2", [&[], &[], &[]]),
    ];
    for (text, [gfx9, gfx10, gfx12]) in table {
        for (arch, expected) in [("gfx9", gfx9), ("gfx10", gfx10), ("gfx11", gfx10), ("gfx12", gfx12)] {
            assert_eq!(&classify(arch, text).unwrap().raises().collect::<Vec<_>>(), expected, "{text} on {arch}");
        }
    }
    let generation_specific: &[(&str, &str, &[Counter])] = &[
        ("gfx942", "buffer_inv sc1", &[Vm]),
        ("gfx942", "buffer_wbl2 sc1", &[Vm]),
        ("gfx1030", "ds_add_u32 v0, v1 gds", &[Lgkm, Exp]),
        ("gfx1100", "lds_direct_load v0", &[Exp]),
        ("gfx1201", "ds_param_load v0, attr0.x", &[Exp]),
        ("gfx1201", "global_inv scope:SCOPE_DEV", &[Load]),
        ("gfx1201", "global_wbinv", &[Store]),
        ("gfx1201", "s_barrier_signal_isfirst -1", &[Km]),
        ("gfx1250", "cluster_load_b32 v0, v1, s[0:1]", &[Load, X]),
        ("gfx1250", "global_store_async_from_lds_b32 v[0:1], v2, off", &[X, Async]),
        ("gfx1250", "global_prefetch_b8 v[0:1], off", &[]),
        ("gfx1250", "ds_atomic_async_barrier_arrive_b64 v0", &[Async]),
        ("gfx1250", "s_barrier_leave", &[Km]),
        ("gfx1250", "tensor_load_to_lds s[0:3], s[4:11]", &[Tensor]),
    ];
    for (arch, text, expected) in generation_specific {
        assert_eq!(&classify(arch, text).unwrap().raises().collect::<Vec<_>>(), expected, "{text} on {arch}");
    }
}

#[test]
fn spills_through_the_scratch_descriptor_are_scratch() {
    let get_kind = |arch, text| classify(arch, text).unwrap().kind().unwrap();
    assert_eq!(get_kind("gfx90a", "buffer_store_dword v7, off, s[0:3], s32 offset:4"), MemoryKind::Scratch);
    assert_eq!(get_kind("gfx90a", "buffer_load_dword v7, v1, s[0:3], 0 offen"), MemoryKind::Global);
    assert_eq!(get_kind("gfx1100", "buffer_load_b32 v7, off, s[0:3], 0"), MemoryKind::Global);
}

/// The immediates are llvm-mc's encodings of the named forms.
#[test]
fn every_wait_syntax_is_parsed_to_its_thresholds() {
    type Counts = [(Counter, u8)];
    let table: &[(&str, &str, &Counts)] = &[
        ("gfx9", "s_waitcnt 0x4f70", &[(Vm, 16)]),
        ("gfx10", "s_waitcnt 0x7f70", &[(Vm, 16)]),
        ("gfx11", "s_waitcnt 0x43f7", &[(Vm, 16)]),
        ("gfx9", "s_waitcnt 49279", &[(Lgkm, 0)]),
        ("gfx10", "s_waitcnt 0xd47f", &[(Lgkm, 20)]),
        ("gfx11", "s_waitcnt 0xfc07", &[(Lgkm, 0)]),
        ("gfx9", "s_waitcnt 0xcf0f", &[(Exp, 0)]),
        ("gfx11", "s_waitcnt 0xfff0", &[(Exp, 0)]),
        ("gfx9", "s_waitcnt -1", &[]),
        ("gfx9", "s_waitcnt vmcnt(63) expcnt(7) lgkmcnt(15)", &[]),
        ("gfx9", "S_WAITCNT\tVMCNT (0x2) & lgkmcnt( 010 ), expcnt_sat(9)", &[(Lgkm, 8), (Vm, 2)]),
        ("gfx10", "s_waitcnt lgkmcnt(15) vmcnt(1)", &[(Vm, 1), (Lgkm, 15)]),
        ("gfx11", "s_waitcnt_lgkmcnt null, 0x3", &[(Lgkm, 3)]),
        ("gfx10", "s_waitcnt_vscnt s4, 0x0", &[]),
        ("gfx11", "v_interp_p10_f32 v0, v1, v2, v1 wait_exp:1", &[(Exp, 1)]),
        ("gfx12", "s_wait_storecnt_dscnt 0x3f02", &[(Ds, 2)]),
        ("gfx12", "s_wait_kmcnt 0x1e", &[(Km, 30)]),
        ("gfx1250", "s_wait_tensorcnt 0x2", &[(Tensor, 2)]),
    ];
    for (arch, text, expected) in table {
        assert_eq!(classify(arch, text).unwrap().waits(), Some(*expected), "{text} on {arch}");
    }
    for text in ["s_waitcnt_depctr 0xfffe", "s_wait_alu 0xfffd", "s_wait_event 0x1", "s_barrier_wait -1"] {
        assert_eq!(classify("gfx12", text).unwrap().waits(), None, "{text}");
    }
}

#[test]
fn a_wait_of_another_generation_is_an_error() {
    for (arch, text) in [
        ("gfx9", "s_waitcnt_vscnt null, 0"),
        ("gfx9", "s_waitcnt lgkmcnt(16)"),
        ("gfx11", "s_wait_loadcnt 0"),
        ("gfx12", "s_wait_xcnt 0"),
        ("gfx1250", "s_wait_samplecnt 0"),
    ] {
        assert_eq!(classify(arch, text), Err(Problem::NoSuchWait(arch.parse().unwrap())), "{text}");
    }
}

#[test]
fn an_unknown_generation_is_an_error() {
    for name in ["gfx803", "gfx1300", "gfx13-generic", "gfx8", "mi300", ""] {
        assert!(name.parse::<Generation>().is_err(), "{name}");
    }
    for major in [8, 13, 256 + 9] {
        assert!(Generation::from_major(major).is_err(), "{major}");
    }
    assert_eq!("gfx12-5-generic".parse(), Ok(Generation::Gfx1250));
    assert_eq!("GFX90A:xnack-".parse(), Ok(Generation::Gfx9));
}

#[test]
fn stores_share_the_order_of_loads_on_gfx9_only() {
    let code = "global_load_dword v0, v1, s[0:1] | global_store_dword v1, v2, s[0:1] | s_waitcnt vmcnt(1) \
                | s_waitcnt vmcnt(0)";
    assert_dependencies("gfx942", code, "3: 1, 4: 2");
    assert_dependencies("gfx1030", code, "4: 1");
}

#[test]
fn only_operations_of_the_same_class_are_ordered() {
    let insert_between =
        |other: &str| format!("ds_read_b32 v0, v9 | {other} | s_waitcnt lgkmcnt(1) | s_waitcnt lgkmcnt(0)");
    assert_dependencies("gfx90a", &insert_between("ds_write_b32 v9, v1"), "3: 1, 4: 2");
    for other in ["s_load_dword s0, s[2:3], 0", "s_sendmsg 1", "ds_add_u32 v9, v1 gds", "flat_load_dword v1, v[2:3]"] {
        assert_dependencies("gfx90a", &insert_between(other), "4: 1 2");
    }
    assert_dependencies("gfx1030", &insert_between("flat_load_dword v1, v[2:3]"), "3: 1, 4: 2");
    assert_dependencies("gfx1030", "exp pos0 v0 | exp param0 v1 | exp pos1 v2 | s_waitcnt expcnt(1)", "4: 1");
}

#[test]
fn a_legacy_cache_invalidation_is_not_ordered_with_loads() {
    let format_code = |invalidation: &str| {
        format!("global_load_dword v0, v1, s[0:1] | {invalidation} | s_waitcnt vmcnt(1) | s_waitcnt vmcnt(0)")
    };
    assert_dependencies("gfx1030", &format_code("buffer_gl0_inv"), "4: 1 2");
    assert_dependencies("gfx942", &format_code("buffer_inv sc1"), "3: 1, 4: 2");
}

#[test]
fn a_flat_access_is_one_dependency_of_a_wait_for_both_its_counters() {
    assert_dependencies("gfx1201", "flat_load_b32 v0, v[2:3] | ds_load_b32 v1, v4 | s_wait_loadcnt_dscnt 0", "3: 1 2");
    assert_dependencies("gfx1201", "flat_store_b32 v[2:3], v0 | s_wait_idle | s_wait_dscnt 0", "2: 1");
}

#[test]
fn operations_beyond_the_counter_maximum_are_tracked() {
    let code =
        format!("{} s_waitcnt vmcnt(62) | s_waitcnt vmcnt(61)", "global_store_dword v0, v1, s[0:1] |".repeat(66));
    assert_dependencies("gfx942", &code, "67: 1 2 3 4, 68: 5");
}

#[test]
fn translations_are_drained_implicitly() {
    let loads = "global_load_b32 v0, v9, s[0:1] | global_store_b32 v9, v1, s[0:1]";
    assert_dependencies("gfx1250", &format!("{loads} | s_wait_xcnt 1 | s_wait_xcnt 0"), "3: 1, 4: 2");
    assert_dependencies("gfx1250", &format!("{loads} | s_load_b32 s4, s[0:1], 0 | s_wait_xcnt 0"), "4: 3");
    assert_dependencies("gfx1250", &format!("{loads} | s_barrier_signal -1 | s_wait_xcnt 0"), "");
    assert_dependencies("gfx1250", &format!("{loads} | s_cbranch_execz 1f | 1: s_wait_xcnt 0"), "");
    assert_dependencies("gfx1250", "s_load_b32 s4, s[0:1], 0 | s_wait_kmcnt 0 | s_wait_xcnt 0", "2: 1");
}
