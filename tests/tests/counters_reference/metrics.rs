use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};

use rocscope_core::counters::{Catalogue, CounterConfig, CounterError, Dimension, Problem, Source};
use rocscope_export::counters::{CounterValues, Evaluation, read_definitions};

use crate::{AUGUST_2025, create_device, get_recorded_arch, get_reference_path, load_catalogue, read_table};

type Values = BTreeMap<String, Vec<f64>>;

fn parse_numbers(text: &str) -> Vec<f64> {
    text.split(' ').map(|number| number.parse().unwrap()).collect()
}

fn read_inputs(set: &str) -> Values {
    let rows = read_table(&format!("golden/{set}_input.csv"));
    rows.iter().map(|row| (row["counter"].clone(), parse_numbers(&row["values"]))).collect()
}

/// AMD's answers in the order of their coordinates, where those are distinct.
fn read_expected_values(set: &str) -> Values {
    let mut rows = read_table(&format!("golden/{set}_expected.csv"));
    let get_coordinates =
        |row: &HashMap<String, String>| ["xcc", "instance", "se"].map(|key| row[key].parse::<u32>().unwrap());
    rows.sort_by_key(|row| if row["metric"] == "E_sel_list" { [0; 3] } else { get_coordinates(row) });
    let mut expected_values = Values::new();
    for row in &rows {
        expected_values.entry(row["metric"].clone()).or_default().push(row["value"].parse().unwrap());
    }
    expected_values
}

/// Lays the inputs out as the GPU would write them, and decodes and evaluates that.
fn evaluate_words(catalogue: &Catalogue, inputs: &Values, names: &[&str]) -> Result<Vec<Vec<f64>>, CounterError> {
    let (agent, shape) = create_device(&catalogue.arch().to_string());
    let config = CounterConfig::new(catalogue, &agent, &shape, names)?;
    // gfx908 has two names for one event, and the inputs give each name other values.
    let unused = if names[0].starts_with("TCC_EA0_") { "TCC_EA_WRREQ_STALL" } else { "" };
    let by_event = inputs.iter().filter(|(name, _)| *name != unused).filter_map(|(name, values)| {
        match catalogue.get(name)?.definition.source {
            Source::Hardware { block, event } => Some(((block, event), values)),
            _ => None,
        }
    });
    let by_event: HashMap<_, _> = by_event.collect();
    let words = shape.words(config.events()).map(|(event, position)| {
        let dimensions = shape.block(event.block).unwrap().dimensions;
        let index =
            Dimension::ALL.iter().fold(0, |index, &along| index * dimensions.get_extent(along) + position.get(along));
        by_event.get(&(event.block, event.id)).map_or(0, |values| values[usize::from(index)] as u64)
    });
    let mut scratch = vec![0.0; config.scratch_len()];
    Ok(config.evaluate(&words.collect::<Vec<_>>(), &mut scratch).unwrap().map(|(_, all)| all.to_vec()).collect())
}

/// As `counters eval` does.
fn evaluate_json(catalogue: &Catalogue, inputs: &Values, names: &[&str]) -> Vec<Vec<f64>> {
    let values = CounterValues::read(&serde_json::to_vec(inputs).unwrap()[..]).unwrap();
    let counters: Vec<_> = catalogue.find_all(names).map(Result::unwrap).collect();
    let mut all = Vec::new();
    let collect = |_: Option<&_>, results: &[Option<&[f64]>]| {
        all.extend(results.iter().map(|values| values.unwrap().to_vec()));
        Ok(())
    };
    Evaluation::new(catalogue, &values, &[], &counters).unwrap().for_each(collect).unwrap();
    all
}

#[track_caller]
fn assert_close(name: &str, actual: &[f64], amd_result: &[f64]) {
    let is_close = |(actual, amd_result): (&f64, &f64)| (actual - amd_result).abs() <= 1e-12 * amd_result.abs();
    assert!(
        actual.len() == amd_result.len() && actual.iter().zip(amd_result).all(is_close),
        "{name}: {actual:?}, not {amd_result:?}"
    );
}

#[test]
#[ignore = "needs the reference data"]
fn every_metric_matches_the_evaluator_of_amd() {
    for arch in ["gfx908", "gfx90a", "gfx942", "gfx1100", "gfx1201"] {
        let recorded_arch_catalogue = load_catalogue(AUGUST_2025, get_recorded_arch(arch));
        let (catalogue, inputs, expected_values) =
            (load_catalogue(AUGUST_2025, arch), read_inputs(arch), read_expected_values(arch));
        assert_eq!(expected_values.len(), catalogue.counters().filter(|counter| counter.is_derived()).count());
        let names: Vec<_> = expected_values.keys().map(String::as_str).collect();
        for (name, recorded) in names.iter().zip(evaluate_json(&catalogue, &inputs, &names)) {
            assert_close(name, &recorded, &expected_values[*name]);
            assert_close(
                name,
                &evaluate_words(&recorded_arch_catalogue, &inputs, &[name]).unwrap()[0],
                &expected_values[*name],
            );
        }
    }
}

