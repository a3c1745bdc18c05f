//! The register and instance counts of each counter block of a GPU.

use super::{Accumulate, Block, Dimension, Dimensions, HardwareEvent, Position};
use crate::arch::{BlockLayout, CounterHardware, InstanceCount, Scope, TypicalGeometry};
use crate::{Agent, Arch, Error, ErrorKind, Properties, Property, Result};

/// The maximum number of dies, shader engines on a die, arrays in an engine or compute units in an array.
const MAX_EXTENT: u64 = 64;

const UNKNOWN_ARCH: Error = Error::new(ErrorKind::NotSupported, "the counter blocks of this architecture are unknown");

values! {
    /// One [`Block`] on one GPU.
    #[non_exhaustive]
    pub struct BlockShape {
        /// The number of events that each instance counts at once.
        pub registers: u8,
        /// The values that one event yields over all instances.
        pub dimensions: Dimensions,
        /// Whether the registers are 32 bits wide and saturate at `u32::MAX`.
        pub saturates: bool,
    }
}

impl BlockShape {
    /// Returns the number of instances that an event can select.
    pub const fn instances(&self) -> u16 {
        self.dimensions.get_extent(Dimension::Instance)
    }

    /// Returns the number of words that one event of one instance yields on each XCC.
    pub fn get_words_per_instance(&self) -> usize {
        self.dimensions.get_stride(Dimension::Instance)
    }
}

/// The counter blocks of one GPU.
///
/// ```
/// use rocscope_core::counters::{Block, GpuShape};
///
/// let mi300x = GpuShape::typical("gfx942".parse()?)?;
/// let l2 = mi300x.block(Block::Tcc).unwrap();
/// assert_eq!((l2.registers, l2.instances(), l2.dimensions.count()), (4, 16, 128));
/// # Ok::<(), rocscope_core::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct GpuShape {
    arch: Arch,
    xccs: u16,
    blocks: [Option<BlockShape>; Block::ALL.len()],
}

/// The number of XCCs, of shader engines per XCC, and of compute units and WGPs per shader array.
#[derive(Clone, Copy)]
struct Geometry {
    xccs: u16,
    engines: u16,
    compute_units: u16,
    wgps: u16,
}

impl Geometry {
    fn from_properties(properties: &Properties) -> Option<Self> {
        let check_extent = |count: u64| if (1..=MAX_EXTENT).contains(&count) { Some(count as u16) } else { None };
        // Kernels from before the MI300 do not list `num_xcc`.
        let xccs = check_extent(properties.get(Property::NumXcc).unwrap_or(1).max(1))?;
        let arrays = check_extent(properties.get(Property::SimdArraysPerEngine)?)?;
        let total_array_count = properties.get(Property::ArrayCount)?;
        let engines = check_extent(total_array_count / u64::from(arrays * xccs))?;
        let total_compute_units =
            properties.get(Property::SimdCount)?.checked_div(properties.get(Property::SimdPerCu)?)?;
        // Rounded up, since the arrays of a harvested part differ in size.
        let compute_units = check_extent(total_compute_units.div_ceil(total_array_count))?;
        Some(Self { xccs, engines, compute_units, wgps: (total_compute_units / 2).div_ceil(total_array_count) as u16 })
    }
}

impl GpuShape {
    /// The shape that aqlprofile gives an agent with these properties.
    pub fn of(agent: &Agent) -> Result<Self> {
        Self::from_properties(agent.arch().ok_or(UNKNOWN_ARCH)?, &agent.properties)
    }

    fn from_properties(arch: Arch, properties: &Properties) -> Result<Self> {
        let hardware = get_counter_hardware(arch)?;
        let geometry = Geometry::from_properties(properties).ok_or(Error::new(
            ErrorKind::NotSupported,
            "the GPU's counts of arrays and SIMDs are missing or out of range",
        ))?;
        let blocks =
            core::array::from_fn(|index| Some(build_block_shape(hardware.find_block(Block::ALL[index])?, geometry)));
        Ok(Self { arch, xccs: geometry.xccs, blocks })
    }

    /// The shape of a well-known product of this architecture, for use without a GPU. All products of an
    /// architecture have the same registers, so a plan made with it holds for each.
    pub fn typical(arch: Arch) -> Result<Self> {
        Self::from_known_properties(arch, &Properties::NONE)
    }

