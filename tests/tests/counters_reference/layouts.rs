use rocscope_core::counters::{Accumulate, Block, Dimension, HardwareEvent};

use crate::{create_device, read_table};

#[test]
#[ignore = "needs the reference data"]
fn blocks_have_the_shapes_that_aqlprofile_reports() {
    let mut unsupported_blocks = Vec::new();
    for row in read_table("aqlprofile/blocks.csv") {
        let shape = create_device(&row["device"]).1;
        let Some((block, actual)) =
            Block::from_name(&row["block"]).and_then(|block| Some((block, shape.block(block)?)))
        else {
            unsupported_blocks.push(format!("{} {}", row["gfx"], row["block"]));
            continue;
        };
        let actual = [actual.registers.into(), actual.instances().into(), actual.dimensions.count()];
        let amd_result =
            ["events_accepted", "instances_v2", "samples_all_instances"].map(|key| row[key].parse().unwrap());
        assert_eq!(actual, amd_result as [usize; 3], "{row:?}");
        assert!(block.get_aqlprofile_id().is_none_or(|id| id.to_string() == row["block_id"]), "{row:?}");
    }
    unsupported_blocks.sort();
    unsupported_blocks.dedup();
    assert_eq!(unsupported_blocks, ["gfx1201 GC_VML2_SPM", "gfx942 ATC", "gfx942 RPB", "gfx950 ATC", "gfx950 RPB"]);
}

#[test]
#[ignore = "needs the reference data"]
fn word_offsets_match_those_of_aqlprofile() {
    let rows = read_table("aqlprofile/layouts.csv");
    let sets: Vec<_> = rows.chunk_by(|a, b| (&a["device"], &a["set"]) == (&b["device"], &b["set"])).collect();
    assert_eq!(sets.len(), 31);
    for rows in sets {
        let shape = create_device(&rows[0]["device"]).1;
        let parse_event = |row: &std::collections::HashMap<String, String>| HardwareEvent {
            block: Block::from_name(&row["block"]).unwrap(),
            instance: row["block_index"].parse().unwrap(),
            id: row["event_id"].parse().unwrap(),
            accumulate: if row["flags"] == "2" { Accumulate::HighRes } else { Accumulate::None },
        };
        let mut events = Vec::new();
        for event in rows.iter().map(parse_event) {
            if !events.contains(&event) {
                if event.accumulate != Accumulate::None {
                    events.push(HardwareEvent::new(event.block, 0, event.id));
                }
                events.push(event);
            }
        }
        let words: Vec<_> = shape.words(&events).collect();
        assert_eq!(shape.check(&events), Ok(words.len()));
        for row in rows {
            let (event, position) = words[row["output_slot_u64"].parse::<usize>().unwrap()];
            assert_eq!(event, parse_event(row), "{row:?}");
            // aqlprofile labels the blocks of a workgroup processor in another order than it reads them.
            if shape.block(event.block).unwrap().dimensions.get_extent(Dimension::Wgp) > 1 {
                continue;
            }
            for (name, coordinate) in row["coordinates"].split(' ').map(|pair| pair.split_once('=').unwrap()) {
                let index = ["XCD", "INSTANCE", "SE", "SA"].iter().position(|&other| other == name).unwrap();
                assert_eq!(position.get(Dimension::ALL[index]).to_string(), coordinate, "{row:?}");
            }
        }
    }
}
