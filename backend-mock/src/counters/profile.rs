//! Computes the register words of a reading from a GPU's work.

use alloc::vec::Vec;

use rocscope_core::counters::{Block, Catalogue, GpuShape, HardwareEvent};
use rocscope_core::{Agent, Error, ErrorKind, Property, Result};

use super::rates::{self, CYCLES_PER_WAVE, Rate};

/// The work of one GPU up to a time. Busy time is in hundredths of a nanosecond.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Work {
    pub(crate) at: u64,
    pub(crate) load_time: u128,
    pub(crate) kernel_time: u128,
    pub(crate) kernel_waves: u128,
}

/// One register of one instance.
struct Register {
    rate: Rate,
    /// The index among its counter's values, and the number of those.
    index: u32,
    value_count: u32,
    saturates: bool,
    /// Whether it stays at 0 in an unstable power state.
    needs_power: bool,
}

pub(crate) struct Profile {
    pub(crate) gpu_index: usize,
    megahertz: u128,
    compute_units: u128,
    registers: Vec<Register>,
}

impl Profile {
    pub(crate) fn new(gpu_index: usize, agent: &Agent, events: &[HardwareEvent]) -> Result<Self> {
        let shape = GpuShape::of(agent)?;
        let mut registers = Vec::with_capacity(shape.check(events)?);
        let catalogue = Catalogue::built_in(shape.arch()).ok();
        let cycles_per_time_unit = shape.arch().get_info().cycles_per_wave_time_unit.into();
        let rates: Vec<_> =
            events.iter().map(|&event| rates::get_rate(catalogue.as_ref(), event, cycles_per_time_unit)).collect();
        for xcc in 0..usize::from(shape.get_xcc_count()) {
            for (event, &rate) in events.iter().zip(&rates) {
                let block = shape.block(event.block).ok_or(ErrorKind::NotSupported)?;
                let samples = block.get_words_per_instance();
                let first = (xcc * usize::from(block.instances()) + usize::from(event.instance)) * samples;
                registers.extend((first..first + samples).map(|index| Register {
                    rate,
                    index: index as u32,
                    value_count: block.dimensions.count() as u32,
                    saturates: block.saturates,
                    needs_power: event.block != Block::Grbm && rate != Rate::Waves(1),
                }));
            }
        }
        let megahertz = agent.properties.get(Property::MaxEngineClkFcompute).unwrap_or(2_000).min(100_000).into();
        Ok(Self { gpu_index, megahertz, compute_units: agent.compute_units().unwrap_or(1).into(), registers })
    }

    pub(crate) fn get_word_count(&self) -> usize {
        self.registers.len()
    }

    pub(crate) fn check_word_count(&self, words: &[u64]) -> Result<()> {
        let short = Error::new(ErrorKind::InvalidArgument, "`words` is shorter than the profile's word count");
        if words.len() < self.registers.len() { Err(short) } else { Ok(()) }
    }

    /// Writes the values of the registers at `end` if they were zeroed at `start`.
    pub(crate) fn read_registers(&self, start: Work, end: Work, has_power: bool, words: &mut [u64]) {
        let cycles = u128::from(end.at - start.at) * self.megahertz / 1_000;
        let load = (end.load_time - start.load_time) * self.megahertz / 100_000;
        let busy = load + (end.kernel_time - start.kernel_time) * self.megahertz / 100_000;
        let waves = load * self.compute_units / u128::from(CYCLES_PER_WAVE) + end.kernel_waves - start.kernel_waves;
        for (word, register) in words.iter_mut().zip(&self.registers) {
            let (index, value_count) = (u128::from(register.index), u128::from(register.value_count));
            let count = match register.rate {
                _ if register.needs_power && !has_power => 0,
                Rate::Clock => cycles,
                Rate::Busy(rate) => busy * u128::from(rate) / 1_000,
                Rate::PerUnit(rate) => {
                    busy * self.compute_units * u128::from(rate) * get_share(index, value_count)
                        / (100_000 * value_count)
                }
                // Distributed round-robin, so that the sum is exact.
                Rate::Waves(wave_count) => (waves / u128::from(wave_count) + value_count - 1 - index) / value_count,
            };
            *word = count.min(if register.saturates { u32::MAX.into() } else { u64::MAX.into() }) as u64;
        }
    }
}

/// Returns an instance's work in percent of the mean. Adjacent instances differ, so that a wrong order is detected.
fn get_share(index: u128, value_count: u128) -> u128 {
    let offset = 1 + index / 2 % 9;
    match index % 2 {
        0 if index + 1 == value_count => 100,
        0 => 100 + offset,
        _ => 100 - offset,
    }
}
