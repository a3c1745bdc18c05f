//! ROCm's `counter_defs.yaml` and `config.yaml`, and users' extra counters.

use std::borrow::Cow;
use std::fmt;
use std::io::Read;

use rocscope_core::counters::{Block, Catalogue, Definition, Source};
use rocscope_core::{Arch, CounterId};
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::options::MergeKeyPolicy;

use super::entries::MapEntries;
use super::firmware::FirmwareRestriction;
use super::prefilter::blank_unused_lines;
use super::text::{create_invalid_error, read_text};
use super::yaml::parse_yaml;
use crate::{Error, Result};

const FILE_DESCRIPTION: &str = "a file of counter definitions";
const SCHEMA_VERSION: u32 = 1;

/// Adds a file's definitions for the catalogue's architecture, and returns the ids of those counters.
///
/// It reads the layouts of ROCm 6.3 and of 7.0 and later. A name that is defined again is replaced.
///
/// ```
/// use rocscope_core::counters::Catalogue;
///
/// let extra = "
/// rocprofiler-sdk:
///   counters:
///   - name: WAVES_PER_XCC
///     definitions:
///     - architectures: [gfx942]
///       expression: reduce(SQ_WAVES, sum, [DIMENSION_SHADER_ENGINE])
/// ";
/// let mut catalogue = Catalogue::built_in("gfx942".parse()?)?;
/// let added = rocscope_export::counters::read_definitions(extra.as_bytes(), &mut catalogue)?;
/// assert_eq!(added, [catalogue.find("WAVES_PER_XCC")?.id]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn read_definitions(reader: impl Read, catalogue: &mut Catalogue) -> Result<Vec<CounterId>> {
    read_with_restrictions(reader, catalogue, &mut Vec::new())
}

pub(super) fn read_with_restrictions(
    reader: impl Read,
    catalogue: &mut Catalogue,
    firmware_restrictions: &mut Vec<FirmwareRestriction>,
) -> Result<Vec<CounterId>> {
    let text = read_text(reader)?;
    if text.contains("<metric") && text.lines().any(|line| line.trim_start().starts_with("<metric")) {
        return Err(create_invalid_error(
            "this is the XML-like format of ROCm 6.2 and older (basic_counters.xml, derived_counters.xml), which is \
             not read: use counter_defs.yaml or config.yaml from ROCm 6.3 or later",
        ));
    }
    let arch = catalogue.arch();
    let text = blank_unused_lines(&text, arch);
    // AMD's reader of these files does not expand merge keys either.
    let DefinitionFile { version, counters, restrictions } =
        parse_yaml(&text, FILE_DESCRIPTION, MergeKeyPolicy::Error)?;
    if version > SCHEMA_VERSION {
        return Err(Error::NewerVersion {
            format: "counter definition file",
            found: version,
            supported: SCHEMA_VERSION,
        });
    }
    if counters.is_empty() {
        return Err(create_invalid_error(format_args!(
            "not valid as {FILE_DESCRIPTION}: the file defines no counters"
        )));
    }

    firmware_restrictions.extend(restrictions);
    let mut defined_ids = Vec::new();
    for counter in &counters {
        let name = counter.name.as_trimmed();
        if name.is_empty() {
            return Err(create_invalid_error("a counter has an empty name"));
        }
        catalogue.reserve_id(name)?;
        for variant in counter.definitions.iter().filter(|variant| variant.is_for(arch)) {
            let source = variant
                .get_source()
                .map_err(|message| create_invalid_error(format_args!("{name} for {arch}: {message}")))?;
            let description = counter.description.as_ref().map_or("", Scalar::as_trimmed);
            defined_ids.push(catalogue.define(Definition { name, description, source })?);
        }
    }
    Ok(defined_ids)
}

#[derive(Default)]
struct DefinitionFile<'a> {
    version: u32,
    counters: Vec<Entry<'a>>,
    restrictions: Vec<FirmwareRestriction>,
}

/// The value of the key `rocprofiler-sdk`, in ROCm 7.0 and later.
#[derive(Deserialize)]
#[serde(expecting = "a map with `counters`")]
struct SdkSection<'a> {
    #[serde(rename = "counters-schema-version", default)]
    version: u32,
    #[serde(borrow)]
    counters: Vec<Entry<'a>>,
    firmware_restrictions: Option<Vec<FirmwareRestriction>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a counter with `name` and `definitions`")]
