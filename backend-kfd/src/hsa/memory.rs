//! Host memory that a GPU can access.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use rocscope_core::{Error, ErrorKind, Result};

use super::abi::{HsaAgent, HsaPool, Status};
use super::runtime::{Runtime, collect_items};

const AGENT_INFO_NEAREST_CPU: u32 = 0xA113;
const POOL_INFO_SEGMENT: u32 = 0;
const POOL_INFO_GLOBAL_FLAGS: u32 = 1;
const SEGMENT_GLOBAL: u32 = 0;
const POOL_KERNARG: u32 = 1;
const POOL_FINE_GRAINED: u32 = 2;
const ALLOCATE_EXECUTABLE: u32 = 1 << 2;

/// The use of a buffer, which determines its memory pool.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum BufferUsage {
    /// PM4 commands, which the GPU fetches.
    Commands,
    /// Counter values. They are in the kernel-argument pool, because the GPU does not cache it.
    Output,
}

/// Allocates buffers for one GPU.
#[derive(Debug)]
pub(crate) struct Allocator {
    runtime: Arc<Runtime>,
    pub gpu: HsaAgent,
    command_pool: HsaPool,
    output_pool: HsaPool,
}

impl Allocator {
    pub(crate) fn new(runtime: &Arc<Runtime>, gpu: HsaAgent) -> Result<Self> {
        let api = &runtime.api;
        // SAFETY: the attribute is an agent.
        let nearest_cpu = unsafe { runtime.get_agent_info::<HsaAgent>(gpu, AGENT_INFO_NEAREST_CPU) };
        // The nearest NUMA node may have no memory. The runtime lists the CPUs before the GPUs.
        let mut pools = Vec::new();
        for agent in nearest_cpu.into_iter().filter(|cpu| cpu.0 != 0).chain(runtime.list_agents()?) {
            // SAFETY: the visitor and its data come from `collect_items`.
            pools.extend(collect_items("hsa_amd_agent_iterate_memory_pools", |visit, data| unsafe {
                (api.hsa_amd_agent_iterate_memory_pools)(agent, visit, data)
            })?);
        }
        let get_pool_info = |pool, attribute| {
            let mut value = 0u32;
            // SAFETY: both attributes that are queried have 32 bits.
            let status = unsafe { (api.hsa_amd_memory_pool_get_info)(pool, attribute, (&raw mut value).cast()) };
            (status == Status::SUCCESS).then_some(value)
        };
        let find_pool = |flag: u32| {
            let has_flag = |&pool: &HsaPool| {
                get_pool_info(pool, POOL_INFO_SEGMENT) == Some(SEGMENT_GLOBAL)
                    && get_pool_info(pool, POOL_INFO_GLOBAL_FLAGS).is_some_and(|flags| flags & flag != 0)
            };
            let error = Error::new(ErrorKind::IncompatibleRuntime, "there is no pool of fine-grained host memory");
            pools.iter().copied().find(has_flag).ok_or(error)
        };
        Ok(Self {
            runtime: runtime.clone(),
            gpu,
            command_pool: find_pool(POOL_FINE_GRAINED)?,
            output_pool: find_pool(POOL_KERNARG)?,
        })
    }

    /// Allocates `size` zeroed bytes.
    pub(crate) fn allocate_buffer(&self, size: usize, usage: BufferUsage) -> Result<Buffer> {
        let api = &self.runtime.api;
        let pool = if usage == BufferUsage::Commands { self.command_pool } else { self.output_pool };
        let mut address = ptr::null_mut();
        // SAFETY: the pool is this runtime's.
        let mut allocate = |flags| unsafe { (api.hsa_amd_memory_pool_allocate)(pool, size, flags, &mut address) };
        // A runtime that does not know the flag makes all host memory executable.
        let status = match allocate(if usage == BufferUsage::Commands { ALLOCATE_EXECUTABLE } else { 0 }) {
            Status::INVALID_ARGUMENT => allocate(0),
            status => status,
        };
        status.into_result("hsa_amd_memory_pool_allocate")?;
        let buffer = Buffer { runtime: self.runtime.clone(), address, size };
        // SAFETY: the allocation has this size, and the flags must be null.
        unsafe {
            address.cast::<u8>().write_bytes(0, size);
            (api.hsa_amd_agents_allow_access)(1, &self.gpu, ptr::null(), address)
                .into_result("hsa_amd_agents_allow_access")?;
        }
        Ok(buffer)
    }
}

/// Page-aligned memory. No packet that refers to it may be pending when it is dropped.
#[derive(Debug)]
pub(crate) struct Buffer {
    runtime: Arc<Runtime>,
    pub address: *mut c_void,
    pub size: usize,
}

// SAFETY: the memory belongs to no thread, and shared references only copy out of it.
unsafe impl Send for Buffer {}
// SAFETY: as above.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// Sets the `u64` at each index to `get_word(index)`.
    pub(crate) fn fill_words(&mut self, get_word: impl Fn(usize) -> u64) {
        for index in 0..self.size / 8 {
            // SAFETY: the word is aligned and inside the buffer.
            unsafe { self.address.cast::<u64>().add(index).write(get_word(index)) };
        }
    }

    /// Copies the `u64`s from `start_index` to `words`, up to the end of either.
    pub(crate) fn read_words(&self, start_index: usize, words: &mut [u64]) {
        let start_index = start_index.min(self.size / 8);
        let word_count = words.len().min(self.size / 8 - start_index);
        // SAFETY: the range is inside both. No reference is created, because the GPU writes to this memory.
        unsafe { self.address.cast::<u64>().add(start_index).copy_to_nonoverlapping(words.as_mut_ptr(), word_count) };
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the address came from this runtime.
        let _ = unsafe { (self.runtime.api.hsa_amd_memory_pool_free)(self.address) };
    }
}
