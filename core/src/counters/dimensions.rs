//! The dimensions of a counter's values, and the position of each value on the GPU.

use core::fmt;

const RANK: usize = Dimension::ALL.len();

values! {
    /// An axis along which hardware is repeated. In a counter's values, the last dimension varies fastest.
    #[derive(PartialOrd, Ord)]
    pub enum Dimension {
        /// The compute die of an MI300 or later.
        Xcc,
        /// The instance of the block, such as a channel of the L2 cache.
        Instance,
        /// The shader engine within its die.
        ShaderEngine,
        /// The shader array within its engine.
        ShaderArray,
        /// The workgroup processor within its array.
        Wgp,
    }
}

impl Dimension {
    /// Every dimension, outermost first.
    pub const ALL: [Self; 5] = [Self::Xcc, Self::Instance, Self::ShaderEngine, Self::ShaderArray, Self::Wgp];

    /// The name in expressions, without `DIMENSION_` in front.
    pub const fn name(self) -> &'static str {
        ["XCC", "INSTANCE", "SHADER_ENGINE", "SHADER_ARRAY", "WGP"][self as usize]
    }
}

values! {
    /// How many values a counter has along each [`Dimension`].
    ///
    /// ```
    /// use rocscope_core::counters::{Block, Dimension, GpuShape};
    ///
    /// let sq = GpuShape::typical("gfx942".parse()?)?.block(Block::Sq).unwrap().dimensions;
    /// assert_eq!(sq.count(), 32);
    /// assert_eq!(sq.to_string(), "XCC=8 SHADER_ENGINE=4");
    /// let position = sq.position(14).unwrap();
    /// assert_eq!((position.get(Dimension::Xcc), position.get(Dimension::ShaderEngine)), (3, 2));
    /// assert_eq!(position.to_string(), "XCC=3 SHADER_ENGINE=2");
    /// # Ok::<(), rocscope_core::Error>(())
    /// ```
    pub struct Dimensions([u16; RANK]);

    /// The coordinates of one value in a counter's [`Dimensions`].
    pub struct Position {
        dimensions: Dimensions,
        coordinates: [u16; RANK],
    }
}

impl Dimensions {
    /// A single value.
    pub(super) const SCALAR: Self = Self([1; RANK]);

    /// Sets the extent along one dimension, to at least 1.
    #[must_use]
    pub(super) const fn with(mut self, dimension: Dimension, extent: u16) -> Self {
        self.0[dimension as usize] = if extent == 0 { 1 } else { extent };
        self
    }

    /// The extent along a dimension: 1 where the counter does not have it.
    pub const fn get_extent(self, dimension: Dimension) -> u16 {
        self.0[dimension as usize]
    }

    /// The dimensions with more than one value, and their extents.
    pub fn iter(self) -> impl Iterator<Item = (Dimension, u16)> {
        Dimension::ALL.into_iter().zip(self.0).filter(|&(_, extent)| extent > 1)
    }

    /// The number of values.
    pub fn count(self) -> usize {
        multiply_extents(&self.0)
    }

    /// Returns the index difference between two values that are adjacent along `dimension`.
    pub(super) fn get_stride(self, dimension: Dimension) -> usize {
        multiply_extents(&self.0[dimension as usize + 1..])
    }

    /// Returns the position of the value with index `instance`, or `None` if that is out of range.
    pub fn position(self, instance: u32) -> Option<Position> {
        let mut coordinates = [0; RANK];
        let mut remainder = instance;
        for (coordinate, &extent) in coordinates.iter_mut().zip(&self.0).rev() {
            *coordinate = remainder.checked_rem(extent.into())? as u16;
            remainder /= u32::from(extent);
        }
        if remainder == 0 { Some(Position { dimensions: self, coordinates }) } else { None }
    }
}

fn multiply_extents(extents: &[u16]) -> usize {
    extents.iter().fold(1, |count, &extent| count.saturating_mul(extent.into()))
}

impl Position {
    /// The coordinate along a dimension: 0 where the counter does not have it.
    pub const fn get(self, dimension: Dimension) -> u16 {
        self.coordinates[dimension as usize]
    }

    /// The coordinates along the dimensions that have more than one value.
    pub fn iter(self) -> impl Iterator<Item = (Dimension, u16)> {
        self.dimensions.iter().map(move |(dimension, _)| (dimension, self.get(dimension)))
    }
}

fn write_pairs(f: &mut fmt::Formatter<'_>, pairs: impl Iterator<Item = (Dimension, u16)>) -> fmt::Result {
    for (index, (dimension, number)) in pairs.enumerate() {
        write!(f, "{}{}={number}", if index == 0 { "" } else { " " }, dimension.name())?;
    }
    Ok(())
}

impl fmt::Display for Dimensions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_pairs(f, self.iter())
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_pairs(f, self.iter())
    }
}