struct Entry<'a> {
    #[serde(borrow)]
    name: Scalar<'a>,
    description: Option<Scalar<'a>>,
    definitions: Vec<Variant<'a>>,
}

/// The value of a counter's name in ROCm 6.3 and 6.4. A key of `architectures` has the form `gfx942/gfx90a`.
#[derive(Deserialize)]
#[serde(expecting = "`rocprofiler-sdk`, or a counter with `architectures`")]
struct LegacyEntry<'a> {
    #[serde(borrow)]
    description: Option<Scalar<'a>>,
    architectures: MapEntries<Variant<'a>>,
}

/// A counter's definition for some architectures.
#[derive(Deserialize)]
#[serde(expecting = "`block` and `event`, or `expression`")]
struct Variant<'a> {
    architectures: Option<ArchList>,
    #[serde(borrow)]
    block: Option<Scalar<'a>>,
    event: Option<Scalar<'a>>,
    expression: Option<Scalar<'a>>,
}

/// A YAML scalar, borrowed from the file's text unless it has escapes or line breaks.
#[derive(Deserialize)]
#[serde(transparent)]
struct Scalar<'a>(#[serde(borrow)] Cow<'a, str>);

impl Scalar<'_> {
    fn as_trimmed(&self) -> &str {
        self.0.trim()
    }
}

/// The architectures of a definition. Names that are not architectures, such as `gfx9`, are left out.
#[derive(Default)]
struct ArchList(Vec<Arch>);

impl ArchList {
    /// Adds `names`, which are separated by `/`.
    fn add_names(&mut self, names: &str) {
        self.0.extend(names.split('/').filter_map(|name| name.parse::<Arch>().ok()));
    }
}

impl<'de> Deserialize<'de> for ArchList {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for ArchList {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of architectures")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(Scalar(names)) = list.next_element()? {
            self.add_names(&names);
        }
        Ok(self)
    }
}

impl Variant<'_> {
    /// Also returns `true` if `architectures` is missing, so that [`get_source`](Self::get_source) reports that.
    fn is_for(&self, arch: Arch) -> bool {
        self.architectures.as_ref().is_none_or(|list| list.0.contains(&arch))
    }

    fn get_source(&self) -> Result<Source<'_>, String> {
        let [expression, block, event] = [&self.expression, &self.block, &self.event]
            .map(|field| field.as_ref().map(Scalar::as_trimmed).filter(|text| !text.is_empty()));
        match (expression, block, event) {
            _ if self.architectures.is_none() => Err("a definition lacks `architectures`".into()),
            (Some(expression), ..) => Ok(Source::Derived(expression)),
            (None, Some(block), _) if !block.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') => {
                Err(format!("\"{block:.40}\" is not the name of a block"))
            }
            (None, Some(block), Some(event)) => {
                let number = event.strip_prefix("0x").map_or_else(|| event.parse(), |hex| u32::from_str_radix(hex, 16));
                let event = number.map_err(|_| format!("the event \"{event:.40}\" is not a number of 32 bits"))?;
                Ok(Block::from_name(block)
                    .map_or(Source::UnknownBlock(block), |block| Source::Hardware { block, event }))
            }
            _ => Err("a definition needs `block` and `event`, or `expression`".into()),
        }
    }
}

impl<'de> Deserialize<'de> for DefinitionFile<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(DefinitionFile::default())
    }
}

impl<'de> Visitor<'de> for DefinitionFile<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map with `rocprofiler-sdk`, or with counters by name")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(name) = map.next_key::<Scalar<'de>>()? {
            match &*name.0 {
                "rocprofiler-sdk" => {
                    let sdk: SdkSection<'de> = map.next_value()?;
                    self.version = sdk.version;
                    self.counters.extend(sdk.counters);
                    self.restrictions.extend(sdk.firmware_restrictions.into_iter().flatten());
                }
                "schema-version" => _ = map.next_value::<IgnoredAny>()?,
                _ => {
                    let LegacyEntry { description, architectures: MapEntries(variants) } = map.next_value()?;
                    let mut definitions = Vec::new();
                    for (names, variant) in variants {
                        let mut architectures = ArchList::default();
                        architectures.add_names(&names);
                        definitions.push(Variant { architectures: Some(architectures), ..variant });
                    }
                    self.counters.push(Entry { name, description, definitions });
                }
            }
        }
        Ok(self)
    }
}
