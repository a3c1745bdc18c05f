//! Recognises the kernels of communication libraries by name.

/// Prefixes of the functions and namespaces of RCCL, MSCCL, rocSHMEM, DeepEP, and the collectives of inference servers.
const PREFIXES: [&str; 14] = [
    "nccl",
    "rccl",
    "msccl",
    "rocshmem",
    "deep_ep",
    "quickreduce",
    "cross_device_reduce",
    "allreduce",
    "all_reduce",
    "allgather",
    "all_gather",
    "reduce_scatter",
    "alltoall",
    "all_to_all",
];

/// Whether the demangled `name` is that of a kernel which completes only while its peers run.
///
/// Template arguments and parameters are ignored, since local reductions have types such as `AllReduce`.
pub(crate) fn is_collective(name: &str) -> bool {
    let name = name
        .rsplit_once("(anonymous namespace)::")
        .map_or(name, |(before, after)| if before.contains(['<', '(']) { name } else { after });
    let qualified_name = name.split(['<', '(']).next().unwrap_or(name);
    qualified_name.split([':', ' ']).any(|identifier| {
        let has_prefix =
            |prefix: &&str| identifier.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        PREFIXES.iter().any(has_prefix)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kernels_of_communication_libraries_are_collectives() {
        for name in [
            "ncclDevKernel_Generic(ncclDevComm*, channelMasks, ncclWork*)",
            "ncclKernel_SendRecv_RING_SIMPLE_Sum_int8_t",
            "mscclKernel_Sum_half_Simple",
            "void vllm::cross_device_reduce_1stage<__half, 8>(vllm::RankData*)",
            "void (anonymous namespace)::AllReduceKernel<float>(float*)",
        ] {
            assert!(is_collective(name), "{name}");
        }
    }

    #[test]
    fn local_reductions_are_not_collectives() {
        for name in [
            "small_reduce(float*)",
            "void softmax<AllReduce<float> >(float*)",
            "void softmax<(anonymous namespace)::AllReduce>(float*)",
            "gemm(ncclDataType_t)",
            "ñ",
        ] {
            assert!(!is_collective(name), "{name}");
        }
    }
}
