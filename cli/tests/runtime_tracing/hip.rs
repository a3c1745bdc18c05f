//! A real HIP program, and its kernels in an HSA program.

use rocscope_core::record::Api;
use rocscope_core::{Details, Record};
use rocscope_tests::simulated::{Device, Gpu, Rocm};

use crate::capture::{Capture, assert_same_times};
use crate::commands::{
    compile_hip_program, compile_scenarios, create_default_device, create_record_command, trace_scenario,
};
use crate::support::RunCommand;

const SCALE_KERNEL_NAME: &str = "void scale<64>(float*)";

#[test]
#[ignore = "needs the runtimes"]
fn each_kernel_appears_once_with_its_name_times_and_call() {
    for gpu in Gpu::ALL {
        let device = Device::new(gpu, Rocm::default()).with_kernel_ns(200_000, 100);
        create_record_command(&device, &["--kernels", "--api"], compile_hip_program(&device))
            .arg("code")
            .arg(device.get_roctx_path())
            .run()
            .expect_success();
        let capture = Capture::read_output(&device);
        let mut dispatches = capture.get_dispatches();
        dispatches.sort_by_key(|dispatch| dispatch.id);
        let names: Vec<_> = dispatches.iter().map(|&dispatch| capture.get_symbol(dispatch).name.as_str()).collect();
        assert_eq!(names, ["fill", "fill", "fill", SCALE_KERNEL_NAME]);

        // The runtime's own copies run on a queue of its own.
        let get_kernel_object = |dispatch| {
            if let Details::Kernel(kernel) = &capture.get_symbol(dispatch).details { kernel.object } else { 0 }
        };
        let mut executions = device.read_dispatches();
        executions.retain(|execution| {
            dispatches.iter().any(|&dispatch| get_kernel_object(dispatch) == execution.kernel_object)
        });
        assert_eq!(executions.len(), 4);
        for (dispatch, execution) in dispatches.iter().zip(executions) {
            assert_same_times(dispatch, execution.start_ns, execution.end_ns);
        }
        let launch = dispatches[3].launch;
        assert_eq!((launch.grid, launch.workgroup, launch.group_segment_bytes), ([256, 2, 1], [64, 1, 1], 256));

        let calls = capture.get_calls();
        let range = capture
            .records
            .iter()
            .find_map(|&record| if let Record::Range(range) = record { Some(range) } else { None });
        assert_eq!(capture.get_symbol(range.unwrap()).name, "step \"1\"");
        for (dispatch, name) in [(dispatches[0], "hipModuleLaunchKernel"), (dispatches[3], "hipExtModuleLaunchKernel")]
        {
            let &call = calls.iter().find(|call| call.correlation.id == dispatch.correlation.id).unwrap();
            assert_eq!(
                (capture.get_symbol(call).name.as_str(), call.parent),
                (name, range.map(|range| range.correlation.id))
            );
            let mut nested_calls = calls.iter().filter(|inner| inner.parent == Some(call.correlation.id)).peekable();
            assert!(
                nested_calls.peek().is_some()
                    && nested_calls.all(|inner| call.start <= inner.start && inner.end <= call.end)
            );
        }
        let first = calls.iter().filter(|call| call.api == Api::Hip).min_by_key(|call| call.start).unwrap();
        assert_eq!(capture.get_symbol(*first).name, "hipMalloc");
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn the_elapsed_time_of_events_is_the_same_traced_and_untraced() {
    let device = create_default_device().with_kernel_ns(1_000_000, 100);
    let mut untraced = device.create_command(compile_hip_program(&device));
    untraced.current_dir(device.get_directory());
    let create_traced = |options| create_record_command(&device, options, compile_hip_program(&device));
    for mut command in
        [untraced, create_traced(&["--kernels", "--api"]), create_traced(&["--kernels", "--pmc", "SQ_WAVES"])]
    {
        let elapsed_ns: u64 = command.arg("code").run().expect_success().stdout.trim().parse().unwrap();
        let [.., previous, kernel] = device.read_dispatches()[..] else { panic!("{:?}", device.read_dispatches()) };
        // In HIP 7 the start event is a separate packet, which the device runs between the two kernels.
        let earliest_start_ns = if device.rocm == Rocm::V7_2 { previous.end_ns } else { kernel.start_ns };
        let expected = 1_000_000 + 512 * 100 - 20..=kernel.end_ns - earliest_start_ns + 20;
        assert!(expected.contains(&elapsed_ns), "{elapsed_ns} ns, expected {expected:?}, from {command:?}");
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn a_graphs_kernels_are_traced_and_counted_between_events_and_host_functions() {
    let device = create_default_device();
    let mut command =
        create_record_command(&device, &["--kernels", "--api", "--pmc", "SQ_WAVES"], compile_hip_program(&device));
    command.arg("code").env("GRAPH", "1").run().expect_success();
    let capture = Capture::read_output(&device);
    let mut kernels = capture.get_dispatches();
    kernels.retain(|&dispatch| capture.get_symbol(dispatch).name == "fill");
    kernels.sort_by_key(|dispatch| dispatch.start);
    assert_eq!(Vec::from_iter(kernels.iter().map(|kernel| kernel.launch.grid[0] / 64)), [1, 2, 3, 4, 5].repeat(20));
    let (calls, counters) = (capture.get_calls(), capture.get_counter_values());
    for kernel in kernels {
        let &call = calls.iter().find(|call| call.correlation.id == kernel.correlation.id).unwrap();
        assert_eq!(capture.get_symbol(call).name, "hipGraphLaunch");
        assert!(counters.iter().any(|value| value.dispatch == Some(kernel.id)));
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn an_hsa_programs_kernel_has_its_name_registers_and_own_timing_on_both_runtimes() {
    // HSA 6.0.2 cannot load the code objects of later compilers.
    let compiler = Device::new(Gpu::Gfx90a, Rocm::V6_3);
    let code = compiler.get_directory().join("code");
    compiler.create_command(compile_hip_program(&compiler)).arg(&code).run().expect_success();
    // A number in the code object's metadata, which is MessagePack, for the last kernel that it lists.
    let bytes = std::fs::read(&code).unwrap();
    let read_metadata_value = |key: &str| {
        u32::from(bytes[bytes.windows(key.len()).rposition(|text| text == key.as_bytes()).unwrap() + key.len()])
    };
    for rocm in [Rocm::V6_0, Rocm::default()] {
        let device = Device::new(Gpu::Gfx90a, rocm).with_kernel_ns(50_000, 10);
        let mut command = create_record_command(&device, &["--kernels"], compile_scenarios(&device));
        let output = command.arg("named").arg(&code).arg("_Z5scaleILi64EEvPf.kd").run().expect_success();
        assert!(output.stdout.trim().parse::<u64>().unwrap().abs_diff(56_400) <= 20);
        let capture = Capture::read_output(&device);
        let [dispatch] = capture.get_dispatches()[..] else { panic!("{:?}", capture.records) };
        let execution = *device.read_dispatches().last().unwrap();
        assert_same_times(&dispatch, execution.start_ns, execution.end_ns);
        let symbol = capture.get_symbol(dispatch);
        let Details::Kernel(kernel) = &symbol.details else { panic!("{symbol:?}") };
        assert_eq!((symbol.name.as_str(), kernel.mangled.as_str()), (SCALE_KERNEL_NAME, "_Z5scaleILi64EEvPf.kd"));
        assert_eq!(kernel.vgprs, Some(read_metadata_value(".vgpr_count").next_multiple_of(4)));
        assert_eq!(kernel.sgprs, Some(read_metadata_value(".sgpr_count").next_multiple_of(16)));
    }
}

#[test]
#[ignore = "needs the runtimes"]
fn with_api_alone_there_are_calls_with_arguments_and_no_kernels() {
    let (capture, _) = trace_scenario(&create_default_device(), &["--api"], &["kernels", "64"]);
    assert!(capture.get_dispatches().is_empty());
    let create =
        capture.get_calls().into_iter().find(|&call| capture.get_symbol(call).name == "hsa_queue_create").unwrap();
    let values = capture.records.iter().find_map(|record| match record {
        Record::Arguments(arguments) if arguments.call == create.correlation.id => Some(arguments.values),
        _ => None,
    });
    assert_eq!((&values.unwrap()[1..7], create.result), (&[64, 1, 0, 0, 0xffff_ffff, 0xffff_ffff][..], Some(0)));
}
