use std::collections::HashSet;
use std::fs::File;

use rocscope_core::counters::Plan;
use rocscope_export::counters::{PmcFormat, PmcInput};

use crate::{AUGUST_2025, create_device, get_reference_path, load_catalogue, read_table};

#[test]
#[ignore = "needs the reference data"]
fn the_sets_of_rocprofiler_compute_are_planned_at_the_lower_bound() {
    let workloads = read_table("passes/summary.csv");
    assert_eq!(workloads.len(), 4);
    for row in workloads {
        let (catalogue, (agent, shape)) = (load_catalogue(AUGUST_2025, &row["gfx"]), create_device(&row["gfx"]));
        let file = File::open(get_reference_path(&format!("passes/{}.txt", row["workload"]))).unwrap();
        let input = PmcInput::read(file, PmcFormat::Text).unwrap();
        assert_eq!(input.jobs.len().to_string(), row["passes_used"]);

        let counters: Vec<_> = input.groups().flat_map(|names| catalogue.find_all(names)).map(Result::unwrap).collect();
        let plan = Plan::of(&catalogue, &shape, counters.iter().copied()).unwrap();
        assert_eq!(plan.passes().len().to_string(), row["lower_bound"], "{row:?}");
        let configs = plan.configs(&catalogue, &agent, &shape).unwrap();
        assert!(configs.iter().all(|config| shape.check(config.events()).is_ok()));
        let planned: HashSet<_> =
            configs.iter().flat_map(|config| config.counters()).map(|counter| counter.id).collect();
        assert_eq!(planned, counters.iter().map(|counter| counter.id).collect());
    }
}

#[test]
#[ignore = "needs the reference data"]
fn whole_catalogues_are_planned_at_the_lower_bound() {
    for arch in ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200"] {
        let (catalogue, (agent, shape)) = (load_catalogue(AUGUST_2025, arch), create_device(arch));
        let plan = Plan::of(&catalogue, &shape, catalogue.supported(&shape).map(|(counter, _)| counter)).unwrap();
        assert_eq!(plan.configs(&catalogue, &agent, &shape).unwrap().len(), plan.lower_bound(), "{arch}");
    }
}
