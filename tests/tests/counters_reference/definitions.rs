use std::fs::File;

use rocscope_core::counters::{Catalogue, GpuShape, Problem, Source};
use rocscope_export::counters::{CatalogueFiles, PmcFormat, PmcInput, read_agent_info, read_definitions};

use crate::{AUGUST_2025, create_device, get_reference_path, load_catalogue};

#[test]
#[ignore = "needs the reference data"]
fn every_definition_of_every_release_loads_and_compiles() {
    let others =
        ["gfx900", "gfx906", "gfx908", "gfx940", "gfx941", "gfx1010", "gfx1031", "gfx1032", "gfx1101", "gfx1102"];
    let mut failures = Vec::new();
    for file in ["defs/sdk-0.6.0_counter_defs.yaml", "defs/rocm-7.0_counter_defs.yaml", AUGUST_2025] {
        for arch in others.iter().chain(&["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1200", "gfx1201"]) {
            let catalogue = load_catalogue(file, arch);
            let shape = GpuShape::typical(catalogue.arch()).unwrap();
            let errors = catalogue.counters().filter_map(|counter| catalogue.dimensions(counter, &shape).err());
            let errors = errors.filter(|error| error.problem() != Problem::LoneAccumulator);
            failures.extend(errors.map(|error| format!("{file}, {arch}: {error}")));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
#[ignore = "needs the reference data"]
fn architectures_match_exactly_and_have_the_counts_that_amd_has() {
    let counts = [
        ("gfx900", 28, 39),
        ("gfx906", 33, 53),
        ("gfx908", 243, 143),
        ("gfx90a", 261, 212),
        ("gfx942", 265, 154),
        ("gfx950", 428, 200),
        ("gfx1030", 45, 44),
        ("gfx1100", 40, 40),
        ("gfx1201", 36, 22),
        ("gfx1103", 0, 0),
    ];
    for (arch, hardware, derived) in counts {
        let catalogue = load_catalogue(AUGUST_2025, arch);
        let count = |is_derived| catalogue.counters().filter(|counter| counter.is_derived() == is_derived).count();
        assert_eq!((count(false), count(true)), (hardware, derived), "{arch}");
    }
}

#[test]
#[ignore = "needs the reference data"]
fn the_xml_format_of_rocm_6_2_is_named_in_the_error() {
    let mut catalogue = Catalogue::new("gfx942".parse().unwrap(), &[]);
    let error =
        read_definitions(File::open(get_reference_path("defs/rocm-6.2.2_basic_counters.xml")).unwrap(), &mut catalogue);
    assert!(error.unwrap_err().to_string().contains("ROCm 6.2"));
}

#[test]
#[ignore = "needs the reference data"]
fn built_in_events_and_formulas_are_those_of_amd() {
    let plain = |source: Source<'_>| match source {
        Source::Derived(formula) => formula.replace(' ', ""),
        other => format!("{other:?}"),
    };
    let related_archs = ["gfx940", "gfx941", "gfx1031", "gfx1032", "gfx1101", "gfx1102", "gfx1200"];
    for arch in ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"].iter().chain(&related_archs) {
        let amd_result = load_catalogue(AUGUST_2025, arch);
        let actual = Catalogue::built_in(amd_result.arch()).unwrap();
        // These follow AMD's later files.
        let corrected_names: &[_] = match &arch[..5] {
            "gfx94" => &["BANDWIDTH_EA"],
            "gfx95" => &["BANDWIDTH_EA", "FETCH_SIZE"],
            "gfx12" => &["FETCH_SIZE", "GL2C_EA_RDREQ_256B"],
            _ => &[],
        };
        for counter in actual.counters().filter(|counter| !corrected_names.contains(&counter.definition.name)) {
            match amd_result.get(counter.definition.name) {
                Some(other) => {
                    assert_eq!(plain(counter.definition.source), plain(other.definition.source), "{counter} on {arch}");
                }
                None => assert!(counter.is_derived(), "AMD has no {counter} on {arch}"),
            }
        }
    }
}

#[test]
#[ignore = "needs the reference data"]
fn published_input_files_give_their_listed_counters() {
    let files = [
        ("legacy_samples.txt", "SQ_WAVES GRBM_COUNT GRBM_GUI_ACTIVE SQ_INSTS_VALU FETCH_SIZE"),
        ("sdk_conversion.txt", "SQ_WAVES; GRBM_GUI_ACTIVE"),
        ("sdk_input2.txt", "SQ_WAVES; GRBM_COUNT"),
        ("sdk_input3.json", "SQ_WAVES GRBM_COUNT; GRBM_GUI_ACTIVE"),
        ("sdk_input3.yml", "SQ_WAVES GRBM_COUNT; GRBM_GUI_ACTIVE"),
        ("sdk_kernel_filtering.txt", "SQ_WAVES"),
        ("sdk_kernel_filtering.yml", "SQ_WAVES; GRBM_COUNT; GRBM_GUI_ACTIVE; SQ_WAVES"),
        ("sdk_multiplex.json", "SQ_WAVES GRBM_COUNT; GRBM_GUI_ACTIVE"),
        ("training_finite_difference.txt", "FETCH_SIZE; WRITE_SIZE; L2CacheHit"),
        ("training_jacobi.txt", "WriteSize FetchSize VALUUtilization VALUBusy Wavefronts"),
    ];
    let built_in = Catalogue::built_in("gfx90a".parse().unwrap()).unwrap();
    for (file, expected) in files {
        let path = get_reference_path(&format!("pmc_inputs/{file}"));
        let input = PmcInput::read(File::open(&path).unwrap(), PmcFormat::from_path(&path)).unwrap();
        assert_eq!(input.groups().map(|names| names.join(" ")).collect::<Vec<_>>().join("; "), expected);
        assert!(input.ignored_lines.is_empty() && input.groups().flatten().all(|name| built_in.find(name).is_ok()));
    }
}

#[test]
#[ignore = "needs the reference data"]
fn real_agent_info_gives_the_shapes_of_those_gpus() {
    for (file, name) in [("mi325x", "MI300X"), ("gfx950", "MI355X")] {
        let agents =
            read_agent_info(File::open(get_reference_path(&format!("real/agent_info/{file}_agent_info.csv"))).unwrap())
                .unwrap();
        let shapes: Vec<_> = agents.iter().filter_map(|agent| GpuShape::of(agent).ok()).collect();
        assert_eq!((agents.len(), shapes), (10, vec![create_device(name).1; 8]));
    }
}

#[test]
#[ignore = "needs the reference data"]
fn only_the_errata_of_an_installed_file_are_corrected() {
    let directory = tempfile::TempDir::new().unwrap();
    std::fs::copy(get_reference_path(AUGUST_2025), directory.path().join("counter_defs.yaml")).unwrap();
    let files = CatalogueFiles { directories: vec![directory.path().into()], ..CatalogueFiles::default() };
    for (arch, expected) in [
        ("gfx90a", &[][..]),
        ("gfx942", &["BANDWIDTH_EA"]),
        ("gfx950", &["BANDWIDTH_EA", "FETCH_SIZE"]),
        ("gfx1100", &[]),
        ("gfx1201", &["FETCH_SIZE", "GL2C_EA_RDREQ_256B", "GL2C_EA_RDREQ_256B_sum"]),
    ] {
        let amd_result = load_catalogue(AUGUST_2025, arch);
        let (actual, shape) =
            (files.load(amd_result.arch()).unwrap().catalogue, GpuShape::typical(amd_result.arch()).unwrap());
        let changed = actual.supported(&shape).filter(|(counter, _)| amd_result.counter(counter.id) != Some(*counter));
        let mut changed: Vec<_> = changed.map(|(counter, _)| counter.definition.name).collect();
        changed.sort_unstable();
        assert_eq!(changed, expected, "{arch}");
    }
}
