//! Counting each kernel.

use rocscope_backend_mock::{Failure, Kernel, Method, Mock, Preset};
use rocscope_core::counting::{DeviceCounting, Rotation};
use rocscope_core::record::LossCause;
use rocscope_core::{ContextId, ErrorKind, Kinds, Profiler, Record};

use crate::support::*;

/// A dispatch's number and its first value.
type Outcome = (u64, Result<f64, ErrorKind>);

/// The counts for the mock's default kernel: 2^20 work-items in waves of 64, and 100 µs at 2.1 GHz.
const WAVES: Result<f64, ErrorKind> = Ok(16_384.0);
const CYCLES: Result<f64, ErrorKind> = Ok(210_000.0);

fn start_counting(profiler: &Profiler<Mock>, rotation: Rotation) -> (ContextId, SharedLog<Outcome>) {
    let (results, sender) = SharedLog::create_pair();
    let context = profiler.context().count_dispatches(
        move |request| rotation.pick(request),
        move |dispatch, values| {
            sender.push((dispatch.id.0, values.map(|all| all[0].value).map_err(|error| error.kind())))
        },
    );
    (context.start().unwrap(), results)
}

fn dispatch_kernels(mock: &Mock, names: &[&'static str]) {
    for &name in names {
        mock.dispatch(&Kernel::new(name)).unwrap();
    }
}

fn create_two_pass_rotation(mock: &Mock) -> Rotation {
    Rotation::new(["SQ_WAVES_sum", "GRBM_COUNT"].map(|name| create_counter_config(mock, 0, &[name])))
}

#[test]
fn each_kernel_rotates_through_the_passes() {
    let (mock, profiler) = create_profiler();
    let (_, results) = start_counting(&profiler, create_two_pass_rotation(&mock));
    dispatch_kernels(&mock, &["a", "b", "a", "b", "a"]);
    assert_eq!(results.take(), [(1, WAVES), (2, WAVES), (3, CYCLES), (4, CYCLES), (5, WAVES)]);
}

#[test]
fn names_iterations_and_gpus_choose_the_kernels() {
    let (mock, profiler) = create_profiler_with_gpus(Preset::Mi300x, 2);
    let (_, results) = start_counting(
        &profiler,
        create_two_pass_rotation(&mock).kernels(|name| name == "a").iterations([2..=2, 4..=4]),
    );
    dispatch_kernels(&mock, &["a", "b", "a", "b", "a", "a", "a"]);
    for _ in 0..2 {
        mock.dispatch(&Kernel::new("a").gpu(mock.gpu(1))).unwrap();
    }
    assert_eq!(results.take(), [(3, WAVES), (6, CYCLES)]);
}

#[test]
fn a_kernel_that_could_not_be_counted_is_delivered_with_the_error() {
    let (mock, profiler) = create_profiler();
    let (_, results) = start_counting(&profiler, create_two_pass_rotation(&mock));
    mock.fail(Method::CountDispatch, Failure::once(ErrorKind::TimedOut));
    dispatch_kernels(&mock, &["a", "a"]);
    assert_eq!(results.take(), [(1, Err(ErrorKind::TimedOut)), (2, CYCLES)]);
}

#[test]
fn a_config_of_another_gpu_is_an_error_and_a_panic_is_counted() {
    let ((mock, profiler), (results, sender)) =
        (create_profiler_with_gpus(Preset::Mi300x, 2), SharedLog::create_pair());
    let other_gpu_config = create_counter_config(&mock, 1, &["GRBM_COUNT"]);
    let context = profiler.context().count_dispatches(
        move |request| if request.iteration == 1 { panic!("on purpose") } else { Some(other_gpu_config.clone()) },
        move |_, values| sender.push(unwrap_error_kind(values)),
    );
    let context = context.start().unwrap();
    dispatch_kernels(&mock, &["a", "a"]);
    assert_eq!((results.take(), profiler.panics(context)), (vec![ErrorKind::InvalidArgument], Ok(1)));
}

#[test]
fn the_two_counting_services_conflict_only_on_the_same_gpu() {
    let (mock, profiler) = create_profiler_with_gpus(Preset::Mi300x, 2);
    let kernels = profiler.context().gpus([mock.gpu(0)]).count_dispatches(|_| None, |_, _| ()).start().unwrap();
    let device = |gpu| {
        profiler.context().count_device(DeviceCounting::new([create_counter_config(&mock, gpu, &["GRBM_COUNT"])]))
    };
    assert_eq!(unwrap_error_kind(device(0).start()), ErrorKind::Conflict);
    device(1).start().unwrap();
    profiler.stop(kernels).unwrap();
    device(0).start().unwrap();
    assert_eq!(unwrap_error_kind(profiler.start(kernels)), ErrorKind::Conflict);
}

#[test]
fn a_collective_is_a_loss_unless_the_name_filter_selects_or_excludes_it() {
    let get_results = |filter: Option<&'static str>| {
        let (mock, profiler) = create_profiler();
        let ((counted_ids, id_sender), (losses, loss_sender)) = (SharedLog::create_pair(), SharedLog::create_pair());
        let mut rotation = create_two_pass_rotation(&mock);
        if let Some(prefix) = filter {
            rotation = rotation.kernels(move |name| name.starts_with(prefix));
        }
        let context = profiler.context().on_record(Kinds::DISPATCH, move |record| {
            if let Record::Loss(loss) = record {
                loss_sender.push(loss.cause);
            }
        });
        let receive = move |dispatch: &rocscope_core::record::Dispatch, _: rocscope_core::Result<&[_]>| {
            id_sender.push(dispatch.id.0)
        };
        context.count_dispatches(move |request| rotation.pick(request), receive).start().unwrap();
        dispatch_kernels(&mock, &["gemm", "ncclDevKernel_Generic"]);
        (counted_ids.take(), losses.take())
    };
    assert_eq!(get_results(None), (vec![1], vec![LossCause::UncountedCollectives(1)]));
    assert_eq!(get_results(Some("nccl")), (vec![2], vec![]));
    assert_eq!(get_results(Some("gemm")), (vec![1], vec![]));
}
