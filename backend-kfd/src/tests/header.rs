//! Checks the numbers and layouts that are passed to the kernel against the kernel's headers.

use std::fmt::Write;
use std::mem::offset_of;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use rocscope_core::EventMask;
use rocscope_core::backend::MAX_EVENT_BYTES;

use crate::driver::ALL_PROCESSES;
use crate::sys::device;

/// Returns the C expressions for a struct's size and for the offset of each field, with their values in Rust.
macro_rules! list_layout_values {
($c:literal, $rust:ty: $($field:ident)*) => {
        [(format!("sizeof({})", $c), size_of::<$rust>() as u64)].into_iter().chain([
            $((format!("offsetof({}, {})", $c, stringify!($field)), offset_of!($rust, $field) as u64)),*
        ])
    };
}

/// Returns the C expressions that every supported header defines, with their values in Rust.
fn get_common_header_values() -> Vec<(String, u64)> {
    let numbers = [
        ("AMDKFD_IOC_GET_VERSION", u64::from(device::GET_VERSION.opcode)),
        ("AMDKFD_IOC_SMI_EVENTS", u64::from(device::SMI_EVENTS.opcode)),
        ("KFD_SMI_EVENT_MSG_SIZE", MAX_EVENT_BYTES as u64),
    ];
    let events = [
        ("VMFAULT", EventMask::VM_FAULT),
        ("THERMAL_THROTTLE", EventMask::THERMAL_THROTTLE),
        ("GPU_PRE_RESET", EventMask::PRE_RESET),
        ("GPU_POST_RESET", EventMask::POST_RESET),
        ("MIGRATE_START", EventMask::MIGRATE_START),
        ("MIGRATE_END", EventMask::MIGRATE_END),
        ("PAGE_FAULT_START", EventMask::PAGE_FAULT_START),
        ("PAGE_FAULT_END", EventMask::PAGE_FAULT_END),
        ("QUEUE_EVICTION", EventMask::QUEUE_EVICTION),
        ("QUEUE_RESTORE", EventMask::QUEUE_RESTORE),
        ("UNMAP_FROM_GPU", EventMask::UNMAP_FROM_GPU),
        ("ALL_PROCESS", EventMask::from_bits_retain(ALL_PROCESSES)),
    ];
    (numbers.into_iter().map(|(name, value)| (name.to_owned(), value)))
        .chain(events.map(|(name, bit)| (format!("KFD_SMI_EVENT_MASK_FROM_INDEX(KFD_SMI_EVENT_{name})"), bit.bits())))
        .chain(list_layout_values!("struct kfd_ioctl_get_version_args",
            device::GetVersionArguments: major_version minor_version))
        .chain(list_layout_values!("struct kfd_ioctl_smi_events_args", device::SmiEventsArguments: gpuid anon_fd))
        .collect()
}

/// Returns the C expressions that Linux 6.12's header lacks, with their values in Rust.
fn get_newest_header_values() -> Vec<(String, u64)> {
    let mut values = Vec::new();
    for (name, mask) in [("PROCESS_START", EventMask::PROCESS_START), ("PROCESS_END", EventMask::PROCESS_END)] {
        values.push((format!("KFD_SMI_EVENT_MASK_FROM_INDEX(KFD_SMI_EVENT_{name})"), mask.bits()));
    }
    #[cfg(feature = "hsa")]
    values.extend(crate::hsa::lock::get_profiler_ioctl_values().map(|(name, value)| (name.to_owned(), value.into())));
    values
}

/// Compiles a static assertion for each of `values` against the header of the kernel that `variable` names.
fn assert_header_values(variable: &str, values: &[(String, u64)]) {
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("drm")).unwrap();
    fs::write(directory.path().join("drm/drm.h"), "#include <linux/types.h>\n#define __user\n").unwrap();
    let mut program = String::from("#include <stddef.h>\n#include <kfd_ioctl.h>\n");
    for (expression, value) in values {
        writeln!(program, "_Static_assert({expression} == {value}ULL, \"{expression}\");").unwrap();
    }
    fs::write(directory.path().join("assertions.c"), program).unwrap();

    let linux = env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: see .ci/tiers/kernel"));
    let mut compiler = Command::new("cc");
    compiler.args(["-fsyntax-only", "assertions.c", "-I.", "-I"]).arg(Path::new(&linux).join("source"));
    let output = compiler.current_dir(&directory).output().unwrap();
    assert!(output.status.success(), "{variable}: {}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs a C compiler and Debian's kernel sources"]
fn constants_and_layouts_match_kernel_headers() {
    let _guard = super::fake::lock_descriptors();
    assert_header_values("ROCSCOPE_LINUX_6_1", &get_common_header_values());
    assert_header_values("ROCSCOPE_LINUX_6_12", &get_common_header_values());
    assert_header_values("ROCSCOPE_LINUX_NEWEST", &[get_common_header_values(), get_newest_header_values()].concat());
}
