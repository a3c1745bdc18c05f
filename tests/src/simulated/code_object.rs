//! Compiles code objects for test programs that need named kernels.

use std::path::PathBuf;
use std::process::Command;
use std::slice;

use super::build;
use super::rocm::Rocm;

/// Returns the path of a gfx90a code object that has an empty kernel, with no parameters, for each of `symbols`.
pub fn compile_empty_kernels(symbols: &[&str]) -> PathBuf {
    let compiler = build::compile_program("tests/hosted/empty_kernels.c", Rocm::V6_3, &["hiprtc"], &[]);
    let name = format!("{}/kernels.hsaco", build::hash_to_hex(symbols));
    build::build_if_outdated(&name, slice::from_ref(&compiler), |output| {
        let mut command = Command::new(&compiler);
        command.arg(output).args(symbols);
        command
    })
}
