//! The simulated GPU models: their sysfs topology and their expected counter values.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use rocscope_core::Arch;
use rocscope_core::counters::{Dimension, Position};

/// The driver's id of the first GPU, which is node 1. Further GPUs have consecutive ids.
pub const FIRST_GPU_ID: u32 = 4242;
const FIRST_RENDER_MINOR: u32 = 128;
/// The topology's flags for 64-bit doorbells, the SVM API and firmware that supports debugging.
const CAPABILITY: u32 = 0x2000 | 0x0800_0000 | 0x2000_0000;

/// A GPU model.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gpu {
    /// An MI210.
    Gfx90a,
    /// An MI300X.
    Gfx942,
    /// A Radeon RX 7900 XTX.
    Gfx1100,
    /// A Radeon RX 9070 XT, for which only the GL2C counters are simulated.
    Gfx1201,
}

impl Gpu {
    /// The models with simulated counters in all supported blocks.
    pub const ALL: [Self; 3] = [Self::Gfx90a, Self::Gfx942, Self::Gfx1100];

    /// Returns the architecture.
    pub fn get_arch(self) -> Arch {
        format!("{self:?}").parse().unwrap()
    }

    /// Returns the number of work items in a wave.
    pub(super) fn get_wave_size(self) -> u64 {
        if matches!(self, Self::Gfx1100 | Self::Gfx1201) { 32 } else { 64 }
    }

    fn format_properties(self, index: u32, is_partitioned: bool) -> String {
        let geometry = match self {
            Self::Gfx90a => {
                "device_id 29711,num_xcc 1,simd_count 416,simd_per_cu 4,array_count 8,simd_arrays_per_engine 1,\
                 cu_per_simd_array 13,max_waves_per_simd 8"
            }
            Self::Gfx942 => {
                "device_id 29857,num_xcc 8,simd_count 1216,simd_per_cu 4,array_count 32,simd_arrays_per_engine 1,\
                 cu_per_simd_array 10,max_waves_per_simd 8"
            }
            Self::Gfx1100 => {
                "device_id 29772,num_xcc 1,simd_count 192,simd_per_cu 2,array_count 12,simd_arrays_per_engine 2,\
                 cu_per_simd_array 8,max_waves_per_simd 16"
            }
            Self::Gfx1201 => {
                "device_id 30032,num_xcc 1,simd_count 128,simd_per_cu 2,array_count 8,simd_arrays_per_engine 2,\
                 cu_per_simd_array 8,max_waves_per_simd 16"
            }
        };
        format!(
            "{geometry},gfx_target_version {},wave_front_size {},location_id {},drm_render_minor {},unique_id {},\
             cpu_cores_count 0,mem_banks_count 1,caches_count 1,io_links_count 1,simd_id_base 2147487744,\
             lds_size_in_kb 64,max_slots_scratch_cu 32,vendor_id 4098,domain 0,num_sdma_engines 2,\
             num_sdma_xgmi_engines 0,num_sdma_queues_per_engine 8,num_cp_queues 24,max_engine_clk_fcompute 1700,\
             fw_version 200,sdma_fw_version 8,num_gws 64,capability {CAPABILITY}",
            self.get_arch().to_target_version(),
            self.get_wave_size(),
            if is_partitioned { 3 << 8 | index } else { (3 + index) << 8 },
            FIRST_RENDER_MINOR + index,
            1 + index,
        )
    }