    /// As [`typical`](Self::typical), but the properties in `known` replace the typical ones.
    pub fn from_known_properties(arch: Arch, known: &Properties) -> Result<Self> {
        let TypicalGeometry { xccs, engines, arrays, compute_units, simds } = get_counter_hardware(arch)?.typical;
        let implied_xccs = match known.get(Property::ArrayCount) {
            Some(array_count) if xccs > 1 => array_count / engines,
            _ => xccs,
        };
        let xccs = known.get(Property::NumXcc).unwrap_or(implied_xccs).clamp(1, MAX_EXTENT + 1);
        let typical = [
            (Property::NumXcc, xccs),
            (Property::ArrayCount, xccs * engines * arrays),
            (Property::SimdArraysPerEngine, arrays),
            (Property::SimdCount, xccs * compute_units * simds),
            (Property::SimdPerCu, simds),
        ];
        Self::from_properties(arch, &typical.into_iter().chain(known.iter()).collect())
    }

    /// The architecture.
    pub const fn arch(&self) -> Arch {
        self.arch
    }

    /// The number of compute dies.
    pub const fn get_xcc_count(&self) -> u16 {
        self.xccs
    }

    /// A block, if the GPU has it.
    pub const fn block(&self, block: Block) -> Option<BlockShape> {
        self.blocks[block as usize]
    }

    /// Checks that the GPU can count these events at once, and returns the number of words in a reading.
    pub fn check(&self, events: &[HardwareEvent]) -> Result<usize> {
        let create_invalid_error = |message| Err(Error::new(ErrorKind::InvalidArgument, message));
        if events.is_empty() {
            return create_invalid_error("a profile needs at least one event");
        }
        let mut words = 0usize;
        for (index, event) in events.iter().enumerate() {
            let Some(shape) = self.block(event.block) else {
                return Err(Error::new(ErrorKind::NotSupported, event.block.name()));
            };
            let earlier = &events[..index];
            if event.instance >= shape.instances() {
                return create_invalid_error("the block has no such instance");
            }
            if event.get_selector(self.arch).is_none() {
                return Err(Error::new(ErrorKind::NotSupported, "only SQ accumulates, and only up to gfx11"));
            }
            let level = HardwareEvent { accumulate: Accumulate::None, ..*event };
            if *event != level && earlier.last() != Some(&level) {
                return create_invalid_error("an accumulator must directly follow the event that it accumulates");
            }
            let owner = event.block.get_register_owner();
            let competing_events = earlier
                .iter()
                .filter(|other| (other.block.get_register_owner(), other.instance) == (owner, event.instance));
            if competing_events.count() >= shape.registers.into() {
                return Err(Error::new(ErrorKind::ExceedsHardware, owner.name()));
            }
            words = words.saturating_add(shape.get_words_per_instance());
        }
        Ok(words.saturating_mul(self.xccs.into()))
    }

    /// Lists the event and the position of each word in a reading of events that pass [`check`](Self::check).
    ///
    /// XCCs are outermost, then the events in their order, then shader engines, arrays and workgroup processors.
    pub fn words(&self, events: &[HardwareEvent]) -> impl Iterator<Item = (HardwareEvent, Position)> {
        (0..usize::from(self.xccs)).flat_map(move |xcc| {
            let event_shapes = events.iter().filter_map(|&event| Some((event, self.block(event.block)?)));
            event_shapes.flat_map(move |(event, shape)| {
                let samples = shape.get_words_per_instance();
                let first = (xcc * usize::from(shape.instances()) + usize::from(event.instance)) * samples;
                (first..first + samples)
                    .filter_map(move |index| Some((event, shape.dimensions.position(index as u32)?)))
            })
        })
    }
}

fn get_counter_hardware(arch: Arch) -> Result<&'static CounterHardware> {
    arch.get_info().counter_hardware.as_ref().ok_or(UNKNOWN_ARCH)
}

fn build_block_shape(layout: &BlockLayout, geometry: Geometry) -> BlockShape {
    let instance_count = match layout.instance_count {
        InstanceCount::Fixed(count) => count,
        // One more than the mean per shader array, because harvesting leaves gaps in the numbering.
        InstanceCount::PerComputeUnit => (geometry.compute_units + 1).min(16),
    };
    let get_extent = |scope, count| if layout.scope >= scope { count } else { 1 };
    let dimensions = Dimensions::SCALAR
        .with(Dimension::Xcc, geometry.xccs)
        .with(Dimension::Instance, instance_count)
        .with(Dimension::ShaderEngine, get_extent(Scope::Engine, geometry.engines))
        // aqlprofile reads two shader arrays even where a shader engine has one.
        .with(Dimension::ShaderArray, get_extent(Scope::Array, 2))
        .with(Dimension::Wgp, get_extent(Scope::Wgp, geometry.wgps));
    BlockShape { registers: layout.register_count, dimensions, saturates: layout.saturates }
}
