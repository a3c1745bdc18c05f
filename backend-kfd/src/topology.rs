//! The machine's CPUs and GPUs, from sysfs alone.
//!
//! Reading them opens no device, so it needs no permission and does not list the process as a user of the GPU.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use rocscope_core::{Agent, AgentKind, Error, ErrorKind, GpuId, NodeId, Properties, Property, Result, Text};
use rustix::io::Errno;

use crate::error::{attach_cause, convert_os_error};

/// The sysfs directory of the driver's topology.
pub const DEFAULT_ROOT: &str = "/sys/class/kfd/kfd/topology";

/// Maximum size of a sysfs file: one page of the largest page size (64 KiB).
const MAX_FILE_BYTES: u64 = 64 * 1024;

/// Reads the agents under `root`, which is [`DEFAULT_ROOT`] or a copy of it, in the order of their nodes.
///
/// A GPU that this container may not use is listed with no id and no properties. The same applies to a copy made in
/// the container, where its files are empty or absent.
///
/// # Errors
/// [`ErrorKind::NoDevice`] if `root` does not exist, and [`ErrorKind::InvalidArgument`] if it is not a topology. Every
/// error has the [path](Error::get_path) that it concerns.
pub fn read_agents(root: impl AsRef<Path>) -> Result<Vec<Agent>> {
    read_agents_with(root.as_ref(), &read_file)
}

/// Creates an agent from the contents of a node's files. Pass an empty slice for a file that is absent.
///
/// ```
/// use rocscope_backend_kfd::topology::parse_node;
/// use rocscope_core::{GpuId, NodeId};
///
/// let gpu = parse_node(NodeId(1), b"45991\n", b"aldebaran\n", b"simd_count 416\nsimd_per_cu 4\n")?;
/// assert_eq!((gpu.gpu_id, gpu.compute_units()), (Some(GpuId(45991)), Some(104)));
/// # Ok::<(), rocscope_core::Error>(())
/// ```
///
/// # Errors
/// [`ErrorKind::InvalidArgument`] if the text is not in the driver's format. The error's path is the file's name.
pub fn parse_node(node: NodeId, gpu_id: &[u8], name: &[u8], properties: &[u8]) -> Result<Agent> {
    parse_node_in(Path::new(""), node, [gpu_id, name, properties])
}

/// `directory` is the node's directory, for the paths in errors.
fn parse_node_in(directory: &Path, node: NodeId, [gpu_id, name, properties]: [&[u8]; 3]) -> Result<Agent> {
    let properties = parse_properties(properties).map_err(|error| error.with_path(directory.join("properties")))?;
    let gpu_id = parse_gpu_id(gpu_id).map_err(|error| error.with_path(directory.join("gpu_id")))?;
    // The driver hides only GPUs.
    let is_hidden = properties == Properties::NONE;
    let has_simds = properties.get(Property::SimdCount).is_some_and(|simd_count| simd_count > 0);
    let is_gpu = gpu_id.map_or(is_hidden || has_simds, |id| id != 0);
    Ok(Agent {
        node,
        kind: if is_gpu { AgentKind::Gpu } else { AgentKind::Cpu },
        gpu_id: if is_gpu { gpu_id.map(GpuId) } else { None },
        name: Text::new(trim_padding(name)),
        properties,
    })
}

type ReadFile<'a> = &'a dyn Fn(&Path) -> io::Result<Vec<u8>>;

