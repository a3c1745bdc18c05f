use rocscope_core::counters::{Evaluator, Problem, Recorded, Recording};

use crate::gpu::Gpu;

/// A column with one value is a sum, and one with several has each instance.
fn evaluate(gpu: Gpu, expression: &str, recorded_values: &[(&str, &[f64])]) -> Result<Vec<f64>, Problem> {
    let Gpu { catalogue, shape, agent } = gpu.with_metric("M", expression);
    let get_form = |values: &[f64]| if values.len() == 1 { Recorded::Sum } else { Recorded::Instances(values.len()) };
    let columns: Vec<_> =
        recorded_values.iter().map(|(name, values)| (catalogue.find(name).unwrap().id, get_form(values))).collect();
    let recording = Recording { columns: &columns, shape: Some(&shape), constants: &agent.properties };
    let mut builder = Evaluator::builder(&catalogue, recording);
    builder.add(catalogue.find("M").unwrap()).map_err(|error| error.problem())?;
    Ok(builder.finish().evaluate(|column| recorded_values[column].1).unwrap().next().unwrap().to_vec())
}

const SUMS: &[(&str, &[f64])] = &[("SQ_WAVES", &[12.0]), ("SQ_INSTS", &[30.0]), ("GRBM_COUNT", &[8.0])];

#[test]
fn sums_suffice_for_a_linear_formula() {
    let evaluate_sums = |expression| evaluate(Gpu::new_small(), expression, SUMS);
    assert_eq!(evaluate_sums("reduce(SQ_INSTS,sum)/reduce(SQ_WAVES,sum)+1"), Ok(vec![3.5]));
    assert_eq!(evaluate_sums("reduce(2*SQ_INSTS-SQ_WAVES/CU_NUM,sum)"), Ok(vec![59.0]));
    assert_eq!(evaluate_sums("SQ_WAVES*64"), Ok(vec![768.0]));
}

#[test]
fn sums_are_refused_where_the_instances_matter() {
    let nonlinear_expressions = [
        "reduce(GRBM_COUNT,max)",
        "reduce(SQ_WAVES,min)",
        "reduce(SQ_WAVES,avr)",
        "reduce(SQ_WAVES,sum,[DIMENSION_XCC])",
        "select(SQ_WAVES,[DIMENSION_XCC=[0]])",
        "SQ_WAVES[0]",
        "reduce(SQ_WAVES+1,sum)",
        "SQ_INSTS/SQ_WAVES",
        "SQ_INSTS*SQ_WAVES",
        "1/SQ_WAVES",
    ];
    for expression in nonlinear_expressions {
        assert_eq!(evaluate(Gpu::new_small(), expression, SUMS), Err(Problem::OnlySums), "{expression}");
    }
}

#[test]
fn the_sum_of_a_single_instance_is_its_value() {
    assert_eq!(evaluate(Gpu::new("gfx90a", 1, 8, 1, 104), "reduce(GRBM_COUNT,max)", SUMS), Ok(vec![8.0]));
}

#[test]
fn a_plain_sum_is_not_used_as_an_accumulated_one() {
    assert_eq!(evaluate(Gpu::new_small(), "accumulate(SQ_WAVES,HIGH_RES)", SUMS), Err(Problem::NotRecorded));
    assert_eq!(
        evaluate(Gpu::new_small(), "accumulate(SQ_WAVES,HIGH_RES)", &[("SQ_WAVES_ACCUM", &[5.0])]),
        Ok(vec![5.0])
    );
}

#[test]
fn recorded_metrics_instances_and_constants_are_used_as_inputs() {
    let recorded_values: &[(&str, &[f64])] =
        &[("TCC_HIT_sum", &[3.0]), ("TCC_MISS[2]", &[4.0]), ("simd_count", &[400.0])];
    assert_eq!(evaluate(Gpu::new_small(), "TCC_HIT_sum*TCC_MISS[2]+CU_NUM", recorded_values), Ok(vec![112.0]));
}

#[test]
fn values_that_do_not_match_the_dimensions_have_no_positions() {
    let recorded_values: &[(&str, &[f64])] = &[("SQ_WAVES", &[1.0, 2.0, 6.0]), ("GRBM_COUNT", &[1.0, 2.0])];
    let evaluate_expression = |expression| evaluate(Gpu::new_small(), expression, recorded_values);
    assert_eq!(evaluate_expression("reduce(SQ_WAVES,avr)*GRBM_COUNT[1]"), Ok(vec![6.0]));
    assert_eq!(evaluate_expression("reduce(SQ_WAVES,sum,[DIMENSION_XCC])"), Err(Problem::PositionsUnknown));
}
