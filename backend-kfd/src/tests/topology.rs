use std::fs;
use std::path::Path;

use rocscope_core::{AgentKind, ErrorKind, GpuId, NodeId};
use rustix::io::Errno;
use tempfile::TempDir;

use crate::Kfd;
use crate::topology::{self, parse_node};

const CPU: &str = "cpu_cores_count 64\nsimd_count 0\ngfx_target_version 0\nlocation_id 0\n";
const MI210: &str = "cpu_cores_count 0\nsimd_count 416\nsimd_per_cu 4\ngfx_target_version 90010\nlocation_id 49920\n\
    domain 1\nfrom_the_future yes\n";

fn create_topology(nodes: &[(u32, &str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    fs::create_dir(root.path().join("nodes")).unwrap();
    for (node, gpu_id, properties) in nodes {
        let directory = root.path().join(format!("nodes/{node}"));
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("gpu_id"), gpu_id).unwrap();
        fs::write(directory.join("properties"), properties).unwrap();
    }
    root
}

fn get_error_kind(root: impl AsRef<Path>) -> ErrorKind {
    topology::read_agents(root).unwrap_err().kind()
}

#[test]
fn nodes_are_sorted_numerically() {
    let root = create_topology(&[(10, "7\n", MI210), (0, "0\n", CPU), (2, "9\n", MI210)]);
    fs::write(root.path().join("nodes/.DS_Store"), "").unwrap();
    let agents = topology::read_agents(&root).unwrap();
    let ids: Vec<_> = agents.iter().map(|agent| (agent.node.0, agent.gpu_id)).collect();
    assert_eq!(ids, [(0, None), (2, Some(GpuId(9))), (10, Some(GpuId(7)))]);
    assert_eq!((agents[0].kind, agents[0].arch(), agents[0].pci()), (AgentKind::Cpu, None, None));
    assert_eq!(agents[1].arch().unwrap().to_string(), "gfx90a");
    assert_eq!(agents[1].pci().unwrap().to_string(), "0001:c3:00.0");
}

#[test]
fn an_old_apu_is_a_gpu_of_unknown_architecture() {
    let apu =
        parse_node(NodeId(0), b"4660\n", b"carrizo\n", b"cpu_cores_count 4\nsimd_count 32\nsimd_per_cu 4\n").unwrap();
    assert_eq!((apu.kind, apu.arch(), apu.compute_units()), (AgentKind::Gpu, None, Some(8)));
}

#[test]
fn a_gpu_that_the_container_may_not_use_is_listed_without_an_id() {
    let root = create_topology(&[(0, "0", CPU), (1, "5", MI210), (2, "6", MI210), (3, "7", MI210)]);
    let read_file = |path: &Path| match path.parent().unwrap().file_name().unwrap().to_str().unwrap() {
        "1" => Err(Errno::PERM.into()),
        "3" => Err(Errno::NODEV.into()),
        _ => topology::read_file(path),
    };
    let agents = topology::read_agents_with(root.path(), &read_file).unwrap();
    let found: Vec<_> = agents.iter().map(|agent| (agent.kind, agent.gpu_id)).collect();
    assert_eq!(found, [(AgentKind::Cpu, None), (AgentKind::Gpu, None), (AgentKind::Gpu, Some(GpuId(6)))]);
}

#[test]
fn a_copy_made_in_a_container_lists_the_nodes_that_it_could_not_read() {
    let padding = "\0".repeat(4096);
    let root =
        create_topology(&[(0, "0", CPU), (1, "", ""), (2, &padding, &padding), (3, "7", MI210), (4, "8", MI210)]);
    fs::create_dir(root.path().join("nodes/5")).unwrap();
    fs::remove_file(root.path().join("nodes/3/properties")).unwrap();
    let read_file = |path: &Path| match path.parent().unwrap().ends_with("4") {
        true => Err(Errno::ACCESS.into()),
        false => topology::read_file(path),
    };
    let agents = topology::read_agents_with(root.path(), &read_file).unwrap();
    let ids: Vec<_> = agents.iter().map(|agent| agent.gpu_id).collect();
    assert_eq!(ids, [None, None, None, Some(GpuId(7)), None, None]);
    assert!(agents[1..].iter().all(|agent| agent.kind == AgentKind::Gpu && agent.arch().is_none()));
}

#[test]
fn a_copy_made_by_tar_is_read_without_its_padding() {
    let files = ["7\n", "aldebaran\n", MI210];
    let [gpu_id, name, properties] = files.map(|text| format!("{text:\0<4096}"));
    let padded = parse_node(NodeId(1), gpu_id.as_bytes(), name.as_bytes(), properties.as_bytes());
    assert_eq!(padded.unwrap(), parse_node(NodeId(1), b"7", b"aldebaran", MI210.as_bytes()).unwrap());
}

#[test]
fn line_endings_spacing_and_case_do_not_affect_parsing() {
    let expected = parse_node(NodeId(1), b"7\n", b"aldebaran\n", MI210.as_bytes()).unwrap();
    for saved in [
        format!("\u{feff}{}", MI210.replace('\n', "\r\n")),
        MI210.replace('\n', "\r"),
        MI210.replace('\n', " \n\n  ").replace(' ', " \t"),
        MI210.to_uppercase(),
    ] {
        assert_eq!(
            parse_node(NodeId(1), "\u{feff} 7\r\n".as_bytes(), b"aldebaran\r\n", saved.as_bytes()),
            Ok(expected)
        );
    }
}

#[test]
fn missing_and_malformed_topologies_have_different_errors() {
    let root = TempDir::new().unwrap();
    assert_eq!(Kfd::builder().topology(root.path().join("absent")).build().unwrap_err().kind(), ErrorKind::NoDevice);
    assert_eq!(get_error_kind(&root), ErrorKind::InvalidArgument);
    let oversized = MI210.repeat(1000);
    for (gpu_id, properties) in
        [("0xb3a7", MI210), ("7", "simd_count many"), ("7", "<html>"), ("7", ""), ("7", &oversized)]
    {
        assert_eq!(get_error_kind(create_topology(&[(1, gpu_id, properties)])), ErrorKind::InvalidArgument);
    }
}

#[test]
fn errors_have_the_path_that_they_concern() {
    let oversized = MI210.repeat(1000);
    for (gpu_id, properties, expected_path, expected_name) in [
        ("0xb3a7", MI210, "nodes/1/gpu_id", None),
        ("7", "simd_count many", "nodes/1/properties", Some("simd_count")),
        ("7", &oversized, "nodes/1/properties", None),
        ("7", "", "nodes", None),
    ] {
        let root = create_topology(&[(1, gpu_id, properties)]);
        let error = topology::read_agents(&root).unwrap_err();
        assert_eq!((error.get_path(), error.get_name()), (Some(&*root.path().join(expected_path)), expected_name));
    }
    let error = topology::read_agents("/no/such/directory").unwrap_err();
    assert_eq!(error.get_path(), Some("/no/such/directory".as_ref()));
    assert_eq!(error.get_errno(), Some(Errno::NOENT.raw_os_error()));
}
