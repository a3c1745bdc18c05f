use proptest::prelude::*;
use rocscope_core::counters::{Accumulate, Block, Dimension, HardwareEvent, Position, Problem};

use crate::gpu::Gpu;

/// SQ counters read 1 2 3 on the first die and 11 12 13 on the second, and GRBM counters 2 and 4.
fn get_word(event: HardwareEvent, position: Position) -> u64 {
    let [xcc, engine] = [Dimension::Xcc, Dimension::ShaderEngine].map(|along| u64::from(position.get(along)));
    let scale = match event.accumulate {
        Accumulate::None => 1,
        Accumulate::LowRes => 100,
        Accumulate::HighRes => 400,
    };
    if event.block == Block::Grbm { 2 + 2 * xcc } else { scale * (1 + 10 * xcc + engine) }
}

#[track_caller]
fn assert_evaluates_to(expression: &str, expected: &[f64]) {
    assert_eq!(
        Gpu::new_small().with_metric("M", expression).evaluate_counters(&["M"], get_word),
        [expected],
        "{expression}"
    );
}

#[track_caller]
fn assert_compile_error(expression: &str, message: &str) {
    assert_eq!(Gpu::new_small().with_metric("M", expression).get_error_message(&["M"]), message);
}

#[test]
fn arithmetic_is_in_floats_with_the_usual_precedence() {
    assert_evaluates_to("7/2", &[3.5]);
    assert_evaluates_to("100-10-1", &[89.0]);
    assert_evaluates_to("64/4/2", &[8.0]);
    assert_evaluates_to(" 2 + 3*\n4 ", &[14.0]);
    assert_evaluates_to("(2+3)*-4", &[-20.0]);
    assert_evaluates_to("0.5+1e3+25E-2+.25", &[1001.0]);
    assert_evaluates_to("4294967297", &[4_294_967_297.0]);
}

#[test]
fn dividing_by_zero_gives_zero() {
    assert_evaluates_to("1/0", &[0.0]);
    assert_evaluates_to("6/(GRBM_COUNT-2)", &[0.0, 3.0]);
}

#[test]
fn a_single_value_is_broadcast_on_either_side() {
    assert_evaluates_to("100-GRBM_COUNT", &[98.0, 96.0]);
    assert_evaluates_to("GRBM_COUNT-100", &[-98.0, -96.0]);
    assert_evaluates_to("reduce(SQ_WAVES,sum)/GRBM_COUNT", &[21.0, 10.5]);
    assert_evaluates_to("SQ_WAVES*SQ_INSTS", &[1.0, 4.0, 9.0, 121.0, 144.0, 169.0]);
}

#[test]
fn every_property_is_a_constant_and_a_missing_one_is_not_zero() {
    assert_evaluates_to("num_xcc*CU_NUM", &[24.0]);
    assert_compile_error("1+lds_size_in_kb", "M, column 3: the GPU's lds_size_in_kb is not known");
}

#[test]
fn reduce_covers_all_values_or_the_listed_dimensions() {
    for (operation, all) in [("sum", 42.0), ("min", 1.0), ("max", 13.0), ("avr", 7.0)] {
        assert_evaluates_to(&format!("reduce(SQ_WAVES,{operation})"), &[all]);
        assert_evaluates_to(
            &format!("reduce(SQ_WAVES,{operation},[DIMENSION_XCC,DIMENSION_SHADER_ENGINE,DIMENSION_AID])"),
            &[all],
        );
    }
    assert_evaluates_to("reduce(0-SQ_WAVES,max)", &[-1.0]);
    assert_evaluates_to("reduce(SQ_WAVES,sum,[DIMENSION_XCC])", &[12.0, 14.0, 16.0]);
    assert_evaluates_to("reduce(SQ_WAVES,avr,[DIMENSION_SHADER_ENGINE])", &[2.0, 12.0]);
    assert_evaluates_to("reduce(SQ_WAVES,sum,[DIMENSION_SHADER_ENGINE])/GRBM_COUNT", &[3.0, 9.0]);
}

#[test]
fn select_takes_indices_lists_and_ranges() {
    assert_evaluates_to("select(SQ_WAVES,[DIMENSION_XCC=[1]])", &[11.0, 12.0, 13.0]);
    assert_evaluates_to("select(SQ_WAVES,[DIMENSION_SHADER_ENGINE=[2,0]])", &[1.0, 3.0, 11.0, 13.0]);
    assert_evaluates_to(
        "select(SQ_WAVES, [DIMENSION_SHADER_ENGINE=[1:2], DIMENSION_XCC=[0], DIMENSION_WGP=[0]])",
        &[2.0, 3.0],
    );
    assert_evaluates_to("GRBM_COUNT[1]*2", &[8.0]);
}

#[test]
fn an_alias_keeps_its_dimensions() {
    let gpu = Gpu::new_small()
        .with_metric("PER_XCC", "reduce(SQ_WAVES,sum,[DIMENSION_SHADER_ENGINE])")
        .with_metric("ALIAS", "PER_XCC");
    assert_eq!(gpu.evaluate_counters(&["ALIAS"], get_word), [[6.0, 36.0]]);
    assert_eq!(gpu.build_config(&["ALIAS"]).unwrap().counters()[0].dimensions.to_string(), "XCC=2");
}

