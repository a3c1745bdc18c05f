//! Parses `filenames.json`, which has the GPU's major version and the list of wave files.

use jiter::Peek;

use super::error::Cause;
use super::json::JsonReader;

/// Nesting depth of `wave_filenames`, whose objects are keyed by shader engine, SIMD, slot and wave.
const WAVE_MAP_DEPTH: u8 = 4;

/// The contents of `filenames.json`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// The GPU's major version. It is 0 if nothing was decoded, or if the key is absent, as in rocprofv2's output.
    pub major: u64,
    /// The name of each wave's file.
    pub waves: Vec<String>,
}

impl Listing {
    /// Parses the contents of `filenames.json`.
    pub fn parse(json: &[u8]) -> Result<Self, Cause> {
        let mut json = JsonReader::new(json);
        let mut listing = Self::default();
        json.read_object(|json, key| match key {
            "gfxip" => {
                listing.major = json.read_integer()?;
                Ok(())
            }
            "wave_filenames" => listing.add_waves(json, WAVE_MAP_DEPTH),
            _ => json.skip_value(),
        })?;
        json.finish()?;
        Ok(listing)
    }

    fn add_waves(&mut self, json: &mut JsonReader<'_>, depth: u8) -> Result<(), Cause> {
        match json.peek()? {
            Peek::Null => json.skip_value(),
            Peek::Object if depth > 0 => json.read_object(|json, _| self.add_waves(json, depth - 1)),
            Peek::Array if json.is_empty_array() => json.skip_value(),
            _ => json.read_row(|json| {
                let mut name = String::new();
                json.append_string(&mut name)?;
                self.waves.push(name);
                Ok(())
            }),
        }
    }
}
