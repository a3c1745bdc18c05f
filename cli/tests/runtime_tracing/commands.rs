//! Devices, programs and `record` commands that the tests share.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use rocscope_tests::simulated::{Device, Gpu, Rocm};

use crate::capture::{Capture, OUTPUT};
use crate::support::{RunCommand, create_device_command};

pub(crate) fn create_default_device() -> Device {
    Device::new(Gpu::Gfx90a, Rocm::default())
}

pub(crate) fn compile_scenarios(device: &Device) -> PathBuf {
    device.compile_program("tests/hosted/scenarios.c", &["hsa-runtime64"])
}

pub(crate) fn compile_hip_program(device: &Device) -> PathBuf {
    device.compile_program("tests/hosted/hip_program.c", &["amdhip64", "hiprtc"])
}

/// Creates the command `rocscope record -o OUTPUT options -- program`.
pub(crate) fn create_record_command(device: &Device, options: &[&str], program: impl AsRef<OsStr>) -> Command {
    let mut command = create_device_command(device, ["record", "-o", OUTPUT]);
    command.args(options).arg("--").arg(program);
    command
}

/// Records `scenarios.c` with `arguments`, which must succeed. Returns the capture and standard error.
#[track_caller]
pub(crate) fn trace_scenario(device: &Device, options: &[&str], arguments: &[&str]) -> (Capture, String) {
    let mut command = create_record_command(device, options, compile_scenarios(device));
    let output = command.args(arguments).run().expect_success();
    (Capture::read_output(device), output.stderr)
}