#[test]
#[ignore = "needs the reference data"]
fn twenty_metrics_match_in_one_pass_with_either_catalogue() {
    let names = fs::read_to_string(get_reference_path("golden/bench20_metrics.txt")).unwrap();
    let (names, expected_values): (Vec<_>, _) = (names.lines().collect(), read_expected_values("bench20"));
    for catalogue in [load_catalogue(AUGUST_2025, "gfx942"), Catalogue::built_in("gfx942".parse().unwrap()).unwrap()] {
        let values = evaluate_words(&catalogue, &read_inputs("bench20"), &names).unwrap();
        assert_eq!(values.len(), 20);
        for (name, values) in names.iter().zip(values) {
            assert_close(name, &values, &expected_values[*name]);
        }
    }
}

#[test]
#[ignore = "needs the reference data"]
fn corner_cases_are_right_where_amd_is_wrong_and_match_elsewhere() {
    let (catalogue, inputs, mut expected_values) =
        (load_catalogue("golden/edge_defs.yaml", "gfx942"), read_inputs("edge"), read_expected_values("edge"));
    let waves = &inputs["SQ_WAVES"];
    let per_xcc = waves.chunks(4).map(|engines| engines.iter().sum::<f64>());
    let corrections = [
        ("E_scalar_minus_vec", waves.iter().map(|waves| 100_000.0 - waves).collect()),
        ("E_scalar_div_vec", waves.iter().map(|&waves| if waves == 0.0 { 0.0 } else { 1e6 / waves }).collect()),
        ("E_fraction", vec![waves.iter().sum::<f64>() / 2.0]),
        ("E_exponent", vec![1000.0]),
        ("E_big", vec![4_294_967_297.0]),
        ("E_red_op_vec", per_xcc.zip(&inputs["GRBM_COUNT"]).map(|(waves, cycles)| waves / cycles).collect()),
        ("E_alias_red", expected_values["E_red_xcc"].clone()),
        ("E_num_xcc", vec![8.0]),
        ("E_sel_range", waves[..16].to_vec()),
    ];
    for (name, corrected) in corrections {
        assert_ne!(expected_values.insert(name.into(), corrected.clone()), Some(corrected), "AMD has {name} right");
    }
    for (name, expected) in &expected_values {
        assert_close(name, &evaluate_words(&catalogue, &inputs, &[name]).unwrap()[0], expected);
        assert_close(name, &evaluate_json(&catalogue, &inputs, &[name])[0], expected);
    }
    let problem = |name| evaluate_words(&catalogue, &inputs, &[name]).unwrap_err().problem();
    assert_eq!(problem("E_mismatch"), Problem::Mismatch(32, 8));
    assert_eq!(problem("E_badop"), Problem::Expected("sum, min, max or avr"));
    assert_eq!(expected_values.len() + 2, catalogue.counters().filter(|counter| counter.is_derived()).count());
}

#[test]
#[ignore = "needs the reference data"]
fn channels_by_index_are_those_that_rocprofiler_compute_selects() {
    let (plain, inputs) = (load_catalogue(AUGUST_2025, "gfx942"), read_inputs("gfx942"));
    let mut extended = plain.clone();
    let file = File::open(get_reference_path("defs/extra_counters_select_gfx942.yaml")).unwrap();
    let added = read_definitions(file, &mut extended).unwrap();
    let names: Vec<_> = added.iter().map(|&id| extended.counter(id).unwrap().to_string()).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let values = evaluate_words(&extended, &inputs, &names).unwrap();
    assert_eq!((values.len(), &values), (257, &evaluate_words(&plain, &inputs, &names).unwrap()));
    assert_eq!(values[names.iter().position(|&name| name == "TCC_REQ[28]").unwrap()], [inputs["TCC_REQ"][28]]);
}

#[test]
#[ignore = "needs the reference data"]
fn values_from_hardware_match_to_their_printed_digits() {
    let rows = read_table("real/same_dispatch.csv");
    let mut compared = 0;
    for catalogue in [load_catalogue(AUGUST_2025, "gfx1100"), Catalogue::built_in("gfx1100".parse().unwrap()).unwrap()]
    {
        for case in rows.chunk_by(|a, b| a["case"] == b["case"]) {
            let (derived, given): (Vec<_>, Vec<_>) = case.iter().partition(|row| row["role"] == "derived");
            let inputs = given.iter().map(|row| (row["name"].clone(), parse_numbers(&row["value"]))).collect();
            for row in derived {
                let digits = row["value"].split_once('.').unwrap().1.len();
                assert_eq!(
                    format!("{:.digits$}", evaluate_json(&catalogue, &inputs, &[&row["name"]])[0][0]),
                    row["value"]
                );
                compared += 1;
            }
        }
    }
    assert_eq!(compared, 8);
}

#[test]
#[ignore = "needs the reference data"]
fn repeatable_channels_from_hardware_add_up_to_the_recorded_sums() {
    let catalogue = load_catalogue(AUGUST_2025, "gfx942");
    let repeatable = ["TCC_WRITE", "TCC_BUBBLE", "TCC_EA0_WRREQ", "TCC_EA0_WRREQ_64B"];
    let mut rows = read_table("real/cross_pass_sums.csv");
    rows.retain(|row| repeatable.contains(&row["counter"].as_str()) && row["recorded_sum"] != "0");
    assert_eq!(rows.len(), 36);
    for row in rows {
        let inputs = [(row["counter"].clone(), parse_numbers(&row["per_channel_values"]))].into();
        assert_eq!(
            evaluate_json(&catalogue, &inputs, &[&format!("{}_sum", row["counter"])]),
            [parse_numbers(&row["recorded_sum"])]
        );
    }
}