#[test]
fn the_resolutions_of_one_level_use_separate_registers() {
    let format_sum = |resolution| format!("reduce(accumulate(SQ_LEVEL_WAVES,{resolution}),sum)");
    let gpu = Gpu::new_small()
        .with_metric("H", &format_sum("HIGH_RES"))
        .with_metric("L", &format_sum("LOW_RES"))
        .with_metric("N", &format_sum("NONE"));
    assert_eq!(gpu.evaluate_counters(&["H", "N", "L"], get_word), [[16_800.0], [42.0], [4200.0]]);
    let list_selectors = |names| -> Vec<_> {
        gpu.build_config(names)
            .unwrap()
            .events()
            .iter()
            .map(|event| event.get_selector(gpu.shape.arch()).unwrap())
            .collect()
    };
    assert_eq!(list_selectors(&["N", "H"]), [5, 184]);
    assert_eq!(list_selectors(&["H", "N", "L"]), [5, 184, 5, 1]);
}

#[test]
fn errors_give_the_column() {
    assert_compile_error("1+", "M, column 3: expected a name, a number or `(`, found the end");
    assert_compile_error("(1+2", "M, column 5: expected `)`, found the end");
    assert_compile_error("1 2", "M, column 3: expected an operator, found `2`");
    assert_compile_error("2×3", "M, column 2: expected an operator, found `×`");
    assert_compile_error("1e999", "M, column 1: expected a name, a number or `(`, found `1e999`");
    assert_compile_error("max(1,2)", "M, column 1: expected reduce, select or accumulate, found `max`");
    assert_compile_error("reduce(SQ_WAVES,avg)", "M, column 17: expected sum, min, max or avr, found `avg`");
    assert_compile_error("SQ_WAVES/GRBM_COUNT", "M, column 9: `/` cannot pair 6 values with 2; reduce one side first");
    assert_compile_error(
        "2*SQ_WAEVS",
        "M, column 3: no counter SQ_WAEVS is defined for gfx942; did you mean SQ_WAVES?",
    );
    assert_compile_error(
        "select(SQ_WAVES,[DIMENSION_XCC=[2]])",
        "M, column 33: 2 is out of range: XCC goes from 0 to 1",
    );
    assert_compile_error(
        "select(SQ_WAVES,[DIMENSION_XCC=[1:0]])",
        "M, column 33: expected the lower index first, found `1`",
    );
    assert_compile_error(
        "accumulate(TCC_HIT,HIGH_RES)",
        "M, column 12: TCC_HIT cannot be accumulated on gfx942: only SQ's hardware counters can, up to gfx11",
    );
}

#[test]
fn a_cycle_is_an_error() {
    let gpu = Gpu::new_small()
        .with_metric("A", "1+B")
        .with_metric("B", "2*C")
        .with_metric("C", "3 - B")
        .with_metric("D", "D");
    assert_eq!(gpu.get_error_message(&["A"]), "A: in C, column 5: B is defined in terms of itself, which is a cycle");
    assert_eq!(gpu.build_config(&["D"]).unwrap_err().problem(), Problem::Cycle);
}

#[test]
fn nesting_is_limited() {
    let nest_brackets = |depth| format!("{}1{}", "(".repeat(depth), ")".repeat(depth));
    assert_evaluates_to(&nest_brackets(127), &[1.0]);
    let too_deep = "M, column 129: brackets and metrics are nested more than 128 deep";
    assert_compile_error(&nest_brackets(20_000), too_deep);
    assert_compile_error(&"-".repeat(20_000), too_deep);
    let add_chained_metric = |gpu: Gpu, n| gpu.with_metric(&format!("M{n}"), &format!("reduce(M{},sum)", n + 1));
    assert!(
        (0..5000)
            .fold(Gpu::new_small(), add_chained_metric)
            .get_error_message(&["M0"])
            .ends_with("nested more than 128 deep")
    );
    assert!(
        Gpu::new_small()
            .with_metric("M", &"1+".repeat(40_000))
            .get_error_message(&["M"])
            .contains("more than 65536 bytes")
    );
}

#[test]
fn a_metric_that_is_used_twice_is_compiled_once() {
    let add_doubled_metric = |gpu: Gpu, n| gpu.with_metric(&format!("M{}", n + 1), &format!("M{n}+M{n}"));
    let gpu = (0..100).fold(Gpu::new_small().with_metric("M0", "GRBM_COUNT[0]"), add_doubled_metric);
    assert_eq!(gpu.evaluate_counters(&["M100"], get_word), [[2f64.powi(101)]]);
}

/// Expressions over SQ's six values, each with its expected result.
fn generate_expressions() -> impl Strategy<Value = (String, Vec<f64>)> {
    let number = (0u8..5).prop_map(|number| (number.to_string(), vec![f64::from(number)]));
    let counter = Just(("SQ_WAVES".to_owned(), vec![1.0, 2.0, 3.0, 11.0, 12.0, 13.0]));
    prop_oneof![number, counter].prop_recursive(5, 32, 2, |inner| {
        let reduce_max = |(text, values): (String, Vec<f64>)| {
            (format!("reduce({text},max)"), vec![values.into_iter().fold(f64::MIN, f64::max)])
        };
        let binary = (inner.clone(), 0usize..4, inner.clone()).prop_map(|((left, a), operator, (right, b))| {
            let value = |index: usize| {
                let (a, b) = (a[index % a.len()], b[index % b.len()]);
                [a + b, a - b, a * b, if b == 0.0 { 0.0 } else { a / b }][operator]
            };
            (format!("({left}{}{right})", &"+-*/"[operator..=operator]), (0..a.len().max(b.len())).map(value).collect())
        });
        prop_oneof![1 => inner.prop_map(reduce_max), 3 => binary]
    })
}

proptest! {
    #[test]
    fn compiled_expressions_agree_with_a_tree_walk((expression, expected) in generate_expressions()) {
        assert_evaluates_to(&expression, &expected);
    }
}
