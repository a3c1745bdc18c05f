//! Tests the KFD backend and the built tool against Linux's unmodified `kfd_smi_events.c`.
//!
//! Each test in this file boots a kernel in QEMU, which runs this executable's tests under `guest::`.
//! `.ci/tiers/kernel` fetches the kernels. `ROCSCOPE_GUEST_TESTS=record::` runs only the guest tests with that prefix.

mod guest;
mod vm;

use rocscope_tests::parts::get_installed_path;

#[test]
#[ignore = "needs QEMU and Debian's kernel"]
fn guest_tests_pass_on_linux_6_1() {
    vm::run_guest_tests(&get_installed_path("ROCSCOPE_LINUX_6_1"), vm::AMD_EDITS);
}

#[test]
#[ignore = "needs QEMU and Debian's kernel"]
fn guest_tests_pass_on_linux_6_12() {
    vm::run_guest_tests(&get_installed_path("ROCSCOPE_LINUX_6_12"), vm::AMD_EDITS);
}

#[test]
#[ignore = "needs QEMU and Debian's kernel"]
fn guest_tests_pass_on_newest_linux() {
    // Linux 7.3 has the FIFO size and the privilege rule of AMD's driver, so its source needs no edit.
    vm::run_guest_tests(&get_installed_path("ROCSCOPE_LINUX_NEWEST"), &[]);
}
