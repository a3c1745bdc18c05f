//! `rocscope waitcnt` on assembly files.

use serde_json::json;

use crate::support::{ToolOutput, WorkingDirectory};
use crate::{parse_dependencies, run_waitcnt};

const KERNEL: &str = "copy: ; caf\u{e9}
    global_load_dword v1, v0, s[0:1]
    global_load_dword v2, v0, s[0:1] offset:4
    s_waitcnt vmcnt(1)
    s_waitcnt lgkmcnt(0)
    global_store_dwordx2 v0, v[1:2], s[2:3]
    s_endpgm
";

fn run_on_assembly(contents: impl AsRef<[u8]>, options: &[&str]) -> ToolOutput {
    let directory = WorkingDirectory::from_files(&[("kernel.s", contents.as_ref())]);
    run_waitcnt(&directory.get_file_path("kernel.s"), options)
}

#[test]
fn json_has_file_line_numbers_and_null_costs() {
    let output = run_on_assembly(KERNEL, &["--arch", "gfx942", "--json"]);
    assert_eq!(output.parse_json()["waits"][0]["dependencies"], json!([{"line": 2, "hits": null, "stall": null}]));
    assert_eq!(output.parse_json()["waits"][1]["never_waits"], true);
    assert_eq!(output.parse_json()["early_uses"], json!([{"line": 6, "register": "v2"}]));
}

#[test]
fn text_reports_redundant_and_missing_waits() {
    let summary = run_on_assembly(KERNEL, &["--arch", "gfx942"]);
    summary.assert_line("for 2 global_load_dword v1, v0, s[0:1]");
    summary.assert_line("1 wait can never wait for anything: line 5.");
    summary.assert_line("6 v2 in global_store_dwordx2 v0, v[1:2], s[2:3]");
    let listing = run_on_assembly(KERNEL, &["--arch", "gfx942", "--annotate"]);
    listing.assert_line("2 global_load_dword v1, v0, s[0:1] ; waited for at line 4");
    listing.assert_line("5 s_waitcnt lgkmcnt(0) ; can never wait for anything");
    listing.assert_line("7 s_endpgm");
}

#[test]
fn the_target_directive_overrides_the_arch_option() {
    let with_target = format!("{KERNEL}.amdgcn_target \"amdgcn-amd-amdhsa--gfx90a\"");
    assert_eq!(parse_dependencies(&run_on_assembly(&with_target, &["--json"])), json!([[4, 2, null, null]]));
    let output = run_on_assembly(&with_target, &["--json", "--arch", "gfx1201"]);
    assert_eq!(parse_dependencies(&output), json!([[4, 2, null, null]]));
    assert!(output.stderr.contains("--arch gfx12 is not used"));
    run_on_assembly(KERNEL, &[]).assert_failure(1, "give it with --arch");
    run_on_assembly(KERNEL, &["--arch", "gfx803"]).expect_exit_code(2);
}

#[test]
fn the_targets_of_a_bundle_are_distinguished() {
    let bundle = ["gfx90a", "gfx942"].map(|target| format!(".amdgcn_target \"amdgcn-amd-amdhsa--{target}\"\n{KERNEL}"));
    for options in [&[][..], &["--annotate"]] {
        let output = run_on_assembly(bundle.concat(), options);
        output.assert_line("copy: ; gfx90a");
        output.assert_line("copy: ; gfx942");
    }
    assert_eq!(run_on_assembly(bundle.concat(), &["--json"]).parse_json()["waits"][2]["target"], "gfx942");
}

#[test]
fn other_encodings_give_the_same_result() {
    let utf16 = format!("\u{feff}{KERNEL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = KERNEL.chars().map(|c| c as u8).collect();
    for encoded in [utf16, latin1, format!("\u{feff}{}", KERNEL.replace('\n', "\r\n")).into_bytes()] {
        assert_eq!(
            parse_dependencies(&run_on_assembly(encoded, &["--arch", "gfx942", "--json"])),
            json!([[4, 2, null, null]])
        );
    }
}

#[test]
fn a_file_that_is_not_assembly_is_an_error() {
    run_on_assembly(b"\x7fELF\x02\x01\x01\0\0\ns_endpgm\n", &["--arch", "gfx942"]).assert_failure(1, "llvm-objdump -d");
    run_on_assembly("a,b\n1,2\n", &["--arch", "gfx942"]).assert_failure(1, "not AMD GPU assembly");
    run_on_assembly("", &[]).assert_failure(1, "not AMD GPU assembly");
    run_waitcnt("absent.s".as_ref(), &[]).assert_failure(1, "absent.s: No such file");
}

#[test]
fn control_characters_from_the_file_are_escaped() {
    let kernel = KERNEL.replace("copy:", "\"co\x1b[2Jpy\":").replace("s[0:1]", "s[0:1] \x1b[2J");
    for options in [&["--arch", "gfx942"][..], &["--arch", "gfx942", "--annotate"]] {
        let stdout = run_on_assembly(&kernel, options).stdout;
        assert!(stdout.contains("co\\u{1b}[2Jpy:") && !stdout.contains('\x1b'), "{stdout}");
    }
}
