//! Names and numbers, against the enumerators of rocprofiler-sdk's `fwd.h`, `kfd/kfd_id.h` and `marker/api_id.h`.

use rocscope_core::record::{Access, EvictionTrigger, Fault, Resolution};
use rocscope_core::{GpuId, Kind, Record};

use crate::support::*;

/// Each buffer kind's number, its name, and its operations from 0 on, after `ROCPROFILER_NAME`.
const KFD_KINDS: [(u32, &str, &str); 8] = [
    (24, "KFD_EVENT_PAGE_MIGRATE", "_PREFETCH _PAGEFAULT_GPU _PAGEFAULT_CPU _TTM_EVICTION _END"),
    (25, "KFD_EVENT_PAGE_FAULT", "_START _START_READ_FAULT _START_WRITE_FAULT _END_PAGE_MIGRATED _END_PAGE_UPDATED"),
    (
        26,
        "KFD_EVENT_QUEUE",
        "_EVICT_SVM _EVICT_USERPTR _EVICT_TTM _EVICT_SUSPEND _EVICT_CRIU_CHECKPOINT _EVICT_CRIU_RESTORE \
         _RESTORE_RESCHEDULED _RESTORE",
    ),
    (27, "KFD_EVENT_UNMAP_FROM_GPU", "_MMU_NOTIFY _MMU_NOTIFY_MIGRATE _UNMAP_FROM_CPU"),
    (28, "KFD_EVENT_DROPPED_EVENTS", ""),
    (29, "KFD_PAGE_MIGRATE", "_PREFETCH _PAGEFAULT_GPU _PAGEFAULT_CPU _TTM_EVICTION"),
    (30, "KFD_PAGE_FAULT", "_READ_FAULT_MIGRATED _READ_FAULT_UPDATED _WRITE_FAULT_MIGRATED _WRITE_FAULT_UPDATED"),
    (31, "KFD_QUEUE", "_EVICT_SVM _EVICT_USERPTR _EVICT_TTM _EVICT_SUSPEND _EVICT_CRIU_CHECKPOINT _EVICT_CRIU_RESTORE"),
];

#[test]
fn driver_kinds_and_operations_have_the_sdk_numbers() {
    let (_, profiler) = create_profiler();
    for (number, name, operations) in KFD_KINDS {
        let kind = Kind::from_name(name).unwrap();
        let expected =
            Vec::from_iter((0..).zip(operations.split(' ').map(|suffix| format!("ROCPROFILER_{name}{suffix}"))));
        assert_eq!(Vec::from_iter(profiler.operations(kind).map(|(number, name)| (number, name.into()))), expected);
        assert_eq!((kind.sdk_number(), profiler.operation_name(kind, expected.len() as u32)), (Some(number), None));
    }
}

#[test]
fn runtime_kinds_have_the_sdk_numbers() {
    let names = [
        "HSA_CORE_API",
        "HSA_AMD_EXT_API",
        "HIP_RUNTIME_API",
        "MEMORY_COPY",
        "KERNEL_DISPATCH",
        "MARKER_CORE_RANGE_API",
    ];
    assert_eq!(names.map(|name| Kind::from_name(name)?.sdk_number()), [1, 2, 5, 10, 11, 32].map(Some));
    assert_eq!(Kind::Range.operation_names(), ["roctxMarkA", "roctxThreadRangeA", "roctxProcessRangeA"]);
    assert_eq!(Kind::ALL.iter().filter_map(|kind| kind.sdk_number()).count(), KFD_KINDS.len() + names.len());
}

#[test]
fn a_record_has_the_operation_that_describes_it() {
    let gpu = GpuId(1);
    let records: [Record; 5] = [
        make_fault_start(gpu, 0).into(),
        make_fault_end(gpu, 0).into(),
        Fault { access: Access::Write, ..make_fault(gpu, 0) }.into(),
        Fault { resolution: Resolution::Updated, ..make_fault(gpu, 0) }.into(),
        make_eviction(gpu, EvictionTrigger::USERPTR).into(),
    ];
    let suffixes =
        ["START_READ_FAULT", "END_PAGE_MIGRATED", "WRITE_FAULT_MIGRATED", "READ_FAULT_UPDATED", "EVICT_USERPTR"];
    assert!(records.iter().zip(suffixes).all(|(record, suffix)| record.operation_name().unwrap().ends_with(suffix)));
}