    /// Writes the sysfs tree of a machine with one CPU and `gpu_count` GPUs of this model.
    pub(super) fn write_sysfs(self, root: &Path, gpu_count: u32, is_partitioned: bool) {
        let topology = root.join("sys/devices/virtual/kfd/kfd/topology");
        let write_topology_file = |path: &str, lines: &str| write_file(&topology.join(path), &lines.replace(',', "\n"));
        let format_memory_bank =
            |heap: u32| format!("heap_type {heap},size_in_bytes 17179869184,flags 0,width 64,mem_clk_max 1600");
        let format_io_link = |from: u32, to: u32| format!("type 2,node_from {from},node_to {to},weight 20,flags 1");
        // The runtime matches the node against /proc/cpuinfo.
        let core_count =
            fs::read_to_string("/proc/cpuinfo").unwrap().lines().filter(|line| line.starts_with("processor")).count();

        write_topology_file("generation_id", "1");
        write_topology_file("system_properties", "platform_oem 0,platform_id 0,platform_rev 0");
        write_topology_file("nodes/0/gpu_id", "0");
        write_topology_file("nodes/0/name", "");
        write_topology_file(
            "nodes/0/properties",
            &format!(
                "cpu_cores_count {core_count},simd_count 0,mem_banks_count 1,caches_count 0,io_links_count {gpu_count},\
                 cpu_core_id_base 0,max_engine_clk_ccompute 2000"
            ),
        );
        write_topology_file("nodes/0/mem_banks/0/properties", &format_memory_bank(0));
        for index in 0..gpu_count {
            let node = index + 1;
            write_topology_file(&format!("nodes/0/io_links/{index}/properties"), &format_io_link(0, node));
            write_topology_file(&format!("nodes/{node}/gpu_id"), &(FIRST_GPU_ID + index).to_string());
            write_topology_file(&format!("nodes/{node}/name"), "simulated");
            write_topology_file(&format!("nodes/{node}/properties"), &self.format_properties(index, is_partitioned));
            write_topology_file(&format!("nodes/{node}/mem_banks/0/properties"), &format_memory_bank(1));
            write_topology_file(&format!("nodes/{node}/io_links/0/properties"), &format_io_link(node, 0));
            write_topology_file(
                &format!("nodes/{node}/caches/0/properties"),
                "processor_id_low 2147487744,level 1,size 16,cache_line_size 64,type 9,sibling_map 1",
            );
            write_power_level(root, index, "profile_standard");
        }
        let class_link = root.join("sys/class/kfd");
        if !class_link.exists() {
            symlink("../devices/virtual/kfd", class_link).unwrap();
        }
    }
}

pub(super) fn write_power_level(root: &Path, index: u32, level: &str) {
    let minor = FIRST_RENDER_MINOR + index;
    write_file(&root.join(format!("sys/class/drm/renderD{minor}/device/power_dpm_force_performance_level")), level);
}

pub(super) fn write_firmware(root: &Path, version: u32) {
    let path = root.join("sys/devices/virtual/kfd/kfd/topology/nodes/1/properties");
    let replace_version =
        |line: &str| if line.starts_with("fw_version ") { format!("fw_version {version}") } else { line.into() };
    write_file(&path, &fs::read_to_string(&path).unwrap().lines().map(replace_version).collect::<Vec<_>>().join("\n"));
}

fn write_file(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("{text}\n")).unwrap();
}

/// The coordinates of a counter register. A coordinate that the block does not have is 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RegisterPosition {
    /// The chiplet.
    pub xcc: u64,
    /// The shader engine within the chiplet.
    pub engine: u64,
    /// The shader array within the engine.
    pub array: u64,
    /// The block's instance. For gfx1100's SQ it is four times the workgroup processor.
    pub instance: u64,
}

impl From<Position> for RegisterPosition {
    fn from(position: Position) -> Self {
        let get_coordinate = |dimension| u64::from(position.get(dimension));
        Self {
            xcc: get_coordinate(Dimension::Xcc),
            engine: get_coordinate(Dimension::ShaderEngine),
            array: get_coordinate(Dimension::ShaderArray),
            instance: get_coordinate(Dimension::Instance) + 4 * get_coordinate(Dimension::Wgp),
        }
    }
}

impl RegisterPosition {
    /// Returns the register's value for `event` after `wave_count` waves. On gfx1100, SQ saturates at `u32::MAX`
    /// instead.
    pub fn get_expected_value(self, event: u64, wave_count: u64) -> u64 {
        let position_index = ((self.xcc * 8 + self.engine) * 2 + self.array) * 32 + self.instance;
        wave_count * (1 + event + 512 * position_index)
    }
}