pub(crate) fn read_agents_with(root: &Path, read_file: ReadFile<'_>) -> Result<Vec<Agent>> {
    let nodes_directory = root.join("nodes");
    let convert_listing_error =
        |cause| convert_os_error(cause, "listing the topology's nodes").with_path(&nodes_directory);
    let entries = fs::read_dir(&nodes_directory).map_err(|cause| match cause.kind() {
        io::ErrorKind::NotFound if !root.exists() => {
            let error = Error::new(ErrorKind::NoDevice, "the amdgpu driver's topology directory does not exist");
            attach_cause(error, cause).with_path(root)
        }
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => {
            attach_cause(create_format_error("a topology is a directory that contains nodes/"), cause).with_path(root)
        }
        _ => convert_listing_error(cause),
    })?;
    let mut agents = Vec::new();
    let mut is_topology = false;
    for entry in entries {
        let entry = entry.map_err(convert_listing_error)?;
        let Some(node) = entry.file_name().to_str().and_then(|name| name.parse().ok()).map(NodeId) else { continue };
        let directory = entry.path();
        match read_node_files(&directory, read_file) {
            Ok([gpu_id, name, properties]) => {
                is_topology |= !trim_padding(&properties).is_empty();
                agents.push(parse_node_in(&directory, node, [&gpu_id, &name, &properties])?);
            }
            Err(error) => match error.get_errno().map(Errno::from_raw_os_error) {
                // The device cgroup denies access to this GPU.
                Some(Errno::PERM) => {
                    is_topology = true;
                    agents.push(parse_node(node, b"", b"", b"")?);
                }
                // The node was removed after it was listed, as when a GPU is repartitioned.
                errno if errno == Some(Errno::NODEV) || !directory.exists() => {}
                _ => return Err(error),
            },
        }
    }
    if !is_topology && !agents.is_empty() {
        return Err(create_format_error("no node has readable properties").with_path(nodes_directory));
    }
    agents.sort_by_key(|agent| agent.node);
    Ok(agents)
}

fn read_node_files(directory: &Path, read_file: ReadFile<'_>) -> Result<[Vec<u8>; 3]> {
    let read_or_empty = |name| {
        let path = directory.join(name);
        read_file(&path).or_else(|cause| match Errno::from_io_error(&cause) {
            Some(Errno::NOENT | Errno::ACCESS) if directory.exists() => Ok(Vec::new()),
            _ if cause.kind() == io::ErrorKind::FileTooLarge => {
                Err(create_format_error("a node's file is larger than 64 KiB").with_path(path))
            }
            _ => Err(convert_os_error(cause, "reading a node of the topology").with_path(path)),
        })
    };
    Ok([read_or_empty("gpu_id")?, read_or_empty("name")?, read_or_empty("properties")?])
}

pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(2048);
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(bytes) }
}

/// Returns `None` for an empty file.
fn parse_gpu_id(bytes: &[u8]) -> Result<Option<u32>> {
    let text = decode_text(bytes)?;
    if text.is_empty() {
        return Ok(None);
    }
    text.parse()
        .map(Some)
        .map_err(|cause| create_format_error("a node's gpu_id is not a 32-bit decimal number").with_source(cause))
}

/// Skips the lines with an unknown property name, regardless of their value.
fn parse_properties(bytes: &[u8]) -> Result<Properties> {
    let text = decode_text(bytes)?;
    let mut properties = Properties::NONE;
    for line in text.to_ascii_lowercase().split(['\n', '\r']) {
        let line = line.trim();
        let (name, value) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let Some(property) = Property::from_name(name) else { continue };
        let value = value.trim().parse().map_err(|cause| {
            create_format_error("a node's property is not a 64-bit decimal number").with_name(name).with_source(cause)
        })?;
        properties = properties.with(property, value);
    }
    if properties == Properties::NONE && !text.is_empty() {
        return Err(create_format_error("a node's properties file has no known property"));
    }
    Ok(properties)
}

fn decode_text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(trim_padding(bytes))
        .map_err(|cause| create_format_error("a node's file is not UTF-8 text").with_source(cause))
}

/// Removes white space, a byte-order mark and trailing NULs. Sysfs reports one page as the size of every file, so `tar`
/// pads its copies with NULs.
fn trim_padding(bytes: &[u8]) -> &[u8] {
    let bytes = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii()
}

fn create_format_error(message: &'static str) -> Error {
    Error::new(ErrorKind::InvalidArgument, message)
}
