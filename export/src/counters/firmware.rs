//! The `firmware_restrictions` of ROCm's `config.yaml`.

use rocscope_core::counters::check_firmware_version;
use rocscope_core::{Agent, Property};
use serde::Deserialize;

use crate::Result;

/// The minimum firmware version with which counting is safe.
#[derive(Debug, Clone, Deserialize)]
#[serde(expecting = "a restriction with `firmware_type` and `min_version`")]
pub(super) struct FirmwareRestriction {
    firmware_type: String,
    min_version: u64,
    reason: Option<String>,
    /// Set if the restriction applies to one feature of rocprofiler-sdk, and not to counting.
    feature: Option<String>,
    /// If this is missing or empty, the restriction applies to all architectures.
    affected_architectures: Option<Vec<String>>,
}

impl FirmwareRestriction {
    pub(super) fn check_gpu(&self, gpu: &Agent) -> Result<()> {
        let property = match self.firmware_type.as_str() {
            "CP" | "MEC" => Property::FwVersion,
            "SDMA" => Property::SdmaFwVersion,
            _ => return Ok(()),
        };
        let arch_names = self.affected_architectures.as_deref().unwrap_or_default();
        let is_affected = arch_names.is_empty() || arch_names.iter().any(|name| name.parse().ok() == gpu.arch());
        if is_affected && self.feature.as_ref().is_none_or(String::is_empty) {
            let reason = self.reason.as_deref().unwrap_or("the definition file gives no reason");
            check_firmware_version(gpu, property, self.min_version, reason)?;
        }
        Ok(())
    }
}
