//! The properties of a CPU or GPU node in the driver's topology.

use core::fmt;

macro_rules! properties {
    ($($variant:ident = $name:literal,)*) => {
        /// A line of a node's `properties` file in sysfs. Counter formulas use these as constants.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[non_exhaustive]
        pub enum Property {
            $(#[doc = concat!("`", $name, "`")] #[cfg_attr(feature = "serde", serde(rename = $name))] $variant,)*
            /// A deserialized name that this release does not know. It never has a value.
            #[doc(hidden)]
            #[cfg_attr(feature = "serde", serde(other))]
            Other,
        }

        impl Property {
            /// Every property, in the driver's order.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in sysfs.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other => "",
                }
            }

            /// The property with this name in sysfs.
            pub fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

properties! {
    CpuCoresCount = "cpu_cores_count",
    SimdCount = "simd_count",
    MemBanksCount = "mem_banks_count",
    CachesCount = "caches_count",
    IoLinksCount = "io_links_count",
    P2pLinksCount = "p2p_links_count",
    CpuCoreIdBase = "cpu_core_id_base",
    SimdIdBase = "simd_id_base",
    MaxWavesPerSimd = "max_waves_per_simd",
    LdsSizeInKb = "lds_size_in_kb",
    GdsSizeInKb = "gds_size_in_kb",
    NumGws = "num_gws",
    WaveFrontSize = "wave_front_size",
    ArrayCount = "array_count",
    SimdArraysPerEngine = "simd_arrays_per_engine",
    CuPerSimdArray = "cu_per_simd_array",
    SimdPerCu = "simd_per_cu",
    MaxSlotsScratchCu = "max_slots_scratch_cu",
    GfxTargetVersion = "gfx_target_version",
    VendorId = "vendor_id",
    DeviceId = "device_id",
    LocationId = "location_id",
    Domain = "domain",
    DrmRenderMinor = "drm_render_minor",
    HiveId = "hive_id",
    NumSdmaEngines = "num_sdma_engines",
    NumSdmaXgmiEngines = "num_sdma_xgmi_engines",
    NumSdmaQueuesPerEngine = "num_sdma_queues_per_engine",
    NumCpQueues = "num_cp_queues",
    CwsrSize = "cwsr_size",
    CtlStackSize = "ctl_stack_size",
    MaxEngineClkFcompute = "max_engine_clk_fcompute",
    LocalMemSize = "local_mem_size",
    FwVersion = "fw_version",
    Capability = "capability",
    Capability2 = "capability2",
    DebugProp = "debug_prop",
    SdmaFwVersion = "sdma_fw_version",
    UniqueId = "unique_id",
    NumXcc = "num_xcc",
    MaxEngineClkCcompute = "max_engine_clk_ccompute",
}

/// The values of a node's [`Property`]s. Which ones are present varies with the kernel.
///
/// ```
/// use rocscope_core::{Properties, Property};
///
/// let properties = Properties::NONE.with(Property::SimdCount, 1216);
/// assert_eq!(properties.get(Property::SimdCount), Some(1216));
/// assert_eq!(properties.get(Property::NumXcc), None);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Properties([Option<u64>; Property::ALL.len()]);

impl Properties {
    /// No values.
    pub const NONE: Self = Self([None; Property::ALL.len()]);

    /// Returns the value, if the driver reported one.
    pub const fn get(&self, property: Property) -> Option<u64> {
        if matches!(property, Property::Other) { None } else { self.0[property as usize] }
    }

    /// Returns the release number in `FwVersion` or `SdmaFwVersion`: the low ten bits, without the flags above them.
    #[cfg(feature = "std")]
    pub(crate) fn get_firmware_version(&self, property: Property) -> Option<u64> {
        self.get(property).map(|version| version & 0x3ff)
    }

    /// Sets a value.
    #[must_use]
    pub const fn with(mut self, property: Property, value: u64) -> Self {
        if !matches!(property, Property::Other) {
            self.0[property as usize] = Some(value);
        }
        self
    }

    /// The values that are present.
    pub fn iter(&self) -> impl Iterator<Item = (Property, u64)> {
        Property::ALL.iter().filter_map(|&property| Some((property, self.get(property)?)))
    }
}

impl Default for Properties {
    fn default() -> Self {
        Self::NONE
    }
}

impl FromIterator<(Property, u64)> for Properties {
    fn from_iter<I: IntoIterator<Item = (Property, u64)>>(values: I) -> Self {
        values.into_iter().fold(Self::NONE, |properties, (property, value)| properties.with(property, value))
    }
}

impl fmt::Debug for Properties {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter().map(|(property, value)| (property.name(), value))).finish()
    }
}

#[cfg(feature = "serde")]
mod serde_impls {
    use core::{fmt, iter};

    use serde::de::{MapAccess, Visitor};
    use serde::ser::SerializeMap;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::Properties;

    impl Serialize for Properties {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let mut map = serializer.serialize_map(Some(self.iter().count()))?;
            for (property, value) in self.iter() {
                map.serialize_entry(&property, &value)?;
            }
            map.end()
        }
    }

    impl<'de> Deserialize<'de> for Properties {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(PropertiesVisitor)
        }
    }

    struct PropertiesVisitor;

    impl<'de> Visitor<'de> for PropertiesVisitor {
        type Value = Properties;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map from property names to numbers")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Properties, A::Error> {
            iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }
}
