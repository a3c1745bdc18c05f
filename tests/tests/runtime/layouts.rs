//! The stub aqlprofile has the output layouts that were recorded from AMD's library.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use rocscope_core::counters::Block;
use rocscope_tests::parts::get_reference_path;
use rocscope_tests::simulated::{Device, Gpu, Rocm};

type Row = BTreeMap<String, String>;

fn read_reference_table(name: &str) -> Vec<Row> {
    let text = fs::read_to_string(get_reference_path(&format!("counters/aqlprofile/{name}.csv"))).unwrap();
    let mut rows = text.lines().map(|line| line.split(',').map(String::from));
    let columns = rows.next().unwrap();
    rows.map(|row| columns.clone().zip(row).collect()).collect()
}

#[test]
#[ignore = "needs the runtimes and the recordings"]
fn recorded_layouts_and_sizes_match() {
    let build_device = Device::new(Gpu::Gfx90a, Rocm::default());
    let program = build_device.compile_program("tests/tests/runtime/programs/v2_layout.c", &["hsa-runtime64"]);
    let layouts = read_reference_table("layouts");
    let sizes = read_reference_table("sizes");
    let mut sample_count = 0;
    for device in
        read_reference_table("devices").iter().filter(|device| !matches!(&*device["gfx"], "gfx1030" | "gfx1201"))
    {
        for set in ["sq", "grbm_sq", "mixed"] {
            let is_selected = |row: &&Row| row["device"] == device["device"] && row["set"] == set;
            let mut events = Vec::new();
            let mut expected =
                vec![sizes.iter().filter(is_selected).find(|row| row["api"] == "v2").unwrap()["output_bytes"].clone()];
            for row in layouts.iter().filter(is_selected) {
                let block = Block::from_name(&row["block"]).unwrap().get_aqlprofile_id().unwrap();
                let event = format!("{block} {} {}", row["block_index"], row["event_id"]);
                expected.push(format!("{event} {} {}", row["sample_id"], row["output_slot_u64"]));
                if !events.contains(&event) {
                    events.push(event);
                }
            }
            let output = Command::new(&program)
                .arg(build_device.get_aqlprofile_path())
                .args(["gfx", "xcc_num", "se_num", "cu_num", "shader_arrays_per_se"].map(|column| &device[column]))
                .args(events.join(" ").split(' '))
                .output()
                .unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            assert_eq!(
                String::from_utf8(output.stdout).unwrap().lines().collect::<Vec<_>>(),
                expected,
                "{device:?} {set}"
            );
            sample_count += expected.len() - 1;
        }
    }
    assert!(sample_count > 2_000, "only {sample_count} samples were compared");
}
