//! Refuses to count on firmware with which counting can reset the GPU.

use std::{env, format};

use crate::{Agent, Error, ErrorKind, Printable, Property, Result};

/// The environment variable that disables every firmware check when its value is `1`.
const OVERRIDE_VARIABLE: &str = "ROCSCOPE_ALLOW_OLD_FIRMWARE";

/// Checks the command processor firmware of `gpu` against its architecture's
/// [minimum](crate::arch::ArchInfo::min_cp_firmware_version), as [`check_firmware_version`] does.
///
/// A reset ends the work of every process on the GPU, so a backend calls this before it counts.
pub fn check_firmware(gpu: &Agent) -> Result<()> {
    let Some(min_version) = gpu.arch().and_then(|arch| arch.get_info().min_cp_firmware_version) else { return Ok(()) };
    check_firmware_version(gpu, Property::FwVersion, min_version, "counting can reset this GPU")
}

/// Fails with `NotSupported` if the version in `property`, which is `FwVersion` or `SdmaFwVersion`, is below
/// `min_version`. `reason` goes into the message.
///
/// It succeeds if the driver reports no version, or if the environment variable `ROCSCOPE_ALLOW_OLD_FIRMWARE` is `1`.
pub fn check_firmware_version(gpu: &Agent, property: Property, min_version: u64, reason: &str) -> Result<()> {
    let Some(version) = gpu.properties.get_firmware_version(property) else { return Ok(()) };
    if version >= min_version || env::var_os(OVERRIDE_VARIABLE).is_some_and(|value| value == "1") {
        return Ok(());
    }
    let engine = if property == Property::SdmaFwVersion { "SDMA" } else { "CP" };
    Err(Error::from(ErrorKind::NotSupported).with_message(format!(
        "{engine} firmware version {version} is below version {min_version} ({}); update it, or set \
         {OVERRIDE_VARIABLE}=1",
        Printable(reason.trim())
    )))
}
