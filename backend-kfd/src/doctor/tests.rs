//! The checks, on constructed facts.

use rocscope_core::backend::Capabilities;
use rocscope_core::{Agent, Arch, Error, ErrorKind, GpuId, NodeId, Properties, Property, Version};

use super::facts::Facts;
use super::finding::Finding;
use super::finding::Severity::{self, Failure, Limit};
use crate::scope::Privileges;

/// `HSA_CAP_SVMAPI_SUPPORTED` in the driver's `kfd_sysfs.h`.
const UNIFIED_MEMORY_CAPABILITY: u64 = 0x0800_0000;

fn create_gpu(arch: &str) -> Agent {
    let properties =
        Properties::NONE.with(Property::GfxTargetVersion, arch.parse::<Arch>().unwrap().to_target_version());
    Agent::gpu(NodeId(1), GpuId(7), properties.with(Property::Capability, UNIFIED_MEMORY_CAPABILITY))
}

/// Returns the facts of a machine with `gpus` that is otherwise fully configured.
fn create_facts(gpus: &[Agent]) -> Facts {
    Facts {
        kernel_release: None,
        module_version: None,
        topology_path: "/topology".into(),
        agents: Ok(gpus.into()),
        driver: Ok((Version::new(1, 17, 0), Capabilities::all())),
        device_group_id: Some(109),
        has_amd_pci_gpu: true,
        is_wsl: false,
        noretry: Some("-1".into()),
        hsa_xnack: Some("1".into()),
        privileges: Privileges {
            has_sys_admin: true,
            is_host_user_namespace: Some(true),
            is_host_pid_namespace: Some(true),
        },
    }
}

fn list_problems(facts: &Facts) -> Vec<Finding> {
    facts.run_checks().into_iter().filter(|finding| finding.get_severity() != Severity::Ok).collect()
}

#[track_caller]
fn assert_only_problem(facts: Facts, expected_severity: Severity, expected_text: &str) {
    let problems = list_problems(&facts);
    let [finding] = &problems[..] else { panic!("{problems:#?}") };
    let text = format!("{finding} {}", finding.get_remedy().unwrap());
    assert!(finding.get_severity() == expected_severity && text.contains(expected_text), "{finding:?}: {text}");
}

#[test]
fn configured_machine_has_no_problem() {
    assert_eq!(list_problems(&create_facts(&[create_gpu("gfx90a"), create_gpu("gfx950")])), []);
    assert_eq!(list_problems(&Facts { noretry: Some("0".into()), ..create_facts(&[create_gpu("gfx908")]) }), []);
}

#[test]
fn gpus_are_counted_by_architecture() {
    let hidden_gpu = Agent { gpu_id: None, ..create_gpu("gfx90a") };
    let facts = create_facts(&[create_gpu("gfx90a"), create_gpu("gfx950"), hidden_gpu, create_gpu("gfx90a")]);
    let expected = "2 x gfx90a, 1 x gfx950, and 1 that this container or job may not use";
    assert_eq!(facts.run_checks()[1].to_string(), expected);
}

#[test]
fn missing_gpu_or_device_is_a_failure_with_a_remedy() {
    let mi210 = create_facts(&[create_gpu("gfx90a")]);
    let no_driver = Facts { agents: Err(ErrorKind::NoDevice.into()), ..mi210.clone() };
    assert_only_problem(no_driver.clone(), Failure, "modprobe amdgpu");
    assert_only_problem(Facts { has_amd_pci_gpu: false, ..no_driver.clone() }, Failure, "no AMD GPU");
    assert_only_problem(Facts { is_wsl: true, ..no_driver }, Failure, "WSL");
    assert_only_problem(create_facts(&[Agent { gpu_id: None, ..create_gpu("gfx90a") }]), Failure, "--device /dev/dri");

    let with_open_error = |kind, errno| Facts { driver: Err(Error::from(kind).with_code(errno)), ..mi210.clone() };
    assert_only_problem(with_open_error(ErrorKind::NoDevice, libc::ENOENT), Failure, "--device /dev/kfd");
    assert_only_problem(with_open_error(ErrorKind::PermissionDenied, libc::EPERM), Failure, "--device /dev/kfd");
    assert_only_problem(with_open_error(ErrorKind::PermissionDenied, libc::EACCES), Failure, "usermod -aG 109");

    let with_old_driver = |capabilities| Facts { driver: Ok((Version::new(1, 2, 0), capabilities)), ..mi210.clone() };
    assert_only_problem(with_old_driver(Capabilities::empty()), Failure, "Linux 6.1");
    assert_only_problem(with_old_driver(Capabilities::HEALTH_EVENTS), Limit, "Linux 6.1");
}

#[test]
fn each_cause_of_missing_faults_or_migrations_is_a_limit_with_a_remedy() {
    let mi210 = create_facts(&[create_gpu("gfx90a")]);
    assert_only_problem(Facts { hsa_xnack: None, ..mi210.clone() }, Limit, "HSA_XNACK=1");
    assert_only_problem(Facts { hsa_xnack: Some("0".into()), ..mi210 }, Limit, "HSA_XNACK=1");
    assert_only_problem(create_facts(&[create_gpu("gfx908")]), Limit, "amdgpu.noretry=0");
    assert_only_problem(create_facts(&[create_gpu("gfx1100")]), Limit, "gfx1100 cannot retry");
    assert_only_problem(create_facts(&[create_gpu("gfx90a"), create_gpu("gfx1100")]), Limit, "every GPU of a process");

    let with_property = |arch, property, value| {
        let gpu = create_gpu(arch);
        create_facts(&[Agent { properties: gpu.properties.with(property, value), ..gpu }])
    };
    // 0x74a0 is the MI300A, which shares its architecture with the MI300X.
    assert_only_problem(with_property("gfx942", Property::DeviceId, 0x74a0), Limit, "is an APU");
    assert_only_problem(with_property("gfx90a", Property::Capability, 0), Limit, "CONFIG_HSA_AMD_SVM");
}

#[test]
fn missing_privilege_is_a_limit_with_a_remedy() {
    let mi210 = create_facts(&[create_gpu("gfx90a")]);
    let unprivileged = Privileges { has_sys_admin: false, ..mi210.privileges };
    assert_only_problem(Facts { privileges: unprivileged, ..mi210.clone() }, Limit, "--cap-add SYS_ADMIN");
    let in_pid_namespace = Privileges { is_host_pid_namespace: Some(false), ..mi210.privileges };
    assert_only_problem(Facts { privileges: in_pid_namespace, ..mi210 }, Limit, "--pid host");
}
