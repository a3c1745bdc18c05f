//! Counting in a program that does or does not load the HSA runtime itself.

use std::ffi::{CStr, CString, c_void};
use std::{env, fs, mem};

use rocscope_backend_kfd::{CounterSupport, Kfd};
use rocscope_core::ErrorKind;
use rocscope_core::counters::CounterDevice;
use rocscope_tests::simulated::{Aqlprofile, Device, Gpu, Rocm, run_on_each_device};

use crate::common::{
    BUSY_CYCLES, GPU, SECOND_GPU, create_busy_device, read_single_word, start_locked_profile, unwrap_error_kind,
};

const NOT_INITIALIZED: u32 = 0x100B;

/// Loads the runtime of `rocm` as the program would, and calls `function` with no arguments.
fn call_runtime(rocm: Rocm, function: &CStr) -> u32 {
    let path = CString::new(rocm.get_prefix().join("lib/libhsa-runtime64.so.1").display().to_string()).unwrap();
    // SAFETY: the library exists, and the tests name functions of this type.
    unsafe {
        let address = libc::dlsym(libc::dlopen(path.as_ptr(), libc::RTLD_NOW), function.as_ptr());
        mem::transmute::<*mut c_void, Option<extern "C" fn() -> u32>>(address).unwrap()()
    }
}

fn set_variable(name: &str, value: &str) {
    // SAFETY: in a process that runs on the simulated device, the only other thread is the blocked test harness.
    unsafe { env::set_var(name, value) }
}

fn assert_counting_works() {
    let kfd = Kfd::new().unwrap();
    assert_eq!(read_single_word(&kfd, start_locked_profile(&kfd, GPU, &[BUSY_CYCLES])), 30);
}

#[test]
#[ignore = "needs the runtimes"]
fn program_may_initialize_and_shut_down_the_runtime_in_any_order() {
    create_busy_device().run_in_subprocess(|device| {
        let call_as_program = |function| call_runtime(device.rocm, function);
        assert_eq!(call_as_program(c"hsa_init"), 0);
        assert_counting_works();
        assert_eq!([c"hsa_shut_down"; 2].map(call_as_program), [0, NOT_INITIALIZED]);

        let kfd = Kfd::new().unwrap();
        let profile = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
        assert_eq!([c"hsa_init", c"hsa_shut_down"].map(call_as_program), [0, 0]);
        assert_eq!(read_single_word(&kfd, profile), 30);
        drop(kfd);
        assert_eq!(call_as_program(c"hsa_shut_down"), NOT_INITIALIZED);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn either_api_works_for_one_backend_after_another() {
    run_on_each_device(Aqlprofile::ALL.map(|api| create_busy_device().with_aqlprofile(api)), |_| {
        for _ in 0..3 {
            assert_counting_works();
        }
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn loaded_runtime_takes_precedence_over_rocm_path() {
    create_busy_device().run_in_subprocess(|_| {
        assert_eq!(call_runtime(Rocm::V6_0, c"hsa_init"), 0);
        assert!(CounterSupport::probe().runtime.unwrap().starts_with(Rocm::V6_0.get_prefix()));
        assert_counting_works();
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn aqlprofile_is_found_under_rocm_path_by_its_versioned_name() {
    // This release has no aqlprofile beside its runtime.
    Device::new(Gpu::Gfx90a, Rocm::V6_3).run_in_subprocess(|device| {
        let library = device.get_directory().join("lib/libhsa-amd-aqlprofile64.so.1");
        fs::create_dir(device.get_directory().join("lib")).unwrap();
        fs::copy(device.get_aqlprofile_path(), &library).unwrap();
        assert_eq!(call_runtime(device.rocm, c"hsa_init"), 0);
        set_variable("ROCSCOPE_AQLPROFILE", "");
        set_variable("ROCM_PATH", device.get_directory().to_str().unwrap());
        assert_eq!(CounterSupport::probe().aqlprofile, Ok((library, 2)));
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn the_real_aqlprofile_is_found_beside_the_runtime() {
    Device::new(Gpu::Gfx90a, Rocm::V7_2).run_in_subprocess(|device| {
        assert_eq!(call_runtime(device.rocm, c"hsa_init"), 0);
        set_variable("ROCM_PATH", "");
        let (library, api_version) = CounterSupport::probe().aqlprofile.unwrap();
        assert_eq!(library.canonicalize().unwrap(), device.get_aqlprofile_path().canonicalize().unwrap());
        assert_eq!(api_version, 2);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn missing_library_error_lists_the_searched_path() {
    create_busy_device().run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        for variable in ["ROCSCOPE_HSA_RUNTIME", "ROCSCOPE_AQLPROFILE"] {
            let original_value = env::var(variable).unwrap_or_default();
            set_variable(variable, "/nowhere/library.so");
            let error = kfd.create_profile(GPU, &[BUSY_CYCLES]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::NotLoaded);
            let expected = format!("tried /nowhere/library.so; set ROCM_PATH or {variable} ");
            assert!(error.to_string().contains(&expected), "{error}");
            assert_eq!(CounterSupport::probe().check(), Err(error));
            set_variable(variable, &original_value);
        }
        assert_eq!(read_single_word(&kfd, start_locked_profile(&kfd, GPU, &[BUSY_CYCLES])), 30);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn a_v1_library_that_the_runtime_cannot_find_is_an_error_and_no_abort() {
    create_busy_device().with_aqlprofile(Aqlprofile::V1).run_in_subprocess(|device| {
        fs::remove_file(device.get_directory().join("libhsa-amd-aqlprofile64.so")).unwrap();
        let error = Kfd::new().unwrap().create_profile(GPU, &[BUSY_CYCLES]).unwrap_err();
        assert!(error.kind() == ErrorKind::NotLoaded && error.to_string().contains("LD_LIBRARY_PATH"), "{error}");
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn hidden_gpu_fails_without_affecting_other_gpus() {
    create_busy_device().with_gpu_count(2).run_in_subprocess(|_| {
        set_variable("ROCR_VISIBLE_DEVICES", "1");
        let kfd = Kfd::new().unwrap();
        assert_eq!(unwrap_error_kind(kfd.create_profile(GPU, &[BUSY_CYCLES])), ErrorKind::AgentNotFound);
        assert_eq!(read_single_word(&kfd, start_locked_profile(&kfd, SECOND_GPU, &[BUSY_CYCLES])), 60);
    });
}

#[test]
#[ignore = "needs the runtimes"]
fn forked_child_is_rejected_and_its_drop_does_not_affect_the_parent() {
    let device = create_busy_device().run_in_subprocess(|_| {
        let kfd = Kfd::new().unwrap();
        let profile = start_locked_profile(&kfd, GPU, &[BUSY_CYCLES]);
        let mut status = -1;
        // SAFETY: the child only calls the backend, and exits without running exit handlers.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                let is_rejected = kfd.read_profile(profile, &mut [0]).is_err();
                drop(kfd);
                libc::_exit(if is_rejected { 0 } else { 1 });
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!((status, read_single_word(&kfd, profile)), (0, 30));
    });
    assert_eq!(device.read_lock_changes(), [(GPU.0, true), (GPU.0, false)]);
}
