//! Counters against AMD's files, its libraries' answers, and recordings from hardware.

mod definitions;
mod layouts;
mod metrics;
mod passes;

use std::collections::HashMap;
use std::fs::{self, File};
use std::path::PathBuf;

use rocscope_core::counters::{Catalogue, GpuShape};
use rocscope_core::{Agent, Arch, GpuId, NodeId, Properties, Property};
use rocscope_export::counters::read_definitions;

const AUGUST_2025: &str = "defs/2025-08_counter_defs.yaml";

fn get_reference_path(relative: &str) -> PathBuf {
    rocscope_tests::parts::get_reference_path(&format!("counters/{relative}"))
}

/// The rows of a CSV file that has no quotes.
fn read_table(relative: &str) -> Vec<HashMap<String, String>> {
    let text = fs::read_to_string(get_reference_path(relative)).unwrap();
    let mut rows = text.lines().map(|line| line.split(',').map(String::from));
    let header: Vec<_> = rows.next().unwrap().collect();
    rows.map(|fields| header.iter().cloned().zip(fields).collect()).collect()
}

fn load_catalogue(file: &str, arch: &str) -> Catalogue {
    let mut catalogue = Catalogue::new(arch.parse().unwrap(), &[]);
    read_definitions(File::open(get_reference_path(file)).unwrap(), &mut catalogue).unwrap();
    catalogue
}

/// The first device with this name or architecture among those that AMD's libraries were given.
fn create_device(name: &str) -> (Agent, GpuShape) {
    let rows = read_table("aqlprofile/devices.csv");
    let row = rows.iter().find(|row| row["device"] == name || get_recorded_arch(&row["gfx"]) == name).unwrap();
    let (arch, number) =
        (get_recorded_arch(&row["gfx"]).parse::<Arch>().unwrap(), |column: &str| row[column].parse::<u64>().unwrap());
    let (simds, lanes) = if arch.major == 9 { (4, 64) } else { (2, 32) };
    let properties = Properties::NONE
        .with(Property::GfxTargetVersion, arch.to_target_version())
        .with(Property::NumXcc, number("xcc_num"))
        .with(Property::ArrayCount, number("se_num") * number("shader_arrays_per_se"))
        .with(Property::SimdArraysPerEngine, number("shader_arrays_per_se"))
        .with(Property::SimdCount, number("cu_num") * simds)
        .with(Property::SimdPerCu, simds)
        .with(Property::WaveFrontSize, lanes);
    let agent = Agent::gpu(NodeId(1), GpuId(1), properties);
    let shape = GpuShape::of(&agent).unwrap();
    assert!(row["device"] == "MI300A" || GpuShape::typical(arch) == Ok(shape), "{name}");
    (agent, shape)
}

/// The recorded aqlprofile release does not get the agent's name through v2, so it gives a gfx1201 the blocks of a
/// gfx1200.
fn get_recorded_arch(arch: &str) -> &str {
    if arch == "gfx1201" { "gfx1200" } else { arch }
}
